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

    sums: Float64s  # K x 2 x (columns + 1), as the `sums` kernel keeps them
    sizes: Int64s  # rows
    members: Int64s  # rows that pull on the centre
    n_moved: int
    gain: float  # what the moves took off the inertia; minus the inertia on a first assignment

    @classmethod
    def of_weights(cls, weights: Float64s, sizes: Int64s, members: Int64s) -> "Totals":
        """Without the sums of the columns."""
        sums = np.zeros((len(weights), 2, 1))
        sums[:, 0, 0] = weights
        return cls(sums, sizes, members, 0, 0.0)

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
    """A row's mass is its weight times a scale, and its priority is mass / chance.

    With no `key` nothing is random, and the priority is the scale alone.
    """

    key: int | None
    by_error: bool = False  # the scale is the squared distance
    boosts: Float64s | None = None  # the scale is this, by cluster; with neither it is 1
    floor: float = 0.0  # only priorities above this count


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

    centers: Float64s | None = None  # of the last assignment
    totals: Totals
    summed: bool = False  # whether its totals have sums

    def assign(
        self, centers: Float64s, *, fresh: bool = False, gain: bool = False, passes: int = 100
    ) -> Totals:
        """Label and sum every row, and keep bounds for about this many passes.

        With `fresh`, or a new K, earlier labels and bounds are dropped.
        """
        fresh = fresh or not self.summed or len(self.totals.sizes) != len(centers)
        self._forget()
        self.totals = self._assign(centers, fresh, gain, passes)
        self.centers, self.summed = centers, True
        return self.totals

    def label(self, centers: Float64s) -> Totals:
        """Label every row, if that has not been done. The totals may lack sums."""
        if centers is not self.centers:
            self._forget()
            self.totals, self.centers = self._label(centers), centers
        return self.totals

    def _forget(self) -> None:
        """So that two sets of sums never coexist."""
        self.centers, self.summed = None, False
        vars(self).pop("totals", None)

    def refill(self, centers: Float64s, clusters: Int32s) -> Totals:
        """As `label`, where only these clusters have changed. They rise, and had no rows."""
        return self.label(centers)

    def renumber(self, order: Int64s) -> Float64s:
        """Give number j to the cluster that was order[j], and return the centres in that order.

        Clusters that have no rows may be left out.
        """
        assert self.centers is not None
        centers = self.centers[order]
        self.totals = self._renumber(order, centers)
        self.centers, self.summed = centers, False
        return centers

    @abstractmethod
    def _assign(self, centers: Float64s, fresh: bool, gain: bool, passes: int) -> Totals: ...

    @abstractmethod
    def _label(self, centers: Float64s) -> Totals: ...

    @abstractmethod
    def _renumber(self, order: Int64s, centers: Float64s) -> Totals: ...

    @abstractmethod
    def totals_if(self, rows: Int64s, clusters: Int32s) -> Totals:
        """The totals if these rows were in these clusters. Nothing changes."""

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

    def release(self) -> None:
        """Forget the last assignment, and free what only speeds up later passes."""
        self._forget()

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

    def farthest(self, count: int, beyond: float = 0.0) -> Picks:
        """The rows of positive weight farthest from their centres; priorities are distances²."""
        return self.pick(count, Priority(None, by_error=True, floor=beyond))

    def read(self, indices: Int64s) -> Float64s:
        """Some rows, in any order, as dense float64."""
        rising, places = np.unique(indices, return_inverse=True)
        return self.take(rising).read(places)

    def sample(self, count: int, rng: np.random.Generator) -> Points:
        """Up to `count` distinct rows that have a weight and a direction, to stand for all rows."""
        if count >= self.n_rows:
            rng = np.random.default_rng(0)  # nothing is left to chance, so the user's is not used
        if not self.weighted:
            count = min(count, self.n_rows)
            edges = np.arange(count + 1) * self.n_rows // count  # one row from each stretch
            points = self.take(edges[:-1] + (rng.random(count) * np.diff(edges)).astype(np.int64))
            if not self.cosine or points.have_direction(0, count).all():
                return points
        return self._draw(count, Priority(int(rng.integers(2**63))))

    def coreset(self, count: int, rng: np.random.Generator) -> Points:
        """A sample that also holds the far rows and the small clusters of the last assignment."""
        weights, key = self.totals.weights, int(rng.integers(2**63))
        boosts = 1 + np.divide(weights.mean(), weights, np.zeros(len(weights)), where=weights > 0)
        by_error, by_cluster = Priority(key, by_error=True), Priority(key, boosts=boosts)
        return self._draw(count * 2 // 3, by_error, by_cluster)

    def _draw(self, count: int, *priorities: Priority) -> Points:
        """Priority sampling (Duffield, Lund and Thorup): the first loser sets the threshold.

        All priorities share a key. So a row's chance of being drawn is its best under any of them,
        and it is drawn under that one.
        """
        indices, chances = [], []
        for priority in priorities:
            picks = self.pick(count + 1, priority)
            threshold = picks.priorities[count] if len(picks.indices) > count else 0.0
            indices.append(picks.indices[:count])
            chances.append(picks.masses[:count] / np.maximum(picks.masses[:count], threshold))
        rows, places = np.unique(np.concatenate(indices), return_inverse=True)
        best = np.zeros(len(rows))
        np.maximum.at(best, places, np.concatenate(chances))
        points = self.take(rows)
        points.weights = (1 if points.weights is None else points.weights) / best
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
