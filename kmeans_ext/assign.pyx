"""Assign each row to its nearest centre, skipping rows that cannot have moved.

The method is that of "A Proposed Modification of K-Means Algorithm" (2015): each row stores its
label and its minimum distance. Elkan's and Hamerly's bounds keep the skipping exact.

After a pass, every label is the nearest centre by the reference distance, the lowest number on
a tie, and the bounds of bounds.pxd hold. The screen decides a row only if its margins leave no
doubt.
"""

import numpy as np

cimport cython
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t
from libc.string cimport memcpy

from bounds cimport (
    LONG_ROW, Block, Contender, Job, list_all, list_overlaps, loosen_bounds, measure_half_gap,
    new_odometers, score_own_centers, set_odometer, store_bounds, tighten_bounds
)
from tiles cimport BATCH, Batch, batch_bytes, load_sizes, load_words
from lanes cimport LANES, add, lanes, load_columns, splat, store, store_columns
from margins cimport least_distance
from memory cimport address_of, prefetch_bytes, reserve, reserve_zeros
from packing cimport STRIP, Size, new_screen, pack_center, pack_rows, reserve_offsets
from ranking cimport KEPT_SLOTS, Ranking, empty_ranking, merge_groups, rank_slots
from rows cimport Centers, dense_distance, describe_centers, describe_rows, reserve_row_buffers
from settling cimport QUEUE_LENGTH, conclude_batch, record_moves, settle_near_ties
from tasks cimport Task, run_tasks

# Past this many times the data's spread, an odometer's rounding would swamp the bounds.
cdef double ODOMETER_LIMIT = 256
# With fewer values in the centres, starting threads costs more than it saves.
cdef Py_ssize_t THREADED_VALUES = 1 << 15


cdef inline void load_batch(
    const Job* job, const Block* block, const int32_t* members, int n_members,
    Py_ssize_t n_centers, Batch* batch,
) noexcept nogil:
    """Ready the first members to be scored against this many centres."""
    batch.first_row, batch.packed = block.first_row, block.packed
    batch.words, batch.n_rows = NULL, min(n_members, BATCH)
    load_sizes(batch, block.sizes, members)
    if n_centers > STRIP or not job.wide:
        batch.words = block.words
        load_words(&job.screen, batch, block.packed)


cdef inline void copy_rankings(
    Block* block, const int32_t* members, Ranking* rankings, bint save
) noexcept nogil:
    cdef int32_t at[BATCH]
    cdef int lane, half
    for lane in range(BATCH):
        at[lane] = 4 * members[lane]
    for half in range(2):
        if save:
            store_columns(block.rankings, at + half * LANES, <lanes*>(rankings + half))
        else:
            load_columns(block.rankings, at + half * LANES, <lanes*>(rankings + half))


cdef void rank_range(
    const Job* job, Block* block, const Batch* batch, Py_ssize_t first, Py_ssize_t stop,
    Ranking* rankings,
) noexcept nogil:
    rank_slots(&job.screen, &job.rows, block.buffer, batch, first, stop, block.scores, rankings)
    block.n_scores += BATCH * (stop - first)


cdef void rank_group(
    const Job* job, Block* block, const Batch* batch, Py_ssize_t g, Ranking* rankings
) noexcept nogil:
    """Merge group g into the rankings, and store its lower bounds as if none of it won."""
    cdef Ranking found[2]
    cdef float bounds[BATCH]
    cdef float* lower = block.lower + g * job.block_rows
    cdef Py_ssize_t first = g * job.group_size
    cdef int half, lane
    rank_range(job, block, batch, first, min(first + job.group_size, job.centers.count), found)
    for half in range(2):
        rankings[half] = merge_groups(rankings[half], found[half])
        store(bounds + half * LANES, add(
            least_distance(&job.screen, found[half].best, batch.norm[half], batch.step[half]),
            splat(job.group.low[g]),
        ))
    for lane in range(BATCH):
        lower[batch.members[lane]] = bounds[lane]


