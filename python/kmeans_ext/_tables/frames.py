"""pandas, Polars and PyArrow columns as sources. Only a frame's arrival imports this module."""

from collections.abc import Callable, Hashable
from typing import Any

import narwhals as nw
import numpy as np

from .sources import ArraySource, Codes, Floats, Rows, Source, Storage, nested_error, seconds

# Rows enough to meet most categories, and few enough to cost nothing.
HEAD_ROWS = 10_000


def is_numeric_series(data: Any) -> bool:
    """Whether data is one column of numbers, or of fixed-size arrays such as embeddings."""
    if not _is_series(data):
        return False
    dtype = nw.from_native(_as_series(data), series_only=True).dtype
    return bool(dtype.is_numeric() or dtype == nw.Array)


def _is_series(data: Any) -> bool:
    return any(hasattr(type(data), name) for name in ("dtype", "type"))


def _as_series(native: Any) -> Any:
    """A Polars series, a PyArrow chunked array or a pandas series, whichever holds the data."""
    if nw.dependencies.is_polars_series(native):
        return native
    if not type(native).__module__.startswith("pyarrow"):
        import pandas as pd

        series = native if isinstance(native, pd.Series) else pd.Series(native)
        if isinstance(series.dtype, pd.PeriodDtype):
            return series.dt.to_timestamp()
        if isinstance(series.dtype, pd.SparseDtype):
            return series.sparse.to_dense()
        if not isinstance(series.dtype, pd.ArrowDtype):
            return series
        native = series.array.__arrow_array__()
    import pyarrow as pa

    chunks = pa.chunked_array(getattr(native, "chunks", [native]), native.type)
    # PyArrow cannot take rows from views.
    without_views = {"string_view": "large_string", "binary_view": "large_binary"}
    return chunks.cast(without_views.get(str(chunks.type), chunks.type))


def frame_columns(data: Any) -> tuple[list[Hashable], Callable[[int], Any], int]:
    """The column names, a way to get the column at a position, and the number of rows."""
    if nw.dependencies.is_polars_lazyframe(data):
        data = data.collect()
    if nw.dependencies.is_pandas_dataframe(data):
        # Duplicate names must reach our own check, and narwhals would stop at them.
        columns = list(data.items())
        return [name for name, _ in columns], lambda at: columns[at][1], len(data)
    if nw.dependencies.is_polars_dataframe(data):
        return list(data.columns), data.to_series, len(data)
    if hasattr(type(data), "column_names"):
        return list(data.column_names), data.column, len(data)
    if _is_series(data):
        name = getattr(data, "name", None)
        return [0 if name is None or name == "" else name], lambda at: data, len(data)
    raise TypeError(f"cannot read a {type(data).__name__} as a table")


def series_source(name: Hashable, native: Any) -> Source:
    series = _as_series(native)
    if nw.dependencies.is_polars_series(series) and series.dtype.is_object():
        return ArraySource(name, series.to_numpy())
    if isinstance(getattr(series, "dtype", None), np.dtype):
        plain = ArraySource(name, series.to_numpy())
        if plain.storage != "cells":  # pandas finds distinct objects faster than a dict does
            return plain
    return FrameSource(name, series)


class FrameSource:
    def __init__(self, name: Hashable, native: Any) -> None:
        self.name = name
        self._series = nw.from_native(native, series_only=True)
        self.storage = self._storage()

    def _storage(self) -> Storage:
        dtype = self._series.dtype
        if dtype.is_nested():
            raise nested_error(self.name)
        if dtype.is_numeric():
            return "number"
        if dtype in (nw.Date, nw.Datetime):
            return "date"
        if dtype == nw.Duration:
            return "duration"
        if dtype in (nw.Categorical, nw.Enum):
            ordered = len(self) and nw.is_ordered_categorical(self._series)
            return "ordered" if ordered else "category"
        return "cells"

    def __len__(self) -> int:
        return len(self._series)

    def numbers(self) -> Floats:
        series = self._series
        if self.storage == "number":
            if series.implementation.is_pyarrow():  # its safe cast refuses integers past 2**53
                return np.asarray(series.to_native().cast("float64", safe=False))
            return np.asarray(series.cast(nw.Float64).to_numpy(), np.float64)
        if series.dtype == nw.Date:
            series = series.cast(nw.Datetime("ms"))
        elif getattr(series.dtype, "time_zone", None):
            series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        return seconds(series.to_numpy())

    def factorize(self) -> tuple[Codes, list[Any]]:
        library, native = self._series.implementation, self._series.to_native()
        if library.is_polars():
            return _factorize_polars(native)
        if library.is_pyarrow():
            return _factorize_arrow(native)
        return _factorize_pandas(self.name, native)

    def take(self, rows: Rows) -> Source:
        return FrameSource(self.name, self._series[rows].to_native())


def _factorize_pandas(name: Hashable, series: Any) -> tuple[Codes, list[Any]]:
    if series.dtype == "category":
        codes, cells = series.array.codes, series.array.categories
    else:
        try:
            codes, cells = series.factorize()
        except TypeError:
            raise nested_error(name) from None
    return np.add(codes, 1, dtype=np.int32), cells.tolist()


def _factorize_polars(series: Any) -> tuple[Codes, list[Any]]:
    import polars as pl

    if series.dtype == pl.Boolean:
        cells, codes = [False, True], series
    elif series.dtype == pl.Enum:
        cells, codes = series.dtype.categories.to_list(), series.to_physical()
    elif series.dtype == pl.Null:
        cells, codes = [], series
    elif series.dtype == pl.String:
        # The first rows mostly hold every category, which saves a pass to find them.
        for seen in (series.head(HEAD_ROWS), series):
            distinct = seen.unique().drop_nulls()
            codes = series.cast(pl.Enum(distinct), strict=False).to_physical()
            if codes.null_count() == series.null_count():
                break
        cells = distinct.to_list()
    elif series.dtype == pl.Categorical:
        # Its physical codes are shared with other columns, so most may not occur here.
        firsts = series.to_physical().arg_unique()
        shared = (series.to_physical().cast(pl.Int32) + 1).fill_null(0).to_numpy()
        own = np.zeros(shared.max(initial=0) + 1, np.int32)
        own[shared[firsts.to_numpy()]] = np.arange(1, len(firsts) + 1)
        return own.take(shared), series.gather(firsts).to_list()
    else:
        cells, codes = series.drop_nulls().unique().sort().to_list(), series.rank("dense") - 1
    return (codes.cast(pl.Int32) + 1).fill_null(0).to_numpy(), cells


def _factorize_arrow(chunks: Any) -> tuple[Codes, list[Any]]:
    import pyarrow as pa

    if pa.types.is_float16(chunks.type):  # PyArrow 20 cannot encode these
        chunks = chunks.cast("float32")
    if not pa.types.is_dictionary(chunks.type):
        chunks = chunks.dictionary_encode()
    array = chunks.combine_chunks()
    codes = array.indices.cast("int32").fill_null(-1).to_numpy()
    return codes + 1, array.dictionary.to_pylist()
