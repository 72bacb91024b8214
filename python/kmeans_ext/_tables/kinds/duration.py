"""Lengths of time."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from statistics import median
from typing import Any, Literal, Self, get_args

from ..._base.arrays import Float64s
from ..cells import Cells
from ..text.times import Span, format_duration, parse_duration
from .base import Reading
from .line import Line
from .number import MAX_CODED_NUMBERS
from .saved import Saved

# What the first field of 58:30 is. While all cells have two fields, it is only a matter of units.
ShortForm = Literal["hours", "minutes", "either"]
HOUR = 3600


@dataclass(frozen=True, eq=False)
class Duration(Line):
    short_form: ShortForm = "hours"

    kind = "duration"

    @classmethod
    def recognizes(cls, cells: Cells) -> bool:
        if cells.storage != "cells":
            return cells.storage == "duration"
        texts = cells.matching(parse_duration)
        if not cells.mostly(texts):
            return False
        spans = [span for text in texts if (span := parse_duration(text.casefold()))]
        if not all(span.units for span in spans):
            return True
        # With one unit they are numbers: 5m may be metres. A few beside other words are categories.
        mixed = len(frozenset().union(*(span.units for span in spans))) > 1
        return mixed and (len(texts) == len(cells.common) or len(texts) > MAX_CODED_NUMBERS)

    @classmethod
    def learn(cls, *columns: Cells, hint: Any = None) -> Reading:
        """The hint "minutes" settles the short form, and "hours" does where the cells cannot."""
        (cells,) = columns
        if cells.storage == "duration":
            return Reading(cls((cells.name,), short_form=hint or "hours"), cells.numbers())
        spans = _parse(cells)
        shown = _short_form(list(spans.values()))
        column = cls((cells.name,), short_form=hint if hint and shown != "minutes" else shown)
        return Reading(column, column._by_row(cells, spans))

    def read(self, *columns: Cells) -> Float64s:
        (cells,) = columns
        return (
            cells.numbers()
            if cells.storage == "duration" and self.short_form != "either"
            else self._by_row(cells, _parse(cells))
        )

    def _by_row(self, cells: Cells, spans: dict[int, Span]) -> Float64s:
        full = next((code for code, span in spans.items() if not span.short), None)
        if self.short_form == "either" and full is not None:
            raise cells.error(
                full,
                "stands beside durations like 5:30, which may be hours or minutes; say which, as "
                f"in Encoder(kinds={{{self.name!r}: '%M:%S'}}), or 'duration' for hours",
            )
        divisor = 60 if self.short_form == "minutes" else 1
        return cells.by_row(
            {code: span.seconds / (divisor if span.short else 1) for code, span in spans.items()}
        )

    def format(self, value: float, digits: int = 4) -> str:
        if self.short_form == "either":
            sign = "-" * bool(value < 0)
            return "{}{}:{:02d}".format(sign, *divmod(round(abs(value) / 60), 60))
        return format_duration(value)

    @classmethod
    def from_state(cls, names: tuple[Hashable, ...], saved: Saved) -> Self:
        short_form = saved.choice("short_form", get_args(ShortForm))
        return replace(super().from_state(names, saved), short_form=short_form)


def _parse(cells: Cells) -> dict[int, Span]:
    return cells.parsed(parse_duration, "a duration like 1:30:00")


def _short_form(spans: list[Span]) -> ShortForm:
    """The reading that brings the short cells nearer to the others, unless their form denies it."""
    short = [abs(span.seconds) for span in spans if span.short]
    full = [abs(span.seconds) for span in spans if not span.short]
    if not (short and full):
        return "either" if short else "hours"
    # By what factor each reading misses the range of the others.
    as_hours, as_minutes = (
        max(min(full) / max(typical, 1), typical / max(*full, 1), 1)
        for typical in (median(short), median(short) / 60)
    )
    if as_minutes < as_hours:
        return "minutes"
    # A stopwatch leaves out the hours just when there are none.
    stopwatch = min(full) >= HOUR and max(short) < 60 * HOUR
    return "either" if stopwatch or as_minutes == as_hours else "hours"
