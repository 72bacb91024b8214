"""Choose the centres that a fit starts from, and their number if that is open."""

import numpy as np

from ._arrays import Float64s
from ._optimum import Search
from ._search import find_k
from ._seeding import PlusPlus, random_rows, summarize
from ._source import RowSource
from ._tables import Encoder

# Categories put rows on a lattice, which has many more local optima than other points have.
TABLE_THOROUGHNESS = 4


def choose_start(
    source: RowSource, k: int, init: str, encoder: Encoder | None, rng: np.random.Generator
) -> Float64s:
    source.reporter.report("seeding", 0)
    if init == "random":
        return random_rows(source, k, rng)
    summary = summarize(source, k, rng)
    if init == "k-means++":
        return PlusPlus(summary, k).centers(rng)
    thoroughness = 1 if encoder is None else TABLE_THOROUGHNESS
    return Search(summary, k, rng).centers(thoroughness)


def choose_k(
    source: RowSource, k: range | None, init: str, encoder: Encoder | None, rng: np.random.Generator
) -> tuple[Float64s, dict[int, float]]:
    """Starting centres for the best K, and the score of each K tried."""
    choice = find_k(source, k, rng, None if encoder is None else list(encoder.spans.values()))
    # Rows that cancel out have a mean of zero, which the cosine cannot start from.
    if (
        init != "auto"
        or choice.centers is None
        or (source.cosine and not choice.centers.any(axis=1).all())
    ):
        return choose_start(source, choice.k, init, encoder, rng), choice.scores
    return choice.centers, choice.scores
