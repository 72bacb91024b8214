from typing import final

from .._base.arrays import Float64s, Int64s
from .._rows.plan import Plan
from .._rows.points import Points

MAX_TRIALS: int

@final
class Seeder:
    def __init__(self, points: Points, plan: Plan, n_trials: int) -> None: ...
    def restart(self) -> None: ...
    def choose(self, chances: Float64s, chosen: Int64s) -> int: ...
    @property
    def too_coarse(self) -> bool: ...
