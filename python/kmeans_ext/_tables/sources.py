"""One column's cells behind a small interface, and that interface for NumPy arrays and lists."""

from collections.abc import Hashable
from typing import Any, Literal, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Codes: TypeAlias = NDArray[np.int32]
Rows: TypeAlias = NDArray[np.intp]

NumberKind: TypeAlias = Literal["number", "date", "duration"]
# "cells" may hold anything, so only their content can tell what they are.
Storage: TypeAlias = Literal[NumberKind, "category", "ordered", "cells"]


class Source(Protocol):
    name: Hashable
    storage: Storage

    def __len__(self) -> int: ...

    def numbers(self) -> Floats:
        """NaN for blanks; seconds for durations and dates. Only for storage of a NumberKind."""

    def factorize(self) -> tuple[Codes, list[Any]]:
        """Codes and the distinct cells: code c is cells[c - 1], and 0 is a blank."""

    def take(self, rows: Rows) -> "Source": ...


def nested_error(name: Hashable) -> TypeError:
    return TypeError(
        f"column {name!r} is nested: its cells hold lists or records; "
        "give each field a column of its own, or pass it in ignore="
    )


def seconds(times: NDArray[Any]) -> Floats:
    """datetime64 or timedelta64 as seconds (since 1970), the same from every time unit."""
    unit = np.datetime_data(times.dtype)[0]
    if unit not in ("ms", "us", "ns"):
        times, unit = times.astype(f"{times.dtype.kind}8[s]"), "s"
    per_second = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}[unit]
    ticks = times.astype(np.int64)
    whole = ticks // per_second
    values = np.true_divide(ticks - whole * per_second, per_second, dtype=np.float64)
    values += whole
    return np.where(np.isnat(times), np.nan, values)


_STORAGE: dict[str, Storage] = {**dict.fromkeys("iuf", "number"), "M": "date", "m": "duration"}
_PLAIN_NUMBERS = {int, float, np.float64, np.float32, np.int64, np.int32, type(None)}


class ArraySource:
    def __init__(self, name: Hashable, array: NDArray[Any]) -> None:
        if array.ndim != 1 or array.dtype.names:
            raise nested_error(name)
        if array.dtype.kind == "c":
            raise TypeError(f"column {name!r} is complex; give each part a column of its own")
        self.name = name
        self.storage: Storage = _STORAGE.get(array.dtype.kind, "cells")
        self._array = array
        if array.dtype.kind == "O" and _holds_plain_numbers(array):
            self.storage = "number"

    def __len__(self) -> int:
        return len(self._array)

    def numbers(self) -> Floats:
        array = np.asarray(self._array)
        values = np.asarray(array, np.float64) if self.storage == "number" else seconds(array)
        mask = getattr(self._array, "mask", None)
        return values if mask is None else np.where(mask, np.nan, values)

    def factorize(self) -> tuple[Codes, list[Any]]:
        if self._array.dtype.kind in "biuf" and not hasattr(self._array, "mask"):
            distinct = np.unique(self._array)
            codes = np.searchsorted(distinct, self._array)
            return np.add(codes, 1, dtype=np.int32), distinct.tolist()
        # tolist() turns nanosecond times into plain integers.
        cells = list(self._array) if self._array.dtype.kind in "Mm" else self._array.tolist()
        try:
            code_of = {cell: code for code, cell in enumerate(dict.fromkeys(cells), 1)}
        except TypeError:
            raise nested_error(self.name) from None
        return np.fromiter(map(code_of.__getitem__, cells), np.int32, len(cells)), list(code_of)

    def take(self, rows: Rows) -> Source:
        return ArraySource(self.name, self._array[rows])


def _holds_plain_numbers(objects: NDArray[Any]) -> bool:
    return all(map(_PLAIN_NUMBERS.__contains__, map(type, objects)))
