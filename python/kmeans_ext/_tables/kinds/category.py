"""Categories in no order, whose coordinates are solved from the other columns."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ..._base.arrays import Float64s, Int32s
from ..cells import Cells
from .base import Reading
from .coded import Coded
from .vocabulary import Vocabulary

# Beside "yes" or nothing, these say what nothing does.
_NOES = dict.fromkeys(["0", "no", "n"], 0)


@dataclass(frozen=True, eq=False)
class Category(Coded):
    kind = "category"

    @classmethod
    def learn(cls, *columns: Cells, hint: Any = None) -> Reading:
        """The hint says whether letter case tells categories apart."""
        vocabulary, codes = Vocabulary.learn(columns[0], keep_case=bool(hint))
        truths = all(str(label).casefold() in ("true", "false") for label in vocabulary.labels)
        return Reading((Bool if truths else Category)((columns[0].name,), vocabulary), codes)

    def read(self, *columns: Cells) -> Int32s:
        return self.vocabulary.read(columns[0].source, _NOES.get if self.is_flag else None)

    def fit(self, values: Int32s, weights: Float64s) -> tuple[Self, float]:
        """Its scale comes with its coordinates, and any column of categories has groups."""
        return self, 0.0

    def note(self) -> str:
        return (
            f"{self.format(1)} or nothing"
            if self.is_flag
            else f"{len(self.vocabulary.labels):,} categories"
        )

    def equation_codes(self, values: Int32s) -> tuple[Int32s, int]:
        """Codes from 1 for all that get coordinates, and their number."""
        return values + self.is_flag, len(self.vocabulary.labels) + self.is_flag

    def solved(self, table: Float64s) -> Self:
        """With a row of coordinates for each of the equation codes."""
        rows = table if self.is_flag else np.vstack([np.zeros(table.shape[1]), table])
        return replace(self, coordinates=np.ascontiguousarray(rows, np.float32))


@dataclass(frozen=True, eq=False)
class Bool(Category):
    kind = "bool"
