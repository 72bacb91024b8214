"""Starting centres: random rows, or greedy k-means++ on a weighted coreset of the rows."""

import math
from functools import partial

import numpy as np

from .._base import cpu
from .._base.arrays import Float64s
from .._rows.local import LocalSource
from .._rows.plan import is_quantised
from .._rows.source import RowSource

# A coreset this large places centres about as well as all rows do.
CORESET_ROWS = 8192
CORESET_ROWS_PER_CENTER = 24
# With few rows and few centres, the coreset must be smaller still to save any time.
LEAST_ROWS = 512
# A coreset may take this and a fifth of the input, up to a limit. Working on it doubles that.
CORESET_BYTES, MOST_CORESET_BYTES = 16 * 2**20, 128 * 2**20
# The centres that steer the coreset towards far rows need only be rough.
PILOT_SHARE = 0.25


def random_rows(source: RowSource, k: int, rng: np.random.Generator) -> Float64s:
    """K distinct rows, drawn by weight."""
    drawn = source.checked(source.sample(k, rng))
    return _pad(source, drawn.read(rng.permutation(drawn.n_rows)), k)


def draw_coreset(source: RowSource, k: int, rng: np.random.Generator) -> LocalSource:
    """Rows in memory that stand for all rows, rare distant groups included."""
    n, hold = source.n_rows, partial(LocalSource, threads=source.threads, reporter=source.reporter)
    wanted = max(min(CORESET_ROWS, LEAST_ROWS + n // 16 + 64 * k), CORESET_ROWS_PER_CENTER * k)
    budget = CORESET_BYTES + min(n * source.row_bytes // 5, MOST_CORESET_BYTES)
    affordable = max(budget // (source.row_bytes + 64), 2 * k)
    local: LocalSource | None = source.local()
    if n <= min(2 * wanted, affordable):
        if local and not (source.weighted or source.cosine):
            return local
        return hold(source.checked(source.sample(n, rng)))  # without rows that pull no centre
    count = min(wanted, affordable)
    pilot = source.checked(source.sample(max(k, int(PILOT_SHARE * count)), rng))
    rough = PlusPlus(hold(pilot), k, n_trials=2).centers(rng)
    del pilot
    return hold(source.sample(count, rng, rough))


class PlusPlus:
    """Greedy k-means++ on the rows of a coreset; it can be run many times."""

    def __init__(self, coreset: LocalSource, k: int, n_trials: int | None = None) -> None:
        self._coreset, self._k = coreset, k
        self._n_trials = n_trials or min(2 + int(math.log(k)), cpu.seeding.MAX_TRIALS)
        self._seeder = cpu.seeding.Seeder(
            coreset.points,
            coreset.frame,
            is_quantised(coreset.points),
            self._n_trials,
            coreset.threads,
        )

    def centers(self, rng: np.random.Generator) -> Float64s:
        points = self._coreset.points
        step_work = self._n_trials * (points.n_rows * (points.mean_row + 4) + 16 * points.n_columns)
        steps = max(1, points.call_work // step_work)
        chances = rng.random((self._k, self._n_trials))
        chosen, count = np.empty(self._k, np.int64), 0
        self._seeder.restart()
        for start in range(0, self._k, steps):
            count += self._seeder.choose(chances[start : start + steps], chosen[start:])
            self._coreset.reporter.pulse()
        if count < self._k:
            points.check_values()
        return _pad(self._coreset, points.read(chosen[:count]), self._k)


def _pad(source: RowSource, rows: Float64s, k: int) -> Float64s:
    """K centres in the source's precision. Repeats start empty, and take far rows if any exist."""
    centers = rows if len(rows) == k else np.resize(rows, (k, rows.shape[1]))
    return centers.astype(source.dtype).astype(np.float64) if source.cosine else centers
