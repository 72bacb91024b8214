"""Assign each row to its nearest centre, skipping rows that cannot have moved.

The method is that of "A Proposed Modification of K-Means Algorithm" (2015): each row stores its
label and its minimum distance, and is measured again only if a centre may have come nearer. We
keep that test exact by Elkan's and Hamerly's bounds, with one bound for each centre and each
leaf of neighbouring rows (bounds.pxd).

After a pass, every label is the nearest centre by the reference distance, the lowest number on a
tie. The screen decides a row only if its margins leave no doubt.
"""

import numpy as np

cimport cython
from libc.math cimport INFINITY, ldexp, sqrt
from libc.stdint cimport int32_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from bounds cimport (
    Bounds, Leaf, doubt_all, list_centers, loosen_bounds, mark_own, renew_bounds, set_words
)
from forms cimport BATCH, HALF_BITS, ONE_BITS, STRIP, half_of, trailer_of
from lanes cimport (
    LANES, add_if_less, add_ints, greatest, if_bit, if_same, lanes, larger, less_bits, load,
    lowest_bit, mul, mul_add, same_bits, smaller, splat, splat_int, splat_word, store, sub
)
from leaves cimport Leaves, Move, describe_leaves, members_at, record_moves
from margins cimport cutoff_of, most_distance, reach_of
from memory cimport address_of, reserve, reserve_zeros, round_up
from rows cimport dense_distance, describe_centers, describe_rows
from scoring cimport (
    FINE_TURNS, MOST_LISTED, Scores, Screens, close_screens, open_scores, open_screens,
    place_in_screens, score_batch
)
from tasks cimport Task, run_tasks
from ties cimport Contest, clear_contest, open_contest, settle

BATCH_ROWS = BATCH

# With fewer values in the centres, waking threads costs more than it saves.
cdef Py_ssize_t THREADED_VALUES = 1 << 14


cdef struct Worker:
    # One thread's room, and what it has found in the leaf in hand.
    Scores scores
    Contest contest
    Bounds spare                # for a leaf that keeps no bounds
    uint64_t* doubtful
    int32_t* old_labels
    lanes* gaps                 # by listed centre: how far its scores lie above the cutoffs
    lanes growth, reach
    float relative_margin
    unsigned changed
    bint failed                 # a row had no finite distance
    bint met_zero_row           # under the cosine it ties with every centre
    Py_ssize_t n_scores


cdef inline uint32_t name_winners(
    const Scores* scores, lanes* labels, lanes* distances, lanes* cutoffs  # out
) noexcept nogil:
    """Label the rows that have just one centre within reach, and return the others."""
    cdef const lanes* values = scores.values
    cdef lanes tag, first = splat(0), second = first
    cdef uint32_t alone, sure = 0
    cdef int t, half
    for half in range(2):
        distances[half] = most_distance(scores.screen, scores.batch, half, scores.best[half])
        cutoffs[half] = cutoff_of(
            scores.screen, scores.batch, half,
            reach_of(scores.screen, scores.batch, half, distances[half]),
        )
    for t in range(scores.count):
        tag = splat_word(&trailer_of(scores.screen, scores.listed[t]).tag)
        first = add_if_less(values[2 * t], cutoffs[0], tag, first)
        second = add_if_less(values[2 * t + 1], cutoffs[1], tag, second)
    for half in range(2):
        tag = second if half else first
        alone = less_bits(tag, splat(2)) & less_bits(cutoffs[half], splat(INFINITY))
        sure |= alone << half * LANES
        labels[half] = add_ints(larger(tag, splat(1)), splat_int(-ONE_BITS))
    return scores.batch.live & ~sure


cdef bint settle_near_ties(
    const Screens* screens, Worker* worker, uint32_t unsure,
    lanes* labels, lanes* distances, lanes* cutoffs,  # in and out
) noexcept nogil:
    cdef Contest* contest = &worker.contest
    cdef lanes exact[2]
    cdef unsigned rows
    cdef int half
    clear_contest(contest)
    if not settle(
        screens, contest, &worker.scores, unsure, worker.scores.best, cutoffs, False, exact
    ):
        return False
    for half in range(2):
        rows = half_of(unsure, half)
        labels[half] = if_bit(rows, load(contest.labels + half * LANES), labels[half])
        distances[half] = if_bit(rows, exact[half], distances[half])
    while unsure:
        if not contest.distances[lowest_bit(unsure)] < INFINITY:
            worker.failed, (<int32_t*>labels)[lowest_bit(unsure)] = True, 0
        unsure &= unsure - 1
    return True


