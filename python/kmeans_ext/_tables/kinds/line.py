"""What numbers, dates and durations share: one axis, along a curve."""

from abc import abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass, replace
from math import log10
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ..._base.arrays import Float64s
from ..curves import Curve, fit_curve
from .base import Column
from .saved import Saved


@dataclass(frozen=True, eq=False)
class Line(Column):
    """Values are floats, in seconds for dates and durations, with NaN for a blank."""

    curve: Curve | None = None  # None leaves the values as they are
    weight: float = 1.0

    @property
    def width(self) -> int:
        return 1

    def blank(self, values: Float64s) -> NDArray[np.bool_]:
        return np.isnan(values)

    def is_constant(self, values: Float64s) -> bool:
        return bool(np.fmin.reduce(values) == np.fmax.reduce(values))

    def fit(self, values: Float64s, weights: Float64s) -> tuple[Self, float]:
        curve, grouping = fit_curve(values, weights)
        return replace(self, curve=curve), grouping

    def weighted(self, factor: float) -> Self:
        return replace(self, weight=self.weight * factor)

    def place(self, values: Float64s) -> Float64s:
        return ((self.curve(values) if self.curve else values) * self.weight)[:, None]

    def line(self, values: Float64s) -> Float64s:
        return values

    @abstractmethod
    def format(self, value: float, digits: int = 4) -> str: ...

    def format_range(self, low: float, median: float, high: float) -> str:
        if low == high:
            return self.format(low, digits=7)
        # Far from the origin, the ends differ only in late digits.
        digits = 3 + max(0, int(log10(max(abs(low), abs(high)) / (high - low))))
        first, middle, last = (self.format(value, digits) for value in (low, median, high))
        return f"{first} to {last}, median {middle}"

    def to_state(self) -> dict[str, Any]:
        return super().to_state() | {"curve": self.curve and self.curve._asdict()}

    @classmethod
    def from_state(cls, names: tuple[Hashable, ...], saved: Saved) -> Self:
        """A subclass adds its own fields."""
        curve = None
        if saved.has("curve"):
            part = Saved(saved.owner, saved.typed("curve", dict))
            origin, mean = part.number("origin"), part.number("mean")
            curve = Curve(
                origin, part.number("spread", above=0), mean, part.number("gain", above=0)
            )
        return cls(names, curve, saved.number("weight", above=0))
