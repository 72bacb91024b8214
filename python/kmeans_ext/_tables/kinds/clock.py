"""Times of day, on a circle, so that 23:59 lies beside 00:01."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from datetime import time, timedelta
from typing import Any, Self

import numpy as np

from ..._base.arrays import Float64s, Int64s
from ..cells import Cells
from ..curves import fit_curve
from ..text.dates import parse_with
from ..text.names import names_durations
from ..text.times import DAY, format_clock, parse_clock
from .base import Condition, Reading
from .saved import Saved
from .spatial import BALL_SHARE, Spatial

# The day is cut open in the quietest of this many stretches.
N_STRETCHES = 24

_ON_A_CLOCK = re.compile(r"[0-9]{2}:[0-9]{2}|.*[a-zA-Z].*")


@dataclass(frozen=True, eq=False)
class Clock(Spatial):
    """Values are seconds since midnight, with NaN for a blank."""

    cut: float = 0.0  # where the day starts, for whatever needs it as a line
    pattern: str | None = None  # the user's strptime format

    kind = "time of day"

    @property
    def width(self) -> int:
        return 2

    @classmethod
    def recognizes(cls, cells: Cells) -> bool:
        """Like a duration, 1:30:00 may be either. Only a clock is likely to run past noon."""
        if cells.storage != "cells" or timedelta in cells.distinct.types:
            return False
        texts = cells.matching(parse_clock)
        if not cells.mostly(texts) or time in cells.distinct.types:
            return time in cells.distinct.types
        odd = cells.common.keys() - texts
        if names_durations(cells.name) or any(":" in text for text in odd):
            return False
        longest = max(text.count(":") for text in texts)
        latest = max(parse_clock(t.casefold()) or 0 for t in texts if t.count(":") == longest)
        return latest >= DAY / 2 or all(map(_ON_A_CLOCK.fullmatch, texts))

    @classmethod
    def learn(cls, *columns: Cells, hint: Any = None) -> Reading:
        column = cls((columns[0].name,), pattern=hint)
        return Reading(column, column.read(*columns))

    def read(self, *columns: Cells) -> Float64s:
        (cells,) = columns
        if cells.storage in ("date", "duration"):
            return cells.numbers() % DAY
        if cells.storage == "number" and not self.pattern:
            hours = cells.numbers()
            if not ((hours < 0) | (hours > 24)).any():
                return hours * 3600 % DAY
        return cells.by_row(cells.parsed(self._parse, "a time of day like 19:10")) % DAY

    def _parse(self, text: str) -> float | None:
        if self.pattern is None:
            return parse_clock(text)
        # A number has lost its leading zeros, and strptime would read 130 as 13:00.
        padded = text.zfill(len(self.pattern)) if text.isdecimal() else text
        seconds = parse_with(padded, self.pattern)
        return parse_clock(text) if seconds is None else seconds

    def geometry(self, values: Float64s) -> Float64s:
        angles = values * (2 * np.pi / DAY)
        return np.column_stack([np.cos(angles), np.sin(angles)])

    def fit(self, values: Float64s, weights: Float64s) -> tuple[Self, float]:
        return Spatial.fit(replace(self, cut=_quietest(values, weights)), values, weights)

    def grouping(self, values: Float64s, major_axes: Float64s, weights: Float64s) -> float:
        """Seen from the side, even a uniform circle has two crowded ends."""
        return fit_curve(self.line(values), weights)[1] if np.ptp(values) else 0

    def halves(self, values: Float64s, weights: Float64s) -> Sequence[Float64s]:
        return ()

    def line(self, values: Float64s) -> Float64s:
        return (values - self.cut) % DAY + self.cut

    def format(self, value: float) -> str:
        return format_clock(value)

    def condition(self, values: Float64s, own: slice, rows: Int64s) -> Condition | None:
        filled = values[own][~np.isnan(values[own])]
        if not len(filled):
            return None
        cut = _quietest(filled, np.ones(len(filled)))
        rising = np.sort((filled - cut) % DAY)
        tail = int((1 - BALL_SHARE) / 2 * len(rising))
        low, median, high = rising[[tail, (len(rising) - 1) // 2, -1 - tail]].tolist()
        ends = tuple((end + cut) % DAY for end in (low, median, high))
        words = "{0} to {2}, median {1}" if low < high else "{0}"
        shifted = (values - cut) % DAY
        return Condition(
            (shifted >= low) & (shifted <= high), words.format(*map(self.format, ends)), ends
        )

    @classmethod
    def from_state(cls, names: tuple[Hashable, ...], saved: Saved) -> Self:
        cut, pattern = saved.number("cut", -1, DAY), saved.typed("pattern", str | None)
        return cls(names, cut=cut, pattern=pattern).with_state(saved)


def _quietest(values: Float64s, weights: Float64s) -> float:
    """The middle of the stretch with the least weight in and around it."""
    counts = np.bincount(
        (values * (N_STRETCHES / DAY)).astype(int) % N_STRETCHES, weights, N_STRETCHES
    )
    steps = np.abs(np.subtract.outer(np.arange(N_STRETCHES), np.arange(N_STRETCHES)))
    around = np.einsum("ij,j", 0.25 ** np.minimum(steps, N_STRETCHES - steps), counts)
    return (int(around.argmin()) + 0.5) * DAY / N_STRETCHES
