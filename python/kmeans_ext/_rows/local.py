"""The row source for rows that this process can read: dense, memory-mapped or sparse."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._base import cpu
from .._base.arrays import Float64s, Int32s, Int64s
from .._base.progress import SILENT, Reporter
from .._kernels import sampling
from .plan import bounds_budget, plan_assignment
from .points import Frame, Points, Reference, center_dtype
from .source import Measure, Picks, Priority, RowSource, Totals, join_measures, top_picks


class Moves(NamedTuple):
    """The rows that changed label in one call, block by block."""

    rows: Int32s  # rows[b, :counts[b]], counted from block b's first
    origins: Int32s  # their former labels
    counts: Int32s


class LocalSource(RowSource):
    assigner: "cpu.assign.Assigner"
    _keeper: "cpu.centers.Bookkeeper"
    _moves: Moves
    _totals: Totals

    def __init__(
        self,
        points: Points,
        threads: int,
        reporter: Reporter = SILENT,
        budget: int | None = None,
        dtype: Any = None,
    ) -> None:
        self.points = points
        self.n_rows, self.n_columns = points.n_rows, points.n_columns
        self.row_bytes = points.row_bytes
        self.dtype = center_dtype(points.values.dtype) if dtype is None else np.dtype(dtype)
        self.cosine, self.sparse = points.cosine, points.sparse
        self.weighted = points.weights is not None
        self.threads, self.reporter = threads, reporter
        self.labels = np.empty(self.n_rows, np.int32)
        self.frame: Frame = points.frame()
        self._budget = bounds_budget(points) if budget is None else budget
        self._k = 0

    def assign(
        self, centers: Float64s, *, fresh: bool = False, gain: bool = False, once: bool = False
    ) -> Totals:
        self._reference = self.points.reference(centers, self.threads)
        if fresh or len(centers) != self._k:
            self._start(self._reference.values, 0 if once else self._budget)
        if not self.assigner.move_centers(self._reference):
            self.points.refuse_values()
        n_moved, measured = 0, self._reference if gain else None
        for start, stop in self._calls:
            if not self.assigner.assign(self.points, start, stop):
                self.points.refuse_values()
            n_moved += self._keeper.book(self.points, start, stop, measured)
            self.reporter.pulse()
        gained, cancelled = self._keeper.close()
        if cancelled:
            self._totals, self._keeper = self._recount()
        sums, sizes, members, _, _ = self._totals
        return Totals(sums, sizes, members, n_moved, gained)

    def _start(self, centers: Float64s, budget: int) -> None:
        if self._k:
            del self.assigner, self._keeper, self._totals  # so that two sets never coexist
        self._k = len(centers)
        plan = plan_assignment(self.points, centers, budget, self.threads)
        self._calls, shape = plan.calls(self.n_rows), (plan.call_blocks, plan.block_rows)
        self._moves = Moves(
            np.empty(shape, np.int32), np.empty(shape, np.int32), np.empty(shape[0], np.int32)
        )
        self.labels.fill(-1)
        self.assigner = cpu.assign.Assigner(
            self.points, self.frame, plan, self.labels, self._moves, self.threads
        )
        self._totals, self._keeper = self._empty_books()

    def _empty_books(self) -> tuple[Totals, "cpu.centers.Bookkeeper"]:
        """Totals, and the keeper that writes to them."""
        sums, counts = np.zeros((self._k, 2, self.n_columns + 1)), np.zeros((2, self._k), np.int64)
        threads = self.threads if self.n_rows > self._moves.rows.shape[1] else 1
        keeper = cpu.centers.Bookkeeper(
            self.points, self.labels, self._moves, sums, counts, threads
        )
        return Totals(sums, counts[0], counts[1], 0, 0.0), keeper

    def _recount(self) -> tuple[Totals, "cpu.centers.Bookkeeper"]:
        """Sum all rows afresh, as if each had just got its first label."""
        totals, keeper = self._empty_books()
        rows, origins, counts = self._moves
        block_rows = rows.shape[1]
        rows[:], origins[:] = np.arange(block_rows), -1
        for start, stop in self._calls:
            counts[:] = np.clip(stop - start - block_rows * np.arange(len(counts)), 0, block_rows)
            keeper.book(self.points, start, stop, None)
        keeper.close()
        return totals, keeper

    def totals_if(self, rows: Int64s, clusters: Int32s) -> Totals:
        actual, self.labels[rows] = self.labels[rows], clusters
        totals, _ = self._recount()
        self.labels[rows] = actual
        return totals._replace(n_moved=len(rows))

    def renumber(self, order: Int64s) -> None:
        values, norms = self._reference.values, self._reference.norms
        self._reference = Reference(values[order], None if norms is None else norms[order])
        self.assigner.renumber(order.argsort().astype(np.int32), self._reference)
        self._totals.sums[:] = self._totals.sums[order]
        self._keeper.reorder(order)

    def _own_distances(
        self, start: int, labels: Int32s, reference: Reference, skip_zero: bool
    ) -> Float64s:
        squared = np.empty(len(labels))
        cpu.measure.own_distances(
            self.points, reference, start, labels, skip_zero, self.threads, squared
        )
        return squared

    def _masses(self, start: int, stop: int, priority: Priority) -> Float64s:
        weights = None if self.points.weights is None else self.points.weights[start:stop]
        if priority.key is None:
            masses = self._own_distances(start, self.labels[start:stop], self._reference, True)
            return masses if weights is None else masses * (weights > 0)
        masses = np.ones(stop - start) if weights is None else weights
        if priority.error is not None:
            squared = self._own_distances(start, self.labels[start:stop], self._reference, True)
            squared /= priority.error
            masses = masses * (squared + 1)
        if self.cosine:  # rows with no direction are the only ones at distance 0 from the origin
            origin = Reference(np.zeros((1, self.n_columns)), np.zeros(1))
            lengths = self._own_distances(start, np.zeros(stop - start, np.int32), origin, True)
            masses = masses * (lengths != 0)
        return masses

    def pick(self, count: int, priority: Priority) -> Picks:
        parts, held, floor = [], 0, 0.0
        for start, stop in self.points.ranges():
            masses = self._masses(start, stop, priority)
            first_row = self.points.first_row + start
            if priority.key is None:
                found = np.flatnonzero(masses > floor)
                drawn = masses[found]
            else:
                found, drawn = np.empty(len(masses), np.int64), np.empty(len(masses))
                n_found = sampling.draw_priorities(
                    masses, priority.key, first_row, floor, found, drawn
                )
                found, drawn = found[:n_found], drawn[:n_found].copy()
            parts.append(Picks(first_row + found, drawn, masses[found], self.labels[start + found]))
            held += len(found)
            if held > 4 * count and stop < self.n_rows:
                parts, held = [top_picks(parts, count)], count
                floor = parts[0].priorities[-1]
            self.reporter.pulse()
        return top_picks(parts, count)

    def take(self, indices: Int64s) -> Points:
        return self.points.take(indices)

    def measure(self, shares: Float64s | None = None) -> Measure:
        total = None
        for start, stop in self.points.ranges():
            labels = self.labels[start:stop]
            squared = self._own_distances(start, labels, self._reference, False)
            weights = None if self.points.weights is None else self.points.weights[start:stop]
            errors, found = np.zeros(self._k), np.empty(len(labels), np.int64)
            n_found = sampling.tally_clusters(
                labels, squared, weights, shares, self.points.first_row + start, errors, found
            )
            found = found[:n_found]
            kept = np.ones(n_found) if weights is None else weights[found]
            part = Measure(errors, labels[found], squared[found], kept)
            total = part if total is None else join_measures([total, part])
        assert total is not None
        return total

    def survey(self, key: int) -> tuple[Float64s, Int64s]:
        """Each cluster's error, and a row of it drawn by error. For a coreset's few rows."""
        squared = self._own_distances(0, self.labels, self._reference, False)
        (errors, priorities), drawn = np.zeros((2, self._k)), np.zeros(self._k, np.int64)
        sampling.draw_by_error(
            self.labels, squared, self.points.weights, key, errors, priorities, drawn
        )
        return errors, drawn

    def local(self) -> "LocalSource":
        return self

    def final_labels(self, predict: Callable[[Any], Any]) -> Int32s:
        return self.labels

    def check_values(self) -> None:
        self.points.check_values()
