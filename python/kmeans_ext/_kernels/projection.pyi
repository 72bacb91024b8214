import numpy as np
from numpy.typing import NDArray

from .._rows.points import Points

def add_products(
    points: Points,
    origin: NDArray[np.float64],
    start: int,
    basis: NDArray[np.float64],
    threads: int,
    out: NDArray[np.float64],
) -> None: ...
def add_transposed_products(
    points: Points,
    origin: NDArray[np.float64],
    start: int,
    factors: NDArray[np.float64],
    out: NDArray[np.float64],
) -> None: ...
def add_by_label(
    points: Points,
    origin: NDArray[np.float64],
    indices: NDArray[np.int64],
    labels: NDArray[np.int32],
    factors: NDArray[np.float64],
    out: NDArray[np.float64],
) -> None: ...