cdef void rank_all_centers(const Job* job, Block* block, int n_unsure) noexcept nogil:
    cdef Ranking rankings[2]
    cdef Batch batch
    cdef Py_ssize_t g, n_words = job.screen.n_words
    cdef int at, ahead
    block.has_scores = job.centers.count <= KEPT_SLOTS
    for at from 0 <= at < n_unsure by BATCH:
        for ahead in range(at + BATCH, min(at + 2 * BATCH, n_unsure) if n_words >= LONG_ROW else 0):
            prefetch_bytes(block.packed + block.unsure[ahead] * n_words, 4 * n_words)
        load_batch(job, block, block.unsure + at, n_unsure - at, job.centers.count, &batch)
        if block.upper == NULL or job.n_groups == 1:
            rank_range(job, block, &batch, 0, job.centers.count, rankings)
        else:
            rankings[0] = rankings[1] = empty_ranking()
            for g in range(job.n_groups):
                rank_group(job, block, &batch, g, rankings)
        conclude_batch(job, block, &batch, rankings, at, n_unsure)


cdef void rank_near_groups(const Job* job, Block* block, int n_unsure) noexcept nogil:
    cdef Ranking rankings[2]
    cdef Batch batch
    cdef Py_ssize_t g
    cdef int at, n_members
    block.has_scores = False
    for g in range(job.n_groups if n_unsure else 0):
        n_members = list_overlaps(
            block, block.lower + g * job.block_rows, job.group.high[g], block.members
        )
        for at from 0 <= at < n_members by BATCH:
            load_batch(job, block, block.members + at, n_members - at, job.group_size, &batch)
            copy_rankings(block, batch.members, rankings, False)
            rank_group(job, block, &batch, g, rankings)
            copy_rankings(block, batch.members, rankings, True)
    for at from 0 <= at < n_unsure by BATCH:
        load_sizes(&batch, block.sizes, block.unsure + at)
        copy_rankings(block, batch.members, rankings, False)
        conclude_batch(job, block, &batch, rankings, at, n_unsure)


cdef int assign_block(const Job* job, Block* block) noexcept nogil:
    """Find the unsure rows' new labels, and return their number."""
    cdef bint warm = job.warm and block.upper != NULL
    cdef int n_unsure = loosen_bounds(job, block) if warm else list_all(block)
    if not block.is_packed:
        pack_rows(
            &job.screen, &job.rows, block.first_row, block.unsure, n_unsure, block.buffer,
            block.offsets, block.packed, block.sizes,
        )
    if warm and job.n_groups > 1:
        score_own_centers(job, block, n_unsure)
        n_unsure = tighten_bounds(job, block, n_unsure)
        rank_near_groups(job, block, n_unsure)
    else:
        rank_all_centers(job, block, n_unsure)
    settle_near_ties(job, block)
    if block.upper != NULL:
        store_bounds(job, block, n_unsure)
    return n_unsure


cdef inline Py_ssize_t packed_words(const Job* job) noexcept nogil:
    """The room for a block's packed rows, with what the last may spill."""
    return job.block_rows * job.screen.n_words + BATCH


cdef inline Py_ssize_t stored_words(const Job* job) noexcept nogil:
    """The room for a block's packed rows and their sizes."""
    return packed_words(job) + 2 * job.block_rows + BATCH


cdef inline Py_ssize_t bound_words(const Job* job) noexcept nogil:
    return (1 + job.n_groups) * job.block_rows


cdef Block* new_block(list owner, const Job* job, Py_ssize_t n_centers, double* buffer) except NULL:
    cdef Block* block = <Block*>reserve_zeros(owner, sizeof(Block))
    cdef Py_ssize_t per_row = 4 * (job.block_rows + BATCH)
    block.unsure = <int32_t*>reserve(owner, per_row)
    block.members = <int32_t*>reserve(owner, per_row)
    block.reach = <float*>reserve_zeros(owner, per_row)
    block.clearance = <float*>reserve(owner, per_row)
    block.own_scores = <float*>reserve_zeros(owner, per_row)
    block.new_labels = <int32_t*>reserve(owner, per_row)
    block.new_upper = <float*>reserve(owner, per_row)
    block.new_lower = <float*>reserve(owner, per_row)
    block.contenders = <Contender*>reserve(owner, (QUEUE_LENGTH + n_centers) * sizeof(Contender))
    block.rankings = <float*>reserve(owner, 4 * per_row)
    block.spare_packed = <float*>reserve(owner, 4 * stored_words(job))
    block.words = <lanes*>reserve(owner, batch_bytes(&job.screen))
    block.scores = <lanes*>reserve(owner, 4 * BATCH * (min(n_centers, KEPT_SLOTS) + STRIP))
    block.offsets = reserve_offsets(owner, &job.screen)
    block.buffer = buffer
    return block


