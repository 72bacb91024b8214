"""Dask arrays and dataframes as pieces. Results with one entry a row stay lazy."""

from collections.abc import Callable, Sequence
from concurrent import futures
from functools import cached_property, partial
from typing import Any
from uuid import uuid4

import numpy as np

from . import inputs
from .pieces import Pieces, stored_pieces

# Results merge in a fixed tree of this width, so no worker holds many of them.
FAN_IN = 32


def as_pieces(data: Any) -> Pieces | None:
    """The data as pieces, or None if it is to be read as a whole."""
    if type(data) is np.ndarray:
        return None
    if isinstance(data, Pieces):
        return data
    if inputs.is_dask(data) or inputs.is_dask_frame(data):
        return DaskPieces(data)
    return stored_pieces(data)


def at_hand(data: Any, feature: str) -> Any:
    """The data, for a feature that must be able to read any row at any time."""
    pieces = as_pieces(data)
    if isinstance(pieces, DaskPieces):
        raise TypeError(f"{feature} needs the rows in one process; pass data.compute()")
    if pieces is not None and inputs.is_shard_list(data):
        raise TypeError(f"{feature} needs the rows in one array; join the shards in one file")
    return data if pieces is None else np.asarray(data)


class DaskPieces(Pieces):
    side_by_side = True

    def __init__(self, data: Any) -> None:
        import dask

        self._is_frame = inputs.is_dask_frame(data)
        self._data = data if self._is_frame else _whole_rows(data)
        chunks: Any = [np.nan] if self._is_frame else self._data.chunks[0]
        self.lengths = None if np.isnan(chunks).any() else list(chunks)
        self._scheduler = dask.base.get_scheduler(collections=[data])
        self._client = getattr(self._scheduler, "__self__", None)
        self.shares_memory = self._client is None
        self._held: list[Any] = []
        self._pool: futures.Executor | None = None

    @cached_property
    def blocks(self) -> list[Any]:  # type: ignore[override]
        return list(self._data.to_delayed()) if self._is_frame else _blocks_of(self._data)

    def run(
        self,
        function: Callable[..., Any],
        jobs: Sequence[tuple[Any, ...]],
        merge: Callable[[list[Any]], Any] = list,
    ) -> Any:
        import dask

        results = _calls(function, jobs)
        while len(results) > FAN_IN and merge is not list:
            results = _calls(
                merge, [(results[i : i + FAN_IN],) for i in range(0, len(results), FAN_IN)]
            )
        return merge(list(dask.compute(*results, optimize_graph=False, **self._options())))

    def _options(self) -> dict[str, Any]:
        """The multiprocessing scheduler would start its processes anew for each pass."""
        import dask.multiprocessing

        if self._scheduler is not dask.multiprocessing.get or dask.config.get("pool", None):
            return {}
        self._pool = self._pool or futures.ProcessPoolExecutor(
            dask.config.get("num_workers", None) or dask.system.CPU_COUNT,
            dask.multiprocessing.get_context(),
            dask.multiprocessing.initialize_worker_process,
            (dask.config.get("multiprocessing.initializer", None),),
        )
        return {"pool": self._pool}

    def map_rows(self, function: Callable[[Any, int], Any], dtype: Any, *width: int) -> Any:
        import dask.array

        if self._is_frame:
            if not width:
                return self._data.map_partitions(
                    partial(_as_series, function), meta=(None, dtype), enforce_metadata=False
                )
            meta = np.empty((0, *width), dtype)
            return self._data.map_partitions(partial(_from_row_0, function), meta=meta)
        starts = self.starts()
        placed = dask.array.from_array(np.array(starts)[:, None], (1, 1))
        return dask.array.blockwise(
            partial(_from_first_row, function),
            "ik" if width else "i",
            *(self._data, "ij", placed, "il"),
            new_axes={"k": width[0]} if width else None,
            adjust_chunks={"i": self._data.chunks[0]},
            align_arrays=False,
            concatenate=True,
            meta=np.empty((0,) * (1 + len(width)), dtype),
            token=f"kmeans-{uuid4().hex}",
        )

    def keep(self, make: Callable[..., Any], jobs: Sequence[tuple[Any, ...]]) -> list[Any]:
        import dask

        if self._client is None:
            return [
                dask.delayed(make(*job), name=f"kept-{uuid4().hex}", traverse=False) for job in jobs
            ]
        return self._persisted(_calls(make, jobs))

    def converted(self, convert: Callable[[Any], Any] | None) -> list[Any]:
        """A cluster keeps them, and spills what does not fit. One process reads them anew."""
        blocks = self.blocks if convert is None else _calls(convert, [(b,) for b in self.blocks])
        return self._persisted(blocks)

    def split(self, values: Any, lengths: Sequence[int]) -> list[Any]:
        import dask.array

        if inputs.is_dask(values) and not np.isnan(values.size):
            return self._persisted(_blocks_of(values.rechunk((tuple(lengths),))))
        if inputs.is_dask(values) or inputs.is_dask_frame(values):
            own = DaskPieces(values)
            if self.run(len, [(block,) for block in own.blocks]) == list(lengths):
                return self._persisted(_calls(np.ravel, [(block,) for block in own.blocks]))
            values = inputs.as_weights(values.compute(), sum(lengths))
        return self._persisted(_blocks_of(dask.array.from_array(values, (tuple(lengths),))))

    def empty(self) -> Any:
        return (
            self._data._meta
            if self._is_frame
            else np.empty((0, self._data.shape[1]), self._data.dtype)
        )

    def _persisted(self, blocks: list[Any]) -> list[Any]:
        if self._client is None:
            return blocks
        persisted: list[Any] = self._client.persist(blocks, optimize_graph=False)
        self._held += self._client.futures_of(persisted)
        return persisted

    def close(self) -> None:
        # A traceback can keep the futures alive, so waiting for garbage collection will not do.
        for future in self._held:
            future.release()
        if self._pool:
            self._pool.shutdown(cancel_futures=True)
        self._held, self._pool = [], None


