"""Each cluster's sum and counts, kept in step with the labels."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._base import cpu
from .._base.arrays import Float64s, Int32s, Int64s
from .._kernels import sampling
from .plan import Plan
from .points import Points, Reference
from .source import Totals

MOVE = np.dtype([("row", np.int64), ("old", np.int32), ("new", np.int32)])
# For rows that come from no cluster.
NOWHERE = -1


class Moves(NamedTuple):
    """The rows that changed label in one call: block b's are listed[b, :counts[b]]."""

    listed: NDArray[np.void]
    counts: Int32s

    @classmethod
    def room(cls, plan: Plan) -> "Moves":
        n_blocks = plan.call_rows // plan.block_rows
        return cls(np.empty((n_blocks, plan.block_rows), MOVE), np.empty(n_blocks, np.int32))

    @classmethod
    def of(cls, rows: Int64s, old: Int32s | int, new: Int32s) -> "Moves":
        """As one block."""
        listed = np.empty((1, len(rows)), MOVE)
        listed["row"], listed["old"], listed["new"] = rows, old, new
        return cls(listed, np.array([len(rows)], np.int32))


class Books:
    """All totals start at zero. With a `reference`, an entry also counts towards the gain."""

    def __init__(self, points: Points, k: int, threads: int) -> None:
        self._sums = np.zeros((k, 2, points.n_columns + 1))
        counts = np.zeros((2, k), np.int64)
        self._sizes, self._members = counts
        self._n_moved = 0
        self._keeper = cpu.sums.Bookkeeper(points, self._sums, counts, threads)

    def clear(self) -> None:
        self._keeper.clear()

    def count(self, points: Points, labels: Int32s, reference: Reference | None = None) -> None:
        """Enter every row."""
        for start, stop in points.ranges(4):
            self._keeper.count(points, labels, start, stop, reference)
        self._n_moved += points.n_rows

    def book(
        self, points: Points, moves: Moves, n_rows: int, reference: Reference | None = None
    ) -> None:
        """Enter the moves of a call that covered this many rows."""
        n_blocks = -(-n_rows // max(1, moves.listed.shape[1]))
        self._n_moved += self._keeper.book(points, moves, n_blocks, reference)

    def relabel(self, points: Points, rows: Int64s, old: Int32s, new: Int32s) -> None:
        """Enter those of these rows whose label changes."""
        moved = np.flatnonzero(old != new)
        self.book(points, Moves.of(rows[moved], old[moved], new[moved]), len(moved))

    def close(self, points: Points, labels: Int32s | None = None) -> Totals:
        """End a pass. With `labels`, sums that have cancelled too far are made afresh."""
        (gain, cancelled), n_moved, self._n_moved = self._keeper.close(), self._n_moved, 0
        if cancelled and labels is not None:
            self._keeper.clear()
            self.count(points, labels)
            self.close(points)
        return Totals(self._sums, self._sizes, self._members, n_moved, gain)


class Counts:
    """Each cluster's rows and weight, for a pass that needs no sums."""

    def __init__(self, k: int) -> None:
        self._counts, self._weights = np.zeros((2, k), np.int64), np.zeros(k)

    def add(self, labels: Int32s, squared: Float64s, weights: Float64s | None) -> None:
        """A negative distance marks a row with no direction."""
        sampling.count_clusters(labels, squared, weights, self._counts, self._weights)

    def totals(self) -> Totals:
        return Totals.of_weights(self._weights, self._counts[0], self._counts[1])


def group_rows(labels: Int32s, k: int) -> tuple[Int64s, Int64s]:
    """The rows in the order of their labels, and each label's number of them."""
    order, sizes = np.empty(len(labels), np.int64), np.zeros(k, np.int64)
    sampling.group_rows(labels, order, sizes)
    return order, sizes
