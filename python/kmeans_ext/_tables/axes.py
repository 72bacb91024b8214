"""Principal axes of a centred table whose rows have shares.

Products go through the kernel, not BLAS, whose result may depend on its thread count.
"""

import numpy as np

from .._base.arrays import Float64s
from .._base.subspace import leading_axes
from .._kernels.categories import covariances, project

# Rounds of subspace iteration; axes that are still mixed after these are about equally good.
POWER_ROUNDS = 3
# A variance below this, or below this share of the largest, is rounding error.
NEGLIGIBLE = 1e-12
# A row with no share, such as a category that a sample missed, still needs its axis.
LEAST_SHARE = 1e-9


def principal_coordinates(table: Float64s, shares: Float64s) -> Float64s:
    """The same distances between rows on the fewest axes, the one of most variance first."""
    if table.shape[1] > len(table):
        values, vectors = _eigen(project(table, np.ascontiguousarray(table.T)))
        table = np.ascontiguousarray(vectors * np.sqrt(values))
    turned = project(table, _eigen(covariances(table, table, np.maximum(shares, LEAST_SHARE)))[1])
    return turned * np.where(turned[0] < 0, -1, 1)


def leading_directions(table: Float64s, shares: Float64s, start: Float64s) -> Float64s:
    """About the best axes, at most as many as `start` has, in time linear in the table's size."""
    if table.shape[1] <= start.shape[1]:
        axes = np.eye(table.shape[1])
    else:
        axes = leading_axes(
            lambda axes: covariances(table, project(table, axes), shares), start, POWER_ROUNDS
        )
    projected = project(table, axes)
    return project(axes, _eigen(covariances(projected, projected, shares))[1])


def random_directions(n_axes: int, count: int) -> Float64s:
    return np.random.default_rng(0).standard_normal((n_axes, count))


def _eigen(gram: Float64s) -> tuple[Float64s, Float64s]:
    """The eigenvalues that are more than rounding error, falling, and their vectors."""
    values, vectors = np.linalg.eigh(gram)
    kept = np.flatnonzero(values > NEGLIGIBLE * values.max(initial=NEGLIGIBLE))[::-1]
    return values[kept], np.ascontiguousarray(vectors[:, kept])
