from typing import final

from .._base.arrays import Floats, Int32s
from .._rows.books import Moves
from .._rows.plan import Plan
from .._rows.points import Points, Reference

@final
class Mover:
    def __init__(
        self, points: Points, plan: Plan, k: int, n_neighbors: int, row_labels: Int32s, moves: Moves
    ) -> None: ...
    def move_centers(self, reference: Reference, neighbors: Int32s, factors: Floats) -> None: ...
    def move_rows(self, start: int, stop: int) -> None: ...
