"""The published K-free algorithm (Chadha and Kumar, 2014), step by step."""

import math
from numbers import Real
from typing import Any, Literal

import numpy as np

from . import _inputs, _nearest
from ._arrays import Float64s, Int64s
from ._clustering import Clustering
from ._concluding import conclude
from ._fences import flag_outliers
from ._kernels import outliers
from ._lloyd import Fit, move_centers
from ._local import LocalSource
from ._opening import open_source
from ._points import CALL_WORK, Points
from ._progress import Progress
from ._tables import Encoder, is_table

# Room for the centres that one kernel call may start.
BATCH_BYTES = 2**22


def cluster_by_threshold(
    data: Any,
    threshold: float | Literal["published"],
    *,
    encoder: Encoder | None = None,
    threads: int | None = None,
    progress: Progress = None,
) -> Clustering:
    """Make as many clusters as it takes for every row to lie within `threshold` of its centre.

    Parameters
    ----------
    data
        Points or a table, as for `cluster`, but not a Dask array.
    threshold
        A positive distance; for a table it is in encoded units, so pass `encoder` too.
        "published" takes the paper's own: the least non-zero distance from a row to its seed.
        On real data that gives far too many clusters; `cluster(data)` finds K.
    encoder, threads, progress
        As for `cluster`.
    """
    distance = _as_distance(threshold)
    if distance is not None and encoder is None and is_table(data):
        raise ValueError("a threshold is in encoded units, so with a table pass an encoder too")
    if _inputs.is_dask(data):
        raise TypeError("cluster_by_threshold needs the rows in one process; pass data.compute()")
    with open_source(data, None, False, encoder, threads, progress) as (source, encoder):
        assert isinstance(source, LocalSource)
        source.check_values()
        centers, distance = _first_two_clusters(source, distance)
        centers = np.concatenate([centers, *_cover_outliers(source, centers, distance)])
        totals = source.assign(centers, fresh=True)
        fit = Fit(centers, totals, 1, converged=True, exhausted=not totals.members.all())
        return conclude(source, fit, encoder, threads, by_size=True)


def _as_distance(threshold: object) -> float | None:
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
        squared = _nearest.nearest(points, points.reference(seeds, threads), threads)[1]
        distance = math.sqrt(squared.min(initial=math.inf, where=squared > 0))
        del squared
    means, _ = move_centers(source, source.assign(seeds, fresh=True), seeds)
    both = _nearest.all_distances(points, points.reference(means, threads), threads, squared=True)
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
    radii = _nearest.all_distances(points, reference, source.threads, squared=False)[members, 0]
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
    labels, squared = _nearest.nearest(source.points, reference, source.threads)
    return np.flatnonzero(flag_outliers(squared, labels, np.full(len(centers), distance)))
