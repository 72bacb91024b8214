from typing import Any, final

import numpy as np
from numpy.typing import NDArray

def tally(
    codes: NDArray[np.int32],
    weights: NDArray[np.float64] | None,
    totals: NDArray[np.float64],
    first_rows: NDArray[np.int64],
) -> None: ...

@final
class Equations:
    def __init__(
        self, sketches: Any, codes: NDArray[np.int32], n_solved: int, prior_rows: float
    ) -> None: ...
    def solve(
        self, partners: NDArray[np.int64], votes: NDArray[np.float64], threads: int
    ) -> NDArray[np.float64]: ...

def indicator_lengths(shares: NDArray[np.float64]) -> NDArray[np.float64]: ...
def center(table: NDArray[np.float64], shares: NDArray[np.float64]) -> float: ...
def base_coordinates(directions: NDArray[np.float64], shares: NDArray[np.float64]) -> None: ...
def project(table: NDArray[np.float64], axes: NDArray[np.float64]) -> NDArray[np.float64]: ...
def covariances(
    left: NDArray[np.float64], right: NDArray[np.float64], shares: NDArray[np.float64]
) -> NDArray[np.float64]: ...
