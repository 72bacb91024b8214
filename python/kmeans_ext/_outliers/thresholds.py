"""The outlier-threshold test on arrays."""

import numpy as np
from numpy.typing import NDArray

from .._base.arrays import Float64s, Int32s
from .._kernels import outliers
from .._rows import nearest
from .._rows.points import Points, Reference


def learn_thresholds(
    labels: Int32s, squared: Float64s, weights: Float64s | None, k: int
) -> Float64s:
    """Each cluster's threshold, from the squared distances of some of its rows."""
    thresholds = np.empty(k)
    outliers.learn_thresholds(labels, squared, weights, thresholds)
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
