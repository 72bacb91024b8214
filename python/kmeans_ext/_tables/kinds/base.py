"""What every kind of column does."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, fields
from typing import Any, ClassVar, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..._base.arrays import Float64s
from ..cells import Cells
from .saved import Saved

# A column's cells in the user's own terms. It has a length, and can be indexed by rows.
Values: TypeAlias = Any


class Reading(NamedTuple):
    column: "Column"
    values: Values


class Condition(NamedTuple):
    """Something that some rows meet, for a summary."""

    met: NDArray[np.bool_]
    words: str
    ends: tuple[float, ...] = ()  # low, median and high, if it is a range


@dataclass(frozen=True, eq=False)
class Column(ABC):
    """One column in use: how to read its cells, and where to put them.

    `learn` settles how cells are written, `fit` gives them a common scale, and `weighted` makes
    them count for more or less. Each returns a new column, so a fitted one never changes.
    """

    names: tuple[Hashable, ...]  # in the table; only a place has more than one

    kind: ClassVar[str]
    n_names: ClassVar[int] = 1

    @property
    def name(self) -> Hashable:
        return self.names[0] if self.n_names == 1 else self.names

    @property
    @abstractmethod
    def width(self) -> int:
        """The number of axes."""

    def shares_of_axes(self) -> list[tuple[Hashable, str, int]]:
        """Each name, its kind, and how many of the axes are listed under it."""
        return [(self.name, self.kind, self.width)]

    @classmethod
    def recognizes(cls, cells: Cells) -> bool:
        """Whether a column holds this kind, if it holds none that is tried earlier."""
        return False

    @classmethod
    @abstractmethod
    def learn(cls, *cells: Cells, hint: Any = None) -> Reading:
        """Settle how the cells are written, and read them. A hint is a format or an order."""

    @abstractmethod
    def read(self, *cells: Cells) -> Values:
        """Read new cells as the fit's were."""

    @abstractmethod
    def blank(self, values: Values) -> NDArray[np.bool_]: ...

    @abstractmethod
    def is_constant(self, values: Values) -> bool:
        """Whether the values, of which one at least is filled, cannot tell rows apart."""

    @abstractmethod
    def fit(self, values: Values, weights: Float64s) -> tuple[Self, float]:
        """The column at about unit scale, and how clearly (0 to 1) it has groups of its own.

        The values have no blanks, and are not constant.
        """

    @abstractmethod
    def weighted(self, factor: float) -> Self:
        """With its coordinates multiplied."""

    @abstractmethod
    def place(self, values: Values) -> NDArray[np.floating[Any]]:
        """Rows × axes, with NaN for a blank."""

    def leading_axes(self, values: Values) -> Float64s:
        """The coordinates on at most MAX_AXES axes, by which other columns see this one."""
        return np.asarray(self.place(values), np.float64)

    def halves(self, values: Values, weights: Float64s) -> Sequence[Float64s]:
        """If it holds several measurements, the leading axes of each half of them."""
        return ()

    def line(self, values: Values) -> NDArray[Any]:
        """One code or number a row."""
        return self.leading_axes(values)[:, 0]

    @abstractmethod
    def format(self, value: Any) -> str:
        """One row's value, which is not a blank, as people write it."""

    def note(self) -> str:
        """A few words on how the column was read."""
        return ""

    def condition(self, values: Values, own: slice, rows: NDArray[np.int64]) -> Condition | None:
        """What most of one cluster's values have in common. `rows` has their row numbers.

        A summary has its own way for a `Line` and for `Coded`, which is quick for many clusters.
        """
        return None

    def to_state(self) -> dict[str, Any]:
        """JSON data and arrays, but for the names."""
        state: dict[str, Any] = {}
        for field in fields(self)[1:]:
            value = getattr(self, field.name)
            state |= value.to_state() if hasattr(value, "to_state") else {field.name: value}
        return state

    @classmethod
    @abstractmethod
    def from_state(cls, names: tuple[Hashable, ...], saved: Saved) -> Self:
        """Check all that is read, since kernels trust a column's tables."""
