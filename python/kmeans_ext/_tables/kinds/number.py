"""Numbers, stored as such or written out with separators and a unit."""

import re
from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any, Self

from ..._base.arrays import Float64s
from ..cells import ADVICE, Cells
from ..text.numerals import (
    PLAIN_NUMERAL,
    Numeral,
    decimal_mark,
    format_number,
    is_currency,
    parse_numeral,
    same_unit,
    unit_key,
)
from .base import Reading
from .line import Line
from .saved import Saved

# Up to this many whole numbers beside words are a scale of categories, such as 1, 2, 3, "more".
MAX_CODED_NUMBERS = 12

_IP_ADDRESS = re.compile(r"(?:(?:25[0-5]|2[0-4][0-9]|1?[0-9]?[0-9])(?:\.|$)){4}")


@dataclass(frozen=True, eq=False)
class Number(Line):
    decimal_mark: str = ""  # "" where the cells have not shown it
    unit: str = ""

    kind = "number"

    @classmethod
    def recognizes(cls, cells: Cells) -> bool:
        if cells.storage != "cells":
            return cells.storage == "number"
        numerals = {text: numeral for text in cells.common if (numeral := parse_numeral(text))}
        units = {unit_key(numeral.unit) for numeral in numerals.values()}
        # Letters that change from cell to cell make codes (12A, 3rd) unless a space sets them off.
        if len(units - {""}) > 1:
            numerals = {t: n for t, n in numerals.items() if " " in t or not n.unit.isalpha()}
        if not cells.mostly(numerals) or all(map(_IP_ADDRESS.fullmatch, numerals)):
            return False
        clean = len(numerals) == len(cells.common) and (
            len(units) == 1 or all(map(is_currency, filter(None, units)))
        )
        sizes = (numeral.with_point or numeral.with_comma or 0.0 for numeral in numerals.values())
        return clean or len(numerals) > MAX_CODED_NUMBERS or not all(map(float.is_integer, sizes))

    @classmethod
    def learn(cls, *columns: Cells, hint: Any = None) -> Reading:
        (cells,) = columns
        if cells.storage == "number":
            return Reading(cls((cells.name,)), cells.numbers())
        plain, numerals = _parse(cells)
        marked = next((code for code, numeral in numerals.items() if numeral.unit), None)
        unit = "" if marked is None else numerals[marked].unit
        bare = [code for code, numeral in numerals.items() if not numeral.unit]
        bare += [code for code, value in plain.items() if value]
        if marked is not None and bare and not is_currency(unit):
            problem = f"has a unit, unlike {cells.distinct.labels[bare[0]]!r}"
            raise cells.error(marked, f"{problem}; use one unit, {ADVICE}")
        mark = decimal_mark(numerals.values(), has_whole_numbers=bool(plain))
        if mark is None:
            dotted = next(code for code, n in numerals.items() if n.with_point != n.with_comma)
            problem = "may have a decimal point or a thousands point"
            raise cells.error(dotted, f"{problem}; convert the column to numbers")
        column = cls((cells.name,), decimal_mark=mark, unit=unit)
        return Reading(column, column._by_row(cells, plain, numerals))

    def read(self, *columns: Cells) -> Float64s:
        (cells,) = columns
        return cells.numbers() if cells.storage == "number" else self._by_row(cells, *_parse(cells))

    def _by_row(
        self, cells: Cells, plain: dict[int, float], numerals: dict[int, Numeral]
    ) -> Float64s:
        values, known_units = dict(plain), {""}
        for code, numeral in numerals.items():
            if numeral.unit not in known_units:
                if not (
                    same_unit(numeral.unit, self.unit) if self.unit else is_currency(numeral.unit)
                ):
                    raise cells.error(
                        code, f"has another unit than the rest; use one unit, {ADVICE}"
                    )
                known_units.add(numeral.unit)
            value = numeral.value(self.decimal_mark)
            if value is None:
                problem = "may have a decimal comma or a thousands comma"
                raise cells.error(code, f"{problem}; convert the column to numbers")
            values[code] = value
        return cells.by_row(values)

    def note(self) -> str:
        remarks = [self.unit and f"in {self.unit}", "decimal comma" * (self.decimal_mark == ",")]
        return ", ".join(filter(None, remarks))

    def format(self, value: float, digits: int = 4) -> str:
        return f"{format_number(value, digits)} {self.unit}".strip()

    @classmethod
    def from_state(cls, names: tuple[Hashable, ...], saved: Saved) -> Self:
        mark, unit = saved.choice("decimal_mark", ("", ".", ",")), saved.typed("unit", str)
        return replace(super().from_state(names, saved), decimal_mark=mark, unit=unit)


def _parse(cells: Cells) -> tuple[dict[int, float], dict[int, Numeral]]:
    """The codes whose value is plain, and those that depend on the column's spelling."""
    plain, numerals, point_shown = {}, {}, False
    for code in cells.distinct.used:
        label = cells.distinct.labels[code]
        text = str(int(label) if isinstance(label, bool) else label)
        if isinstance(label, float) or (
            PLAIN_NUMERAL.fullmatch(text) and (point_shown or "." not in text)
        ):
            plain[code] = float(text)
            continue
        for text in cells.texts([code]).values():
            if (numeral := parse_numeral(text)) is None:
                problem = "is not a number, unlike the rest"
                raise cells.error(code, f"{problem}; correct or clear it, {ADVICE}")
            numerals[code] = numeral
            point_shown |= numeral.with_comma is None
    return plain, numerals
