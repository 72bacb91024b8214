from .._base.arrays import Float64s, Int32s, Int64s

def draw_priorities(
    masses: Float64s, key: int, first_row: int, floor: float, found: Int64s, priorities: Float64s
) -> int: ...
def tally_clusters(
    labels: Int32s,
    squared: Float64s,
    weights: Float64s | None,
    shares: Float64s | None,
    first_row: int,
    errors: Float64s,
    found: Int64s,
) -> int: ...
def draw_by_error(
    labels: Int32s,
    squared: Float64s,
    weights: Float64s | None,
    key: int,
    errors: Float64s,
    priorities: Float64s,
    drawn: Int64s,
) -> None: ...
