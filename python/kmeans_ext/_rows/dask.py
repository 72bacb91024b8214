"""The row source for Dask arrays. Only centres, sums and samples travel."""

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
from .local import LocalSource
from .leaves import MAPPED_BYTES
from .points import Points, describe_dtype, stack_points
from .source import Measure, Picks, Priority, RowSource, Totals, join_measures, top_picks

# Results merge in a fixed tree of this width, so no worker holds many of them.
FAN_IN = 32


def whole_rows(array: Any) -> Any:
    """A checked 2-D view whose chunks hold all columns."""
    if array.ndim == 2 and np.isnan(array.shape[1]):
        array = array.copy().compute_chunk_sizes()
    inputs.check_shape(array.shape, array.dtype)
    return array[:, None] if array.ndim == 1 else array.rechunk({1: -1})


def map_rows(function: Callable[[Any, int], Any], array: Any, dtype: Any, *width: int) -> Any:
    """Lazily apply `function(rows, first_row)` to each chunk, for a number or `width` a row."""
    rows = whole_rows(array)
    # Where chunk sizes are unknown, messages count rows within the chunk.
    starts = np.nan_to_num(np.cumsum((0, *rows.chunks[0][:-1]))).astype(int).tolist()

    def apply(chunk: Any, block_id: tuple[int, ...] = (0,)) -> Any:
        return function(chunk, starts[block_id[0]])

    return rows.map_blocks(
        apply,
        chunks=(rows.chunks[0], *((count,) for count in width)),
        drop_axis=() if width else 1,
        meta=np.empty((0,) * (1 + len(width)), dtype),
        name=f"kmeans-{uuid4().hex}",
    )


class DaskSource(RowSource):
    """Use it in `closing`, which frees what it holds on the workers."""

    def __init__(self, cosine: bool, threads: int | None, reporter: Reporter) -> None:
        self.cosine, self.reporter = cosine, reporter
        self.threads = threads or 1  # Dask runs the chunks side by side
        self._held: list[Any] = []
        self._parts: list[tuple[Any, Any, Any]] = []
        self._assignment: Assignment | None = None

    def open(self, array: Any, weights: Any) -> None:
        import dask

        self.array = array
        scheduler = dask.base.get_scheduler(collections=[array])
        self._client = getattr(scheduler, "__self__", None)
        rows = self._persist(whole_rows(array))
        blocks = list(rows.to_delayed().ravel())
        kinds, lengths, sizes = zip(
            *dask.compute(*map(dask.delayed(chunks.describe), blocks)), strict=True
        )
        self.n_rows, self.n_columns = sum(lengths), rows.shape[1]
        if self.n_rows == 0:
            raise ValueError("the data has no rows")
        self.sparse, self.row_bytes = any(kinds), sum(sizes) // self.n_rows
        self.dtype = np.dtype(np.float32 if describe_dtype(rows.dtype)[1] else np.float64)
        self.weighted = weights is not None
        weight_chunks = self._chunk_weights(weights, lengths)

        filled = np.flatnonzero(lengths).tolist()
        starts = np.cumsum((0, *lengths)).tolist()
        self._starts = [starts[i] for i in filled]
        caches = []
        for i in filled:
            budget = sizes[i] * 3 // 8 + 16 * lengths[i] + 2**14
            if self._client is None:  # all caches share this process
                budget = min(budget, MAPPED_BYTES * lengths[i] // self.n_rows)
            settings = Settings(starts[i], self.cosine, self.threads, budget)
            beside = None if self._client is None else blocks[i]
            caches.append(dask.delayed(partial(ChunkCache, settings), pure=False)(beside))
        caches = self._hold(dask.persist(*caches))
        self._parts = [
            (cache, blocks[i], weight_chunks[i]) for cache, i in zip(caches, filled, strict=True)
        ]
        if self.weighted:
            inputs.check_heaviest(self._ask(max, chunks.heaviest, labelled=False))

    def _chunk_weights(self, weights: Any, lengths: Sequence[int]) -> list[Any]:
        import dask.array

        if weights is None:
            return [None] * len(lengths)
        if not inputs.is_dask(weights):
            weights = dask.array.from_array(
                inputs.as_weights(weights, self.n_rows), (tuple(lengths),), name=False
            )
        if np.isnan(weights.size):
            weights = weights.copy().compute_chunk_sizes()
        if weights.shape != (self.n_rows,):
            raise ValueError(f"weights must have shape ({self.n_rows},), not {weights.shape}")
        return list(self._persist(weights.rechunk((tuple(lengths),))).to_delayed())

    def _persist(self, array: Any) -> Any:
        """A cluster keeps the rows, and spills what does not fit. One process reads them anew."""
        return array if self._client is None else self._hold(array.persist())

    def _hold(self, persisted: Any) -> Any:
        if self._client is not None:
            self._held += self._client.futures_of(persisted)
        return persisted

    def close(self) -> None:
        # A traceback can keep the futures alive, so waiting for garbage collection will not do.
        for future in self._held:
            future.release()
        self._parts = []

    def _ask(
        self,
        merge: Callable[[list[Any]], Any],
        action: Callable[..., Any],
        *arguments: Any,
        labelled: bool = True,
        after: Float64s | None = None,
        parts: Sequence[int] | None = None,
    ) -> Any:
        """One pass: run an action on the chunks, and merge its results in row order."""
        import dask

        assignment = None if after is None else Assignment(uuid4().hex, after)
        request = Request(
            action,
            arguments,
            self._assignment if labelled else None,
            assignment.name if assignment else None,
        )
        # Dask would take a bare tuple apart in search of tasks; a partial is opaque to it.
        serve = dask.delayed(partial(chunks.serve, request), name=f"request-{uuid4().hex}")
        results = [
            dask.delayed(_call)(serve, *self._parts[i], dask_key_name=f"kmeans-{uuid4().hex}")
            for i in (range(len(self._parts)) if parts is None else parts)
        ]
        while len(results) > FAN_IN:
            results = [
                dask.delayed(merge, pure=False)(results[i : i + FAN_IN])
                for i in range(0, len(results), FAN_IN)
            ]
        merged = merge(list(dask.compute(*results, optimize_graph=False)))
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
        points: Points = self._ask(stack_points, chunks.take, indices, labelled=False, parts=parts)
        return points

    def measure(self, shares: Float64s | None = None) -> Measure:
        measure: Measure = self._ask(join_measures, LocalSource.measure, shares)
        return measure

    def final_labels(self, predict: Callable[[Any], Any]) -> Any:
        return predict(self.array)

    def check_values(self) -> None:
        self._ask(len, LocalSource.check_values, labelled=False)


def _call(function: Callable[..., Any], *arguments: Any) -> Any:
    return function(*arguments)


def _add_totals(parts: list[Totals]) -> Totals:
    sums, *counts = zip(*parts, strict=True)
    total = np.zeros(sums[0].shape)
    for part in sums:
        cpu.sums.add_sums(total, np.require(part, requirements=["C", "A"]))
    return Totals(total, *(sum(field[1:], field[0]) for field in counts))
