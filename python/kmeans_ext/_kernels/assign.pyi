from typing import final

from .._base.arrays import Float64s, Int32s
from .._rows.local import Moves
from .._rows.plan import Plan
from .._rows.points import Frame, Points, Reference

@final
class Assigner:
    def __init__(
        self,
        points: Points,
        frame: Frame,
        plan: Plan,
        labels: Int32s,
        moves: Moves | None,
        threads: int,
    ) -> None: ...
    def move_centers(self, reference: Reference) -> bool: ...
    def assign(self, points: Points, start: int, stop: int) -> bool: ...
    def renumber(self, new_number: Int32s, reference: Reference) -> None: ...
    def bounds(self) -> tuple[Float64s, Float64s, Int32s]: ...
    @property
    def n_scores(self) -> int: ...
