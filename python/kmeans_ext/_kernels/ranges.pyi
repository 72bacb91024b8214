from typing import final

import numpy as np
from numpy.typing import NDArray

from .._rows.plan import Plan
from .._rows.points import Points, Reference

@final
class Marker:
    def __init__(
        self,
        points: Points,
        plan: Plan,
        most_centers: int,
        distance: float,
        wanted: NDArray[np.uint8],
    ) -> None: ...
    def mark(self, reference: Reference, marks: NDArray[np.uint32]) -> None: ...
