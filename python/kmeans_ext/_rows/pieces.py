"""Data that is read a piece at a time, and that interface for files and shards."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .inputs import as_points, check_shape, is_shard_list, is_stored_array

# A piece of a stored array is about this large, and at most the second.
PIECE_BYTES, MOST_PIECE_BYTES = 32 * 2**20, 128 * 2**20


class Shape(NamedTuple):
    n_rows: int
    n_columns: int
    n_bytes: int
    sparse: bool
    narrow: bool  # float32 holds its values

    @classmethod
    def of(cls, piece: Any) -> "Shape":
        points = as_points(piece)
        size = points.n_rows * points.row_bytes
        return cls(points.n_rows, points.n_columns, size, points.sparse, points.narrow)


class Pieces(ABC):
    """Runs of whole rows, in order. `blocks` stand for them in `run`.

    Use it in `closing`, which frees what a fit has put on the workers.
    """

    blocks: list[Any]
    lengths: list[int] | None  # None if they are not known without reading
    side_by_side: bool  # whether pieces are worked on at the same time
    shares_memory: bool = True  # whether all work happens in this process

    @abstractmethod
    def run(
        self,
        function: Callable[..., Any],
        jobs: Sequence[tuple[Any, ...]],
        merge: Callable[[list[Any]], Any] = list,
    ) -> Any:
        """Call the function on each job, with its blocks read, and merge the results in order.

        Unless it is `list`, `merge` must also take results that it has merged before.
        """

    @abstractmethod
    def map_rows(self, function: Callable[[Any, int], Any], dtype: Any, *width: int) -> Any:
        """Join `function(piece, first_row)`, which gives a number or `width` of them a row."""

    @abstractmethod
    def keep(self, make: Callable[..., Any], jobs: Sequence[tuple[Any, ...]]) -> list[Any]:
        """A block for each job's result, made once and kept beside the job's own blocks."""

    @abstractmethod
    def split(self, values: Any, lengths: Sequence[int]) -> list[Any]:
        """Blocks of an array that has one entry a row."""

    @abstractmethod
    def empty(self) -> Any:
        """A piece with no rows."""

    def converted(self, convert: Callable[[Any], Any] | None) -> list[Any]:
        """Blocks for reading again and again."""
        assert convert is None
        return self.blocks

    def read(self, block: Any) -> Any:
        return self.run(_itself, [(block,)])[0]

    def describe(self, blocks: list[Any]) -> list[Shape]:
        shapes: list[Shape] = self.run(Shape.of, [(block,) for block in blocks])
        return shapes

    def close(self) -> None:  # noqa: B027
        pass

    def starts(self) -> list[int]:
        """Each piece's first row; 0 if that is not known, so that messages count within it."""
        lengths = [0] * len(self.blocks) if self.lengths is None else self.lengths
        starts: list[int] = np.cumsum([0, *lengths[:-1]]).tolist()
        return starts


class Rows:
    """A run of a stored array's rows, read when it is needed."""

    def __init__(self, array: Any, start: int, stop: int) -> None:
        self._array, self._rows = array, slice(start, stop)

    def read(self) -> Any:
        return np.asarray(self._array[self._rows])

    def outline(self) -> Any:
        """An array of its shape and dtype that takes no memory."""
        shape = self._rows.stop - self._rows.start, *self._array.shape[1:]
        return np.broadcast_to(np.zeros(shape[1:], self._array.dtype), shape)


class StoredPieces(Pieces):
    """HDF5 or Zarr arrays and memory-mapped shards, one after another."""

    side_by_side = False

    def __init__(self, arrays: Sequence[Any]) -> None:
        self.blocks, self.lengths, self._first = [], [], arrays[0]
        for number, array in enumerate(arrays):
            check_shape(tuple(array.shape), np.dtype(array.dtype))
            if array.shape[1:] != arrays[0].shape[1:]:
                raise ValueError(
                    f"shard {number} has shape {array.shape}, but shard 0 has {arrays[0].shape}; "
                    "all must have the same columns"
                )
            step, n_rows = _piece_rows(array), array.shape[0]
            for start in range(0, max(n_rows, 1), step):
                self.blocks.append(Rows(array, start, min(start + step, n_rows)))
                self.lengths.append(min(step, n_rows - start))

    def run(
        self,
        function: Callable[..., Any],
        jobs: Sequence[tuple[Any, ...]],
        merge: Callable[[list[Any]], Any] = list,
    ) -> Any:
        results: list[Any] = []
        for job in jobs:
            results.append(function(*(one.read() if isinstance(one, Rows) else one for one in job)))
            if merge is not list and len(results) > 1:
                results = [merge(results)]
        return merge(results)

    def map_rows(self, function: Callable[[Any, int], Any], dtype: Any, *width: int) -> Any:
        assert self.lengths is not None
        out = np.empty((sum(self.lengths), *width), dtype)
        for block, start, length in zip(self.blocks, self.starts(), self.lengths, strict=True):
            out[start : start + length] = function(block.read(), start)
        return out

    def keep(self, make: Callable[..., Any], jobs: Sequence[tuple[Any, ...]]) -> list[Any]:
        return [make(*job) for job in jobs]

    def split(self, values: Any, lengths: Sequence[int]) -> list[Any]:
        edges = np.cumsum([0, *lengths]).tolist()
        return list(map(Rows, [values] * len(lengths), edges, edges[1:]))

    def describe(self, blocks: list[Any]) -> list[Shape]:
        return [Shape.of(block.outline()) for block in blocks]

    def empty(self) -> Any:
        return np.empty((0, *self._first.shape[1:]), self._first.dtype)


def _itself(piece: Any) -> Any:
    return piece


def stored_pieces(data: Any) -> StoredPieces | None:
    if is_stored_array(data):
        return StoredPieces([data])
    return StoredPieces(data) if is_shard_list(data) else None


def _piece_rows(array: Any) -> int:
    """A whole number of the file's own chunks, if they are not too tall."""
    if isinstance(array, np.ndarray):  # a mapped file is read in place
        return max(1, len(array))
    row_bytes = np.dtype(array.dtype).itemsize * math.prod(array.shape[1:])
    chunks = getattr(array, "chunks", None)
    tall = chunks[0] if chunks and isinstance(chunks[0], int) else 1
    step = tall * max(1, PIECE_BYTES // (tall * row_bytes))
    return max(1, min(step, MOST_PIECE_BYTES // row_bytes))
