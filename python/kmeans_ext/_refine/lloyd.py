"""Lloyd's iteration over any row source."""

import math
from typing import NamedTuple

import numpy as np

from .._base import cpu
from .._base.arrays import Float64s, Int32s
from .._rows.source import NO_DIRECTION, RowSource, Totals

# The running inertia is a difference, so it is measured again once it has shrunk this much.
TRUSTED_SHARE = 2.0**-20
# Under the cosine, rounding leaves a row this far (squared) from a centre that it alone has made.
UNIT_ROUNDING = {4: 2.0**-44, 8: 2.0**-100}
# Equal rows can fill only one cluster between them, so filling may take several turns.
MOST_REFILLS = 100
NO_CLUSTERS = np.zeros(0, np.int32)


class Refined(NamedTuple):
    """Centres, with the source assigned to them."""

    source: RowSource
    centers: Float64s
    n_iter: int
    converged: bool
    exhausted: bool  # some clusters are empty, and no row can be spared for them

    @property
    def totals(self) -> Totals:
        return self.source.totals


def lloyd(
    source: RowSource, centers: Float64s, max_iter: int, tol: float, phase: str = "iterating"
) -> Refined:
    """Iterate from these centres, and end with an assignment. It goes on from one to them."""
    tracked = tol > 0
    if max_iter == 0:
        totals = source.label(centers)
    elif source.centers is centers and source.summed:
        totals = source.totals._replace(gain=-source.measure().errors.sum() if tracked else 0.0)
    else:
        totals = source.assign(centers, fresh=True, gain=tracked, passes=max_iter + 1)
    if totals.n_empty == len(centers):
        raise ValueError(NO_DIRECTION)
    if max_iter == 0:
        return Refined(source, centers, 0, False, False)
    inertia = measured = -totals.gain
    gain, settled = math.inf, False
    for n_iter in range(1, max_iter + 1):
        spared, empty = _spare_rows(source, totals)
        if settled and not spared:
            return Refined(source, centers, n_iter, True, totals.n_empty > 0)
        if spared:
            totals = source.totals_if(np.array(spared), empty)
        centers, drop = move_centers(source, totals, centers)
        del totals
        totals = source.assign(centers, gain=tracked)
        source.reporter.report(phase, n_iter, max_iter)
        # A row that was given to an empty cluster has to move there, and counts as a change.
        settled = totals.n_moved == 0 and not spared
        if not tracked:
            continue
        slow = not spared and gain + drop < tol * inertia
        gain = totals.gain
        inertia -= drop + gain
        if spared or not inertia > TRUSTED_SHARE * measured:
            inertia = measured = float(source.measure().errors.sum())
        elif slow and not totals.n_empty:
            return Refined(source, centers, n_iter, True, False)
    exhausted = totals.n_empty > 0 and not _spare_rows(source, totals)[0]
    return Refined(source, centers, max_iter, settled, exhausted)


def move_centers(source: RowSource, totals: Totals, old: Float64s) -> tuple[Float64s, float]:
    """The clusters' means, and what moving there takes off the inertia."""
    centers = np.empty(old.shape)
    drop = cpu.sums.place_centers(
        totals.sums, old, source.dtype.itemsize == 4, source.cosine, source.threads, centers
    )
    if not drop < math.inf:
        source.refuse_values()
    return centers, drop


def without_empty_clusters(source: RowSource, centers: Float64s) -> Float64s:
    """Label the rows, and move the centres that get none onto the farthest, where they can be."""
    totals = source.label(centers)
    for _ in range(MOST_REFILLS):
        rows, clusters = _spare_rows(source, totals)
        if not rows:
            break
        centers = centers.copy()
        centers[clusters] = source.read(np.array(rows)).astype(source.dtype)
        totals = source.refill(centers, clusters)
    return centers


def _spare_rows(source: RowSource, totals: Totals) -> tuple[list[int], Int32s]:
    """The farthest rows that their clusters can spare, and the empty cluster for each."""
    if not totals.n_empty:
        return [], NO_CLUSTERS
    empty = np.flatnonzero(totals.members == 0)
    members = totals.members.copy()
    # Each other cluster can withhold only one row, its last, so K candidates are enough.
    far = source.farthest(len(members), UNIT_ROUNDING[source.dtype.itemsize] * source.cosine)
    taken: list[int] = []
    for row, label in zip(far.indices.tolist(), far.labels.tolist(), strict=True):
        if members[label] > 1 and len(taken) < len(empty):
            members[label] -= 1
            taken.append(row)
    return taken, empty[: len(taken)].astype(np.int32)