cdef inline void narrow_gaps(
    Worker* worker, const lanes* labels, const lanes* distances, bint first_batch
) noexcept nogil:
    """Take in how far each listed centre is from being in reach of a row that is not its own."""
    cdef const Scores* scores = &worker.scores
    cdef const lanes* values = scores.values
    cdef const int32_t* listed = scores.listed
    cdef lanes* gaps = worker.gaps
    cdef lanes below[2]
    cdef lanes reach, center, gap, unit = splat(scores.screen.unit), area = mul(unit, unit)
    cdef lanes first = labels[0], second = labels[1], none = splat(INFINITY)
    cdef int t, half
    for half in range(2):
        reach = reach_of(scores.screen, scores.batch, half, distances[half])
        below[half] = mul(cutoff_of(scores.screen, scores.batch, half, reach), sub(splat(0), area))
        reach = if_bit(half_of(scores.batch.live, half), mul(reach, unit), splat(0))
        worker.reach = larger(reach, worker.reach)
    worker.relative_margin = max(worker.relative_margin, scores.batch.relative_margin)
    for t in range(scores.count):
        center = splat_word(listed + t)
        gap = smaller(
            if_same(first, center, none, mul_add(values[2 * t], area, below[0])),
            if_same(second, center, none, mul_add(values[2 * t + 1], area, below[1])),
        )
        gaps[t] = gap if first_batch else smaller(gap, gaps[t])


