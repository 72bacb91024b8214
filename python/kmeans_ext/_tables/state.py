"""An encoder as plain data and numeric arrays, and back.

This is a file format. What is read is checked in full, because kernels trust their tables.
"""

from collections.abc import Callable, Hashable, Mapping
from math import isfinite
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._kernels.prototypes import MAX_PROTOTYPES
from .blanks import Prototypes
from .columns import from_format_1
from .fitting import Findings, Fitted
from .kinds import KINDS, Column, Number
from .kinds.saved import Saved
from .options import Options, checked_options
from .points import Layout

FORMAT = 2

Arrays = dict[str, NDArray[Any]]


def json_name(name: Hashable) -> Any:
    """Tuples become lists. Any other name that JSON lacks becomes its text, which still matches."""
    if isinstance(name, tuple):
        return [json_name(part) for part in name]
    plain = name.item() if isinstance(name, np.number) else name
    if isinstance(plain, str | int | None) or (isinstance(plain, float) and isfinite(plain)):
        return plain
    return str(name)


def write_state(
    options: Options, fitted: Fitted | None, write_name: Callable[[Hashable], Any]
) -> tuple[dict[str, Any], Arrays]:
    """All but the column names is JSON data. The arrays are copies."""

    def pairs(mapping: Mapping[Hashable, Any]) -> list[list[Any]]:
        return [[write_name(n), list(v) if isinstance(v, tuple) else v] for n, v in mapping.items()]

    meta: dict[str, Any] = {
        "format": FORMAT,
        "categorical": list(map(write_name, options.categorical)),
        "ignore": list(map(write_name, options.ignore)),
        "scale": options.scale,
        "dims": options.dims,
        "column_weights": pairs(options.column_weights),
        "kinds": pairs(options.kinds),
        "columns": None,
    }
    if fitted is None:
        return meta, {}
    layout, left_out, findings = fitted
    meta["columns"], arrays = [], Arrays()
    for at, column in enumerate(layout.columns):
        fields = column.to_state()
        tables = [key for key, value in fields.items() if isinstance(value, np.ndarray)]
        arrays |= {f"{key}_{at}": fields.pop(key) for key in tables}
        meta["columns"].append(
            {"names": list(map(write_name, column.names)), "kind": column.kind, **fields}
        )
    assert layout.prototypes is not None
    for key in "origin", "scale", "means", "sizes":
        arrays[f"prototype_{key}"] = getattr(layout.prototypes, key)
    arrays |= findings._asdict() if findings else {}
    meta |= {
        "left_out": pairs(left_out),
        "array_dtype": layout.array_dtype,
        "reach": float(layout.prototypes.reach),
        "findings": findings is not None,
    }
    return meta, {key: array.copy() for key, array in arrays.items()}


def read_state(meta: Any, arrays: Mapping[str, NDArray[Any]]) -> tuple[Options, Fitted | None]:
    try:
        if "format" not in meta:
            meta, arrays = from_format_1(meta, arrays)
        elif meta["format"] != FORMAT:
            raise ValueError(f"its format is {meta['format']!r}, not {FORMAT}")
        saved = Saved("it", {**arrays, **meta})
        options = checked_options(
            [_read_name(name) for name in saved.typed("categorical", list)],
            [_read_name(name) for name in saved.typed("ignore", list)],
            meta["scale"],
            meta["dims"],
            _read_pairs(saved, "column_weights"),
            _read_pairs(saved, "kinds"),
        )
        return options, _read_fitted(saved, arrays) if saved.has("columns") else None
    except KeyError as error:
        raise ValueError(f"the saved encoder is damaged: it lacks {error}") from None
    except (TypeError, ValueError, IndexError, OverflowError, RecursionError) as error:
        raise ValueError(f"the saved encoder is damaged: {error}") from None


def _read_fitted(saved: Saved, arrays: Mapping[str, NDArray[Any]]) -> Fitted:
    tables: dict[str, Arrays] = {}
    for name, array in arrays.items():
        key, _, at = name.rpartition("_")
        tables.setdefault(at, {})[key] = array
    entries = enumerate(saved.typed("columns", list))
    columns = [_read_column({**entry, **tables.get(str(at), {})}) for at, entry in entries]
    array_dtype = saved.choice("array_dtype", (None, "float32", "float64"))
    if array_dtype:
        plain = all(isinstance(column, Number) and column.curve is None for column in columns)
        saved.require(plain, "stands for an array, but does not hold plain numbers")
    layout = Layout(columns, None, array_dtype)
    layout.prototypes = _read_prototypes(saved, layout.width)

    left_out = _read_pairs(saved, "left_out")
    saved.require(all(isinstance(why, str) for why in left_out.values()), "has unfit reasons")
    names = [*layout.names, *left_out]
    saved.require(len(set(names)) == len(names) > 0, "has no column names, or repeats one")
    findings = None
    if saved.typed("findings", bool):
        lengths = zip(Findings._fields, (len(columns), len(columns), layout.width), strict=True)
        findings = Findings(*(saved.array(key, np.float64, length) for key, length in lengths))
        saved.require(all(((s >= 0) & (s <= 1)).all() for s in findings), "has unfit shares")
    return Fitted(layout, left_out, findings)


def _read_column(fields: dict[str, Any]) -> Column:
    names = tuple(map(_read_name, Saved("a column", fields).typed("names", list)))
    saved = Saved(f"column {names[0]!r}", fields)
    kind = KINDS[saved.choice("kind", KINDS)]
    saved.require(len(names) == kind.n_names, f"has {len(names)} names")
    return kind.from_state(names, saved)


def _read_prototypes(saved: Saved, width: int) -> Prototypes:
    means = saved.array("prototype_means", np.float32, None, width)
    scale = saved.array("prototype_scale", np.float64, width)
    sizes = saved.array("prototype_sizes", np.float64, len(means))
    sound = len(means) <= MAX_PROTOTYPES and (scale > 0).all() and (sizes > 0).all()
    saved.require(sound, "has too many prototypes, or ones with no scale or size")
    origin = saved.array("prototype_origin", np.float64, width)
    return Prototypes(origin, scale, means, sizes, saved.number("reach", above=0))


def _read_pairs(saved: Saved, key: str) -> dict[Hashable, Any]:
    return {_read_name(name): value for name, value in saved.typed(key, list)}


def _read_name(name: Any) -> Hashable:
    if isinstance(name, list):
        return tuple(map(_read_name, name))
    if not isinstance(name, Hashable):
        raise ValueError(f"it has a {type(name).__name__} as a column name")
    return name
