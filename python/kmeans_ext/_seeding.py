"""Starting centres: random rows, or greedy k-means++ on a weighted summary of the rows."""

import math
from functools import partial

import numpy as np

from . import _cpu
from ._arrays import Float64s
from ._layout import is_quantised
from ._local import LocalSource
from ._source import RowSource

# A summary this large places centres about as well as all rows do.
SUMMARY_ROWS = 8192
SUMMARY_ROWS_PER_CENTER = 24
# With few rows and few centres, the summary must be smaller still to save any time.
LEAST_ROWS = 512
# A summary may take this and a fifth of the input, up to a limit. Working on it doubles that.
SUMMARY_BYTES, MOST_SUMMARY_BYTES = 16 * 2**20, 128 * 2**20
# The centres that steer the summary towards far rows need only be rough.
PILOT_SHARE = 0.25


def random_rows(source: RowSource, k: int, rng: np.random.Generator) -> Float64s:
    """K distinct rows, drawn by weight."""
    drawn = source.checked(source.sample(k, rng))
    return _pad(source, drawn.read(rng.permutation(drawn.n_rows)), k)


def summarize(source: RowSource, k: int, rng: np.random.Generator) -> LocalSource:
    """Rows in memory that stand for all rows, rare distant groups included."""
    n, hold = source.n_rows, partial(LocalSource, threads=source.threads, reporter=source.reporter)
    wanted = max(min(SUMMARY_ROWS, LEAST_ROWS + n // 16 + 64 * k), SUMMARY_ROWS_PER_CENTER * k)
    budget = SUMMARY_BYTES + min(n * source.row_bytes // 5, MOST_SUMMARY_BYTES)
    affordable = max(budget // (source.row_bytes + 64), 2 * k)
    if n <= min(2 * wanted, affordable):
        if isinstance(source, LocalSource) and not (source.weighted or source.cosine):
            return source
        return hold(source.checked(source.sample(n, rng)))  # without rows that pull no centre
    count = min(wanted, affordable)
    pilot = source.checked(source.sample(max(k, int(PILOT_SHARE * count)), rng))
    rough = PlusPlus(hold(pilot), k, n_trials=2).centers(rng)
    del pilot
    return hold(source.sample(count, rng, rough))


class PlusPlus:
    """Greedy k-means++ on the rows of a summary; it can be run many times."""

    def __init__(self, summary: LocalSource, k: int, n_trials: int | None = None) -> None:
        self._summary, self._k = summary, k
        self._n_trials = n_trials or min(2 + int(math.log(k)), _cpu.seeding.MAX_TRIALS)
        self._seeder = _cpu.seeding.Seeder(
            summary.points,
            summary.frame,
            is_quantised(summary.points),
            self._n_trials,
            summary.threads,
        )

    def centers(self, rng: np.random.Generator) -> Float64s:
        points = self._summary.points
        step_work = self._n_trials * (points.n_rows * (points.mean_row + 4) + 16 * points.n_columns)
        steps = max(1, points.call_work // step_work)
        chances = rng.random((self._k, self._n_trials))
        chosen, count = np.empty(self._k, np.int64), 0
        self._seeder.restart()
        for start in range(0, self._k, steps):
            count += self._seeder.choose(chances[start : start + steps], chosen[start:])
            self._summary.reporter.pulse()
        if count < self._k:
            points.check_values()
        return _pad(self._summary, points.read(chosen[:count]), self._k)


def _pad(source: RowSource, rows: Float64s, k: int) -> Float64s:
    """K centres in the source's precision. Repeats start empty, and take far rows if any exist."""
    centers = rows if len(rows) == k else np.resize(rows, (k, rows.shape[1]))
    return centers.astype(source.dtype).astype(np.float64) if source.cosine else centers
