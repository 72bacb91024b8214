"""The row source for rows that this process can read: dense, memory-mapped or sparse."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import numpy as np

from .._base import cpu
from .._base.arrays import Float64s, Int32s, Int64s
from .._base.progress import SILENT, Reporter
from .._kernels import sampling
from . import nearest
from .books import Books, Counts, Moves
from .frame import find_frame
from .leaves import Leaves, leaves_budget
from .plan import Plan, choose_form
from .points import Points, Reference, center_dtype
from .source import Measure, Picks, Priority, RowSource, Totals, join_measures, top_picks

# About this share of the centres is scored in a pass with bounds.
LISTED_SHARE = 0.1
# With fewer passes than this to come, rows are not sorted for them.
SORTED_PASSES = 7


class Iteration:
    """The kernels and their buffers, for one K."""

    def __init__(self, points: Points, plan: Plan, k: int, labels: Int32s) -> None:
        self.plan, self.k, self.calls = plan, k, plan.calls(points.n_rows)
        self.moves = Moves.room(plan)
        self.assigner = cpu.assign.Assigner(points, plan, k, labels, self.moves)
        self.books = Books(points, k, plan.threads)
        # Sums, centres and packed centres; scratch space; the moves.
        self.overhead = (32 * k + 200) * points.n_columns + 2**17 + self.moves.listed.nbytes


class LocalSource(RowSource):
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
        self.iteration: Iteration | None = None
        self._budget = leaves_budget(points) if budget is None else budget
        # Of the last assignment; negative for a row with no direction.
        self._squared: Float64s | None = None
        self._has_ties = False

    @cached_property
    def leaves(self) -> Leaves:
        return Leaves(find_frame(self.points), self.threads, self._budget)

    def release(self) -> None:
        super().release()
        self.iteration = self._squared = None
        vars(self).pop("leaves", None)
        vars(self).pop("_reference", None)

    @cached_property
    def _reference(self) -> Reference:
        assert self.centers is not None
        return self.points.reference(self.centers, self.threads)

    def shrink(self) -> None:
        """Keep only the labels, unless the rest is in proportion to the budget.

        One process may hold the sources of hundreds of pieces.
        """
        if self.iteration and self.iteration.overhead <= self._budget:
            return
        if self.iteration:
            self._has_ties, self.iteration = self.iteration.assigner.has_ties, None
            self.totals = Totals.of_weights(self.totals.weights, *self.totals[1:3])
            self._budget = 0
            del self.leaves
        vars(self).pop("_reference", None)

    def _assign(self, centers: Float64s, fresh: bool, gain: bool, passes: int) -> Totals:
        points, self._squared = self.points, None
        self._reference = reference = points.reference(centers, self.threads)
        iteration, old_labels = self.iteration, None
        if iteration is None and not fresh:
            old_labels, fresh = self.labels.copy(), True
        if iteration is None or iteration.k != len(centers):
            iteration = self.iteration = None  # so that two never coexist
            iteration = self.iteration = self._begin(reference, passes)
        elif fresh:
            iteration.assigner.restart()
            iteration.books.clear()
        assigner, books, measured = iteration.assigner, iteration.books, reference if gain else None
        if not assigner.move_centers(reference):
            points.refuse_values()
        for start, stop in iteration.calls:
            if not assigner.assign(points, start, stop):
                points.refuse_values()
            if not fresh:
                books.book(points, iteration.moves, stop - start, measured)
            self.reporter.pulse()
        if fresh:
            books.count(points, self.labels, measured if old_labels is None else None)
        totals = books.close(points, self.labels)
        return totals if old_labels is None else self._since(old_labels, totals)

    def _since(self, old_labels: Int32s, totals: Totals) -> Totals:
        """Totals that were made afresh, with the moves and the gain since these labels."""
        points, moved = self.points, np.flatnonzero(old_labels != self.labels)
        before, after = (
            nearest.own_distances(points, self._reference, moved, labels[moved], self.threads)
            for labels in (old_labels, self.labels)
        )
        gains = (before - after) * (1 if points.weights is None else points.weights[moved])
        return totals._replace(n_moved=len(moved), gain=float(gains.sum()))

    def _begin(self, reference: Reference, passes: int) -> Iteration:
        leaves, k = self.leaves, len(reference.values)
        form = leaves.form
        if form is None:
            form = choose_form(self.points, leaves.frame, reference, LISTED_SHARE)
        plan = leaves.plan(self.points, form, k, sort=passes >= SORTED_PASSES)
        return Iteration(self.points, plan, k, self.labels)

    def _label(self, centers: Float64s) -> Totals:
        self.iteration, self._squared = None, None
        self._reference = self.points.reference(centers, self.threads)
        kept, counts = self._room_for_distances(), Counts(len(centers))

        def count(start: int, stop: int, squared: Float64s) -> None:
            if kept is not None:
                kept[start:stop] = squared
            counts.add(self.labels[start:stop], squared, self._weights(start, stop))
            self.reporter.pulse()

        job = self.points, self._reference, self.threads
        self._has_ties, self._squared = nearest.label_rows(*job, self.labels, count), kept
        return counts.totals()

    def refill(self, centers: Float64s, clusters: Int32s) -> Totals:
        squared = self._squared
        sizes = self.totals.sizes
        if squared is None or self.iteration or sizes[clusters[clusters < len(sizes)]].any():
            return self.label(centers)
        moved = self.points.reference(centers[clusters], self.threads)
        nearer = np.empty(self.n_rows, np.int32)
        self._has_ties |= nearest.label_rows(self.points, moved, self.threads, nearer)
        distances = nearest.own_distances(self.points, moved, 0, nearer, self.threads)
        nearer, tied = clusters[nearer], distances == squared
        won = (distances < squared) | (tied & (nearer < self.labels))
        self.labels[won], squared[won] = nearer[won], distances[won]
        self._has_ties |= bool(tied.any())
        counts = Counts(len(centers))
        counts.add(self.labels, squared, self.points.weights)
        vars(self).pop("_reference", None)
        self.centers, self.totals = centers, counts.totals()
        return self.totals

    def totals_if(self, rows: Int64s, clusters: Int32s) -> Totals:
        actual, self.labels[rows] = self.labels[rows], clusters
        books = Books(self.points, len(self._reference.values), self.threads)
        books.count(self.points, self.labels)
        self.labels[rows] = actual
        return books.close(self.points)._replace(n_moved=len(rows))

    def _renumber(self, order: Int64s, centers: Float64s) -> Totals:
        if self.iteration.assigner.has_ties if self.iteration else self._has_ties:
            return self._label(centers)  # ties go to the lowest of the new numbers
        self.iteration, self._has_ties, totals = None, False, self.totals
        numbers = np.zeros(len(totals.sizes), np.int32)
        numbers[order] = np.arange(len(order))
        sampling.renumber(self.labels, numbers)
        vars(self).pop("_reference", None)
        return Totals.of_weights(totals.weights[order], totals.sizes[order], totals.members[order])

    def _weights(self, start: int, stop: int) -> Float64s | None:
        return None if self.points.weights is None else self.points.weights[start:stop]

    def _room_for_distances(self) -> Float64s | None:
        return np.empty(self.n_rows) if self._budget >= 20 * self.n_rows else None

    def _measure_range(self, start: int, stop: int, kept: Float64s | None) -> Float64s:
        return nearest.own_distances(
            self.points,
            self._reference,
            start,
            self.labels[start:stop],
            self.threads,
            None if kept is None else kept[start:stop],
            mark_zero=True,
        )

    def _distances(self) -> Iterator[tuple[int, int, Float64s]]:
        """Ranges of rows with their squared distances, which are kept if there is room."""
        known = self._squared
        kept = self._room_for_distances() if known is None else known
        for start, stop in self.points.ranges():
            measured = (
                self._measure_range(start, stop, kept) if known is None else known[start:stop]
            )
            yield start, stop, measured
        self._squared = kept

    def _masses(self, priority: Priority) -> Iterator[tuple[int, Float64s | None, Float64s]]:
        """Ranges of rows by their first, with each row's weight and what scales it."""
        if priority.by_error or priority.boosts is not None:
            for start, stop, squared in self._distances():
                scales = squared
                if priority.boosts is not None:
                    scales = priority.boosts[self.labels[start:stop]] * (squared >= 0)
                yield start, self._weights(start, stop), scales
            return
        for start, stop in self.points.ranges():
            yield start, self._weights(start, stop), self.points.have_direction(start, stop)

    def pick(self, count: int, priority: Priority) -> Picks:
        parts, held, floor = [], 0, priority.floor
        for start, weights, scales in self._masses(priority):
            first_row = self.points.first_row + start
            found, drawn = np.empty(len(scales), np.int64), np.empty(len(scales))
            n_found = sampling.draw_priorities(
                scales, weights, priority.key, first_row, floor, found, drawn
            )
            found, drawn = found[:n_found], drawn[:n_found].copy()
            masses = scales[found] * (1 if weights is None else weights[found])
            parts.append(Picks(first_row + found, drawn, masses, self.labels[start + found]))
            held += n_found
            if held > 4 * count and start + len(scales) < self.n_rows:
                parts, held = [top_picks(parts, count)], count
                floor = parts[0].priorities[-1]
            self.reporter.pulse()
        return top_picks(parts, count)

    def take(self, indices: Int64s) -> Points:
        return self.points.take(indices)

    def measure(self, shares: Float64s | None = None) -> Measure:
        parts, errors = [], np.zeros(len(self._reference.values))
        for start, stop, squared in self._distances():
            labels, weights = self.labels[start:stop], self._weights(start, stop)
            found = np.empty(0 if shares is None else len(labels), np.int64)
            n_found = sampling.tally_clusters(
                labels, squared, weights, shares, self.points.first_row + start, errors, found
            )
            found = found[:n_found]
            kept = np.ones(n_found) if weights is None else weights[found]
            parts.append(Measure(np.zeros(1), labels[found], np.abs(squared[found]), kept))
        return (parts[0] if len(parts) == 1 else join_measures(parts))._replace(errors=errors)

    def survey(self, key: int) -> tuple[Float64s, Int64s]:
        """Each cluster's error, and a row of it drawn by error."""
        return survey(self.points, self._reference, self.labels, key, self.threads)[:2]

    def local(self) -> "LocalSource":
        return self

    def final_labels(self, predict: Callable[[Any], Any]) -> Int32s:
        return self.labels

    def check_values(self) -> None:
        self.points.check_values()


def survey(
    points: Points, reference: Reference, labels: Int32s, key: int, threads: int
) -> tuple[Float64s, Int64s, Float64s]:
    """Each cluster's error, a row of it drawn by error, and every row's squared distance."""
    squared = nearest.own_distances(points, reference, 0, labels, threads, mark_zero=True)
    k = len(reference.values)
    (errors, priorities), drawn = np.zeros((2, k)), np.zeros(k, np.int64)
    sampling.draw_by_error(labels, squared, points.weights, key, errors, priorities, drawn)
    return errors, drawn, squared
