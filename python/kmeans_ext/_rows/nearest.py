"""Labels and distances for rows against fixed centres."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._base import cpu
from .._base.arrays import Float64s, Floats, Int32s, Int64s
from .frame import Frame, find_frame
from .heads import head_screen
from .plan import Plan, choose_form, plan_pass
from .points import Points, Reference

# Packing the centres for the screen costs about as much as measuring this many rows outright.
FEW_ROWS = 6
# Setting the screen up at all costs about this many products.
FEW_PRODUCTS = 2**16


def nearest_labels(points: Points, reference: Reference, threads: int) -> Int32s:
    n, k = points.n_rows, len(reference.values)
    labels = np.empty(n, np.int32)
    if n > FEW_ROWS and n * k * (points.mean_row + 16) > FEW_PRODUCTS:
        label_rows(points, reference, threads, labels)
    elif n and not cpu.measure.nearest_outright(points, reference, labels):
        points.refuse_values()
    return labels


def label_rows(
    points: Points,
    reference: Reference,
    threads: int,
    labels: Int32s,
    after_call: Callable[[int, int, Float64s], object] | None = None,
) -> bool:
    """Fill `labels`, and return whether any may depend on how the centres are numbered.

    `after_call` gets each range of rows with its squared distances, negative for a row with no
    direction. They are measured while the rows are still in the cache.
    """
    frame = find_frame(points)
    if screen := head_screen(points, frame, reference, threads):
        for start, stop, squared in screen.find(points, labels):
            if after_call:
                suspects = points.cosine and (squared == 2).any()
                signs = 2 * points.have_direction(start, stop) - 1 if suspects else 1
                after_call(start, stop, squared * signs)
        return screen.finder.has_ties
    plan = _plan(points, frame, reference, threads)
    assigner = cpu.assign.Assigner(points, plan, len(reference.values), labels)
    if not assigner.move_centers(reference):
        points.refuse_values()
    for start, stop in plan.calls(points.n_rows):
        if not assigner.assign(points, start, stop):
            points.refuse_values()
        if after_call:
            job = points, reference, start, labels[start:stop], threads
            after_call(start, stop, own_distances(*job, mark_zero=True))
    return assigner.has_ties


def _plan(
    points: Points, frame: Frame, reference: Reference, threads: int, share: float = 1.0
) -> Plan:
    form = choose_form(points, frame, reference, share)
    return plan_pass(points, frame, form, len(reference.values), threads)


def own_distances(
    points: Points,
    reference: Reference,
    rows: int | Int64s,
    labels: Int32s,
    threads: int,
    out: Float64s | None = None,
    *,
    mark_zero: bool = False,
) -> Float64s:
    """Squared distances to the centres in `labels`, from these rows or a run that starts here."""
    out = np.empty(len(labels)) if out is None else out
    step = points.call_rows()
    for at in range(0, len(labels), step):
        part = slice(at, at + step)
        chosen = rows + at if isinstance(rows, int) else rows[part]
        cpu.measure.own_distances(
            points, reference, chosen, labels[part], mark_zero, threads, out[part]
        )
    return out


def nearest(points: Points, reference: Reference, threads: int) -> tuple[Int32s, Float64s]:
    """Each row's label, and its squared distance to that centre."""
    labels = nearest_labels(points, reference, threads)
    return labels, own_distances(points, reference, 0, labels, threads)


def nearest_few(
    points: Points, reference: Reference, threads: int, n: int
) -> tuple[Int32s, Float64s]:
    """Each row's n nearest centres, nearest first, and the squared distances to them."""
    labels, squared = np.empty((points.n_rows, n), np.int32), np.empty((points.n_rows, n))
    if not points.n_rows:
        return labels, squared
    plan = _plan(points, find_frame(points), reference, threads, 1 / (1 + 3 * (n > 1)))
    finder = cpu.neighbors.Finder(points, plan, reference, n)
    step = plan.leaf_rows * max(
        plan.threads, min(plan.call_rows, points.call_rows(n)) // plan.leaf_rows
    )
    for start in range(0, points.n_rows, step):
        part = slice(start, start + step)
        if not finder.find(points, start, labels[part], squared[part]):
            points.refuse_values()
    return labels, squared


def as_shown(squared: Float64s, cosine: bool) -> Float64s:
    """In place: Euclidean distances, or 1 - cosine."""
    return np.divide(squared, 2, squared) if cosine else np.sqrt(squared, squared)


def all_distances(
    points: Points, reference: Reference, threads: int, *, squared: bool, dtype: Any = np.float64
) -> Floats:
    """Rows x centres: squared, or else Euclidean distances or 1 - cosine."""
    k = len(reference.values)
    out: Floats = np.empty((points.n_rows, k), dtype)
    groups = reference.in_groups if points.n_rows > FEW_ROWS and k > 2 else None
    tabulator = cpu.measure.Tabulator(points, reference, groups, squared, threads)
    for start, stop in points.ranges(k):
        if not tabulator.fill(start, out[start:stop]):
            points.refuse_values()
    return out
