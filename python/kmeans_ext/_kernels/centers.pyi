from typing import final

from .._arrays import Float64s, Int32s, Int64s
from .._points import Points, Reference

@final
class Bookkeeper:
    def __init__(self, points: Points, sums: Float64s, block_rows: int, threads: int) -> None: ...
    def book(
        self,
        points: Points,
        start: int,
        labels: Int32s,
        moved: Int32s,
        moved_from: Int32s,
        n_moved: Int32s,
        reference: Reference | None,
    ) -> int: ...
    def close(self, sizes: Int64s, members: Int64s) -> tuple[float, bool]: ...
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
