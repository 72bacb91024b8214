"""Where the screen measures from, and in what units. Any frame gives the same labels."""

import math
from typing import NamedTuple

import numpy as np

from .._base import cpu
from .._base.arrays import Float64s
from .points import Points

# Few rows lie much farther out than all of this many.
FRAME_ROWS = 128
FRAME_VALUES = 2**19
SPARSE_FRAME_ROWS = 31


class Frame(NamedTuple):
    origin: Float64s
    scale: float  # frame units for each of the data's: a power of two
    radius: float  # in frame units, how far typical rows lie from the origin at most
    extent: float  # and how large their largest entry usually is


def find_frame(points: Points) -> Frame:
    count = (
        SPARSE_FRAME_ROWS if points.sparse else min(FRAME_ROWS, FRAME_VALUES // points.n_columns)
    )
    count = max(1, min(count, points.n_rows))
    rows, origin = np.arange(count) * (points.n_rows // count), np.zeros(points.n_columns)
    if points.sparse:
        radius = extent = _survey_sparse(points.take(rows), origin)
    else:
        radius, extent = cpu.frames.survey(points.read(rows), origin)
    if not radius < math.inf:
        points.refuse_values()
    if radius == 0:
        radius = extent = float(np.abs(origin).max()) or 1.0
    # Narrow rows are scaled in float32, which must hold the factor.
    limit = 120 if points.narrow else 460
    scale = math.ldexp(1, -max(-limit, min(limit, math.frexp(radius)[1])))
    return Frame(origin, scale, max(radius * scale, 2**-20), max(extent * scale, 2**-20))


def _survey_sparse(sample: Points, origin: Float64s) -> float:
    """Only a column that most rows fill can lie far from zero. Return a typical entry's size."""
    if sample.cosine:
        return 1.0
    columns, counts = np.unique(sample.values.indices, return_counts=True)
    filled = columns[2 * counts > sample.n_rows]
    if len(filled):
        origin[filled] = np.sort(sample.values[:, filled].toarray(), axis=0)[sample.n_rows // 2]
    sizes = np.sort(np.abs(sample.values.data - origin[sample.values.indices]))
    if len(sizes) and not sizes[-1] < math.inf:
        return math.inf
    sizes = sizes[sizes > 0]
    return float(sizes[len(sizes) // 2]) if len(sizes) else 0.0
