"""Open any table as named columns of equal length."""

from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from ..text.names import name_key
from .sources import ArraySource, Source

# Codes and labels are 32-bit.
MAX_ROWS = 2**31 - 2

FRAME_LIBRARIES = ("pandas", "polars", "pyarrow")
DASK_FRAMES = ("dask.dataframe",)


def comes_from(data: object, packages: tuple[str, ...]) -> bool:
    modules = (f"{base.__module__}." for base in type(data).__mro__)
    return any(module.startswith(f"{name}.") for module in modules for name in packages)


class Table:
    """Named columns. One is touched only when asked for, so an unused one may hold anything."""

    def __init__(self, data: object) -> None:
        self._data = data
        names, self._column_at, self.n_rows = _open(data)
        self.names = [name.item() if isinstance(name, np.generic) else name for name in names]
        self._positions = {name: at for at, name in enumerate(self.names)}
        self._alike: dict[Hashable, list[Hashable]] = {}
        if len(self._positions) < len(names):
            name, count = Counter(self.names).most_common(1)[0]
            raise ValueError(f"{count} columns are named {name!r}; give each its own name")
        if self.n_rows > MAX_ROWS:
            raise ValueError(f"the table has {self.n_rows:,} rows; the limit is {MAX_ROWS:,}")

    def find(self, name: Hashable, wanted_by: str) -> Hashable:
        """The table's own spelling of a name: letter case and stray spaces may differ."""
        if name in self._positions:
            return name
        if not self._alike:
            keys = [name_key(other) for other in self.names]
            alike: dict[Hashable, list[Hashable]] = {key: [] for key in keys}
            for key, other in zip(keys, self.names, strict=True):
                alike[key].append(other)
            self._alike = alike  # in one step, since threads share the table
        alike_names = self._alike.get(name_key(name), [])
        if len(alike_names) == 1:
            return alike_names[0]
        shown = ", ".join(map(repr, self.names[:20])) + ", ..." * (len(self.names) > 20)
        raise ValueError(f"{wanted_by} column {name!r}, which the table lacks; it has {shown}")

    def source(self, name: Hashable) -> Source:
        return _source(name, self._column_at(self._positions[name]))

    def index_sources(self) -> list[Source]:
        """pandas makes an index of the columns for which a file's first line has no names."""
        if not comes_from(self._data, ("pandas",)):
            return []
        from .series import unnamed_index

        return [_source(None, level) for level in unnamed_index(self._data)]


def as_rows(data: Any, names: Sequence[Hashable]) -> Any:
    """One row that stands alone as a list of records, and any other data as it is.

    A pandas series is a row, unless it can be the only column that `names` asks for.
    """
    if isinstance(data, Mapping):
        return data if all(map(is_column, data.values())) else [data]
    if isinstance(data, tuple) and hasattr(data, "_asdict"):
        return [data]
    if isinstance(data, np.void):
        return np.array([data])
    if not (names and comes_from(data, ("pandas",)) and hasattr(data, "iloc") and data.ndim == 1):
        return data
    is_row = len(names) > 1 or (isinstance(names[0], str) and names[0] in data.index)
    return [dict(data.items())] if is_row else data


def _source(name: Hashable, column: Any) -> Source:
    if comes_from(column, FRAME_LIBRARIES):
        from .series import series_source

        return series_source(name, column)
    if not isinstance(column, np.ndarray):
        column = np.fromiter(column, object, len(column))
    return ArraySource(name, column)


def is_column(cells: Any) -> bool:
    return hasattr(cells, "__len__") and not isinstance(cells, str | bytes | Mapping | set)


def _open(data: Any) -> tuple[list[Hashable], Callable[[int], Any], int]:
    if comes_from(data, FRAME_LIBRARIES):
        from .series import frame_columns

        return frame_columns(data)
    if comes_from(data, DASK_FRAMES):
        raise TypeError("an Encoder cannot read a Dask frame; pass a computed sample or partition")
    if isinstance(data, list | tuple):
        data = _from_rows(data)
    if isinstance(data, Mapping):
        return list(data), list(data.values()).__getitem__, _common_length(data)
    if not isinstance(data, np.ndarray):
        raise TypeError(
            f"cannot read a {type(data).__name__} as a table; pass a pandas, Polars or PyArrow "
            "frame, a dict of columns or an array"
        )
    if data.dtype.names and data.ndim == 1:
        return _open({name: data[name] for name in data.dtype.names})
    if data.ndim not in (1, 2):
        raise ValueError(f"a table has rows and columns, but this array has shape {data.shape}")
    grid = np.asarray(data) if isinstance(data, np.matrix) else data
    columns = grid.T if grid.ndim == 2 else grid[None]
    return list(range(len(columns))), columns.__getitem__, len(grid)


def _from_rows(rows: Sequence[Any]) -> Mapping[Any, Sequence[Any]]:
    if rows and all(isinstance(row, Mapping) for row in rows):
        names = dict.fromkeys(name for row in rows for name in row)
        return {name: [row.get(name) for row in rows] for name in names}
    if not rows or not all(isinstance(row, list | tuple | np.ndarray) for row in rows):
        return {0: rows}
    for at, row in enumerate(rows):
        if len(row) != len(rows[0]):
            raise ValueError(f"row {at} has {len(row)} cells, but row 0 has {len(rows[0])}")
    fields = getattr(rows[0], "_fields", range(len(rows[0])))
    return {name: [row[at] for row in rows] for at, name in enumerate(fields)}


def _common_length(columns: Mapping[Hashable, Any]) -> int:
    first = next(iter(columns), None)
    for name, column in columns.items():
        if not is_column(column):
            raise TypeError(
                f"column {name!r} is a {type(column).__name__}; give each column as a list or "
                "an array, even for one row"
            )
        if len(column) != len(columns[first]):
            raise ValueError(
                f"column {name!r} has {len(column)} rows, "
                f"but column {first!r} has {len(columns[first])}"
            )
    return len(columns[first]) if columns else 0
