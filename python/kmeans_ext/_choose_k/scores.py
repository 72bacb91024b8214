"""One score for each K, from how its clusters fit, how they are fenced, and the inertia's bend."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from .._base.arrays import Float64s, Int64s

# The weights of a score's terms, beside the silhouette's 1. They were fitted on several hundred
# generated, benchmark and real problems, and lie on a plateau: a fifth more or less changes little.
VALLEY_WEIGHT, BEND_WEIGHT = 0.75, 0.2
# Among hundreds of values of K, one scores well by chance. This outweighs that luck.
LOG_K_WEIGHT = 0.05


@dataclass(frozen=True)
class Recipe:
    """How valleys count in one kind of data."""

    valleys: float  # their weight
    dip_share: float = 1.0  # density must fall below this share of a cluster's own


FOR_POINTS = Recipe(VALLEY_WEIGHT)
# The encoder pulls in the ends of a numeric column, which gives an evenly spread one a shallow dip
# in the middle. So independent columns need a deep one.
FOR_INDEPENDENT_COLUMNS = Recipe(VALLEY_WEIGHT, dip_share=0.65)
# Any two categories have a valley between them, so in a table of them valleys say nothing.
FOR_CATEGORIES = Recipe(0.0)

# A valley with this z-score fences a cluster off in full.
FULL_VALLEY = 2.5
# Below this z-score a border runs through a peak, which is evidence against it. Each unit further
# down costs twice what a unit of valley earns, to a limit.
PEAK, PEAK_COST, MOST_PEAK_COST = -1.5, 2 / FULL_VALLEY, 4.0
# A valley that chance does not explain, among however many pairs.
SURE_VALLEY = 3.5
# Slopes are taken over this many values of K before and after, so one poor optimum is no bend.
STEPS_BEFORE, STEPS_AFTER = 2, 3
# Slopes under this times sqrt(K) are noise: merging two of many cells costs an erratic amount.
SLOPE_NOISE = 0.04
# Beyond this, a bend only says that groups of clusters lie far apart.
SHARPEST_BEND = 2.0
# The lead of a K that a rule, and not its own score, puts first.
LEAD = 0.01
# Silhouettes this close are equal: a few rows more or less in a sample move them as much.
SAME_SILHOUETTE = 1e-3


@dataclass(frozen=True)
class Level:
    """One partition of the sketch."""

    centers: Float64s
    inertia: float
    silhouette: float = 0.0
    fenced: float = 0.0  # the mean over clusters of their weakest valley's strength, 0 to 1
    cut_peaks: float = 0.0  # the mean cost of borders that run through a peak
    weakest_valley: float = 0.0

    @property
    def k(self) -> int:
        return len(self.centers)

    def merit(self, recipe: Recipe) -> float:
        """The part of the score that needs no other level.

        Nearly any structure has a valley across it somewhere, so fences count from the third
        cluster on. That keeps the coarsest split from always winning.
        """
        return self.silhouette + recipe.valleys * (self.fenced - self.cut_peaks) * (1 - 2 / self.k)


def score_levels(levels: Mapping[int, Level], recipe: Recipe) -> dict[int, float]:
    """The score of every level but the first, which is K=1."""
    ks = sorted(levels)
    bends = _bends(np.array(ks), np.array([levels[k].inertia for k in ks]))
    scores: dict[int, float] = {}
    for k, bend in zip(ks[1:], bends.tolist(), strict=True):
        level = levels[k]
        scores[k] = level.merit(recipe) + BEND_WEIGHT * bend - LOG_K_WEIGHT * np.log(k)
        # A small remote group hardly moves any average, yet it is a cluster.
        if (
            recipe.valleys
            and k - 1 in scores
            and level.weakest_valley >= SURE_VALLEY
            and level.silhouette >= levels[k - 1].silhouette - SAME_SILHOUETTE
        ):
            scores[k] = max(scores[k], scores[k - 1] + LEAD)
    return {k: float(score) for k, score in scores.items()}


def _bends(ks: Int64s, inertias: Float64s) -> Float64s:
    """For each K but the first, the log of how much faster inertia falls before it than after.

    Slopes are those of log inertia against log K, which is a straight line for uniform data.
    """
    x, y = np.log(ks), np.log(np.maximum(inertias, np.finfo(float).tiny))
    before, after = np.full(len(ks), np.inf), np.zeros(len(ks))
    for step in range(1, max(STEPS_BEFORE, STEPS_AFTER) + 1):
        slopes = np.maximum((y[:-step] - y[step:]) / (x[step:] - x[:-step]), 0)
        if step <= STEPS_BEFORE:
            before[step:] = np.minimum(before[step:], slopes)
        if step <= STEPS_AFTER:
            after[:-step] = np.maximum(after[:-step], slopes)
    after[-1] = before[-1]
    noise = SLOPE_NOISE * np.sqrt(ks[1:])
    bends: Float64s = np.log((before[1:] + noise) / (after[1:] + noise))
    return bends.clip(-SHARPEST_BEND, SHARPEST_BEND)
