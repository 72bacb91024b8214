"""One column's cells behind a small interface, and that interface for NumPy arrays and lists."""

from collections.abc import Hashable
from itertools import chain
from typing import Any, Literal, NamedTuple, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..._base.arrays import Float64s, Int32s, Int64s
from ..text.spelling import label_of

# "cells" may hold anything, so only their content can tell what they are.
Storage: TypeAlias = Literal["number", "date", "duration", "category", "ordered", "lists", "cells"]


class Lists(NamedTuple):
    """A list in each row. A blank is an empty one."""

    lengths: Int64s
    items: NDArray[Any]  # of all rows, end to end; numbers keep their type, and their memory


class Source(Protocol):
    name: Hashable
    storage: Storage

    def __len__(self) -> int: ...

    def array(self) -> NDArray[Any]:
        """The cells as NumPy has them."""

    def numbers(self) -> Float64s:
        """NaN for blanks. Only for storage of numbers, or of dates or durations, in seconds."""

    def lists(self) -> Lists:
        """Only for storage of lists."""

    def factorize(self) -> tuple[Int32s, list[Any]]:
        """Codes and the distinct cells: code c is cells[c - 1], and 0 is a blank."""

    def take(self, rows: Int64s) -> "Source": ...


def nested_error(name: Hashable) -> TypeError:
    return TypeError(
        f"column {name!r} is nested: its cells hold records, or lists that are neither tags nor "
        "vectors; give each field a column of its own, or pass it in ignore="
    )


def is_real(dtype: np.dtype[Any]) -> bool:
    """Integers and floats, with those that other libraries add to NumPy, such as bfloat16."""
    return dtype.kind in "iuf" or (dtype.kind == "V" and np.can_cast(dtype, np.float64))


def seconds(times: NDArray[Any]) -> Float64s:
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


_PLAIN_NUMBERS = {int, float, np.float64, np.float32, np.int64, np.int32, type(None)}
_LISTS = (list, tuple, set, frozenset, np.ndarray)


class ArraySource:
    """An array of several dimensions has a list in each row."""

    def __init__(self, name: Hashable, array: NDArray[Any]) -> None:
        if array.dtype.names or array.ndim == 0:
            raise nested_error(name)
        if array.dtype.kind == "c":
            raise TypeError(f"column {name!r} is complex; give each part a column of its own")
        self.name, self._array = name, array
        self.storage: Storage = _storage(array)

    def __len__(self) -> int:
        return len(self._array)

    def array(self) -> NDArray[Any]:
        return self._array

    def numbers(self) -> Float64s:
        array = np.asarray(self._array)
        values = np.asarray(array, np.float64) if self.storage == "number" else seconds(array)
        mask = getattr(self._array, "mask", None)
        return values if mask is None else np.where(mask, np.nan, values)

    def lists(self) -> Lists:
        if self._array.ndim > 1:
            items = self._array.reshape(-1)
            return Lists(np.full(len(self), len(items) // max(len(self), 1)), items)
        cells = [_as_list(cell) for cell in self._array.tolist()]
        lengths, filled = (
            np.fromiter(map(len, cells), np.int64, len(cells)),
            list(filter(len, cells)),
        )
        if filled and all(isinstance(cell, np.ndarray) and is_real(cell.dtype) for cell in filled):
            return Lists(lengths, np.concatenate(filled))
        items = np.fromiter(chain.from_iterable(cells), object, lengths.sum())
        if _storage(items) == "number":
            items = np.array([np.nan if item is None else item for item in items])
        return Lists(lengths, items)

    def factorize(self) -> tuple[Int32s, list[Any]]:
        if self.storage == "lists":
            raise nested_error(self.name)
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

    def take(self, rows: Int64s) -> Source:
        return ArraySource(self.name, self._array[rows])


def _storage(array: NDArray[Any]) -> Storage:
    if array.ndim > 1:
        return "lists"
    if array.dtype.kind in "Mm":
        return "date" if array.dtype.kind == "M" else "duration"
    if array.dtype.kind != "O":
        return "number" if is_real(array.dtype) else "cells"
    if all(map(_PLAIN_NUMBERS.__contains__, map(type, array))):
        return "number"
    first = next((cell for cell in array if isinstance(cell, _LISTS) or label_of(cell) != ""), None)
    return "lists" if isinstance(first, _LISTS) and first is not np.ma.masked else "cells"


def _as_list(cell: Any) -> Any:
    if isinstance(cell, np.ndarray):
        return cell.reshape(-1)
    if isinstance(cell, set | frozenset):  # whose order changes from run to run
        return sorted(cell, key=str)
    return cell if isinstance(cell, _LISTS) else [cell] * (label_of(cell) != "")
