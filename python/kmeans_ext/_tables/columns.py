"""A fitted column: how it reads new cells, and where it puts them."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from .cells import Label, category_key
from .curves import Curve
from .reading import CategoryKind, Spelling, read_codes, read_numbers
from .sources import Codes, Floats, NumberKind, Source
from .times import format_date, format_duration


@dataclass(frozen=True)
class NumberColumn:
    """Numbers, dates or durations on one axis, along a curve or as they are.

    Its values are floats in the user's units (seconds for dates and durations), NaN for a blank.
    """

    name: Hashable
    spelling: Spelling
    curve: Curve | None
    weight: float
    blank: float  # where a blank goes

    @property
    def kind(self) -> NumberKind:
        return self.spelling.kind

    @property
    def width(self) -> int:
        return 1

    def read(self, source: Source) -> Floats:
        return read_numbers(source, self.spelling)

    def place(self, values: Floats) -> Floats:
        return (self.curve(values) if self.curve else values) * self.weight

    def format(self, value: float, digits: int = 4) -> str:
        """A value as people write it; a number keeps its whole part and `digits` digits."""
        if np.isnan(value):
            return "blank"
        if self.kind != "number":
            return format_date(value) if self.kind == "date" else format_duration(value)
        if 10 ** (digits - 1) <= abs(value) < 1e15:
            text = f"{value:,.0f}" if abs(value) >= 10_000 else f"{value:.0f}"  # 1999, not 1,999
        else:
            text = f"{value:.{digits}g}"
        return f"{text} {self.spelling.unit}".strip()


@dataclass(frozen=True, eq=False)
class CategoryColumn:
    """Categories with solved coordinates. Code c is labels[c - 1]; 0 is blank or unseen."""

    name: Hashable
    kind: CategoryKind
    labels: tuple[Label, ...]
    coordinates: NDArray[np.float32]  # codes × axes

    @property
    def width(self) -> int:
        return int(self.coordinates.shape[1])

    @cached_property
    def _code_of(self) -> dict[str, int]:
        return {category_key(label): code for code, label in enumerate(self.labels, 1)}

    def read(self, source: Source) -> Codes:
        return read_codes(source, self._code_of)


Column: TypeAlias = NumberColumn | CategoryColumn
