"""The rows that a start works on, and whether they stood for the rest."""

import numpy as np

from .._rows.local import LocalSource
from .._rows.points import Points
from .._rows.source import RowSource

# A sample may take this and a fifth of the input, up to a limit. Working on it doubles that.
SAMPLE_BYTES, MOST_SAMPLE_BYTES = 16 * 2**20, 128 * 2**20
# A thread's scratch space is as large as this many centres.
SCRATCH_CENTERS = 24
# A sample holds a few of any group that has this share of the rows, for each row in the sample.
# So a group that it can miss matters only if its rows are far enough to make up for their number.
FAR_PER_SAMPLED, LEAST_FAR = 1 / 400, 10
# Far rows matter once they hold this share of the inertia.
FAR_SHARE = 5e-3


def sample_budget(source: RowSource) -> int:
    return SAMPLE_BYTES + min(source.n_rows * source.row_bytes // 5, MOST_SAMPLE_BYTES)


def affordable_rows(source: RowSource, k: int) -> int:
    return max(sample_budget(source) // (source.row_bytes + 64), 2 * k)


def hold(source: RowSource, points: Points) -> LocalSource:
    """Some of a source's rows as a source of their own."""
    return LocalSource(source.checked(points), source.threads, source.reporter, dtype=source.dtype)


def draw_sample(source: RowSource, count: int, rng: np.random.Generator) -> LocalSource:
    """Rows in memory that all have a weight and a direction. They may be the source itself."""
    local: LocalSource | None = source.local()
    if local and count >= source.n_rows and not (source.weighted or source.cosine):
        return local
    return hold(source, source.sample(count, rng))


def sample_misled(source: RowSource, n_sampled: int) -> bool:
    """Whether a uniform sample missed far rows, or made too much of some that it held.

    The source must be assigned to the centres that came from that sample.
    """
    weights, inertia = source.totals.weights, source.measure().errors.sum()
    if weights.min() * n_sampled < weights.sum() / 2 or not inertia < np.inf:
        return True
    limit = max(LEAST_FAR, FAR_PER_SAMPLED * n_sampled) * inertia / weights.sum()
    return bool(source.farthest(n_sampled, limit).masses.sum() > FAR_SHARE * inertia)
