from .._base.arrays import Float64s, Floats, Int32s, Int64s
from .._rows.points import Points, Reference

def read_rows(points: Points, indices: Int64s, out: Float64s) -> None: ...
def center_norms(centers: Float64s, threads: int, out: Float64s) -> None: ...
def own_distances(
    points: Points,
    reference: Reference,
    start: int,
    labels: Int32s,
    skip_zero: bool,
    threads: int,
    out: Float64s,
) -> None: ...
def all_distances(
    points: Points,
    columns: Float64s,
    norms: Float64s,
    start: int,
    squared: bool,
    threads: int,
    out: Floats,
) -> bool: ...
def nearest_outright(points: Points, reference: Reference, labels: Int32s) -> bool: ...
