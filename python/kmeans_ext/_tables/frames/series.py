"""A pandas, Polars or PyArrow column as a source: narwhals for what they share."""

from collections.abc import Callable, Hashable
from importlib import import_module
from typing import Any, Protocol, cast

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from ..._base.arrays import Float64s, Int32s, Int64s
from .sources import ArraySource, Lists, Source, Storage, nested_error, seconds


class Adapter(Protocol):
    """What differs between the libraries. Each has a module of its name in this folder."""

    def plain(self, column: Any) -> Any:
        """The column in a type that the rest can read, even another library's or NumPy's."""

    def is_ordered(self, column: Any) -> bool: ...

    def factorize(self, column: Any) -> tuple[Int32s, list[Any]]: ...

    def lists(self, column: Any) -> Lists:
        """pandas has none: its lists are NumPy's objects or PyArrow's."""


def _adapter(column: Any) -> Adapter:
    homes = (base.__module__.partition(".")[0] for base in type(column).__mro__)
    library = next(home for home in homes if home in ("pandas", "polars", "pyarrow"))
    return cast(Adapter, import_module(f".{library}", __package__))


def is_series(data: Any) -> bool:
    return any(hasattr(type(data), name) for name in ("dtype", "type"))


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
    if is_series(data):
        name = getattr(data, "name", None)
        return [0 if name is None or name == "" else name], lambda at: data, len(data)
    raise TypeError(f"cannot read a {type(data).__name__} as a table")


def may_be_lone_lists(data: Any) -> bool:
    """Whether there is one column. A lazy frame is not read unless that column holds lists."""
    if nw.dependencies.is_polars_lazyframe(data):
        dtypes = nw.from_native(data).collect_schema().dtypes()
        return len(dtypes) == 1 and dtypes[0] in (nw.List, nw.Array)
    return is_series(data) or getattr(data, "shape", ())[1:] == (1,)


def unnamed_index(data: Any) -> list[Any]:
    """The levels of a pandas index of text that nobody named."""
    if not nw.dependencies.is_pandas_dataframe(data) or any(data.index.names):
        return []
    levels = map(data.index.get_level_values, range(data.index.nlevels))
    return [level for level in levels if level.dtype.kind == "O"]


def series_source(name: Hashable, native: Any) -> Source:
    column = _adapter(native).plain(native)
    if isinstance(column, np.ndarray):
        return ArraySource(name, column)
    if isinstance(getattr(column, "dtype", None), np.dtype):
        plain = ArraySource(name, column.to_numpy())
        if plain.storage != "cells":  # pandas finds distinct objects faster than a dict does
            return plain
    return FrameSource(name, column)


class FrameSource:
    def __init__(self, name: Hashable, native: Any) -> None:
        self.name, self._native, self._adapter = name, native, _adapter(native)
        self._series = nw.from_native(native, series_only=True)
        self.storage = self._storage()

    def _storage(self) -> Storage:
        dtype = self._series.dtype
        if dtype.is_nested():
            item = getattr(dtype, "inner", dtype)
            while item == nw.Array:
                item = item.inner
            if item.is_nested():
                raise nested_error(self.name)
            return "lists"
        if dtype.is_numeric():
            return "number"
        if dtype in (nw.Date, nw.Datetime):
            return "date"
        if dtype == nw.Duration:
            return "duration"
        if dtype in (nw.Categorical, nw.Enum):
            return "ordered" if self._adapter.is_ordered(self._native) else "category"
        return "cells"

    def __len__(self) -> int:
        return len(self._series)

    def array(self) -> NDArray[Any]:
        return np.asarray(self._series.to_numpy())

    def numbers(self) -> Float64s:
        series = self._series
        if self.storage == "number":
            if series.implementation.is_pyarrow():  # its safe cast refuses integers past 2**53
                return np.asarray(self._native.cast("float64", safe=False))
            return np.asarray(series.cast(nw.Float64).to_numpy(), np.float64)
        if series.dtype == nw.Date:
            series = series.cast(nw.Datetime("ms"))
        elif getattr(series.dtype, "time_zone", None):
            series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        return seconds(series.to_numpy())

    def lists(self) -> Lists:
        return self._adapter.lists(self._native)

    def factorize(self) -> tuple[Int32s, list[Any]]:
        if self.storage == "lists":
            raise nested_error(self.name)
        try:
            return self._adapter.factorize(self._native)
        except TypeError:  # objects with no hash
            raise nested_error(self.name) from None

    def take(self, rows: Int64s) -> Source:
        return FrameSource(self.name, self._series[rows].to_native())
