"""A list of numbers in each cell, such as an embedding."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ..._base.arrays import Floats, Int64s
from ..cells import ADVICE, Cells, finite
from ..frames import Lists, Source
from ..frames.sources import is_real
from ..text.lists import parse_vector
from ..text.numerals import format_number
from .base import Condition, Reading
from .saved import Saved
from .spatial import Spatial, ball

# The first rows tell vectors from tags.
HEAD_ROWS = 1000
SHOWN_NUMBERS = 3


@dataclass(frozen=True, eq=False)
class Vector(Spatial):
    """Values are rows × numbers, with NaN throughout for a blank."""

    length: int = 1

    kind = "vector"

    @property
    def width(self) -> int:
        return self.length

    @classmethod
    def recognizes(cls, cells: Cells) -> bool:
        if cells.storage != "cells":
            return holds_vectors(cells.source)
        vectors = {text: vector for text in cells.common if (vector := parse_vector(text))}
        return cells.mostly(vectors) and _are_vectors(_as_lists(list(vectors.values())))

    @classmethod
    def learn(cls, *columns: Cells, hint: Any = None) -> Reading:
        values = _read(columns[0], None)
        return Reading(cls((columns[0].name,), length=values.shape[1]), values)

    def read(self, *columns: Cells) -> Floats:
        return _read(columns[0], self.length)

    def geometry(self, values: Floats) -> Floats:
        return values

    def note(self) -> str:
        return f"{self.length:,} numbers"

    def format(self, value: Floats) -> str:
        shown = [format_number(number, 3) for number in value[:SHOWN_NUMBERS].tolist()]
        return f"[{', '.join(shown)}{', ...' * (len(value) > SHOWN_NUMBERS)}]"

    def condition(self, values: Floats, own: slice, rows: Int64s) -> Condition | None:
        if (found := ball(values, own)) is None:
            return None
        middle, distances, radius = found
        words = f"within {format_number(radius, 3)} of {self.format(middle)}"
        return Condition(
            distances <= radius, f"{words}, like row {rows[own][np.nanargmin(distances[own])]}"
        )

    @classmethod
    def from_state(cls, names: tuple[Hashable, ...], saved: Saved) -> Self:
        length = int(saved.number("length", above=0.99))
        return cls(names, length=length).with_state(saved)


def holds_vectors(source: Source) -> bool:
    if source.storage != "lists":
        return False
    head = source.take(np.arange(min(len(source), HEAD_ROWS))).lists()
    return _are_vectors(head if len(head.items) else source.lists())


def _are_vectors(lists: Lists) -> bool:
    """Whole numbers in lists of many lengths are tags, such as the articles in a basket."""
    lengths, items = lists
    if not (len(items) and is_real(items.dtype)):
        return False
    return bool(np.ptp(lengths[lengths > 0]) == 0 or (np.abs(items % 1) > 0).any())


def as_matrix(name: Hashable, lists: Lists, length: int | None = None) -> NDArray[Any]:
    """The filled rows, in the items' own memory."""
    lengths, items = lists
    if len(items) and not (is_real(items.dtype) or items.dtype == bool):
        raise ValueError(f"column {name!r} holds lists of other things than numbers")
    length = length or int(lengths[(lengths > 0).argmax()] if len(items) else 1)
    if (odd := (lengths != length) & (lengths > 0)).any():
        raise ValueError(
            f"column {name!r}, row {odd.argmax()} has {lengths[odd.argmax()]} numbers, "
            f"but the other vectors have {length}; correct or clear it, {ADVICE}"
        )
    return items.reshape(-1, length)


def _as_lists(vectors: list[list[float]]) -> Lists:
    lengths = np.array([len(vector) for vector in vectors], np.int64)
    return Lists(lengths, np.array([number for vector in vectors for number in vector]))


def _read(cells: Cells, length: int | None) -> Floats:
    if cells.storage == "lists":
        lists = cells.source.lists()
    else:
        vectors = cells.parsed(parse_vector, "a list of numbers")
        lists = _as_lists([vectors.get(code, []) for code in cells.distinct.codes.tolist()])
    matrix = as_matrix(cells.name, lists, length)
    matrix = np.asarray(matrix, np.float32 if np.can_cast(matrix.dtype, np.float32) else np.float64)
    filled = lists.lengths > 0
    kept = ~np.isnan(matrix.min(axis=1))
    if cells.weights is not None:
        kept &= cells.weights[filled] > 0
    if len(matrix) < len(filled) or not kept.all():
        values = np.full((len(filled), matrix.shape[1]), np.nan, matrix.dtype)
        values[np.flatnonzero(filled)[kept]] = matrix[kept]
        matrix = values
    return finite(cells.name, matrix)
