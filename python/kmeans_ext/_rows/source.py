"""What the drivers need from the rows, wherever those live."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, NoReturn

import numpy as np

from .._base.arrays import Float64s, Int32s, Int64s
from .._base.progress import Reporter
from .points import OVERFLOW, Points

NO_DIRECTION = "every row of positive weight is zero, so none has a direction for the cosine"


class Totals(NamedTuple):
    """The clusters after an assignment. Valid until the source assigns again."""

    sums: Float64s  # K x 2 x (columns + 1), as the `centers` kernel keeps them
    sizes: Int64s  # rows
    members: Int64s  # rows that pull on the centre
    n_moved: int
    gain: float  # what the moves took off the inertia; minus the inertia on a first assignment

    @property
    def weights(self) -> Float64s:
        return self.sums[:, 0, -1]

    @property
    def n_empty(self) -> int:
        return len(self.members) - int(np.count_nonzero(self.members))


class Picks(NamedTuple):
    """Rows in falling order of priority, the first row on a tie."""

    indices: Int64s
    priorities: Float64s
    masses: Float64s
    labels: Int32s


class Priority(NamedTuple):
    """A row's mass is weight x (1 + squared distance / error); its priority mass / chance.

    With no `key` nothing is random, and priority is the squared distance alone.
    """

    key: int | None
    error: float | None = None


class Measure(NamedTuple):
    """Exact sums over all rows, and a few rows' distances from each cluster."""

    errors: Float64s  # each cluster's weighted sum of squared distances
    labels: Int32s
    squared: Float64s
    weights: Float64s


class RowSource(ABC):
    """Owns rows, their labels and their bounds.

    Centres are float64 arrays that nobody changes once they are passed in. Distances are
    squared Euclidean ones; for the cosine, between unit vectors. All methods but `assign`,
    `take` and `sample` speak of the last assignment.
    """

    n_rows: int
    n_columns: int
    row_bytes: int
    dtype: np.dtype[np.floating[Any]]  # of the centres
    cosine: bool
    sparse: bool
    weighted: bool
    threads: int
    reporter: Reporter

    @abstractmethod
    def assign(
        self, centers: Float64s, *, fresh: bool = False, gain: bool = False, once: bool = False
    ) -> Totals:
        """Label every row.

        With `fresh`, or a new K, earlier labels and bounds are dropped. With `once` too, no new
        bounds are kept.
        """

    @abstractmethod
    def totals_if(self, rows: Int64s, clusters: Int32s) -> Totals:
        """The totals if these rows were in these clusters. Nothing changes."""

    @abstractmethod
    def renumber(self, order: Int64s) -> None:
        """Give number j to the cluster that was order[j]."""

    @abstractmethod
    def pick(self, count: int, priority: Priority) -> Picks:
        """Up to `count` rows of the highest positive priority."""

    @abstractmethod
    def take(self, indices: Int64s) -> Points:
        """A copy of some rows in memory; `indices` rises."""

    @abstractmethod
    def measure(self, shares: Float64s | None = None) -> Measure:
        """Exact errors, and the distances of about shares[j] of cluster j's rows."""

    @abstractmethod
    def check_values(self) -> None:
        """Raise if a value is not finite or is too large."""

    @abstractmethod
    def final_labels(self, predict: Callable[[Any], Any]) -> Any:
        """The labels for a result. A source that is about to close leaves them to `predict`."""

    def local(self) -> Any:
        """This source if all its rows are in this process, else None."""
        return None

    def refuse_values(self) -> NoReturn:
        """Explain a sum that came out as NaN or infinity."""
        self.check_values()
        raise ValueError(OVERFLOW)

    def checked(self, sample: Points) -> Points:
        """A sample that is fit to seed on. A bad value is named by its row in the whole source."""
        if sample.n_rows == 0:
            raise ValueError(NO_DIRECTION)
        if not sample.is_sound():
            self.refuse_values()
        return sample

    def farthest(self, count: int) -> Picks:
        """The rows of positive weight farthest from their centres; priorities are distances²."""
        return self.pick(count, Priority(None))

    def read(self, indices: Int64s) -> Float64s:
        """Some rows, in any order, as dense float64."""
        rising, places = np.unique(indices, return_inverse=True)
        return self.take(rising).read(places)

    def sample(
        self, count: int, rng: np.random.Generator, centers: Float64s | None = None
    ) -> Points:
        """Up to `count` distinct rows of positive weight, weighted to stand for all rows.

        With `centers`, half of the sample goes where their error is, so far rows are kept.
        """
        if centers is None and not (self.weighted or self.cosine):
            count = min(count, self.n_rows)
            return self.take(np.sort(rng.choice(self.n_rows, count, replace=False, shuffle=False)))
        error = None
        if centers is not None:
            totals = self.assign(centers, fresh=True, gain=True, once=True)
            error = -totals.gain / totals.weights.sum() or None
        # Priority sampling (Duffield, Lund and Thorup): the first loser sets the threshold.
        picks = self.pick(count + 1, Priority(int(rng.integers(2**63)), error=error))
        threshold = picks.priorities[count] if len(picks.indices) > count else 0.0
        rising = picks.indices[:count].argsort()
        points = self.take(picks.indices[rising])
        boost = np.maximum(1, threshold / picks.masses[rising])
        points.weights = boost if points.weights is None else boost * points.weights
        return points


def top_picks(parts: Iterable[Picks], count: int) -> Picks:
    """Merge picks from runs of rows, given in row order."""
    merged = Picks(*map(np.concatenate, zip(*parts, strict=True)))
    kept = np.arange(len(merged.indices))
    if len(kept) > count:
        kept = np.flatnonzero(merged.priorities >= np.partition(merged.priorities, -count)[-count])
    kept = kept[np.argsort(-merged.priorities[kept], kind="stable")[:count]]
    return Picks._make(field[kept] for field in merged)


def join_measures(parts: Iterable[Measure]) -> Measure:
    errors, *samples = zip(*parts, strict=True)
    return Measure(sum(errors[1:], errors[0]), *map(np.concatenate, samples))
