"""Labels and distances for rows against fixed centres."""

from typing import Any

import numpy as np

from .._base import cpu
from .._base.arrays import Float64s, Floats, Int32s
from .plan import plan_assignment
from .points import Points, Reference

# Packing the centres for the screen costs about as much as measuring this many rows outright.
FEW_ROWS = 6
# Setting the screen up at all costs about this many products.
FEW_PRODUCTS = 2**16


def nearest_labels(points: Points, reference: Reference, threads: int) -> Int32s:
    n, k = points.n_rows, len(reference.values)
    labels = np.empty(n, np.int32)
    if n <= FEW_ROWS or n * k * (points.mean_row + 16) <= FEW_PRODUCTS:
        if not cpu.measure.nearest_outright(points, reference, labels):
            points.refuse_values()
        return labels
    plan = plan_assignment(points, reference.values, 0, threads)
    assigner = cpu.assign.Assigner(points, points.frame(), plan, labels, None, threads)
    if not assigner.move_centers(reference):
        points.refuse_values()
    for start, stop in plan.calls(n):
        if not assigner.assign(points, start, stop):
            points.refuse_values()
    return labels


def nearest(points: Points, reference: Reference, threads: int) -> tuple[Int32s, Float64s]:
    """Each row's label, and its squared distance to that centre."""
    labels = nearest_labels(points, reference, threads)
    squared = np.empty(points.n_rows)
    for start, stop in points.ranges():
        cpu.measure.own_distances(
            points, reference, start, labels[start:stop], False, threads, squared[start:stop]
        )
    return labels, squared


def nearest_as_shown(points: Points, reference: Reference, threads: int) -> tuple[Int32s, Float64s]:
    """Each row's label, and its Euclidean distance or 1 - cosine."""
    labels, squared = nearest(points, reference, threads)
    return labels, np.divide(squared, 2, squared) if points.cosine else np.sqrt(squared, squared)


def all_distances(
    points: Points, reference: Reference, threads: int, *, squared: bool, dtype: Any = np.float64
) -> Floats:
    """Rows x centres: squared, or else Euclidean distances or 1 - cosine."""
    k = len(reference.values)
    out: Floats = np.empty((points.n_rows, k), dtype)
    for start, stop in points.ranges(k):
        if not cpu.measure.all_distances(
            points, *reference.in_fours, start, squared, threads, out[start:stop]
        ):
            points.refuse_values()
    return out
