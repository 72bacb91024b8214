from typing import final

from .._base.arrays import Float64s, Floats, Int32s, Int64s
from .._rows.points import Points, Reference

CENTER_GROUP: int

def read_rows(points: Points, indices: Int64s, out: Float64s) -> None: ...
def center_norms(values: Float64s, threads: int, out: Float64s) -> None: ...
def own_distances(
    points: Points,
    reference: Reference,
    rows: int | Int64s,
    labels: Int32s,
    mark_zero: bool,
    threads: int,
    out: Float64s,
) -> None: ...
def nearest_outright(points: Points, reference: Reference, labels: Int32s) -> bool: ...

@final
class Tabulator:
    def __init__(
        self,
        points: Points,
        reference: Reference,
        groups: Float64s | None,
        squared: bool,
        threads: int,
    ) -> None: ...
    def fill(self, start: int, out: Floats) -> bool: ...
