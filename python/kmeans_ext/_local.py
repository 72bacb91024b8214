"""The row source for rows that this process can read: dense, memory-mapped or sparse."""

import numpy as np

from . import _cpu
from ._arrays import Float64s, Int32s, Int64s
from ._kernels import sampling
from ._layout import Layout, bounds_budget, plan_layout
from ._points import Frame, Points, Reference, center_dtype
from ._progress import SILENT, Reporter
from ._source import Measure, Picks, Priority, RowSource, Totals, join_measures, top_picks


class Moves:
    """Room for the rows that change label in one call, block by block."""

    def __init__(self, layout: Layout, n_rows: int) -> None:
        self.block_rows = step = layout.block_rows
        shape = layout.call_blocks, step
        self.rows, self.origins = np.empty(shape, np.int32), np.empty(shape, np.int32)
        counts, call_rows = np.empty(layout.call_blocks, np.int32), layout.call_blocks * step
        # Each call's range of rows, and its blocks' counts.
        self.calls = [
            (start, min(start + call_rows, n_rows), counts[: -((start - n_rows) // step)])
            for start in range(0, n_rows, call_rows)
        ]


class LocalSource(RowSource):
    assigner: "_cpu.assign.Assigner"
    _keeper: "_cpu.centers.Bookkeeper"
    _moves: Moves

    def __init__(
        self, points: Points, threads: int, reporter: Reporter = SILENT, budget: int | None = None
    ) -> None:
        self.points = points
        self.n_rows, self.n_columns = points.n_rows, points.n_columns
        self.row_bytes = points.row_bytes
        self.dtype = center_dtype(points.values.dtype)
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
        moves, n_moved = self._moves, 0
        measured = self._reference if gain else None
        for start, stop, counts in moves.calls:
            if not self.assigner.assign(
                self.points, start, stop, moves.rows, moves.origins, counts
            ):
                self.points.refuse_values()
            n_moved += self._keeper.book(
                self.points, start, self.labels, moves.rows, moves.origins, counts, measured
            )
            self.reporter.pulse()
        sizes, members = np.empty(self._k, np.int64), np.empty(self._k, np.int64)
        gained, worn = self._keeper.close(sizes, members)
        if worn:
            self._sums, self._keeper = self._recount()
            self._keeper.close(sizes, members)
        return Totals(self._sums, sizes, members, n_moved, gained)

    def _start(self, centers: Float64s, budget: int) -> None:
        if self._k:
            del self.assigner, self._keeper, self._sums  # so that two sets never coexist
        self._k = len(centers)
        layout = plan_layout(self.points, centers, budget, self.threads)
        self.labels.fill(-1)
        self.assigner = _cpu.assign.Assigner(
            self.points, self.frame, layout, self.labels, self.threads
        )
        self._moves = Moves(layout, self.n_rows)
        self._sums, self._keeper = self._empty_books()

    def _empty_books(self) -> tuple[Float64s, "_cpu.centers.Bookkeeper"]:
        sums = np.zeros((self._k, 2, self.n_columns + 1))
        block_rows = self._moves.block_rows
        threads = self.threads if self.n_rows > block_rows else 1
        return sums, _cpu.centers.Bookkeeper(self.points, sums, block_rows, threads)

    def _recount(self) -> tuple[Float64s, "_cpu.centers.Bookkeeper"]:
        """Sum all rows afresh, as if each had just got its first label."""
        sums, keeper = self._empty_books()
        moves = self._moves
        moves.rows[:], moves.origins[:] = np.arange(moves.block_rows), -1
        for start, stop, counts in moves.calls:
            counts[:] = np.minimum(
                moves.block_rows, stop - np.arange(start, stop, moves.block_rows)
            )
            keeper.book(self.points, start, self.labels, moves.rows, moves.origins, counts, None)
        return sums, keeper

    def totals_if(self, rows: Int64s, clusters: Int32s) -> Totals:
        actual, self.labels[rows] = self.labels[rows], clusters
        sums, keeper = self._recount()
        self.labels[rows] = actual
        sizes, members = np.empty(self._k, np.int64), np.empty(self._k, np.int64)
        keeper.close(sizes, members)
        return Totals(sums, sizes, members, len(rows), 0.0)

    def renumber(self, order: Int64s) -> None:
        values, norms = self._reference.values, self._reference.norms
        self._reference = Reference(values[order], None if norms is None else norms[order])
        self.assigner.renumber(order.argsort().astype(np.int32), self._reference)
        self._sums[:] = self._sums[order]
        self._keeper.reorder(order)

    def _own_distances(
        self, start: int, labels: Int32s, reference: Reference, skip_blank: bool
    ) -> Float64s:
        squared = np.empty(len(labels))
        _cpu.measure.own_distances(
            self.points, reference, start, labels, skip_blank, self.threads, squared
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
        """Each cluster's error, and a row of it drawn by error. For a summary's few rows."""
        squared = self._own_distances(0, self.labels, self._reference, False)
        (errors, priorities), drawn = np.zeros((2, self._k)), np.zeros(self._k, np.int64)
        sampling.draw_by_error(
            self.labels, squared, self.points.weights, key, errors, priorities, drawn
        )
        return errors, drawn

    def check_values(self) -> None:
        self.points.check_values()
