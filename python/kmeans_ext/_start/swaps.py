"""Merge the cheapest pairs of neighbours, and split the clusters that gain most with what is freed.

That repairs what moving rows cannot: a centre too many here, and one too few there.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._base.arrays import Float64s, Int32s, Int64s
from .._refine.lloyd import move_centers
from .._rows.books import NOWHERE, Books
from .._rows.local import LocalSource, survey
from .._rows.nearest import own_distances
from .._rows.points import Reference

# The share of the clusters that are tried for a split.
SPLIT_SHARE = 0.25
# A row with this many times its cluster's mean error starts a far group, not a half.
FAR_ROW = 4


class Partition(NamedTuple):
    """Labels that need not be the nearest, and their means."""

    source: LocalSource
    labels: Int32s
    reference: Reference
    weights: Float64s


class Swapped(NamedTuple):
    labels: Int32s
    inertia: float  # before
    gain: float


def swap(
    partition: Partition, neighbors: Int32s, gaps: Float64s, rng: np.random.Generator
) -> Swapped:
    """Merge and split wherever that pays. `neighbors` is kept up to date in place."""
    source, labels, reference, weights = partition
    k, key = len(weights), rng.bit_generator.random_raw()
    errors, drawn, squared = survey(source.points, reference, labels, key, source.threads)
    partners, costs = _cheapest_merges(weights, neighbors, gaps)
    tried = np.argsort(-errors, kind="stable")[: max(1, int(SPLIT_SHARE * k))]
    tried = tried[errors[tried] > costs.min()]
    if not len(tried):
        return Swapped(labels, errors.sum(), 0.0)
    far = squared[drawn[tried]] * weights[tried] > FAR_ROW * errors[tried]
    gains, leaving = _try_splits(partition, tried, drawn[tried], far, squared)

    busy, gain = np.zeros(k, bool), 0.0
    merged_into, split_into = np.arange(k, dtype=np.int32), np.full(k, NOWHERE, np.int32)
    merges = (a for a in np.argsort(costs, kind="stable") if not (busy[a] or busy[partners[a]]))
    for at in np.argsort(-gains, kind="stable"):
        if busy[tried[at]]:
            continue
        busy[tried[at]] = True
        freed = next(merges, None)
        if freed is None or costs[freed] >= gains[at]:
            break
        busy[freed] = busy[partners[freed]] = True
        merged_into[freed], split_into[tried[at]] = partners[freed], freed
        neighbors[freed] = neighbors[tried[at]]
        neighbors[tried[at], -1] = freed
        gain += gains[at] - costs[freed]
    new, leaving = merged_into[labels], leaving[split_into[labels[leaving]] != NOWHERE]
    new[leaving] = split_into[labels[leaving]]
    return Swapped(new, errors.sum(), gain)


def _cheapest_merges(
    weights: Float64s, neighbors: Int32s, gaps: Float64s
) -> tuple[Int32s, Float64s]:
    """Each cluster's partner, and what merging them adds to the inertia."""
    own = np.arange(len(weights))
    with np.errstate(divide="ignore"):
        costs = gaps / (1 / weights[:, None] + 1 / weights[neighbors])
    costs[neighbors == own[:, None]] = np.inf
    return neighbors[own, costs.argmin(axis=1)], costs.min(axis=1)


def _try_splits(
    partition: Partition, tried: Int64s, drawn: Int64s, far: NDArray[np.bool_], squared: Float64s
) -> tuple[Float64s, Int64s]:
    """Two-means within each tried cluster. Return the gains, and the rows of the new halves."""
    source, labels, reference, _ = partition
    points, threads = source.points, source.threads
    place = np.full(len(reference.values), NOWHERE, np.int32)
    place[tried] = np.arange(len(tried))
    rows = np.flatnonzero((place[labels] >= 0) & (squared >= 0))
    owners, before = place[labels[rows]], squared[rows]

    def distances(centers: Float64s, *choices: Int32s) -> list[Float64s]:
        measured = points.reference(centers, threads)
        return [own_distances(points, measured, rows, chosen, threads) for chosen in choices]

    # A point just beside the centre halves the cluster, and one at the row takes a far group.
    halves = reference.values[tried]
    added = halves + np.where(far, 1, 0.01)[:, None] * (points.read(drawn) - halves)
    sides, halves = distances(added, owners)[0] < before, np.repeat(halves, 2, axis=0)
    del added
    books, old = Books(points, len(halves), threads), np.full(len(rows), NOWHERE, np.int32)
    for _ in range(2):
        new = (2 * owners + sides).astype(np.int32)
        books.relabel(points, rows, old, new)
        halves, old = move_centers(source, books.close(points), halves)[0], new
        near, away = distances(halves, 2 * owners, 2 * owners + 1)
        sides = away < near
    weights = 1 if points.weights is None else points.weights[rows]
    saved = np.bincount(owners, (before - np.minimum(near, away)) * weights, len(tried))
    return saved.astype(np.float64), rows[sides]
