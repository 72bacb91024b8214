"""Place a row by the cells that it has.

The fit keeps prototypes: the means of a few dozen small groups of rows. A blank takes its value
from the prototypes that lie near the row on its other cells.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from .._base.arrays import Float64s, Floats
from .._kernels.prototypes import MAX_PROTOTYPES, Filler, Splitter
from .axes import NEGLIGIBLE

# Prototypes come from a sample of about this many values, and within these numbers of rows.
SAMPLE_VALUES = 2**17
FEWEST_ROWS, MOST_ROWS = 512, 2048
# Fewer rows give too noisy a mean. A short table still gets enough prototypes for its groups.
ROWS_PER_PROTOTYPE = 16
FEWEST_PROTOTYPES = 8
# A lighter prototype is one row, which would only fill itself and must not be saved.
LEAST_ROWS = 1.5
# Rows with many blanks fit anywhere, and would otherwise gather in a prototype of their own.
COMPLETENESS_POWER = 2
# Where rows repeat exactly, the spread is still this share of the table's.
LEAST_SPREAD = 1e-3
# Prototypes blend if their squared gap is within about this many times a row's squared error.
BLENDING = 3
# Only a row of next to no weight lies farther out than this, and float32 must hold its square.
FARTHEST = 1e12


@dataclass(frozen=True, eq=False)
class Prototypes:
    """Means in the space (point - origin) * scale, where a squared distance is a -log chance."""

    origin: Float64s
    scale: Float64s
    means: NDArray[np.float32]  # prototypes × axes
    sizes: Float64s
    reach: float  # the squared gap up to which prototypes blend

    @classmethod
    def at(cls, point: Float64s) -> "Prototypes":
        """One prototype, so that every blank goes to the same place."""
        means = np.zeros((1, len(point)), np.float32)
        return cls(point, np.ones(len(point)), means, np.ones(1), reach=1.0)

    @cached_property
    def _tables(self) -> tuple[NDArray[np.float32], NDArray[np.float32], NDArray[np.float32]]:
        count, width = self.means.shape
        by_axis = np.zeros((width, MAX_PROTOTYPES), np.float32)
        by_axis[:, :count] = self.means.T
        log_sizes = np.full(MAX_PROTOTYPES, -np.inf, np.float32)
        log_sizes[:count] = np.log(self.sizes)
        products = np.einsum("pa,qa->pq", *[self.means.astype(np.float64)] * 2)
        gaps = np.maximum(np.add.outer(products.diagonal(), products.diagonal()) - 2 * products, 0)
        return by_axis, log_sizes, np.exp(-gaps / self.reach).astype(np.float32)

    def filler(self, points: Floats) -> Filler:
        """For C-contiguous points, which the caller keeps."""
        return Filler(points, self.origin, self.scale, *self._tables)


def sample_size(width: int) -> int:
    return min(max(SAMPLE_VALUES // width, FEWEST_ROWS), MOST_ROWS)


def fit_prototypes(points: Floats, weights: Float64s, scale: Float64s) -> Prototypes:
    """From points with NaN for blanks. `scale` brings the axes to the units to compare them in."""
    filled = ~np.isnan(points)
    origin = _mean(np.where(filled, points, 0), filled, weights)
    rows = ((points - origin) * scale).clip(-FARTHEST, FARTHEST)
    variances = _mean(np.square(np.where(filled, rows, 0)), filled, weights)
    shares = np.einsum("ia,a->i", filled, variances) ** COMPLETENESS_POWER * weights
    if not shares.any():
        return Prototypes.at(origin)
    counted = shares > 0
    rows, filled = rows[counted], filled[counted]
    weights = shares[counted] * (weights[counted].sum() / shares.sum())

    count = min(
        max(int(weights.sum() + 0.5) // ROWS_PER_PROTOTYPE, FEWEST_PROTOTYPES), MAX_PROTOTYPES
    )
    means, labels = np.zeros((count, len(origin))), np.empty(len(rows), np.int32)
    splitter = Splitter(rows, weights, means)
    count = splitter.split(labels)
    # One round among all prototypes mends the groups that an early split cut through.
    plain = np.zeros(len(origin)), np.ones(len(origin))
    Prototypes(*plain, means[:count].astype(np.float32), np.ones(count), 1).filler(rows).label(
        labels
    )
    splitter.regroup(labels, count)

    sizes = np.bincount(labels, weights, count).astype(np.float64)
    kept = np.flatnonzero(sizes >= LEAST_ROWS)
    if not len(kept):
        return Prototypes.at(origin)
    errors = _mean(np.square(np.where(filled, rows - means[labels], 0)), filled, weights)
    errors += LEAST_SPREAD * variances + (NEGLIGIBLE * np.abs(means).max()) ** 2
    unit = 2 * np.average(errors, weights=errors)  # twice a typical axis's variance
    scaled = (means[kept] / unit**0.5).astype(np.float32)
    return Prototypes(
        origin, scale / unit**0.5, scaled, sizes[kept], BLENDING * errors.sum() / unit
    )


def _mean(values: Floats, filled: NDArray[np.bool_], weights: Float64s) -> Float64s:
    """Each axis's mean over the rows that have it. The values are 0 in the others."""
    shares = weights / weights.sum()
    totals = np.maximum(np.einsum("i,ia", shares, filled), np.finfo(float).tiny)
    means: Float64s = np.einsum("i,ia", shares, values) / totals
    return means
