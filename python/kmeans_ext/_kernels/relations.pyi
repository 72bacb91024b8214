from typing import Any, final

import numpy as np
from numpy.typing import NDArray

@final
class Comparer:
    def __init__(self, sketches: Any, most_rows: float, measures: NDArray[np.float64]) -> None: ...
    def compare(self, start: int, stop: int, threads: int) -> None: ...
