from typing import final

from .._base.arrays import Float64s, Int64s
from .._rows.points import Frame, Points

MAX_TRIALS: int

@final
class Seeder:
    def __init__(
        self, points: Points, frame: Frame, quantised: bool, n_trials: int, threads: int
    ) -> None: ...
    def restart(self) -> None: ...
    def choose(self, chances: Float64s, chosen: Int64s) -> int: ...
