"""Lloyd's iteration with limits on the clusters' sizes."""

import math
from typing import Any, NamedTuple

import numpy as np

from .._base.arrays import Float64s, Int64s
from .._base.checks import as_count
from .._rows.books import Books, Moves
from .._rows.local import LocalSource
from .._rows.points import Points
from .._rows.source import RowSource, Totals
from .lloyd import Refined, lloyd
from .pricing import Pricer

# Centres and prices are first found on samples: of this many rows a cluster, then of so many
# times more, while that is a small part of all rows.
SAMPLE_ROWS, GROWTH, LARGEST_PART = 128, 5, 3
SAMPLE_TOL, SAMPLE_ITERATIONS = 1e-4, 60


class Limits(NamedTuple):
    """On each cluster's number of rows."""

    least: int
    most: int | None

    @classmethod
    def of(cls, min_size: Any, max_size: Any) -> "Limits | None":
        least = 0 if min_size is None else as_count(min_size, "min_size", 0)
        most = None if max_size is None else as_count(max_size, "max_size")
        if most is not None and least > most:
            raise ValueError(f"min_size is {least:,}, which is more than max_size, {most:,}")
        return cls(least, most) if least or most else None

    def allowed_k(self, n_rows: int) -> range:
        fewest = 1 if self.most is None else math.ceil(n_rows / self.most)
        return range(fewest, n_rows // max(self.least, 1) + 1)

    def check(self, k: int, n_rows: int) -> None:
        if k * self.least > n_rows:
            raise ValueError(
                f"k x min_size is {k:,} x {self.least:,} = {k * self.least:,} rows, "
                f"but the data has only {n_rows:,}"
            )
        if self.most is not None and k * self.most < n_rows:
            raise ValueError(
                f"k x max_size is only {k:,} x {self.most:,} = {k * self.most:,} rows, "
                f"but the data has {n_rows:,}"
            )

    def narrowed(self, k: range | None, n_rows: int) -> range:
        """The values of a range of K, or of any, at which the limits can be met."""
        allowed = self.allowed_k(n_rows)
        rising = allowed if k is None else k if k.step > 0 else k[::-1]
        if not rising and k is not None:
            return k
        skipped = max(0, math.ceil((allowed.start - rising.start) / rising.step))
        kept = range(rising.start, min(rising.stop, allowed.stop), rising.step)[skipped:]
        if not kept:
            below = range(rising.start, min(rising.stop, allowed.start), rising.step)
            self.check(below[-1] if below else rising.start, n_rows)
        return kept


def lloyd_within(
    source: RowSource,
    centers: Float64s,
    limits: Limits,
    max_iter: int,
    tol: float,
    on_samples: bool,
) -> Refined:
    """The source must be local. Unless `on_samples`, the centres move only on all rows."""
    whole: LocalSource = source.local()
    n, k = source.n_rows, len(centers)
    limits.check(k, n)
    whole.release()
    least, most = limits.least, min(limits.most or n, n)
    pricer, count, rng = (
        Pricer(source.threads, source.reporter),
        SAMPLE_ROWS * k,
        np.random.default_rng(0),
    )
    while count <= n // LARGEST_PART:
        rows = (np.arange(count) + rng.random(count)) * (n / count)
        points = whole.take(np.minimum(rows.astype(np.int64), n - 1))
        scaled = least * count // n, math.ceil(most * count / n)
        sample = LimitedSource(whole, points, *scaled, pricer)
        if on_samples and max_iter:
            centers = lloyd(sample, centers, SAMPLE_ITERATIONS, SAMPLE_TOL, "searching").centers
        else:
            sample.label(centers)
        count *= GROWTH
    return lloyd(LimitedSource(whole, whole.points, least, most, pricer), centers, max_iter, tol)


class LimitedSource(LocalSource):
    """Its labels are the cheapest that meet the limits, not the nearest."""

    def __init__(
        self, like: LocalSource, points: Points, least: int, most: int, pricer: Pricer
    ) -> None:
        super().__init__(points, like.threads, like.reporter, dtype=like.dtype)
        self._pricer, self._limits = pricer, (least, most)
        self._books: Books | None = None

    def _assign(self, centers: Float64s, fresh: bool, gain: bool, passes: int) -> Totals:
        points, old, self._squared = self.points, self.labels, None
        self._reference = points.reference(centers, self.threads)
        self.labels = self._pricer.assign(
            points, self._reference, *self._limits, None if fresh else old
        )
        measured = self._reference if gain else None
        if fresh or self._books is None:
            self._books = Books(points, len(centers), self.threads)
            self._books.count(points, self.labels, measured)
        else:
            rows = np.flatnonzero(old != self.labels)
            moves = Moves.of(rows, old[rows], self.labels[rows])
            self._books.book(points, moves, len(rows), measured)
        totals = self._books.close(points, self.labels)
        # A cluster of rows without weight still takes up room, so it is not empty.
        return totals._replace(members=totals.sizes) if totals.members.any() else totals

    def _label(self, centers: Float64s) -> Totals:
        return self._assign(centers, True, False, 1)

    def _renumber(self, order: Int64s, centers: Float64s) -> Totals:
        self._has_ties = False
        return super()._renumber(order, centers)
