from typing import final

import numpy as np
from numpy.typing import NDArray

@final
class Partition:
    def __init__(
        self,
        rows: NDArray[np.float64],
        weights: NDArray[np.float64],
        labels: NDArray[np.int32],
        centers: NDArray[np.float64],
        threads: int,
    ) -> None: ...
    @property
    def masses(self) -> NDArray[np.float64]: ...
    @property
    def errors(self) -> NDArray[np.float64]: ...
    def typical_distance(self) -> float: ...
    def nearest_gaps(self, clusters: NDArray[np.intp]) -> NDArray[np.float64]: ...
    def survey(
        self,
        start: int,
        stop: int,
        silhouettes: NDArray[np.float64],
        neighbors: NDArray[np.int32],
        gaps: NDArray[np.float64],
    ) -> None: ...
    def valleys(
        self, pairs: NDArray[np.intp], share: float, depths: NDArray[np.float64]
    ) -> None: ...
    def split(self, clusters: NDArray[np.intp], halves: NDArray[np.float64]) -> None: ...
