"""A fixed random sample of weighted rows."""

import numpy as np

from .._base.arrays import Float64s, Int64s


def sample_rows(weights: Float64s, size: int) -> tuple[Int64s, Float64s]:
    """About `size` rows that stand for all, and their weights, which are positive."""
    if np.count_nonzero(weights) <= size:
        rows = np.flatnonzero(weights)
        return rows, weights[rows]
    # A row heavier than this is always taken; the others by chance, and then at this weight.
    step = weights.sum() / size
    rows = np.flatnonzero(np.random.default_rng(len(weights)).random(len(weights)) * step < weights)
    return rows, np.maximum(weights[rows] / step, 1)