@cython.final
cdef class Assigner:
    """The labels and bounds of some points, against centres that move.

    `labels` is filled in place; -1 stands for no label yet. After each `move_centers`, every
    row must be assigned once. The points are not kept, so each call passes the same rows again.
    Each call lists the rows that changed label in `moves`; only a first pass can do without.
    """

    cdef Job job
    cdef Block** blocks
    cdef int threads
    cdef list owner
    cdef object reference
    cdef int32_t[::1] labels
    cdef Py_ssize_t n_passes, first_block
    cdef const double* old_centers
    cdef bint lists_moves
    cdef int32_t[:, ::1] moved, moved_from
    cdef int32_t[::1] n_moved
    # For each of the leading blocks: its upper bounds, then each group's lower bounds.
    cdef float* stored_bounds
    # For each of the leading blocks: its packed rows, then their sizes.
    cdef float* stored_rows
    cdef Py_ssize_t bounded_blocks, packed_blocks
    cdef double* steps

    def __init__(self, points, frame, plan, int32_t[::1] labels, moves, int threads):
        cdef Job* job = &self.job
        cdef Py_ssize_t k = len(plan.center_in)
        self.owner, self.labels, self.threads = [], labels, threads
        self.lists_moves = moves is not None
        if self.lists_moves:
            self.moved, self.moved_from, self.n_moved = moves
        job.rows = describe_rows(points)
        job.screen = new_screen(self.owner, &job.rows, frame, plan.quantised, k)
        job.group_size, job.block_rows = plan.group_size, plan.block_rows
        job.wide = plan.wide
        job.half_gaps = <float*>reserve(self.owner, k * sizeof(float)) if plan.half_gaps else NULL
        job.n_groups = (k + job.group_size - 1) // job.group_size
        job.own = new_odometers(self.owner, k)
        job.group = new_odometers(self.owner, job.n_groups)
        self.steps = <double*>reserve(self.owner, k * sizeof(double))
        job.center_in = <int32_t*>reserve(self.owner, 3 * k * sizeof(int32_t))
        job.slot_of, job.group_of = job.center_in + k, job.center_in + 2 * k
        job.centers.count = k
        memcpy(job.center_in, address_of(plan.center_in), k * sizeof(int32_t))
        self.index_slots()
        self.bounded_blocks, self.packed_blocks = plan.bounded_blocks, plan.packed_blocks
        self.stored_bounds = <float*>reserve_zeros(
            self.owner, 4 * self.bounded_blocks * bound_words(job)
        )
        self.stored_rows = <float*>reserve(self.owner, 4 * self.packed_blocks * stored_words(job))
        cdef double** buffers = reserve_row_buffers(self.owner, &job.rows, threads, 1)
        self.blocks = <Block**>reserve(self.owner, threads * sizeof(Block*))
        for thread in range(threads):
            self.blocks[thread] = new_block(self.owner, job, k, buffers[thread])

    cdef void index_slots(self) noexcept:
        cdef Py_ssize_t slot, j
        for slot in range(self.job.centers.count):
            j = self.job.center_in[slot]
            self.job.slot_of[j], self.job.group_of[j] = slot, slot // self.job.group_size

    cdef bint move_strip(self, Py_ssize_t strip, int thread) noexcept nogil:
        cdef const Job* job = &self.job
        cdef Py_ssize_t slot, at, d = job.centers.n_columns
        cdef bint failed = False
        for slot in range(strip * STRIP, min((strip + 1) * STRIP, job.centers.count)):
            at = job.center_in[slot] * d
            self.steps[slot] = INFINITY if self.old_centers == NULL else job.screen.scale * sqrt(
                dense_distance(job.centers.values + at, self.old_centers + at, d)
            )
            if job.half_gaps != NULL and self.old_centers != NULL:
                measure_half_gap(job, job.center_in[slot])
            if self.steps[slot] != 0:
                failed |= not pack_center(
                    &job.screen, job.centers.values + at, slot, self.blocks[thread].offsets
                )
        return failed

    def move_centers(self, reference):
        """Pack the centres' new places, and advance the odometers. False if one is not finite."""
        cdef Job* job = &self.job
        cdef Centers new = describe_centers(reference)
        cdef Py_ssize_t slot, j, g, n_failed
        cdef double longest
        cdef bint warm = self.reference is not None
        self.old_centers, job.centers = job.centers.values, new
        with nogil:
            n_failed = run_tasks(
                <Task>Assigner.move_strip, <void*>self, (new.count + STRIP - 1) // STRIP,
                self.threads if new.count * new.n_columns > THREADED_VALUES else 1,
            )
        for g in range(job.n_groups):
            longest = 0
            for slot in range(g * job.group_size, min((g + 1) * job.group_size, new.count)):
                j = job.center_in[slot]
                set_odometer(&job.own, j, job.own.exact[j] + self.steps[slot])
                longest = max(longest, self.steps[slot])
            set_odometer(&job.group, g, job.group.exact[g] + longest)
            warm &= job.group.exact[g] < ODOMETER_LIMIT
        if not warm:
            for j in range(new.count):
                set_odometer(&job.own, j, 0)
            for g in range(job.n_groups):
                set_odometer(&job.group, g, 0)
        self.reference, job.warm = reference, warm
        self.n_passes += 1
        return n_failed == 0

    def assign(self, points, Py_ssize_t start, Py_ssize_t stop):
        """Assign a range of rows that starts at a block. Return False if one is not finite."""
        cdef Py_ssize_t n_failed, block_rows = self.job.block_rows
        cdef Py_ssize_t n_blocks = (stop - start + block_rows - 1) // block_rows
        self.job.rows, self.first_block = describe_rows(points), start // block_rows
        with nogil:
            n_failed = run_tasks(<Task>Assigner.run_block, <void*>self, n_blocks, self.threads)
        return n_failed == 0

    cdef bint run_block(self, Py_ssize_t b, int thread) noexcept nogil:
        cdef const Job* job = &self.job
        cdef Block* block = self.blocks[thread]
        cdef Py_ssize_t at = self.first_block + b
        cdef bint bounded = at < self.bounded_blocks, kept = at < self.packed_blocks
        block.first_row = at * job.block_rows
        block.n_rows = min(job.block_rows, job.rows.n_rows - block.first_row)
        block.labels = &self.labels[block.first_row]
        block.upper = self.stored_bounds + at * bound_words(job) if bounded else NULL
        block.lower = block.upper + job.block_rows if bounded else NULL
        block.is_packed = kept and self.n_passes > 1
        block.packed = self.stored_rows + at * stored_words(job) if kept else block.spare_packed
        block.sizes = <Size*>(block.packed + packed_words(job))
        block.failed = False
        cdef int n_ranked = assign_block(job, block)
        if self.lists_moves:
            self.n_moved[b] = record_moves(
                block, n_ranked, &self.moved[b, 0], &self.moved_from[b, 0]
            )
        else:
            memcpy(block.labels, block.new_labels, n_ranked * sizeof(int32_t))
        return block.failed

    def renumber(self, const int32_t[::1] new_number, reference):
        """Call centre j new_number[j]. `reference` holds the same centres in their new order."""
        cdef Py_ssize_t i, j
        with nogil:
            for i in range(self.labels.shape[0]):
                self.labels[i] = new_number[self.labels[i]]
        for j in range(new_number.shape[0]):
            self.steps[new_number[j]] = self.job.own.exact[j]
            self.job.center_in[j] = new_number[self.job.center_in[j]]
        for j in range(new_number.shape[0]):
            set_odometer(&self.job.own, j, self.steps[j])
        self.index_slots()
        self.reference, self.job.centers = reference, describe_centers(reference)

    def bounds(self):
        """For checking: upper bounds by row, lower bounds by row and group, and centres' groups."""
        own = np.asarray(<float[:self.job.centers.count]>self.job.own.high)
        group = np.asarray(<float[:self.job.n_groups]>self.job.group.high)
        stored = (<char*>self.stored_bounds)[:4 * self.bounded_blocks * bound_words(&self.job)]
        blocks = np.frombuffer(stored, np.float32).reshape(-1, 1 + len(group), self.job.block_rows)
        by_row = blocks.transpose(0, 2, 1).reshape(-1, 1 + len(group))[:self.labels.shape[0]]
        upper = by_row[:, 0] + own[np.asarray(self.labels)[:len(by_row)]]
        lower = by_row[:, 1:] - group
        scale = np.float64(self.job.screen.scale)
        return upper / scale, lower / scale, np.array(<int32_t[:len(own)]>self.job.group_of)

    @property
    def n_scores(self):
        """How many distances the screen has computed."""
        return sum([self.blocks[thread].n_scores for thread in range(self.threads)])
