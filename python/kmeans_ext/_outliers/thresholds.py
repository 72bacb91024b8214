"""The outlier-threshold test on arrays."""

import numpy as np
from numpy.typing import NDArray

from .._base.arrays import Float64s, Int32s
from .._kernels import outliers
from .._rows import nearest
from .._rows.points import Points, Reference
from .._rows.source import Totals

# A cluster of a few rows is tiny if a usual one outweighs it by this much.
TINY_SHARE = 1 / 8


def learn_thresholds(
    labels: Int32s, squared: Float64s, weights: Float64s | None, k: int
) -> Float64s:
    """Each cluster's threshold, from the squared distances of some of its rows."""
    thresholds = np.empty(k)
    outliers.learn_thresholds(labels, squared, weights, thresholds)
    return thresholds


def widen_small_clusters(thresholds: Float64s, totals: Totals) -> Float64s:
    """A few rows say little about their spread, so their cluster gets at least a typical one's."""
    small = totals.members < outliers.SMALL_CLUSTER_ROWS
    typical = np.average(thresholds, weights=totals.members)
    return np.maximum(thresholds, np.where(small, typical, 0)) + np.finfo(float).tiny


def mark_stray_clusters(
    thresholds: Float64s, centers: Points, totals: Totals, threads: int
) -> Float64s:
    """Give a threshold of 0 to a few rows that have a centre only because they are outliers.

    The centre of such a cluster fails the test of the nearest cluster that is not tiny.
    """
    tiny = totals.members < outliers.SMALL_CLUSTER_ROWS
    if tiny.any():
        rising = np.sort(totals.weights)
        usual = rising[
            rising.cumsum().searchsorted(rising.sum() / 2)
        ]  # of the median row's cluster
        tiny &= (totals.weights <= TINY_SHARE * usual) & (totals.members > 0)
    if tiny.any():
        others = centers.reference(centers.values[~tiny], threads)
        suspects = np.flatnonzero(tiny)
        stray = outlying_rows(centers.take(suspects), others, threads, thresholds[~tiny])
        thresholds[suspects[stray]] = 0
    return thresholds


def flag_outliers(squared: Float64s, labels: Int32s, thresholds: Float64s) -> NDArray[np.bool_]:
    """Which rows lie at their cluster's threshold or beyond it."""
    flags = np.empty(len(squared), np.bool_)
    outliers.flag_outliers(squared, labels, thresholds, flags.view(np.uint8))
    return flags


def outlying_rows(
    points: Points, reference: Reference, threads: int, thresholds: Float64s
) -> NDArray[np.bool_]:
    """Which rows lie at the threshold of their nearest centre or beyond it."""
    labels, squared = nearest.nearest(points, reference, threads)
    return flag_outliers(squared, labels, thresholds)
