"""The plane in which clusters lie farthest apart."""

from typing import Any

import numpy as np

from .._base.arrays import Float64s
from .._base.subspace import leading_axes

# The centres' spread picks the plane. The rows' own spread, at this weight, fills in the axes
# that one or two centres leave open.
ROW_WEIGHT = 0.02
# Subspace iteration needs only products, so sparse rows stay sparse. A picture needs no more
# accuracy than this many vectors and rounds give.
N_VECTORS, N_ROUNDS = 8, 5


def best_plane(rows: Any, centers: Float64s) -> Float64s:
    """Columns x 2 orthonormal axes, for dense or CSR rows of at least two columns."""
    middle = np.asarray(rows.mean(axis=0)).ravel()
    offsets = centers - centers.mean(axis=0)
    scale = max(np.abs(centers).max(), rows.max(), -rows.min()) or 1.0  # keeps squares in range

    def stretch(axes: Float64s) -> Float64s:
        """The axes times the blended covariance, which is never formed."""
        along = (rows @ axes - middle @ axes) / scale * (ROW_WEIGHT / rows.shape[0])
        by_rows = rows.T @ along - np.outer(middle, along.sum(axis=0))
        stretched: Float64s = offsets.T @ (offsets @ axes / scale / len(centers)) + by_rows
        return stretched

    axes = np.random.default_rng(0).standard_normal((len(middle), min(N_VECTORS, len(middle))))
    axes = leading_axes(stretch, stretch(axes), N_ROUNDS)
    plane = axes @ np.linalg.eigh(axes.T @ stretch(axes))[1][:, :-3:-1]
    # Each axis rises with its main column.
    signed: Float64s = plane * np.sign(plane[np.abs(plane).argmax(axis=0), [0, 1]])
    return signed
