"""The published K-free algorithm (Chadha and Kumar, 2014), step by step."""

import math
from numbers import Real

import numpy as np

from .._base.arrays import Float64s, Int64s
from .._kernels import outliers
from .._refine.lloyd import Refined, move_centers
from .._rows import nearest
from .._rows.local import LocalSource
from .._rows.points import CALL_WORK, Points
from .._rows.source import RowSource
from .thresholds import flag_outliers

# Room for the centres that one kernel call may start.
BATCH_BYTES = 2**22


def cover(source: LocalSource, distance: float | None) -> Float64s:
    """Centres that leave no row an outlier. With no distance, it takes the paper's own."""
    source.check_values()
    centers, distance = _first_two_clusters(source, distance)
    return np.concatenate([centers, *_cover_outliers(source, centers, distance)])


def keep_centers(source: RowSource, centers: Float64s) -> Refined:
    """The last step: each row takes its nearest centre, and empty clusters are dropped."""
    totals = source.assign(centers, fresh=True)
    return Refined(centers, totals, 1, converged=True, exhausted=not totals.members.all())


def as_distance(threshold: object) -> float | None:
    if isinstance(threshold, str) and threshold == "published":
        return None
    message = f'threshold must be a positive number or "published", not {threshold!r}'
    if isinstance(threshold, bool) or not isinstance(threshold, Real | str):
        raise TypeError(message)
    if isinstance(threshold, str) or not 0 < float(threshold) < math.inf:
        raise ValueError(message)
    return float(threshold)


def _first_two_clusters(source: LocalSource, distance: float | None) -> tuple[Float64s, float]:
    """Steps 1 to 4: two seeds, the threshold, and the means of the rows that are no outliers."""
    points, threads = source.points, source.threads
    sums = np.empty(points.n_rows)
    for start, stop in points.ranges():
        outliers.sum_attributes(points, start, sums[start:stop])
    seeds = points.read(np.array([sums.argmin(), sums.argmax()]))
    del sums
    if distance is None:
        squared = nearest.nearest(points, points.reference(seeds, threads), threads)[1]
        distance = math.sqrt(squared.min(initial=math.inf, where=squared > 0))
        del squared
    means, _ = move_centers(source, source.assign(seeds, fresh=True), seeds)
    both = nearest.all_distances(points, points.reference(means, threads), threads, squared=True)
    squared = np.where(source.labels, both[:, 1], both[:, 0])
    del both
    inside = ~flag_outliers(squared, source.labels, np.full(2, distance))
    # With a weight of 0 the outliers stay with their seeds, but pull on no centre.
    np.copyto(squared, inside)
    core = LocalSource(Points(points.values, squared), threads, budget=0)
    return move_centers(core, core.assign(seeds), means)[0], distance


def _cover_outliers(source: LocalSource, centers: Float64s, distance: float) -> list[Float64s]:
    """Step 5: new centres, in batches, until no row is an outlier to all centres."""
    points = source.points
    members = _outliers(source, centers, distance)
    if not len(members):
        return []
    # Distances from the edge of the data differ more than those from its middle.
    anchor = points.read(members[:1])
    reference = points.reference(anchor, source.threads)
    radii = nearest.all_distances(points, reference, source.threads, squared=False)[members, 0]
    order = radii.argsort()
    members, radii = members[order], radii[order]
    del order
    leftovers = outliers.Leftovers(
        points, members, radii, anchor[0], distance, source.dtype.itemsize == 4
    )
    batches = []
    room = np.empty((1 + BATCH_BYTES // (8 * points.n_columns), points.n_columns))
    while leftovers.count:
        batches.append(room[: leftovers.start_clusters(CALL_WORK // 16, room)].copy())
        source.reporter.report("finding K", len(members) - leftovers.count, len(members))
    return batches


def _outliers(source: LocalSource, centers: Float64s, distance: float) -> Int64s:
    """The rows that are not within `distance` of any of these centres."""
    reference = source.points.reference(centers, source.threads)
    labels, squared = nearest.nearest(source.points, reference, source.threads)
    return np.flatnonzero(flag_outliers(squared, labels, np.full(len(centers), distance)))
