from typing import final

import numpy as np
from numpy.typing import NDArray

from .._rows.points import Points

def flag_outliers(
    squared: NDArray[np.float64],
    labels: NDArray[np.int32],
    thresholds: NDArray[np.float64],
    out: NDArray[np.uint8],
) -> None: ...
def learn_thresholds(
    labels: NDArray[np.int32],
    squared: NDArray[np.float64],
    weights: NDArray[np.float64] | None,
    thresholds: NDArray[np.float64],
) -> None: ...
def sum_attributes(points: Points, start: int, out: NDArray[np.float64]) -> None: ...

@final
class Leftovers:
    def __init__(
        self,
        points: Points,
        members: NDArray[np.int64],
        radii: NDArray[np.float64],
        anchor: NDArray[np.float64],
        threshold: float,
        single: bool,
    ) -> None: ...
    @property
    def count(self) -> int: ...
    def start_clusters(self, budget: int, centers: NDArray[np.float64]) -> int: ...
