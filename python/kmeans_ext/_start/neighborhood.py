"""Improve many centres at a cost that does not grow with their number.

Rows move only among the neighbours of their cluster, by Hartigan's rule. Between such passes the
cheapest pairs of neighbours merge, and the centres that this frees split the clusters that gain
most. That repairs what moving rows cannot: a centre too many here, and one too few there.
"""

import numpy as np

from .._base import cpu
from .._base.arrays import Float64s, Int32s, Int64s
from .._refine.lloyd import move_centers
from .._rows.books import NOWHERE, Books, Moves, group_rows
from .._rows.local import LISTED_SHARE, LocalSource, survey
from .._rows.nearest import nearest_few, own_distances
from .._rows.plan import choose_form, plan_pass
from .._rows.points import Points

NEIGHBORS = 16
PASSES = 3  # in a round, between two lists of neighbours
# Rounds go on while they take this share off the inertia.
ROUND_GAIN, QUICK_ROUND_GAIN, MOST_ROUNDS = 4e-3, 5e-2, 20
# Swaps are tried again while they take this share off it.
SWAP_GAIN = 1e-3
# The share of the clusters that are tried for a split in one round.
SPLIT_SHARE = 0.25
# A row with this many times its cluster's mean error starts a far group, not a half.
FAR_ROW = 4
# Wider centres find their neighbours by this many random sums of their columns.
FOLDED_COLUMNS = 2048


def refine_among_neighbors(
    source: LocalSource, centers: Float64s, labels: Int32s, rng: np.random.Generator, *, quick: bool
) -> Float64s:
    clusters = Clusters(source, centers, labels, rng)
    del centers
    inertia, swapping = np.inf, True
    for done in range(MOST_ROUNDS):
        source.reporter.report("searching", done)
        neighbors, gaps = clusters.neighbors()
        gain = 0.0
        if swapping:
            inertia, gain = clusters.swap(neighbors, gaps)
            swapping = gain > SWAP_GAIN * inertia
        for _ in range(PASSES):
            gain += clusters.move_rows(neighbors)
        if not gain > (QUICK_ROUND_GAIN if quick else ROUND_GAIN) * inertia:
            break
    return clusters.centers


