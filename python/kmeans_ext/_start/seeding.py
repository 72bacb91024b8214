"""Starting centres: random rows, or greedy k-means++."""

import math

import numpy as np

from .._base import cpu
from .._base.arrays import Float64s
from .._rows.local import LocalSource
from .._rows.plan import Form, usual_form
from .._rows.source import RowSource


def random_rows(source: RowSource, k: int, rng: np.random.Generator) -> Float64s:
    """K distinct rows, drawn by weight."""
    drawn = source.checked(source.sample(k, rng))
    return _pad(source, drawn.read(rng.permutation(drawn.n_rows)), k)


class PlusPlus:
    """Greedy k-means++ on rows that all have a weight and a direction. It can be run many times."""

    def __init__(self, sample: LocalSource, k: int, n_trials: int | None = None) -> None:
        self._sample, self._k = sample, k
        self._n_trials = n_trials or min(2 + int(math.log(k)), cpu.seeding.MAX_TRIALS)
        form = sample.leaves.form
        self._open(usual_form(sample.points) if form in (None, Form.BYTES) else form)

    def _open(self, form: Form) -> None:
        points = self._sample.points
        plan = self._sample.leaves.plan(points, form, self._k)
        self._seeder = cpu.seeding.Seeder(points, plan, self._n_trials)

    def centers(self, rng: np.random.Generator) -> Float64s:
        points, reporter = self._sample.points, self._sample.reporter
        step_work = self._n_trials * (points.n_rows * (points.mean_row + 4) + 16 * points.n_columns)
        steps = max(1, points.call_work // step_work)
        chances = rng.random((self._k, self._n_trials))
        chosen, count = np.empty(self._k, np.int64), 0
        self._seeder.restart()
        for start in range(0, self._k, steps):
            if start:
                reporter.report("seeding", start, self._k)
            count += self._seeder.choose(chances[start : start + steps], chosen[start:])
            if self._seeder.too_coarse:
                self._open(Form.FLOATS)
                return self.centers(rng)
        if count < self._k:
            points.check_values()
        return _pad(self._sample, points.read(chosen[:count]), self._k)


def _pad(source: RowSource, rows: Float64s, k: int) -> Float64s:
    """K centres in the source's precision. Repeats start empty, and take far rows if any exist."""
    centers = rows if len(rows) == k else np.resize(rows, (k, rows.shape[1]))
    return centers.astype(source.dtype).astype(np.float64) if source.cosine else centers
