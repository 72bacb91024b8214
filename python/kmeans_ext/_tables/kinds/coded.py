"""What categories share, ordered or not: a table of coordinates."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ..._base.arrays import Int32s
from .base import Column
from .saved import Saved
from .vocabulary import Vocabulary


@dataclass(frozen=True, eq=False)
class Coded(Column):
    """Values are the vocabulary's codes. Row c of the coordinates is for code c."""

    vocabulary: Vocabulary
    coordinates: NDArray[np.float32] = field(default_factory=lambda: np.zeros((1, 1), np.float32))

    @property
    def width(self) -> int:
        return int(self.coordinates.shape[1])

    @property
    def is_flag(self) -> bool:
        """In a column of "yes" or nothing, a blank says "no" and has a place of its own."""
        return len(self.vocabulary.labels) == 1

    def table(self) -> NDArray[np.float32]:
        """The coordinates, with NaN for a blank that has no place of its own."""
        table = self.coordinates.copy()
        if not self.is_flag:
            table[0] = np.nan
        return table

    def blank(self, values: Int32s) -> NDArray[np.bool_]:
        return np.equal(values, 0)

    def is_constant(self, values: Int32s) -> bool:
        highest = values.max()
        if self.is_flag:
            return bool(values.min() == highest)
        return not ((values != highest) & (values != 0)).any()

    def weighted(self, factor: float) -> Self:
        return replace(self, coordinates=self.coordinates * np.float32(factor))

    def place(self, values: Int32s) -> NDArray[np.float32]:
        return self.table().take(values, axis=0)

    def line(self, values: Int32s) -> Int32s:
        return values

    def format(self, value: int) -> str:
        return str(self.vocabulary.labels[value - 1])

    @classmethod
    def from_state(cls, names: tuple[Hashable, ...], saved: Saved) -> Self:
        vocabulary = Vocabulary.from_state(saved)
        n_codes = len(vocabulary.labels) + 1
        return cls(names, vocabulary, saved.array("coordinates", np.float32, n_codes, None))