cdef inline void assign_batch(
    const Screens* screens, const Leaves* leaves, const Bounds* bounds, Py_ssize_t place, int at,
    Worker* worker,
) noexcept nogil:
    """Label the batch at row `at` of a leaf, by the listed centres."""
    cdef Scores* scores = &worker.scores
    cdef lanes labels[2]
    cdef lanes distances[2]
    cdef lanes cutoffs[2]
    cdef lanes distance
    cdef uint32_t unsure
    cdef unsigned live
    cdef int half
    scores.members = members_at(leaves, place)
    while True:
        score_batch(screens, &leaves.store, place // BATCH, bounds.leaf.fine_turns > 0, scores)
        unsure = name_winners(scores, labels, distances, cutoffs)
        if not unsure or settle_near_ties(screens, worker, unsure, labels, distances, cutoffs):
            break
        bounds.leaf.fine_turns = FINE_TURNS
    bounds.leaf.fine_turns -= bounds.leaf.fine_turns > 0
    worker.n_scores += scores.members.count * scores.count
    worker.met_zero_row |= scores.batch.live != (<uint64_t>1 << scores.members.count) - 1
    if bounds.slack != NULL:
        narrow_gaps(worker, labels, distances, at == 0)
    for half in range(2):
        live = half_of(scores.batch.live, half)
        distance = if_bit(live, mul(distances[half], splat(scores.screen.unit)), splat(0))
        worker.growth = larger(
            if_bit(live, sub(distance, load(bounds.min_distances + at)), worker.growth),
            worker.growth,
        )
        worker.changed |= same_bits(labels[half], load(bounds.labels + at)) ^ HALF_BITS
        store(bounds.labels + at, labels[half])
        store(bounds.min_distances + at, distance)
        at += LANES


cdef inline void assign_leaf(
    const Screens* screens, const Leaves* leaves, const Bounds* bounds, Py_ssize_t first,
    int n_rows, bint fresh, Worker* worker,
) noexcept nogil:
    """Score a leaf against its own centres and the doubtful ones."""
    cdef Scores* scores = &worker.scores
    cdef Py_ssize_t k = screens.centers.count, next_word = 0
    cdef int at
    while next_word < set_words(k):
        scores.count = list_centers(bounds, k, &next_word, worker.doubtful, scores.listed)
        worker.growth, worker.reach = splat(-INFINITY), splat(0)
        worker.changed, worker.relative_margin = fresh, 0
        for at from 0 <= at < n_rows by BATCH:
            assign_batch(screens, leaves, bounds, first + at, at, worker)
        if bounds.slack != NULL:
            renew_bounds(
                bounds, k, greatest(worker.growth), scores.listed, scores.count, worker.gaps,
                greatest(worker.reach), worker.relative_margin,
            )
        if worker.changed and (bounds.slack != NULL or next_word < set_words(k)):
            mark_own(bounds, k, n_rows)


cdef Worker* new_worker(list owner, const Screens* screens, int leaf_rows) except NULL:
    cdef Worker* worker = <Worker*>reserve_zeros(owner, sizeof(Worker))
    cdef Py_ssize_t k = screens.centers.count, most = min(k, MOST_LISTED + leaf_rows)
    open_scores(&worker.scores, owner, screens, most)
    open_contest(&worker.contest, owner, 1, most, worker.scores.room.buffer)
    worker.gaps = <lanes*>reserve(owner, most * sizeof(lanes))
    worker.doubtful = <uint64_t*>reserve(owner, 2 * set_words(k) * sizeof(uint64_t))
    worker.old_labels = <int32_t*>reserve_zeros(owner, 3 * leaf_rows * 4 + sizeof(Leaf))
    worker.spare.own = worker.doubtful + set_words(k)
    worker.spare.labels = worker.old_labels + leaf_rows
    worker.spare.min_distances = <float*>(worker.old_labels + 2 * leaf_rows)
    worker.spare.leaf = <Leaf*>(worker.old_labels + 3 * leaf_rows)
    return worker


@cython.final
cdef class Assigner:
    """The labels and bounds of some points, against centres that move.

    After each `move_centers`, every row must be assigned once, which fills `row_labels`. The
    points are not kept, so each call passes the same rows again. From the second pass on, a call
    lists the rows that changed label in `moves`, block by block.
    """

    # By place, for the leaves that keep bounds:
    cdef int32_t[::1] labels
    cdef float[::1] min_distances

    cdef Screens screens
    cdef Leaves leaves
    cdef Worker** workers
    cdef int threads
    cdef list owner
    cdef object reference
    cdef int32_t* row_labels
    cdef Move* moves
    cdef int32_t* n_moves
    cdef Leaf* leaf_states
    cdef float* slacks
    cdef uint64_t* own_sets
    cdef Py_ssize_t n_bounded, n_passes, start, stop
    cdef const double* old_centers
    cdef float* drifts          # how far each centre went in its last move

    def __init__(self, points, plan, Py_ssize_t k, int32_t[::1] row_labels, moves=None):
        cdef list owner = [plan, row_labels, moves]
        self.owner, self.threads, self.row_labels = owner, plan.threads, &row_labels[0]
        if moves is not None:
            self.moves, self.n_moves = <Move*>address_of(moves[0]), <int32_t*>address_of(moves[1])
        open_screens(&self.screens, owner, points, plan, k)
        self.leaves = describe_leaves(plan, &self.screens.coarse, points.n_rows)
        self.n_bounded = plan.bounded_leaves
        cdef Py_ssize_t n_places = max(1, self.n_bounded * self.leaves.leaf_rows)
        self.labels = np.zeros(n_places, np.int32)
        self.min_distances = np.zeros(n_places, np.float32)
        self.leaf_states = <Leaf*>reserve_zeros(owner, self.n_bounded * sizeof(Leaf))
        self.slacks = <float*>reserve_zeros(owner, self.n_bounded * round_up(k, LANES) * 4)
        self.own_sets = <uint64_t*>reserve(owner, self.n_bounded * set_words(k) * 8)
        self.drifts = <float*>reserve_zeros(owner, round_up(k, LANES) * sizeof(float))
        self.workers = <Worker**>reserve(owner, self.threads * sizeof(Worker*))
        for thread in range(self.threads):
            self.workers[thread] = new_worker(owner, &self.screens, self.leaves.leaf_rows)

    def restart(self):
        """Make the next pass a first one."""
        self.n_passes = 0

    def move_centers(self, reference):
        """Pack the centres' new places. Return False if one is not finite."""
        cdef Py_ssize_t n_failed, k = self.screens.centers.count
        self.old_centers = self.screens.centers.values if self.n_passes else NULL
        self.screens.centers = describe_centers(reference)
        with nogil:
            n_failed = run_tasks(
                <Task>Assigner.move_strip, <void*>self, (k + STRIP - 1) // STRIP,
                self.threads if k * self.screens.rows.n_columns > THREADED_VALUES else 1,
            )
            close_screens(&self.screens)
        self.reference = reference
        self.n_passes += 1
        for thread in range(self.threads):
            self.workers[thread].contest.n_ties = 0
        return n_failed == 0

    cdef bint move_strip(self, Py_ssize_t strip, int thread) noexcept nogil:
        cdef Py_ssize_t j, d = self.screens.rows.n_columns
        cdef int32_t moved[STRIP]
        cdef int count = 0
        cdef const double* old = NULL
        cdef double squared
        cdef bint failed = False
        for j in range(strip * STRIP, min((strip + 1) * STRIP, self.screens.centers.count)):
            if self.old_centers != NULL:
                old = self.old_centers + j * d
            squared = dense_distance(self.screens.centers.values + j * d, old, d)
            failed |= not squared < INFINITY
            self.drifts[j] = sqrt(squared) * self.screens.coarse.scale * (1 + ldexp(1, -21))
            moved[count] = j
            count += squared != 0 or self.old_centers == NULL
        if count:
            place_in_screens(&self.screens, moved, count, &self.workers[thread].scores)
        return failed

    def assign(self, points, Py_ssize_t start, Py_ssize_t stop):
        """Assign a range of places that starts at a leaf. Return False if a row is not finite."""
        cdef Py_ssize_t n_failed, block_rows = self.leaves.block_rows
        self.screens.rows, self.start, self.stop = describe_rows(points), start, stop
        with nogil:
            n_failed = run_tasks(
                <Task>Assigner.assign_block, <void*>self,
                (stop - start + block_rows - 1) // block_rows, self.threads,
            )
        return n_failed == 0

    cdef bint assign_block(self, Py_ssize_t block, int thread) noexcept nogil:
        cdef const Leaves* leaves = &self.leaves
        cdef Worker* worker = self.workers[thread]
        cdef Py_ssize_t first, start = self.start + block * leaves.block_rows
        cdef Py_ssize_t stop = min(start + leaves.block_rows, self.stop)
        cdef Py_ssize_t k = self.screens.centers.count, number = start // leaves.leaf_rows
        cdef int n_rows, n_moves = 0
        cdef bint fresh
        cdef Bounds bounds
        worker.failed = False
        for first from start <= first < stop by leaves.leaf_rows:
            bounds = self.bounds_of(number) if number < self.n_bounded else worker.spare
            number += 1
            n_rows = min(<Py_ssize_t>leaves.leaf_rows, stop - first)
            fresh = self.n_passes == 1 or bounds.slack == NULL
            if fresh:
                doubt_all(worker.doubtful, k)
                memset(bounds.own, 0, set_words(k) * sizeof(uint64_t))
            elif loosen_bounds(&bounds, self.drifts, k, worker.doubtful):
                memcpy(worker.old_labels, bounds.labels, n_rows * sizeof(int32_t))
            else:
                continue
            assign_leaf(&self.screens, leaves, &bounds, first, n_rows, fresh, worker)
            if self.n_passes == 1:
                self.write_labels(bounds.labels, first, n_rows)
            elif fresh or worker.changed or k > MOST_LISTED:
                n_moves += record_moves(
                    leaves, bounds.labels, NULL if fresh else worker.old_labels, first, n_rows,
                    self.row_labels, self.moves + block * leaves.block_rows + n_moves,
                )
        if self.n_passes > 1:
            self.n_moves[block] = n_moves
        return worker.failed

    cdef inline Bounds bounds_of(self, Py_ssize_t number) noexcept nogil:
        cdef Py_ssize_t k = self.screens.centers.count, first = number * self.leaves.leaf_rows
        return Bounds(
            self.leaf_states + number, self.slacks + number * round_up(k, LANES),
            self.own_sets + number * set_words(k), &self.labels[first], &self.min_distances[first],
        )

    cdef inline void write_labels(
        self, const int32_t* labels, Py_ssize_t first, int n_rows
    ) noexcept nogil:
        cdef int32_t* row_labels = self.row_labels
        cdef const int32_t* order = self.leaves.order
        cdef int i
        if first >= self.leaves.n_sorted:
            memcpy(row_labels + first, labels, n_rows * sizeof(int32_t))
            return
        for i in range(n_rows):
            row_labels[order[first + i]] = labels[i]

    def bounds(self):
        """For checking, by place: upper bounds, and lower bounds for every other centre."""
        cdef Py_ssize_t number, c, k = self.screens.centers.count, size = self.leaves.leaf_rows
        upper = np.array(self.min_distances[:self.n_bounded * size], np.float64).reshape(-1, size)
        lower = np.empty((self.n_bounded, size, k))
        for number in range(self.n_bounded):
            upper[number] += self.leaf_states[number].drift
            for c in range(k):
                lower[number, :, c] = upper[number] + self.bounds_of(number).slack[c]
        scale = self.screens.coarse.scale
        return upper.ravel() / scale, lower.reshape(-1, k) / scale

    @property
    def n_scores(self):
        """How many distances the screens have computed."""
        return sum([self.workers[thread].n_scores for thread in range(self.threads)])

    @property
    def n_measured(self):
        """How many the reference distance has."""
        return sum([self.workers[thread].contest.n_measured for thread in range(self.threads)])

    @property
    def has_ties(self):
        """Whether a label of this pass may depend on how the centres are numbered."""
        return any([
            self.workers[thread].contest.n_ties or self.workers[thread].met_zero_row
            for thread in range(self.threads)
        ])