def _whole_rows(array: Any) -> Any:
    """A checked 2-D view whose chunks hold all columns."""
    if array.ndim == 2 and np.isnan(array.shape[1]):
        array = array.copy().compute_chunk_sizes()
    inputs.check_shape(array.shape, array.dtype)
    return array[:, None] if array.ndim == 1 else array.rechunk({1: -1})


def _blocks_of(array: Any) -> list[Any]:
    from dask.core import flatten
    from dask.delayed import Delayed
    from dask.highlevelgraph import HighLevelGraph

    if hasattr(array, "to_delayed"):
        return list(array.to_delayed().ravel())
    array, layer = array.optimize(), f"rows-{uuid4().hex}"  # query planning has no such method
    graph = HighLevelGraph.from_collections(layer, dict(array.__dask_graph__()), dependencies=())
    return [Delayed(key, graph, layer=layer) for key in flatten(array.__dask_keys__())]


def _calls(function: Callable[..., Any], jobs: Sequence[tuple[Any, ...]]) -> list[Any]:
    import dask

    # Dask would take the function's own arguments apart in search of tasks, and copy them for each.
    shared = dask.delayed(partial(function), name=f"function-{uuid4().hex}", traverse=False)
    return [
        dask.delayed(_call)(shared, *job, dask_key_name=f"kmeans-{uuid4().hex}") for job in jobs
    ]


def _call(function: Callable[..., Any], *arguments: Any) -> Any:
    return function(*arguments)


def _from_first_row(function: Callable[[Any, int], Any], piece: Any, first_row: Any) -> Any:
    return function(piece, int(first_row[0, 0]))


def _from_row_0(function: Callable[[Any, int], Any], partition: Any) -> Any:
    return function(partition, 0)


def _as_series(function: Callable[[Any, int], Any], partition: Any) -> Any:
    import pandas as pd

    return pd.Series(function(partition, 0), partition.index)
