"""The row source for data in pieces. Only centres, sums and samples travel."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any
from uuid import uuid4

import numpy as np

from .._base import cpu
from .._base.arrays import Float64s, Int32s, Int64s
from .._base.progress import Reporter
from . import chunks, inputs
from .chunks import Assignment, ChunkCache, Request, Settings
from .leaves import MAPPED_BYTES
from .local import LocalSource
from .pieces import Pieces
from .points import Points, stack_points
from .source import Measure, Picks, Priority, RowSource, Totals, join_measures, top_picks


class PiecewiseSource(RowSource):
    def __init__(
        self,
        pieces: Pieces,
        convert: Callable[[Any], Any] | None,
        weights: Any,
        cosine: bool,
        threads: int,
        reporter: Reporter,
    ) -> None:
        """`convert` turns a piece into points, if it is a table."""
        self._pieces, self.cosine, self.threads, self.reporter = pieces, cosine, threads, reporter
        self._assignment: Assignment | None = None
        blocks = pieces.converted(convert)
        shapes = pieces.describe(blocks)
        lengths = [shape.n_rows for shape in shapes]
        self.n_rows, self.n_columns = sum(lengths), shapes[0].n_columns
        if self.n_rows == 0:
            raise ValueError("the data has no rows")
        self.sparse, self.weighted = any(shape.sparse for shape in shapes), weights is not None
        self.row_bytes = sum(shape.n_bytes for shape in shapes) // self.n_rows
        self.dtype = np.dtype(np.float32 if all(shape.narrow for shape in shapes) else np.float64)
        weight_blocks = [None] * len(blocks)
        if self.weighted:
            weight_blocks = pieces.split(inputs.as_lazy_weights(weights, self.n_rows), lengths)

        filled = np.flatnonzero(lengths).tolist()
        starts = np.cumsum((0, *lengths)).tolist()
        self._starts, jobs = [starts[i] for i in filled], []
        for i in filled:
            budget = shapes[i].n_bytes * 3 // 8 + 20 * lengths[i] + 2**14
            if pieces.shares_memory:
                budget = min(budget, MAPPED_BYTES * lengths[i] // self.n_rows)
            jobs.append((Settings(starts[i], cosine, threads, budget), blocks[i]))
        caches = pieces.keep(ChunkCache, jobs)
        self._parts = [
            (cache, blocks[i], weight_blocks[i]) for cache, i in zip(caches, filled, strict=True)
        ]
        if self.weighted:
            inputs.check_heaviest(self._ask(max, chunks.heaviest, labelled=False))

    def _ask(
        self,
        merge: Callable[[list[Any]], Any],
        action: Callable[..., Any],
        *arguments: Any,
        labelled: bool = True,
        after: Float64s | None = None,
        parts: Sequence[int] | None = None,
    ) -> Any:
        """One pass: run an action on the pieces, and merge its results in row order."""
        assignment = None if after is None else Assignment(uuid4().hex, after)
        request = Request(
            action,
            arguments,
            self._assignment if labelled else None,
            assignment.name if assignment else None,
        )
        jobs = self._parts if parts is None else [self._parts[i] for i in parts]
        merged = self._pieces.run(partial(chunks.serve, request), jobs, merge)
        self._assignment = assignment or self._assignment
        self.reporter.pulse()
        return merged

    def _assign(self, centers: Float64s, fresh: bool, gain: bool, passes: int) -> Totals:
        job = centers, fresh, gain, passes
        totals: Totals = self._ask(
            _add_totals, chunks.assign, *job, labelled=not fresh, after=centers
        )
        return totals

    def _label(self, centers: Float64s) -> Totals:
        totals: Totals = self._ask(
            _add_totals, chunks.label, centers, labelled=False, after=centers
        )
        return totals

    def totals_if(self, rows: Int64s, clusters: Int32s) -> Totals:
        totals: Totals = self._ask(_add_totals, chunks.totals_if, rows, clusters)
        return totals

    def _renumber(self, order: Int64s, centers: Float64s) -> Totals:
        totals: Totals = self._ask(_add_totals, chunks.renumber, order, after=centers)
        return totals

    def pick(self, count: int, priority: Priority) -> Picks:
        labelled = priority.by_error or priority.boosts is not None
        picks: Picks = self._ask(
            partial(top_picks, count=count), LocalSource.pick, count, priority, labelled=labelled
        )
        return picks

    def take(self, indices: Int64s) -> Points:
        parts = np.unique(np.searchsorted(self._starts, indices, "right") - 1).tolist() or [0]
        return stack_points(self._ask(list, chunks.take, indices, labelled=False, parts=parts))

    def measure(self, shares: Float64s | None = None) -> Measure:
        measure: Measure = self._ask(join_measures, LocalSource.measure, shares)
        return measure

    def final_labels(self, predict: Callable[[Any], Any]) -> Any:
        return predict(self._pieces)

    def check_values(self) -> None:
        self._ask(len, LocalSource.check_values, labelled=False)


def _add_totals(parts: list[Totals]) -> Totals:
    sums, *counts = zip(*parts, strict=True)
    total = np.zeros(sums[0].shape)
    for part in sums:
        cpu.sums.add_sums(total, np.require(part, requirements=["C", "A"]))
    return Totals(total, *(sum(field[1:], field[0]) for field in counts))
