from typing import final

import numpy as np
from numpy.typing import NDArray

MAX_PROTOTYPES: int

@final
class Splitter:
    def __init__(
        self, rows: NDArray[np.float64], weights: NDArray[np.float64], means: NDArray[np.float64]
    ) -> None: ...
    def split(self, labels: NDArray[np.int32]) -> int: ...
    def regroup(self, labels: NDArray[np.int32], count: int) -> None: ...

@final
class Filler:
    def __init__(
        self,
        points: NDArray[np.floating],
        origin: NDArray[np.float64],
        scale: NDArray[np.float64],
        means: NDArray[np.float32],
        log_sizes: NDArray[np.float32],
        closeness: NDArray[np.float32],
    ) -> None: ...
    def label(self, labels: NDArray[np.int32]) -> None: ...
    def fill(self, threads: int) -> None: ...
