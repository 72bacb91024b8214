from typing import final

from .._base.arrays import Float64s, Int32s, Int64s
from .._rows.local import Moves
from .._rows.points import Points, Reference

@final
class Bookkeeper:
    def __init__(
        self,
        points: Points,
        labels: Int32s,
        moves: Moves,
        sums: Float64s,
        counts: Int64s,
        threads: int,
    ) -> None: ...
    def book(self, points: Points, start: int, stop: int, reference: Reference | None) -> int: ...
    def close(self) -> tuple[float, bool]: ...
    def reorder(self, order: Int64s) -> None: ...

def add_sums(sums: Float64s, other: Float64s) -> None: ...
def place_centers(
    sums: Float64s,
    old: Float64s,
    single: bool,
    unit: bool,
    threads: int,
    centers: Float64s,
) -> float: ...
