import numpy as np
from numpy.typing import NDArray

def write_points(
    codes: NDArray[np.int32],
    coordinates: NDArray[np.float32],
    layout: NDArray[np.int64],
    numbers: NDArray[np.floating],
    places: NDArray[np.int64],
    points: NDArray[np.floating],
    threads: int,
) -> None: ...
