"""Ward's method on weighted centres."""

import numpy as np

from .._base import cpu
from .._base.arrays import Float64s, Int32s
from .._rows.points import CALL_WORK


class Merges:
    """Each merge joins the pair that adds least to the inertia. The arguments are not changed."""

    def __init__(self, centers: Float64s, weights: Float64s, threads: int) -> None:
        k = len(centers)
        self._centers = centers.copy()
        self._weights = np.maximum(weights, 1e-300)  # an empty cluster merges at no cost
        self._merger = cpu.merging.Merger(self._centers, self._weights)
        self._into = np.arange(k, dtype=np.int32)
        step = max(threads, CALL_WORK // (4 * centers.size + 32 * k))
        self.least_cost = min(
            self._merger.link(j, min(j + step, k), threads) for j in range(0, k, step)
        )

    def down_to(self, k: int) -> Float64s:
        """The centres that are left."""
        for _ in range(np.count_nonzero(self._weights) - k):
            kept, merged = self._merger.merge()
            self._into[merged] = kept
        return self._centers[self._weights > 0]

    def groups(self) -> Int32s:
        """For each of the first centres, its place among those that are left."""
        while not np.array_equal(self._into, further := self._into[self._into]):
            self._into = further
        places: Int32s = np.cumsum(self._weights > 0, dtype=np.int32) - 1
        return places[self._into]
