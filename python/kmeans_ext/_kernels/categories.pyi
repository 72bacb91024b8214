import numpy as np
from numpy.typing import NDArray

def tally(
    codes: NDArray[np.int32],
    weights: NDArray[np.float64],
    totals: NDArray[np.float64],
    first_rows: NDArray[np.int64],
) -> None: ...
def add_category_sums(
    own: NDArray[np.int32],
    codes: NDArray[np.int32],
    starts: NDArray[np.int64],
    numbers: NDArray[np.float32],
    weights: NDArray[np.float64],
    start: int,
    stop: int,
    sums: NDArray[np.float64],
    threads: int,
) -> None: ...
def add_products(
    numbers: NDArray[np.float32],
    weights: NDArray[np.float64],
    own: int,
    start: int,
    stop: int,
    products: NDArray[np.float64],
    threads: int,
) -> None: ...
def write_points(
    codes: NDArray[np.int32],
    coordinates: NDArray[np.float32],
    layout: NDArray[np.int64],
    numbers: NDArray[np.floating],
    places: NDArray[np.int64],
    points: NDArray[np.floating],
    threads: int,
) -> None: ...
