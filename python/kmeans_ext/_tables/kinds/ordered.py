"""Categories in an order: a library's own, a rating scale's, or the user's."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ..._base.arrays import Float64s, Int32s
from ..cells import Cells
from ..curves import fit_curve
from ..text.scales import FEWEST_LEVELS, MOST_ANSWERS, OFF_SCALE, scale_ranks
from ..text.spelling import PLACEHOLDERS, Label, category_key
from .base import Reading
from .coded import Coded
from .saved import Saved
from .vocabulary import Vocabulary

# Room for a few spellings of each answer.
MOST_SPELLINGS = 8 * MOST_ANSWERS
_BLANKS = OFF_SCALE | PLACEHOLDERS


@dataclass(frozen=True, eq=False)
class Ordered(Coded):
    is_scale: bool = False  # whether the order comes from what the answers mean

    kind = "ordered"

    @property
    def is_flag(self) -> bool:
        return False

    @classmethod
    def recognizes(cls, cells: Cells) -> bool:
        return cells.storage == "ordered" or _scale(cells) is not None

    @classmethod
    def learn(cls, *columns: Cells, hint: Any = None) -> Reading:
        """The hint lists the categories in order."""
        (cells,) = columns
        labels = hint or (
            cells.distinct.labels[1:] if cells.storage == "ordered" else _scale(cells)
        )
        if labels is None:
            raise ValueError(
                f"the order of column {cells.name!r} is not known; "
                "give its categories as a list in kinds="
            )
        vocabulary = Vocabulary.listed(labels)
        new_codes = np.zeros(len(cells.distinct.labels), np.int32)
        for code in cells.distinct.used:
            key = category_key(cells.distinct.labels[code], vocabulary.keep_case)
            new_codes[code] = vocabulary.code_of.get(key, 0)
            if not new_codes[code] and key.casefold() not in _BLANKS:
                raise cells.error(code, "is not in the column's list in kinds=; add or clear it")
        codes = new_codes.take(cells.distinct.codes)
        is_scale = not hint and cells.storage != "ordered"
        column = cls((cells.name,), vocabulary.expecting(cells, codes), is_scale=is_scale)
        return Reading(column, codes)

    def read(self, *columns: Cells) -> Int32s:
        return self.vocabulary.read(columns[0].source, self._nearest_answer)

    def _nearest_answer(self, key: str) -> int | None:
        """A step of the scale that the fit never saw is read as the nearest that it did."""
        if key in _BLANKS:
            return 0
        code_of = self.vocabulary.code_of
        ranks = scale_ranks([*code_of, key]) if self.is_scale else None
        if ranks is None or not ranks.keys() >= code_of.keys():
            return None
        return code_of[min(code_of, key=lambda known: abs(ranks[known] - ranks[key]))]

    def fit(self, values: Int32s, weights: Float64s) -> tuple[Self, float]:
        curve, grouping = fit_curve(values.astype(np.float64), weights)
        places = np.append(0, curve(np.arange(1.0, len(self.vocabulary.labels) + 1)))
        return replace(self, coordinates=places.astype(np.float32)[:, None]), grouping

    def note(self) -> str:
        return " < ".join(map(str, self.vocabulary.labels))

    @classmethod
    def from_state(cls, names: tuple[Hashable, ...], saved: Saved) -> Self:
        return replace(super().from_state(names, saved), is_scale=saved.typed("is_scale", bool))


def _scale(cells: Cells) -> list[Label] | None:
    """The column's answers in order, if they are those of a rating scale."""
    labels, used = cells.distinct.labels, cells.distinct.used
    if not FEWEST_LEVELS <= len(used) <= MOST_SPELLINGS:
        return None
    label_of = {category_key(labels[code]): labels[code] for code in reversed(used)}
    ranks = scale_ranks(sorted(label_of.keys() - {""}))
    return (
        None if ranks is None else [label_of[key] for key in sorted(ranks, key=ranks.__getitem__)]
    )
