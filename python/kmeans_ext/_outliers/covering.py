"""The published K-free algorithm (Chadha and Kumar, 2014), step by step."""

import math
from collections.abc import Iterator
from numbers import Real

import numpy as np
from numpy.typing import NDArray

from .._base import cpu
from .._base.arrays import Float64s, Int64s
from .._kernels import outliers
from .._refine.lloyd import UNIT_ROUNDING, Refined, move_centers
from .._rows import nearest
from .._rows.local import LocalSource
from .._rows.plan import usual_form
from .._rows.points import CALL_WORK, Points
from .._rows.source import NO_DIRECTION, RowSource
from .thresholds import flag_outliers

# Room for the centres that one kernel call may start.
BATCH_BYTES = 2**22
# With this many first rows at a time, reading the others costs little beside scoring them.
MOST_FIRSTS = 256


def cover(source: LocalSource, distance: float | None) -> Float64s:
    """Centres that leave no row an outlier. With no distance, it takes the paper's own."""
    source.check_values()
    if distance is not None and source.cosine:
        distance = math.sqrt(2 * distance)  # between unit vectors
    centers, distance = _first_two_clusters(source, distance)
    source.release()
    centers = np.concatenate([centers, *_cover_outliers(source, centers, distance)])
    source.release()
    return centers


def keep_centers(source: RowSource, centers: Float64s) -> Refined:
    """The last step: each row takes its nearest centre, and empty clusters are dropped."""
    totals = source.label(centers)
    return Refined(source, centers, 1, converged=True, exhausted=not totals.members.all())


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
        sums[start:stop][points.have_direction(start, stop) == 0] = np.nan
    if np.isnan(sums).all():
        raise ValueError(NO_DIRECTION)
    seeds = points.read(np.array([np.nanargmin(sums), np.nanargmax(sums)]))
    del sums
    if distance is None:
        squared = nearest.nearest(points, points.reference(seeds, threads), threads)[1]
        # Under the cosine, rounding leaves a seed a hair away from its own row.
        apart = squared > source.cosine * UNIT_ROUNDING[8]
        distance = math.sqrt(squared.min(initial=math.inf, where=apart))
        del squared
    means, _ = move_centers(source, source.assign(seeds, fresh=True, passes=1), seeds)
    both = nearest.all_distances(points, points.reference(means, threads), threads, squared=True)
    squared = np.where(source.labels, both[:, 1], both[:, 0])
    del both
    inside = ~flag_outliers(squared, source.labels, np.full(2, distance))
    # With a weight of 0 the outliers stay with their seeds, but pull on no centre.
    np.copyto(squared, inside)
    core = LocalSource(Points(points.values, squared, points.cosine), threads, budget=0)
    return move_centers(core, core.assign(seeds), means)[0], distance


def _cover_outliers(source: LocalSource, centers: Float64s, distance: float) -> list[Float64s]:
    """Step 5: new centres, in batches, until no row is an outlier to all centres."""
    points, threads = source.points, source.threads
    waiting = np.zeros(points.n_rows, np.uint8)
    leftovers = outliers.Leftovers(points, waiting, distance, source.dtype.itemsize == 4)
    for members in _outliers(source, centers, distance):
        leftovers.add(members)
    total = leftovers.count
    if not total:
        return []
    marks = Marks(source, waiting, distance)
    batches: list[Float64s] = []
    room = np.empty((1 + BATCH_BYTES // (8 * points.n_columns), points.n_columns))
    while leftovers.count:
        if not batches or leftovers.needs_anchor:
            anchor, members = np.empty((1, points.n_columns)), np.flatnonzero(waiting)
            leftovers.mean(anchor[0])
            labels = np.zeros(len(members), np.int32)
            radii = nearest.own_distances(
                points, points.reference(anchor, threads), members, labels, threads
            )
            order = radii.argsort()
            leftovers.set_anchor(anchor[0], members[order], np.sqrt(radii[order]))
        if leftovers.needs_firsts:
            leftovers.set_firsts(*marks.of_next_firsts(), cpu.assign.BATCH_ROWS)
        batches.append(room[: leftovers.start_clusters(CALL_WORK // 16, room)].copy())
        source.reporter.report("finding K", total - leftovers.count, total)
    return batches


class Marks:
    """For the first few waiting rows, which others may be within the distance."""

    def __init__(self, source: LocalSource, waiting: NDArray[np.uint8], distance: float) -> None:
        self._source, self._waiting, points = source, waiting, source.points
        n_batches = -(-points.n_rows // cpu.assign.BATCH_ROWS)
        affordable = min(
            BATCH_BYTES // max(n_batches, 2 * points.n_columns),
            8 * points.call_work // (points.n_rows * points.mean_row),
        )
        self._count = max(1, min(MOST_FIRSTS, affordable))
        plan = source.leaves.plan(points, usual_form(points), self._count, sort=False)
        # The cosine's centres are rounded unit vectors, which may lie this far from their rows.
        reach = distance + source.cosine * 2.0**-22
        self._marker = cpu.ranges.Marker(points, plan, self._count, reach, waiting)
        self._marks = np.empty((self._count, n_batches), np.uint32)

    def of_next_firsts(self) -> tuple[Int64s, NDArray[np.uint32]]:
        points, firsts = (
            self._source.points,
            np.flatnonzero(self._waiting.view(bool))[: self._count],
        )
        self._marker.mark(points.reference(points.read(firsts), self._source.threads), self._marks)
        return firsts, self._marks


def _outliers(source: LocalSource, centers: Float64s, distance: float) -> Iterator[Int64s]:
    """The rows that have a direction and are not within `distance` of any of these centres."""
    points = source.points
    labels, squared = nearest.nearest(
        points, points.reference(centers, source.threads), source.threads
    )
    flags = flag_outliers(squared, labels, np.full(len(centers), distance))
    for start, stop in points.ranges(16):
        yield start + np.flatnonzero(flags[start:stop] * points.have_direction(start, stop))
