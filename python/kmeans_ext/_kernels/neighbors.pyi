from typing import final

from .._base.arrays import Float64s, Int32s
from .._rows.plan import Plan
from .._rows.points import Points, Reference

@final
class Finder:
    def __init__(self, points: Points, plan: Plan, reference: Reference, n: int) -> None: ...
    def find(self, points: Points, start: int, labels: Int32s, squared: Float64s) -> bool: ...
    @property
    def n_measured(self) -> int: ...
    @property
    def has_ties(self) -> bool: ...
