"""Which start each value of `init` gets."""

import numpy as np

from .._base.arrays import Float64s
from .._rows.source import RowSource
from .breathing import Breathing
from .seeding import PlusPlus, draw_coreset, random_rows

# Categories put rows on a lattice, which has many more local optima than other points have.
TABLE_THOROUGHNESS = 4


def choose_start(
    source: RowSource, k: int, init: str, rng: np.random.Generator, *, table: bool = False
) -> Float64s:
    source.reporter.report("seeding", 0)
    if init == "random":
        return random_rows(source, k, rng)
    coreset = draw_coreset(source, k, rng)
    if init == "k-means++":
        return PlusPlus(coreset, k).centers(rng)
    return Breathing(coreset, k, rng).centers(TABLE_THOROUGHNESS if table else 1)
