"""Improve many centres at a cost that does not grow with their number.

Rows move only among the neighbours of their cluster, by Hartigan's rule. Between such passes,
centres are swapped to where they are needed more.
"""

import numpy as np

from .._base import cpu
from .._base.arrays import Float64s, Int32s
from .._refine.lloyd import move_centers
from .._rows.books import Books, Moves, group_rows
from .._rows.local import LISTED_SHARE, LocalSource
from .._rows.nearest import nearest_few
from .._rows.plan import choose_form, plan_pass
from .._rows.points import Points
from .swaps import Partition, swap

NEIGHBORS = 16
PASSES = 3  # in a round, between two lists of neighbours
# Rounds go on while they take this share off the inertia.
ROUND_GAIN, QUICK_ROUND_GAIN, MOST_ROUNDS = 4e-3, 5e-2, 20
# Swaps are tried again while they take this share off it.
SWAP_GAIN = 1e-3
# Wider centres find their neighbours by this many random sums of their columns.
FOLDED_COLUMNS = 2048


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
        self._centers = centers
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

    def refined(self, *, quick: bool) -> Float64s:
        inertia, swapping = np.inf, True
        for done in range(MOST_ROUNDS):
            self._source.reporter.report("searching", done)
            neighbors, gaps = self._neighbors()
            gain = 0.0
            if swapping:
                inertia, gain = self._swap(neighbors, gaps)
                swapping = gain > SWAP_GAIN * inertia
            for _ in range(PASSES):
                gain += self._move_rows(neighbors)
            if not gain > (QUICK_ROUND_GAIN if quick else ROUND_GAIN) * inertia:
                break
        return self._centers

    def _update(self) -> float:
        self._totals = self._books.close(self._points, self._labels)
        self._centers, drop = move_centers(self._source, self._totals, self._centers)
        self._reference = self._points.reference(self._centers, self._threads)
        return drop

    def _neighbors(self) -> tuple[Int32s, Float64s]:
        """Each centre's nearest, itself among them, and the squared distances to them."""
        places = Points(_folded(self._centers, self._rng))
        reference = places.reference(places.values, self._threads)
        return nearest_few(places, reference, self._threads, min(NEIGHBORS, places.n_rows))

    def _move_rows(self, neighbors: Int32s) -> float:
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

    def _swap(self, neighbors: Int32s, gaps: Float64s) -> tuple[float, float]:
        """Return the inertia before, and the gain."""
        partition = Partition(self._source, self._labels, self._reference, self._totals.weights)
        labels, inertia, gain = swap(partition, neighbors, gaps, self._rng)
        self._books.relabel(self._points, np.arange(len(labels)), self._labels, labels)
        self._labels[:] = labels
        self._update()
        return inertia, gain


def _folded(centers: Float64s, rng: np.random.Generator) -> Float64s:
    if centers.shape[1] <= FOLDED_COLUMNS:
        return centers
    folded, signs = np.zeros((len(centers), FOLDED_COLUMNS)), rng.choice([-1, 1], centers.shape[1])
    for first in range(0, centers.shape[1], FOLDED_COLUMNS):
        part = slice(first, first + FOLDED_COLUMNS)
        folded[:, : len(signs[part])] += centers[:, part] * signs[part]
    return folded