class Clusters:
    """Labels that need not be the nearest, and their means."""

    def __init__(
        self, source: LocalSource, centers: Float64s, labels: Int32s, rng: np.random.Generator
    ) -> None:
        self._source, self._labels, self._rng = source, labels, rng
        self._points, self._threads, k = source.points, source.threads, len(centers)
        source.release()
        leaves = source.leaves
        leaves.adopt(group_rows(labels, k)[0].astype(np.int32))
        self._books = Books(self._points, k, self._threads)
        self._books.count(self._points, labels)
        self.centers = centers
        self._update()
        form = choose_form(self._points, leaves.frame, self._reference, LISTED_SHARE)
        self._plan = leaves.plan(self._points, form, k)
        # A pass scores only some neighbours, so its tasks and calls can be longer.
        self._plan = plan_pass(
            self._points, leaves.frame, form, 8 * NEIGHBORS, self._threads
        )._replace(order=self._plan.order, store=self._plan.store)
        self._moves = Moves.room(self._plan)
        self._mover = cpu.hartigan.Mover(
            self._points, self._plan, k, NEIGHBORS, labels, self._moves
        )

    def _update(self) -> float:
        self._totals = self._books.close(self._points, self._labels)
        self.centers, drop = move_centers(self._source, self._totals, self.centers)
        self._reference = self._points.reference(self.centers, self._threads)
        return drop

    def neighbors(self) -> tuple[Int32s, Float64s]:
        """Each centre's nearest, itself among them, and the squared distances to them."""
        places = Points(_folded(self.centers, self._rng))
        reference = places.reference(places.values, self._threads)
        return nearest_few(places, reference, self._threads, NEIGHBORS)

    def move_rows(self, neighbors: Int32s) -> float:
        """Make one pass, and return roughly what it took off the inertia."""
        sizes = np.maximum(self._totals.members, 1)
        leaving = np.where(sizes > 1, sizes / np.maximum(sizes - 1, 1), 0)
        factors = np.column_stack([leaving, sizes / (sizes + 1)]).astype(np.float32)
        self._mover.move_centers(self._reference, neighbors, factors)
        for start, stop in self._plan.calls(self._points.n_rows):
            self._mover.move_rows(start, stop)
            self._books.book(self._points, self._moves, stop - start, self._reference)
            self._source.reporter.pulse()
        return self._update() + self._totals.gain

    def swap(self, neighbors: Int32s, gaps: Float64s) -> tuple[float, float]:
        """Merge and split wherever that pays. Return the inertia before, and the gain."""
        labels, k, weights = self._labels, len(self.centers), self._totals.weights
        key = self._rng.bit_generator.random_raw()
        errors, drawn, squared = survey(self._points, self._reference, labels, key, self._threads)
        with np.errstate(divide="ignore"):
            costs = gaps / (1 / weights[:, None] + 1 / weights[neighbors])
        costs[neighbors == np.arange(k)[:, None]] = np.inf
        partners, costs = neighbors[np.arange(k), costs.argmin(axis=1)], costs.min(axis=1)
        tried = np.argsort(-errors, kind="stable")[: int(SPLIT_SHARE * k)]
        tried = tried[errors[tried] > costs.min()]
        if not len(tried):
            return errors.sum(), 0.0
        far = squared[drawn[tried]] * weights[tried] > FAR_ROW * errors[tried]
        gains, leaving = self._try_splits(tried, drawn[tried], far, squared)

        busy, merged_into, split_into = np.zeros(k, bool), np.arange(k), np.arange(k)
        merges = (a for a in np.argsort(costs, kind="stable") if not (busy[a] or busy[partners[a]]))
        gain = 0.0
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
        new = merged_into[labels].astype(np.int32)
        new[leaving] = np.where(
            split_into[labels[leaving]] != labels[leaving],
            split_into[labels[leaving]],
            new[leaving],
        )
        rows = np.flatnonzero(new != labels)
        self._books.book(self._points, Moves.of(rows, labels[rows], new[rows]), len(rows))
        labels[rows] = new[rows]
        self._update()
        return errors.sum(), gain

    def _try_splits(
        self, tried: Int64s, drawn: Int64s, far: np.ndarray, squared: Float64s
    ) -> tuple[Float64s, Int64s]:
        """Two-means within each tried cluster. Return the gains, and the rows of the new halves."""
        points, threads = self._points, self._threads
        place = np.full(len(self.centers), NOWHERE, np.int32)
        place[tried] = np.arange(len(tried))
        rows = np.flatnonzero((place[self._labels] >= 0) & (squared >= 0))
        owners, before = place[self._labels[rows]], squared[rows]

        def distances(centers: Float64s, labels: Int32s) -> Float64s:
            return own_distances(points, points.reference(centers, threads), rows, labels, threads)

        # A point just beside the centre halves the cluster, and one at the row takes a far group.
        parents = self.centers[tried]
        added = parents + np.where(far, 1, 0.01)[:, None] * (points.read(drawn) - parents)
        sides, halves = distances(added, owners) < before, np.repeat(parents, 2, axis=0)
        books, old = Books(points, len(halves), threads), np.full(len(rows), NOWHERE, np.int32)
        for _ in range(2):
            new = (2 * owners + sides).astype(np.int32)
            moved = np.flatnonzero(new != old)
            books.book(points, Moves.of(rows[moved], old[moved], new[moved]), len(moved))
            halves, old = move_centers(self._source, books.close(points), halves)[0], new
            near, away = distances(halves, 2 * owners), distances(halves, 2 * owners + 1)
            sides = away < near
        saved = (before - np.minimum(near, away)) * (
            1 if points.weights is None else points.weights[rows]
        )
        return np.bincount(owners, saved, len(tried)).astype(np.float64), rows[sides]


def _folded(centers: Float64s, rng: np.random.Generator) -> Float64s:
    if centers.shape[1] <= FOLDED_COLUMNS:
        return centers
    folded, signs = np.zeros((len(centers), FOLDED_COLUMNS)), rng.choice([-1, 1], centers.shape[1])
    for first in range(0, centers.shape[1], FOLDED_COLUMNS):
        part = slice(first, first + FOLDED_COLUMNS)
        folded[:, : len(signs[part])] += centers[:, part] * signs[part]
    return folded
