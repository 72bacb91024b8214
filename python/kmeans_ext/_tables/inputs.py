"""Tell tables from points, and take points out of the columns that they come in."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .frames import Source, Table
from .frames.table import DASK_FRAMES, FRAME_LIBRARIES, comes_from, is_column
from .kinds.vector import as_matrix, holds_vectors

_DATA_FILE = re.compile(
    r".+\.(?:np[yz]|[ct]sv|parquet|pq|feather|arrow|zarr|h5|hdf5?|nc|mat|pt|pth|safetensors|pkl"
    r"|pickle|jsonl?|xlsx?|txt|dat|bin|[fib]vecs|jpe?g|png|tiff?|wav)(?:\.(?:gz|bz2|xz|zst))?/?",
    re.IGNORECASE,
)


def is_table(data: object) -> bool:
    """Whether data goes through an Encoder. Numeric arrays, lists and series are points, and so
    is a lone column of vectors.
    """
    return _has_cells(data) and _lone_vectors(data) is None


def is_scaled(data: Any, cosine: bool) -> bool:
    """Whether, by default, its points are in an encoder's units and not in the data's own."""
    if not is_table(data):
        return False
    return not cosine or comes_from(data, DASK_FRAMES) or number_sources(Table(data)) is None


def unwrap(data: Any) -> Any:
    """A lone column of vectors as a matrix, in its own memory if it can be; other data as it is."""
    _refuse_file_names(data)
    source = _lone_vectors(data)
    if source is None:
        return data
    lists = source.lists()
    if not lists.lengths.all():
        raise ValueError(
            f"column {source.name!r}, row {lists.lengths.argmin()} has no vector; drop the row, "
            "or pass a table with further columns, where blanks are allowed"
        )
    return as_matrix(source.name, lists)


def number_sources(table: Table) -> list[Source] | None:
    """The table's columns, if all of them hold numbers or truth values."""
    sources = []
    for source in map(table.source, table.names):
        if source.storage != "number" and (
            source.storage != "cells" or _head(source).dtype != bool
        ):
            return None
        sources.append(source)
    return sources or None


def common_dtype(sources: Sequence[Source]) -> np.dtype[Any]:
    """That of the array which holds these columns of numbers."""
    return np.result_type(*{_head(source).dtype for source in sources})


def _head(source: Source) -> np.ndarray[Any, Any]:
    return source.take(np.arange(min(len(source), 1))).array()


def _has_cells(data: Any) -> bool:
    if isinstance(data, np.ndarray):
        return data.dtype.kind in "OSUTMm" or bool(data.dtype.names)
    if isinstance(data, list | tuple):
        try:
            return _starts_with_text(data) or _has_cells(np.asarray(data))
        except ValueError:  # ragged rows of numbers
            return False
    if comes_from(data, FRAME_LIBRARIES):
        from .frames.series import is_series

        return not is_series(data) or _source_of(data).storage != "number"
    if isinstance(data, Mapping):
        return not comes_from(data, ("scipy",))  # a DOK matrix is a dict
    return comes_from(data, DASK_FRAMES)


def _starts_with_text(rows: Sequence[Any]) -> bool:
    first = rows[0] if rows and isinstance(rows[0], list | tuple) else rows[:1]
    return any(isinstance(cell, str) for cell in first)


def _source_of(data: Any) -> Source:
    table = Table(data)
    return table.source(table.names[0])


def _lone_vectors(data: Any) -> Source | None:
    if isinstance(data, np.ndarray):
        lone = data.dtype == object and data.shape[1:] in ((), (1,))
    elif isinstance(data, Mapping):
        lone = len(data) == 1 and all(map(is_column, data.values()))
    elif comes_from(data, FRAME_LIBRARIES):
        from .frames.series import may_be_lone_lists

        lone = may_be_lone_lists(data)
    else:
        lone = isinstance(data, list) and all(isinstance(r, Mapping) and len(r) == 1 for r in data)
    table = Table(data) if lone else None
    if table is None or len(table.names) != 1:
        return None
    source = table.source(table.names[0])
    return source if holds_vectors(source) else None


def _refuse_file_names(data: Any) -> None:
    names = [data] if isinstance(data, str | os.PathLike) else data
    if isinstance(names, np.ndarray) and names.ndim == 1 and names.dtype.kind in "OU":
        names = names.tolist()
    if not isinstance(names, list | tuple) or not names:
        return
    if all(
        isinstance(n, os.PathLike) or (isinstance(n, str) and _DATA_FILE.fullmatch(n))
        for n in names
    ):
        raise TypeError(
            f"the data is given as file names, such as {os.fspath(names[0])!r}; read the files "
            "first and pass their rows: numpy.load(name, mmap_mode='r') for a .npy file, "
            "a list of those for several, or a dataframe for a table"
        )
