from typing import Literal, final

from .._base.arrays import Float64s, Int32s, Int64s

@final
class Transport:
    def __init__(
        self,
        candidates: Int32s,
        costs: Float64s,
        choices: Int32s,
        by_cluster: Int64s,
        sizes: Int64s,
        prices: Float64s,
        least: int,
        most: int,
    ) -> None: ...
    def balance(self, budget: int) -> Literal["done", "going", "stuck"]: ...
