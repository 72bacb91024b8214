"""A fitted encoder as JSON data and numeric arrays, and back.

This is a file format. What is read is checked in full, because kernels trust their tables.
"""

from collections.abc import Hashable, Mapping, Sequence
from math import isfinite
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from .cells import category_key
from .columns import CategoryColumn, Column, NumberColumn
from .curves import Curve
from .options import Options, checked_options
from .reading import CategoryKind, Spelling
from .sources import NumberKind

Arrays = dict[str, NDArray[Any]]


def write_state(
    options: Options, columns: Sequence[Column], left_out: Mapping[Hashable, str]
) -> tuple[dict[str, Any], Arrays]:
    entries, arrays = [], {}
    for at, column in enumerate(columns):
        entry: dict[str, Any] = {"name": _write_name(column.name), "kind": column.kind}
        if isinstance(column, CategoryColumn):
            entry["labels"] = list(column.labels)
            arrays[f"coordinates_{at}"] = column.coordinates.copy()
        else:
            entry["decimal_mark"] = column.spelling.decimal_mark
            entry["unit"] = column.spelling.unit
            entry["curve"] = column.curve and list(column.curve)
            entry["weight"] = column.weight
            entry["blank"] = column.blank
        entries.append(entry)
    meta = {
        "categorical": [_write_name(name) for name in options.categorical],
        "ignore": [_write_name(name) for name in options.ignore],
        "scale": options.scale,
        "dims": options.dims,
        "column_weights": [[_write_name(n), w] for n, w in options.column_weights.items()],
        "columns": entries,
        "left_out": [[_write_name(name), reason] for name, reason in left_out.items()],
    }
    return meta, arrays


def read_state(
    meta: Any, arrays: Mapping[str, NDArray[Any]]
) -> tuple[Options, list[Column], dict[Hashable, str]]:
    try:
        options = checked_options(
            [_read_name(name) for name in _typed(meta["categorical"], list)],
            [_read_name(name) for name in _typed(meta["ignore"], list)],
            meta["scale"],
            meta["dims"],
            {_read_name(name): weight for name, weight in _typed(meta["column_weights"], list)},
        )
        columns = [
            _read_column(entry, arrays.get(f"coordinates_{at}"))
            for at, entry in enumerate(_typed(meta["columns"], list))
        ]
        left_out = {_read_name(n): _typed(why, str) for n, why in _typed(meta["left_out"], list)}
        names = [*(column.name for column in columns), *left_out]
        _require(len(set(names)) == len(names) > 0, "its column names repeat or are absent")
    except KeyError as error:
        raise ValueError(f"the saved encoder is damaged: it lacks {error}") from None
    except (TypeError, ValueError, IndexError, OverflowError, RecursionError) as error:
        raise ValueError(f"the saved encoder is damaged: {error}") from None
    return options, columns, left_out


def _read_column(entry: Any, table: NDArray[Any] | None) -> Column:
    name, kind = _read_name(entry["name"]), entry["kind"]
    if kind in get_args(NumberKind):
        _require(entry["decimal_mark"] in ("", ".", ","), f"column {name!r} has no decimal mark")
        spelling = Spelling(kind, entry["decimal_mark"], _typed(entry["unit"], str))
        curve = None
        if entry["curve"] is not None:
            origin, spread, mean, gain = map(_number, _typed(entry["curve"], list))
            _require(spread > 0 and gain > 0, f"column {name!r} has a flat or falling curve")
            curve = Curve(origin, spread, mean, gain)
        return NumberColumn(
            name, spelling, curve, _number(entry["weight"]), _number(entry["blank"])
        )

    _require(kind in get_args(CategoryKind), f"column {name!r} has the unknown kind {kind!r}")
    labels = tuple(_typed(label, str | int | float) for label in _typed(entry["labels"], list))
    keys = {category_key(label) for label in labels} - {""}
    _require(len(keys) == len(labels) > 0, f"column {name!r} has blank or repeated categories")
    if not (
        isinstance(table, np.ndarray)
        and table.dtype.newbyteorder("=") == np.float32
        and table.ndim == 2
        and table.shape[0] == len(labels) + 1
        and table.size
        and np.isfinite(table).all()
    ):
        raise ValueError(f"column {name!r} lacks finite float32 coordinates for its categories")
    return CategoryColumn(name, kind, labels, np.array(table, np.float32, order="C"))


def _write_name(name: Hashable) -> Any:
    """Tuples become lists. Any other name that JSON lacks becomes its text, which still matches."""
    if isinstance(name, tuple):
        return [_write_name(part) for part in name]
    plain = name.item() if isinstance(name, np.number) else name
    if isinstance(plain, str | int | None) or (isinstance(plain, float) and isfinite(plain)):
        return plain
    return str(name)


def _read_name(name: Any) -> Hashable:
    if isinstance(name, list):
        return tuple(map(_read_name, name))
    plain: Hashable = _typed(name, str | int | float | None)
    return plain


def _number(value: Any) -> float:
    _require(isfinite(_typed(value, int | float)), f"it holds the number {value}")
    return float(value)


def _typed(value: Any, expected: Any) -> Any:
    _require(isinstance(value, expected), f"it holds a {type(value).__name__} out of place")
    return value


def _require(condition: bool, problem: str) -> None:
    if not condition:
        raise ValueError(problem)
