"""The outlier-threshold test on arrays. A fence is a threshold learnt from the distances."""

import numpy as np
from numpy.typing import NDArray

from . import _nearest
from ._arrays import Float64s, Int32s
from ._kernels import outliers
from ._points import Points, Reference


def learn_fences(labels: Int32s, squared: Float64s, weights: Float64s | None, k: int) -> Float64s:
    """Each cluster's threshold, from the squared distances of some of its rows."""
    fences = np.empty(k)
    outliers.learn_fences(labels, squared, weights, fences)
    return fences


def flag_outliers(squared: Float64s, labels: Int32s, thresholds: Float64s) -> NDArray[np.bool_]:
    """Which rows lie at their cluster's threshold or beyond it."""
    flags = np.empty(len(squared), np.bool_)
    outliers.flag_outliers(squared, labels, thresholds, flags.view(np.uint8))
    return flags


def outlying_rows(
    points: Points, reference: Reference, threads: int, fences: Float64s
) -> NDArray[np.bool_]:
    """Which rows lie at the fence of their nearest centre or beyond it."""
    labels, squared = _nearest.nearest(points, reference, threads)
    return flag_outliers(squared, labels, fences)
