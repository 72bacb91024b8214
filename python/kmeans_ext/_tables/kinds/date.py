"""Dates and timestamps."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any, Self, get_args

import numpy as np

from ..._base.arrays import Float64s
from ..cells import ADVICE, Cells
from ..text.dates import (
    FIRST_YEAR,
    Order,
    Written,
    first_year_of,
    format_date,
    is_season,
    parse_iso,
    parse_with,
    split_date,
)
from .base import Reading
from .line import Line
from .saved import Saved

ORDERS: tuple[Order, ...] = get_args(Order)
# About one number of eight digits in thirty is a date, so this many are no accident.
FEWEST_PACKED_DAYS = 8
PACKED_YEARS = (1900, 2100)


@dataclass(frozen=True, eq=False)
class Date(Line):
    order: Order | None = None  # None where the cells have not shown it
    first_year: int = FIRST_YEAR  # of the hundred that two digits stand for
    pattern: str | None = None  # the user's strptime format

    kind = "date"

    @classmethod
    def recognizes(cls, cells: Cells) -> bool:
        if cells.storage == "number":
            return _packs_days(cells.numbers())
        if cells.storage != "cells":
            return cells.storage == "date"
        packed = [float(text) for text in cells.common if len(text) == 8 and text.isdecimal()]
        if len(packed) == len(cells.common):
            return _packs_days(np.array(packed))
        return cells.mostly(cells.matching(_any_reading)) and not all(map(is_season, cells.common))

    @classmethod
    def learn(cls, *columns: Cells, hint: Any = None) -> Reading:
        return Reading(*cls((columns[0].name,), pattern=hint)._read(columns[0], learning=True))

    def read(self, *columns: Cells) -> Float64s:
        return self._read(columns[0], learning=False)[1]

    def _read(self, cells: Cells, learning: bool) -> tuple[Self, Float64s]:
        """The column with what these cells settle, and their values."""
        if cells.storage == "date":
            return self, cells.numbers()
        values, others = {}, {}
        for code, text in cells.texts().items():
            value = parse_with(text, self.pattern) if self.pattern else None
            if value is None and len(text) == 8 and text.isdecimal() and not self.pattern:
                value = parse_with(text, "%Y%m%d")
            if value is None and (value := parse_iso(text.casefold())) is None:
                others[code] = text
            else:
                values[code] = value
        if self.pattern and others:
            problem = f"does not have the format {self.pattern!r}"
            raise cells.error(next(iter(others)), f"{problem}; correct or clear it")
        written = cells.parsed(split_date, "a date, unlike the rest", others)
        column = self
        if learning:
            years = {date.short_year for date in written.values() if date.short_year is not None}
            column = replace(column, first_year=first_year_of(years))
        column = replace(column, order=column.order or column._settled_order(cells, written))
        for code, date in written.items():
            if (value := date.value(column.order or ORDERS[0], column.first_year)) is None:
                order = "" if date.has_order else f" with the {column.order}, as the column has it"
                raise cells.error(code, f"is no date{order}; correct or clear it, {ADVICE}")
            values[code] = value
        return column, cells.by_row(values)

    def _settled_order(self, cells: Cells, written: dict[int, Written]) -> Order | None:
        """The order that more of the cells need, or None if it makes no difference."""
        readings = {
            code: [date.value(order, self.first_year) for order in ORDERS]
            for code, date in written.items()
            if not date.has_order
        }
        failures = [sum(pair[at] is None for pair in readings.values()) for at in range(2)]
        if any(failures):
            return ORDERS[failures.index(min(failures))]
        for code, (day_first, month_first) in readings.items():
            if day_first != month_first:
                raise cells.error(
                    code,
                    "may have the day or the month first, and no cell tells which; give the "
                    f"format, as in Encoder(kinds={{{self.name!r}: '%d/%m/%Y'}})",
                )
        return None

    def note(self) -> str:
        return self.pattern or self.order or ""

    def format(self, value: float, digits: int = 4) -> str:
        return format_date(value)

    @classmethod
    def from_state(cls, names: tuple[Hashable, ...], saved: Saved) -> Self:
        return replace(
            super().from_state(names, saved),
            order=saved.choice("order", (*ORDERS, None)),
            first_year=int(saved.number("first_year", 1000, 9000)),
            pattern=saved.typed("pattern", str | None),
        )


def _any_reading(text: str) -> float | None:
    if (value := parse_iso(text)) is not None or (date := split_date(text)) is None:
        return value
    return next((value for value in map(date.value, ORDERS) if value is not None), None)


def _packs_days(numbers: Float64s) -> bool:
    """Whether all numbers are days like 20190613."""
    # The first rows rule out nearly every column.
    for part in numbers[:100], numbers:
        if ((part < PACKED_YEARS[0] * 10**4) | (part > PACKED_YEARS[1] * 10**4)).any():
            return False
    days = np.unique(numbers[~np.isnan(numbers)]).tolist()
    return len(days) >= FEWEST_PACKED_DAYS and all(
        day.is_integer() and parse_with(f"{day:.0f}", "%Y%m%d") is not None for day in days
    )
