"""The search for a better optimum than one run of k-means finds.

It breathes, after Fritzke (2020): add centres where the error is largest, refit, merge the
pairs that cost least, refit, and keep the result only if it is better. With few clusters the
optima differ as a whole rather than by a misplaced centre, so it also starts afresh.
"""

from typing import NamedTuple

import numpy as np

from ._arrays import Float64s, Int64s
from ._lloyd import lloyd
from ._local import LocalSource
from ._nearest import all_distances
from ._points import Points
from ._progress import Reporter
from ._seeding import PlusPlus

# Trial fits only have to show which arrangement is better.
TRIAL_TOL = 1e-3
GROWN_TOL = 1e-2
TRIAL_ITERATIONS = 30
# A breath that gains a smaller share of the inertia is followed by a shallower one.
WORTHWHILE_GAIN = 1e-3
# Past this many products an iteration, a breath must earn more, and the first poor one ends it.
COSTLY_WORK = 2**24
COSTLY_GAIN = 1e-2
# If every merge costs this many times the largest error, no centre can be better used elsewhere.
SETTLED_RATIO = 2
# Fresh starts go on until the best is found again. With many centres they have no chance against
# a repair, so they may place only so many centres in all.
RESTARTS = 3
RESTART_CENTERS = 24
MAX_BREATHS = 30
# Values in one block of the centres' distance table.
TABLE_VALUES = 2**20


class Trial(NamedTuple):
    inertia: float
    centers: Float64s
    weights: Float64s
    errors: Float64s
    drawn: Int64s  # a row of each cluster, drawn by error


class Search:
    def __init__(
        self, summary: LocalSource, k: int, rng: np.random.Generator, reporter: Reporter
    ) -> None:
        self._summary, self._k, self._rng, self._reporter = summary, k, rng, reporter
        self._costly = summary.n_rows * k * (summary.points.mean_row + 4) > COSTLY_WORK
        self._n_trials = 0

    def centers(self, thoroughness: int) -> Float64s:
        """Starting centres for the fit on all rows."""
        seeder = PlusPlus(self._summary, self._k)
        start = seeder.centers(self._rng)
        if self._k in (1, self._summary.n_rows):
            return start
        best = self._refit(start)
        n_agreeing = 0
        for _ in range(
            0 if self._costly else thoroughness * min(RESTARTS, RESTART_CENTERS // self._k)
        ):
            trial = self._refit(seeder.centers(self._rng))
            if trial.inertia < (1 + WORTHWHILE_GAIN) * best.inertia:
                n_agreeing = (n_agreeing + 1) * (
                    trial.inertia > (1 - WORTHWHILE_GAIN) * best.inertia
                )
            best = min(best, trial, key=_inertia)
            if n_agreeing == thoroughness:
                break
        del seeder
        if self._is_settled(best):
            return best.centers
        depth = max(self._k // 8, min(self._k, 4))
        return self._improve(best, min(depth, self._k, self._summary.n_rows - self._k)).centers

    def _improve(self, best: Trial, depth: int) -> Trial:
        worthwhile = COSTLY_GAIN if self._costly else WORTHWHILE_GAIN
        for _ in range(MAX_BREATHS):
            if depth < 1:
                break
            trial = self._breathe(best, depth)
            if not trial.inertia < (1 - worthwhile) * best.inertia:
                depth = depth // 16 if self._costly else depth // 2
                depth *= not self._costly or trial.inertia > best.inertia
            elif self._is_settled(trial):
                depth = 0
            best = min(best, trial, key=_inertia)
        return best

    def _refit(self, centers: Float64s, tol: float = TRIAL_TOL) -> Trial:
        fit = lloyd(self._summary, centers, TRIAL_ITERATIONS, tol)
        errors, drawn = self._summary.survey(self._rng.bit_generator.random_raw())
        self._n_trials += 1
        self._reporter.report("searching", self._n_trials)
        weights = np.maximum(fit.totals.weights, 1e-300)  # an empty cluster merges at no cost
        return Trial(float(errors.sum()), fit.centers, weights, errors, drawn)

    def _is_settled(self, fit: Trial) -> bool:
        costs = _merge_costs(fit.centers, fit.weights, self._summary.threads)[1]
        return not costs.min() < SETTLED_RATIO * fit.errors.max()

    def _breathe(self, start: Trial, depth: int) -> Trial:
        worst = np.argsort(-start.errors, kind="stable")[:depth]
        # A centre near its parent halves the cluster, and one near the row takes a far group.
        parents, reach = start.centers[worst], self._rng.random((depth, 1))
        added = parents + reach * (self._summary.points.read(start.drawn[worst]) - parents)
        grown = self._refit(np.concatenate([start.centers, added]), GROWN_TOL)
        return self._refit(_merge_cheapest(grown, depth, self._summary.threads))


def _inertia(fit: Trial) -> float:
    return fit.inertia


def _merge_costs(centers: Float64s, weights: Float64s, threads: int) -> tuple[Int64s, Float64s]:
    """Each centre's cheapest partner, and what their merging would add to the inertia."""
    reference, inverse = Points(centers).reference(centers, threads), 1 / weights
    step, partners, least = max(1, TABLE_VALUES // len(centers)), [], []
    for start in range(0, len(centers), step):
        costs = all_distances(
            Points(centers[start : start + step]), reference, threads, squared=True
        )
        costs /= inverse + inverse[start : start + step, None]
        costs.flat[start :: len(centers) + 1] = np.inf
        partners.append(costs.argmin(axis=1))
        least.append(costs.min(axis=1))
    return np.concatenate(partners), np.concatenate(least)


def _merge_cheapest(fit: Trial, count: int, threads: int) -> Float64s:
    centers, weights = fit.centers.copy(), fit.weights.copy()
    while count:
        partners, costs = _merge_costs(centers, weights, threads)
        kept, touched = np.ones(len(centers), bool), set()
        # A pair is listed up to twice. Costs beyond these may be beaten by a merged centre's.
        for a in costs.argsort(kind="stable")[: 2 * count].tolist():
            b = int(partners[a])
            if count and a not in touched and b not in touched:
                touched |= {a, b}
                weights[a] += weights[b]
                centers[a] += (centers[b] - centers[a]) * (weights[b] / weights[a])
                kept[b] = False
                count -= 1
        centers, weights = centers[kept], weights[kept]
    return centers
