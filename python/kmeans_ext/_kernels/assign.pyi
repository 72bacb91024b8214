from typing import final

from .._arrays import Float64s, Int32s
from .._layout import Layout
from .._local import Moves
from .._points import Frame, Points, Reference

@final
class Assigner:
    def __init__(
        self,
        points: Points,
        frame: Frame,
        layout: Layout,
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
