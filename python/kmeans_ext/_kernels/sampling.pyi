from .._base.arrays import Float64s, Int32s, Int64s

def draw_priorities(
    scales: Float64s,
    weights: Float64s | None,
    key: int | None,
    first_row: int,
    floor: float,
    found: Int64s,
    priorities: Float64s,
) -> int: ...
def renumber(labels: Int32s, new_number: Int32s) -> None: ...
def group_rows(labels: Int32s, order: Int64s, sizes: Int64s) -> None: ...
def count_clusters(
    labels: Int32s, squared: Float64s, weights: Float64s | None, counts: Int64s, masses: Float64s
) -> None: ...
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
