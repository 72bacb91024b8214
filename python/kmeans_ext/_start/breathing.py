"""A better optimum than one run of k-means finds.

It breathes, after Fritzke (2020): add centres where the error is largest, refit, merge the
pairs that cost least, refit, and keep the result only if it is better. With few clusters the
optima differ as a whole rather than by a misplaced centre, so it also starts afresh.
"""

from typing import NamedTuple

import numpy as np

from .._base.arrays import Float64s, Int64s
from .._refine.lloyd import lloyd
from .._refine.merging import Merges
from .._rows.local import LocalSource
from .seeding import PlusPlus

# Trial fits only have to show which arrangement is better.
TRIAL_TOL = 1e-3
GROWN_TOL = 1e-2
TRIAL_ITERATIONS = 30
# A breath first adds one centre for every so many, and at least a few.
DEPTH_SHARE, LEAST_DEPTH = 8, 4
# A smaller gain than this share of the inertia is no reason to go on.
WORTHWHILE_GAIN = 1e-2
# A smaller gain on a coreset may be no gain on all rows.
CLEAR_GAIN = 3e-3
# Two fits this close have found the same optimum.
SAME_OPTIMUM = 2e-4
# Past this many products an iteration, there are no fresh starts or shallower breaths.
COSTLY_WORK = 2**24
# If every merge costs this many times the largest error, no centre can be better used elsewhere.
SETTLED_RATIO = 2
# Fresh starts go on until the best is found again. With many centres they have no chance against
# a repair, so they may place only so many centres in all.
RESTARTS = 5
RESTART_CENTERS = 40
MAX_BREATHS = 30


class Trial(NamedTuple):
    inertia: float
    centers: Float64s
    weights: Float64s
    errors: Float64s
    drawn: Int64s  # a row of each cluster, drawn by error


class Breathing:
    def __init__(self, coreset: LocalSource, k: int, rng: np.random.Generator) -> None:
        self._coreset, self._k, self._rng = coreset, k, rng
        self._costly = coreset.n_rows * k * (coreset.points.mean_row + 4) > COSTLY_WORK

    def centers(self, thoroughness: int, rival: Float64s | None = None) -> Float64s:
        """Starting centres for the fit on all rows; the `rival` itself unless they beat it."""
        seeder, k = PlusPlus(self._coreset, self._k), self._k
        start = seeder.centers(self._rng)
        if not 1 < k < self._coreset.n_rows:
            return start
        best, n_agreeing = self._refit(start), 0
        for _ in range(0 if self._costly else thoroughness * min(RESTARTS, RESTART_CENTERS // k)):
            trial = self._refit(seeder.centers(self._rng))
            if abs(trial.inertia - best.inertia) <= SAME_OPTIMUM * best.inertia:
                n_agreeing += 1
            elif trial.inertia < best.inertia:
                n_agreeing = 0
            best = min(best, trial, key=_inertia)
            if n_agreeing == thoroughness:
                break
        del seeder
        patient = not self._costly and n_agreeing < thoroughness
        if rival is None:
            return self._improve(best, patient=patient).centers
        refitted = self._refit(rival)
        best = self._improve(min(best, refitted, key=_inertia), patient=patient)
        return best.centers if best.inertia < (1 - CLEAR_GAIN) * refitted.inertia else rival

    def _improve(self, best: Trial, *, patient: bool) -> Trial:
        """Breathe while it pays; if `patient`, then go on with shallower breaths."""
        k = self._k
        depth = min(max(k // DEPTH_SHARE, min(k, LEAST_DEPTH)), self._coreset.n_rows - k)
        for _ in range(0 if self._is_settled(best) else MAX_BREATHS):
            trial = self._breathe(best, depth)
            gained = trial.inertia < (1 - WORTHWHILE_GAIN) * best.inertia
            best = min(best, trial, key=_inertia)
            if not gained:
                depth = max(depth // 2, 1) if patient and depth > 1 else 0
            if depth == 0 or (gained and self._is_settled(best)):
                break
        return best

    def _refit(self, centers: Float64s, tol: float = TRIAL_TOL) -> Trial:
        fit = lloyd(self._coreset, centers, TRIAL_ITERATIONS, tol, "searching")
        errors, drawn = self._coreset.survey(self._rng.bit_generator.random_raw())
        return Trial(float(errors.sum()), fit.centers, fit.totals.weights.copy(), errors, drawn)

    def _is_settled(self, fit: Trial) -> bool:
        return not self._merges(fit).least_cost < SETTLED_RATIO * fit.errors.max()

    def _breathe(self, start: Trial, depth: int) -> Trial:
        worst = np.argsort(-start.errors, kind="stable")[:depth]
        # A centre near its parent halves the cluster, and one near the row takes a far group.
        parents, reach = start.centers[worst], self._rng.random((depth, 1))
        added = parents + reach * (self._coreset.points.read(start.drawn[worst]) - parents)
        grown = self._refit(np.concatenate([start.centers, added]), GROWN_TOL)
        return self._refit(self._merges(grown).down_to(self._k))

    def _merges(self, fit: Trial) -> Merges:
        return Merges(fit.centers, fit.weights, self._coreset.threads)


def _inertia(fit: Trial) -> float:
    return fit.inertia
