"""Leading axes by subspace iteration.

Products go through einsum, since a BLAS result may depend on its thread count.
"""

from collections.abc import Callable

import numpy as np

from .arrays import Float64s


def leading_axes(stretch: Callable[[Float64s], Float64s], start: Float64s, rounds: int) -> Float64s:
    """Orthonormal columns that `stretch`, a product with a covariance, lengthens most.

    `start` counts as the first round's product.
    """
    axes = orthonormal(start)
    for _ in range(rounds - 1):
        axes = orthonormal(stretch(axes))
    return axes


def orthonormal(columns: Float64s) -> Float64s:
    """Gram-Schmidt, twice over for accuracy. A column that adds no direction becomes zero."""
    axes = np.array(columns.T, order="C")
    axes /= np.abs(axes).max() or 1
    for at, axis in enumerate(axes):
        before = np.einsum("i,i", axis, axis)
        for _ in range(2):
            axis -= np.einsum("i,ij->j", np.einsum("ij,j->i", axes[:at], axis), axes[:at])
        after = np.einsum("i,i", axis, axis)
        axis *= after**-0.5 if after > 1e-26 * before else 0
    return np.ascontiguousarray(axes.T)
