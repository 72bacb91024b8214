"""The search for a better optimum than one run of k-means finds.

It breathes, after Fritzke (2020): add centres where the error is largest, refit, merge the
pairs that cost least, refit, and keep the result only if it is better.
"""

from typing import NamedTuple

import numpy as np

from ._arrays import Float64s
from ._lloyd import lloyd
from ._local import LocalSource
from ._nearest import all_distances
from ._points import Points
from ._seeding import PlusPlus

# Trial fits only have to show which arrangement is better.
TRIAL_TOL = 1e-3
TRIAL_ITERATIONS = 30
# A smaller gain than this share is chance, and no reason to go on.
WORTHWHILE_GAIN = 1e-3
MAX_BREATHS = 40


class Trial(NamedTuple):
    centers: Float64s
    weights: Float64s
    errors: Float64s
    inertia: float


def search(summary: LocalSource, k: int, rng: np.random.Generator) -> Float64s:
    """Starting centres for the fit on all rows."""
    best = _refit(summary, PlusPlus(summary, k).centers(rng))
    depth = min(max(2, k // 10), k, summary.n_rows - k)
    for _ in range(MAX_BREATHS):
        if depth < 1 or k == 1 or best.inertia == 0:
            break
        trial = _breathe(summary, best, depth, rng)
        if trial.inertia > (1 - WORTHWHILE_GAIN) * best.inertia:
            depth //= 2
        best = min(best, trial, key=lambda fit: fit.inertia)
    return best.centers


def _refit(summary: LocalSource, centers: Float64s) -> Trial:
    fit = lloyd(summary, centers, TRIAL_ITERATIONS, TRIAL_TOL)
    errors = summary.measure().errors
    return Trial(fit.centers, fit.totals.weights.copy(), errors, float(errors.sum()))


def _breathe(summary: LocalSource, start: Trial, depth: int, rng: np.random.Generator) -> Trial:
    worst = np.argsort(-start.errors, kind="stable")[:depth]
    spread = np.sqrt(
        start.errors[worst] / np.maximum(start.weights[worst], 1e-300) / summary.n_columns
    )
    added = start.centers[worst] + 0.05 * spread[:, None] * rng.standard_normal(
        (depth, summary.n_columns)
    )
    grown = _refit(summary, np.concatenate([start.centers, added]))
    return _refit(summary, _merge_cheapest(grown, depth, summary.threads))


def _merge_cheapest(fit: Trial, count: int, threads: int) -> Float64s:
    centers, weights = fit.centers.copy(), fit.weights + 1e-300
    while count:
        points = Points(centers)
        gaps = all_distances(points, points.reference(centers, threads), threads, squared=True)
        costs = gaps / (1 / weights + 1 / weights[:, None])
        np.fill_diagonal(costs, np.inf)
        partners = costs.argmin(axis=1)
        kept, touched = np.ones(len(centers), bool), set()
        for a in costs.min(axis=1).argsort(kind="stable")[: 2 * count].tolist():
            b = int(partners[a])
            if count and a not in touched and b not in touched:
                touched |= {a, b}
                weights[a] += weights[b]
                centers[a] += (centers[b] - centers[a]) * (weights[b] / weights[a])
                kept[b] = False
                count -= 1
        centers, weights = centers[kept], weights[kept]
    return centers
