"""Decide a column's kind, from the user's word, its name and its cells, and read it."""

import re
from collections.abc import Hashable, Mapping, Sequence
from math import isqrt
from types import SimpleNamespace

import numpy as np

from .cells import Cells, OddCellError
from .identifiers import (
    FREE_TEXT,
    IDENTIFIER,
    has_leading_zeros,
    holds_codes,
    is_lettered_code,
    numbers_rows,
    uniqueness,
)
from .kinds import KINDS, RECOGNIZED, Category, Clock, Date, Duration, Number, Ordered, Reading
from .kinds.place import LARGEST_DEGREES
from .options import EXACT_CATEGORY, GLOBE_AXES, Told
from .text.names import globe_axis, names_codes

# 0.1.0's pickles name this class; columns.py reads them.
Spelling = SimpleNamespace

# With more values than this off the globe, they are in other units than degrees.
OFF_THE_GLOBE = 0.1

_DAY_DIRECTIVE = re.compile("%[-aAbBcdGjmuUVwWxyY]")


def read_as_told(cells: Cells, told: Told) -> Reading | str:
    """A reading, or the reason to leave the column out."""
    if not isinstance(told, str):
        return Ordered.learn(cells, hint=told)
    if told in (IDENTIFIER, FREE_TEXT):
        return told
    if told == EXACT_CATEGORY:
        return Category.learn(cells, hint=True)
    if told in KINDS:
        return KINDS[told].learn(cells, hint="hours" if told == Duration.kind else None)
    if _DAY_DIRECTIVE.search(told):
        return Date.learn(cells, hint=told)
    if re.search("%[HIX]", told):
        return Clock.learn(cells, hint=told)
    return Duration.learn(cells, hint="minutes")


def read_as_found(cells: Cells, keep: bool) -> Reading | str:
    """A reading or, unless the column is to be kept, the reason to leave it out."""
    if not keep and (reason := _uniqueness_in_a_sample(cells)):
        return reason
    kind = next((kind for kind in RECOGNIZED if kind.recognizes(cells)), Category)
    try:
        reading = kind.learn(cells)
    except OddCellError as error:
        if kind is not Number or not (
            names_codes(cells.name) or is_lettered_code(error.cell, cells)
        ):
            raise
        reading = Category.learn(cells)
    if isinstance(reading.column, Number) and not reading.column.unit:
        # Rows without weight leave holes in a row number, so it is tested with them.
        has_holes = cells.absent is not None and cells.storage == "number"
        if numbers_rows(cells.name, cells.source.numbers() if has_holes else reading.values):
            return reading if keep else IDENTIFIER
        if holds_codes(cells.name, reading.values) or has_leading_zeros(cells):
            reading = Category.learn(cells)
    return reading if keep else uniqueness(reading) or reading


def _uniqueness_in_a_sample(cells: Cells) -> str | None:
    """A sample can show that a long column is an identifier, which saves reading the rest."""
    # If a twentieth of the rows repeat another, this many hold about 13 repeats.
    n_rows = len(cells.source)
    size = 16 * isqrt(n_rows)
    if cells.storage != "cells" or 4 * size > n_rows:
        return None
    rows = np.sort(np.random.default_rng(0).choice(n_rows, size, replace=False))
    sample = Cells(cells.source.take(rows), None if cells.weights is None else cells.weights[rows])
    if len(sample.distinct.used) < 0.9 * size or any(k.recognizes(sample) for k in RECOGNIZED):
        return None
    reading = Category.learn(sample)
    return uniqueness(reading) if reading.values.max() == np.count_nonzero(reading.values) else None


def told_places(told: Mapping[Hashable, Told]) -> list[tuple[Hashable, ...]]:
    """The first latitude goes with the first longitude, and so on."""
    axes = [[name for name in told if told[name] == axis] for axis in GLOBE_AXES]
    if len(axes[0]) != len(axes[1]):
        raise ValueError(
            f"kinds has the latitudes {axes[0]} and the longitudes {axes[1]}; give both"
        )
    return list(zip(*axes, strict=True))


def named_places(names: Sequence[Hashable]) -> list[tuple[Hashable, ...]]:
    """Pairs like pickup_lat and pickup_lon."""
    name_of = {axis: name for name in names if (axis := globe_axis(name))}
    pairs = (
        [(axis, rest) for axis in GLOBE_AXES] for kind, rest in name_of if kind == GLOBE_AXES[0]
    )
    return [tuple(map(name_of.__getitem__, pair)) for pair in pairs if pair[1] in name_of]


def is_in_degrees(columns: Sequence[Cells]) -> bool:
    for cells, largest in zip(columns, LARGEST_DEGREES, strict=True):
        if not Number.recognizes(cells):
            return False
        sizes = np.abs(Number.learn(cells).values)
        if not np.count_nonzero(sizes > largest) < OFF_THE_GLOBE * np.count_nonzero(sizes >= 0):
            return False
    return True
