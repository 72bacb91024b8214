from typing import final

import numpy as np
from numpy.typing import NDArray

from .._rows.points import Points

SMALL_CLUSTER_ROWS: int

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
        self, points: Points, waiting: NDArray[np.uint8], threshold: float, single: bool
    ) -> None: ...
    def add(self, members: NDArray[np.int64]) -> None: ...
    def mean(self, out: NDArray[np.float64]) -> None: ...
    def set_anchor(
        self, anchor: NDArray[np.float64], by_radius: NDArray[np.int64], radii: NDArray[np.float64]
    ) -> None: ...
    def set_firsts(
        self, firsts: NDArray[np.int64], marks: NDArray[np.uint32], mark_rows: int
    ) -> None: ...
    @property
    def count(self) -> int: ...
    @property
    def needs_anchor(self) -> bool: ...
    @property
    def needs_firsts(self) -> bool: ...
    def start_clusters(self, budget: int, centers: NDArray[np.float64]) -> int: ...
