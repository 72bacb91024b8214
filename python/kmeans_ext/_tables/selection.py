"""Read a table for fitting, and leave out the columns that cannot tell rows apart."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .._base.arrays import Float64s
from .cells import Cells
from .frames import Table
from .identifiers import FREE_TEXT
from .kinds import Category, Coded, Place, Reading
from .mistakes import refuse_misplaced_header, refuse_total_row, refuse_unsplit
from .options import Options, Told
from .reading import is_in_degrees, named_places, read_as_found, read_as_told, told_places
from .threads import map_columns

IGNORED, BLANK, CONSTANT = "ignored", "all blank", "constant"

# A column's name in the table, or a place's two.
Names = tuple[Hashable, ...]


@dataclass(frozen=True)
class Selection:
    kept: list[Reading]
    left_out: dict[Hashable, str]
    column_weights: list[float | None]  # the user's, for each column that is kept


def select_columns(
    table: Table, weights: Float64s | None, options: Options, threads: int
) -> Selection:
    told = _told_kinds(table, options)
    weight_of = {
        table.find(n, "column_weights names"): w for n, w in options.column_weights.items()
    }
    ignored = {table.find(name, "ignore names") for name in options.ignore}
    ignored |= {name for name, weight in weight_of.items() if weight == 0}
    names = [name for name in table.names if name not in ignored]
    if not names:
        raise ValueError("the table has no columns to use" + ": all are ignored" * bool(ignored))
    free = [name for name in names if name not in told]
    if free:
        refuse_misplaced_header(table, free)
        refuse_unsplit(table)

    def cells_of(group: Names) -> list[Cells]:
        return [Cells(table.source(name), weights) for name in group]

    def read(group: Names, keep: bool = False) -> Reading | str:
        cells, *others = cells_of(group)
        if others:
            return Place.learn(cells, *others)
        if group[0] in told:
            return read_as_told(cells, told[group[0]])
        # Whoever gives a column a weight vouches for it.
        return read_as_found(cells, keep or group[0] in weight_of)

    places = told_places({name: told[name] for name in told if name not in ignored})
    for pair in named_places(free) if options.scale else ():
        one_scale = len({weight_of[name] for name in pair if name in weight_of}) < 2
        places += [pair] if one_scale and is_in_degrees(cells_of(pair)) else []
    group_of = {name: pair for pair in places for name in pair}
    groups = list(dict.fromkeys(group_of.get(name, (name,)) for name in names))

    found = dict(zip(groups, map_columns(read, groups, table.n_rows, threads), strict=True))
    refuse_total_row(table, [entry for entry in found.values() if isinstance(entry, Reading)])
    informative = _informative(found, weights)
    if not any(isinstance(entry, Reading) for entry in informative.values()):
        _refuse_only_text(found)
        # Identifiers are all there is to go by.
        informative = _informative({group: read(group, keep=True) for group in groups}, weights)

    kept = [entry for entry in informative.values() if isinstance(entry, Reading)]
    reasons: dict[Hashable, object] = dict.fromkeys(ignored, IGNORED)
    reasons |= {name: entry for group, entry in informative.items() for name in group}
    left_out = {name: why for name in table.names if isinstance(why := reasons[name], str)}
    return Selection(kept, left_out, [_weight(column.names, weight_of) for column, _ in kept])


def empty_rows(readings: Sequence[Reading]) -> NDArray[np.bool_] | None:
    """The rows that hold nothing, or None if there are none."""
    empty = None
    for column, values in readings:
        empty = column.blank(values) if empty is None else empty & column.blank(values)
        if not empty.any():
            return None
    # Beside "yes" or nothing, an empty row may say "no" to all. It does not if it lacks a cell
    # that every other row has.
    others = [r for r in readings if not (isinstance(r.column, Coded) and r.column.is_flag)]
    if len(others) < len(readings) and not any((c.blank(v) == empty).all() for c, v in others):
        return None
    return empty


def without_rows(weights: Float64s | None, rows: NDArray[np.bool_] | None) -> Float64s | None:
    """The weights, with none left on these rows, unless no row would have any."""
    if rows is None:
        return weights
    rest = np.where(rows, 0.0, 1.0 if weights is None else weights)
    return rest if rest.any() else weights


def _told_kinds(table: Table, options: Options) -> dict[Hashable, Told]:
    told: dict[Hashable, Told] = {
        table.find(name, "categorical names"): Category.kind for name in options.categorical
    }
    for name, kind in options.kinds.items():
        if told.setdefault(table.find(name, "kinds names"), kind) != kind:
            raise ValueError(f"column {name!r} is given two kinds; name it only once")
    return told


def _weight(names: Names, weight_of: Mapping[Hashable, float]) -> float | None:
    given = {weight_of[name] for name in names if name in weight_of}
    if len(given) > 1:
        raise ValueError(f"the columns {names} are one place, so give them one weight")
    return given.pop() if given else None


def _informative(
    found: Mapping[Names, Reading | str], weights: Float64s | None
) -> dict[Names, Reading | str]:
    """With reasons in place of the blank and the constant columns."""

    def judged(entry: Reading | str, weights: Float64s | None) -> Reading | str:
        if isinstance(entry, str):
            return entry
        column, values = entry
        values = values if weights is None or weights.all() else values[weights > 0]
        if column.blank(values).all():
            return BLANK
        return CONSTANT if column.is_constant(values) else entry

    judgements = {group: judged(entry, weights) for group, entry in found.items()}
    empty = empty_rows([entry for entry in judgements.values() if isinstance(entry, Reading)])
    if empty is None:
        return judgements
    # One value and blanks say "yes" or "no", unless the blanks are just the empty rows.
    return {g: judged(entry, without_rows(weights, empty)) for g, entry in judgements.items()}


def _refuse_only_text(found: Mapping[Names, Reading | str]) -> None:
    for (name, *_), entry in found.items():
        if isinstance(entry, str) and entry == FREE_TEXT:
            raise ValueError(
                f"column {name!r} is free text, and the table has nothing else to cluster by; "
                "turn the text into vectors first, as the guide to text and embeddings shows "
                "(docs/guides/text-and-embeddings.md)"
            )
