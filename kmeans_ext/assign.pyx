"""Assign each row to its nearest centre, skipping rows that cannot have moved.

Centres sit in slots, in groups of neighbours. Each centre and each group has an odometer: the
distance it has travelled, for a group the sum of its longest step in each move. Bounds are
stored against the odometers, so a row that stays put is never written to. In the screen's
units, for every row i that has bounds:

    upper[i] + odometer of centre labels[i]  >  the distance to that centre
    lower[g, i] - odometer of group g        <  the distance to every other centre of group g
"""

import numpy as np

from cython.parallel cimport prange, threadid
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t
from libc.string cimport memcpy

from distance cimport (
    BATCH, Batch, batch_bytes, least_distance, load_sizes, load_words, most_distance, most_score,
    score_one
)
from lanes cimport (
    LANES, add, append_bits, lanes, less_bits, load, load_columns, smaller, splat, store,
    store_columns, sub
)
from memory cimport prefetch_bytes, reserve, reserve_zeros, round_up
from packing cimport STRIP, Screen, Size, new_screen, pack_center, pack_rows, reserve_offsets
from ranking cimport Ranking, empty_ranking, merge_groups, rank_slots
from rows cimport (
    Centers, Row, Rows, dense_distance, describe_centers, describe_rows, prefetch_row, read_row,
    reference_distance, reserve_row_buffers
)

cdef enum:
    ALL_LANES = (1 << LANES) - 1
    # Shorter packed rows share cache lines, which the processor fetches ahead by itself.
    LONG_ROW = 16

# Odometers are read in float32: rounded down to store a bound, and up to use one.
cdef double ODOMETER_ROUNDING = 2.0 ** -21
# Past this many times the data's spread, that rounding would swamp the bounds.
cdef double ODOMETER_LIMIT = 256


cdef struct Odometers:
    double* exact
    float* low
    float* high


cdef struct Job:
    Rows rows
    Screen screen
    Centers centers
    const int32_t* center_in    # by slot
    const int32_t* slot_of      # by centre
    const int32_t* group_of
    Py_ssize_t group_size, n_groups
    Odometers own, group
    int block_rows
    bint warm                   # whether the stored bounds hold


cdef struct Block:
    # A run of rows, numbered from 0, and one thread's room to work on them.
    Py_ssize_t first_row
    int n_rows
    int32_t* labels
    float* upper                # NULL if these rows keep no bounds
    float* lower
    float* packed
    Size* sizes
    bint is_packed
    int32_t* moved
    int32_t* moved_from
    int n_moved
    bint failed                 # a row had no finite distance
    Py_ssize_t n_scores
    int32_t* unsure
    int32_t* members
    float* reach                # the upper bound as it stands now
    float* clearance            # the least lower bound as it stands now
    float* own_scores
    float* spare_packed         # for rows that do not keep their packed form
    Size* spare_sizes
    float* rankings             # a Ranking's four words for each row
    lanes* words
    float* offsets
    double* buffer


cdef inline void pad_list(int32_t* entries, int length) noexcept nogil:
    """Fill the last batch with repeats, which give the same results again."""
    cdef int at
    for at in range(length, round_up(length, BATCH)):
        entries[at] = entries[length - 1]


cdef int list_overlaps(
    const Block* block, const float* lower, float odometer, int32_t* found
) noexcept nogil:
    """List the rows whose reach is not below this lower bound."""
    cdef int i, count = 0
    cdef unsigned clear
    for i from 0 <= i < block.n_rows by LANES:
        clear = less_bits(load(block.reach + i), sub(load(lower + i), splat(odometer)))
        count = append_bits(found, count, i, ~clear & ALL_LANES)
    while count and found[count - 1] >= block.n_rows:
        count -= 1
    pad_list(found, count)
    return count


cdef int loosen_bounds(const Job* job, Block* block) noexcept nogil:
    """List the rows whose bounds no longer prove their label."""
    cdef Py_ssize_t g
    cdef int i
    cdef const float* own = job.own.high
    cdef const float* lower
    cdef float* clearance = block.clearance
    cdef lanes odometer, bound
    for i in range(block.n_rows):
        block.reach[i] = block.upper[i] + own[block.labels[i]]
    if job.n_groups == 1:
        return list_overlaps(block, block.lower, job.group.high[0], block.unsure)
    for g in range(job.n_groups):
        lower, odometer = block.lower + g * job.block_rows, splat(job.group.high[g])
        for i from 0 <= i < block.n_rows by LANES:
            bound = sub(load(lower + i), odometer)
            store(clearance + i, smaller(bound, load(clearance + i)) if g else bound)
    return list_overlaps(block, clearance, 0, block.unsure)


cdef int list_all(Block* block) noexcept nogil:
    cdef int i
    for i in range(block.n_rows):
        block.unsure[i] = i
    pad_list(block.unsure, block.n_rows)
    return block.n_rows


cdef inline void pack_unsure(const Job* job, Block* block, int n_unsure) noexcept nogil:
    if not block.is_packed:
        pack_rows(
            &job.screen, &job.rows, block.first_row, block.unsure, n_unsure, block.buffer,
            block.offsets, block.packed, block.sizes,
        )


cdef void score_own_centers(const Job* job, Block* block, int n_unsure) noexcept nogil:
    cdef Screen screen = job.screen  # a local copy, which the stores below cannot alias
    cdef Py_ssize_t n_words = screen.n_words
    cdef int at, i, ahead = min(16, 1 + 512 // (n_words + 1))
    cdef Row row
    for at in range(n_unsure):
        if n_words >= LONG_ROW and at + ahead < n_unsure:
            prefetch_bytes(block.packed + block.unsure[at + ahead] * n_words, 4 * n_words)
        i = block.unsure[at]
        if job.rows.sparse:
            row = read_row(&job.rows, block.first_row + i, block.buffer)
            block.own_scores[at] = (
                reference_distance(&row, &job.centers, block.labels[i]) * screen.scale * screen.scale
            )
        else:
            block.own_scores[at] = score_one(
                &screen, block.packed + i * n_words, block.sizes + i, job.slot_of[block.labels[i]]
            )


cdef int tighten_bounds(const Job* job, Block* block, int n_unsure) noexcept nogil:
    """Reset the upper bounds from the own centres' scores, and keep the rows still unsure."""
    cdef Batch batch
    cdef int at, half, i
    cdef float* scores
    cdef float* reach = block.reach
    cdef float* upper = block.upper
    cdef const float* own = job.own.low
    cdef const int32_t* labels = block.labels
    cdef float[4] unranked = [INFINITY, 0, INFINITY, INFINITY]
    for at from 0 <= at < n_unsure by BATCH:
        load_sizes(&batch, block.sizes, block.unsure + at)
        for half in range(2):
            scores = block.own_scores + at + half * LANES
            store(scores, most_distance(
                &job.screen, load(scores), batch.norm[half], batch.step[half]
            ))
    for at in range(n_unsure):
        i = block.unsure[at]
        reach[i], upper[i] = block.own_scores[at], block.own_scores[at] - own[labels[i]]
    n_unsure = list_overlaps(block, block.clearance, 0, block.unsure)
    for at in range(n_unsure):
        i = block.unsure[at]
        # The own group is always ranked, so that the own centre competes like any other.
        block.lower[job.group_of[labels[i]] * job.block_rows + i] = -INFINITY
        memcpy(block.rankings + 4 * i, unranked, sizeof(unranked))
    return n_unsure


cdef inline void load_batch(
    const Job* job, const Block* block, const int32_t* members, Batch* batch
) noexcept nogil:
    batch.words, batch.first_row = block.words, block.first_row
    load_sizes(batch, block.sizes, members)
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
    rank_slots(&job.screen, &job.rows, block.buffer, batch, first, stop, rankings)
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


cdef int32_t settle_near_tie(
    const Job* job, Block* block, int i, float reach, float cutoff
) noexcept nogil:
    """The nearest centre by the reference distance, among those that score up to `cutoff`."""
    cdef Row row = read_row(&job.rows, block.first_row + i, block.buffer)
    cdef const float* packed = block.packed + i * job.screen.n_words
    cdef bint screened = cutoff < INFINITY and not job.rows.sparse
    cdef bint grouped = block.upper != NULL and job.n_groups > 1
    cdef double distance, least = INFINITY
    cdef int32_t j, nearest = 0
    cdef Py_ssize_t g, slot
    prefetch_row(&job.rows, block.first_row + i)
    for g in range(job.n_groups):
        if grouped and reach < block.lower[g * job.block_rows + i] - job.group.high[g]:
            continue
        for slot in range(g * job.group_size, min((g + 1) * job.group_size, job.centers.count)):
            j = job.center_in[slot]
            if screened and cutoff < score_one(&job.screen, packed, block.sizes + i, slot):
                continue
            distance = reference_distance(&row, &job.centers, j)
            if distance < least or (distance == least and j < nearest):
                least, nearest = distance, j
    block.failed |= least == INFINITY
    return nearest


cdef void record_moves(
    const Job* job, Block* block, const Batch* batch, const Ranking* rankings, int count
) noexcept nogil:
    """Give the first `count` rows of a ranked batch their labels and bounds."""
    cdef const Screen* screen = &job.screen
    cdef int32_t labels[BATCH]
    cdef float reach[BATCH]
    cdef float second[BATCH]
    cdef float least[LANES]
    cdef float cutoff[LANES]
    cdef lanes norm, step, most
    cdef unsigned clear
    cdef int half, lane, at, i, label, n_moved = block.n_moved
    cdef Py_ssize_t g, block_rows = job.block_rows
    cdef const int32_t* members = batch.members
    cdef const int32_t* group_of = job.group_of
    cdef int32_t* block_labels = block.labels
    cdef int32_t* moved = block.moved
    cdef int32_t* moved_from = block.moved_from
    cdef float* upper = block.upper
    cdef float* lower = block.lower
    cdef const float* own = job.own.low
    cdef const float* group = job.group.low
    for half in range(2):
        norm, step = batch.norm[half], batch.step[half]
        most = most_distance(screen, rankings[half].best, norm, step)
        store(labels + half * LANES, rankings[half].slot)
        for lane in range(half * LANES, (half + 1) * LANES):
            labels[lane] = job.center_in[labels[lane]]
        store(reach + half * LANES, most)
        store(second + half * LANES, least_distance(screen, rankings[half].second, norm, step))
        clear = less_bits(most, least_distance(screen, rankings[half].rival, norm, step))
        if clear == ALL_LANES:
            continue
        store(least, least_distance(screen, rankings[half].best, norm, step))
        store(cutoff, most_score(screen, most, norm, step))
        for lane in range(min(LANES, count - half * LANES)):
            if not clear >> lane & 1:
                at = half * LANES + lane
                label = settle_near_tie(job, block, batch.members[at], reach[at], cutoff[lane])
                if label != labels[at]:
                    labels[at], second[at] = label, least[lane]
    for at in range(count):
        i = members[at]
        label = block_labels[i]
        moved[n_moved], moved_from[n_moved], block_labels[i] = i, label, labels[at]
        n_moved += label != labels[at]
    block.n_moved = n_moved
    if upper != NULL:
        for at in range(count):
            i, label = members[at], labels[at]
            g = group_of[label]
            upper[i] = reach[at] - own[label]
            lower[g * block_rows + i] = second[at] + group[g]


cdef void rank_all_centers(const Job* job, Block* block, int n_unsure) noexcept nogil:
    cdef Ranking rankings[2]
    cdef Batch batch
    cdef Py_ssize_t g, n_words = job.screen.n_words
    cdef int at, ahead, count
    pack_unsure(job, block, n_unsure)
    for at from 0 <= at < n_unsure by BATCH:
        count = min(BATCH, n_unsure - at)
        for ahead in range(at + BATCH, min(at + 2 * BATCH, n_unsure) if n_words >= LONG_ROW else 0):
            prefetch_bytes(block.packed + block.unsure[ahead] * n_words, 4 * n_words)
        load_batch(job, block, block.unsure + at, &batch)
        if block.upper == NULL or job.n_groups == 1:
            rank_range(job, block, &batch, 0, job.centers.count, rankings)
        else:
            rankings[0] = rankings[1] = empty_ranking()
            for g in range(job.n_groups):
                rank_group(job, block, &batch, g, rankings)
        record_moves(job, block, &batch, rankings, count)


cdef void rank_near_groups(const Job* job, Block* block, int n_unsure) noexcept nogil:
    cdef Ranking rankings[2]
    cdef Batch batch
    cdef Py_ssize_t g
    cdef int at, n_members
    pack_unsure(job, block, n_unsure)
    score_own_centers(job, block, n_unsure)
    n_unsure = tighten_bounds(job, block, n_unsure)
    for g in range(job.n_groups if n_unsure else 0):
        n_members = list_overlaps(
            block, block.lower + g * job.block_rows, job.group.high[g], block.members
        )
        for at from 0 <= at < n_members by BATCH:
            load_batch(job, block, block.members + at, &batch)
            copy_rankings(block, batch.members, rankings, False)
            rank_group(job, block, &batch, g, rankings)
            copy_rankings(block, batch.members, rankings, True)
    for at from 0 <= at < n_unsure by BATCH:
        load_sizes(&batch, block.sizes, block.unsure + at)
        copy_rankings(block, batch.members, rankings, False)
        record_moves(job, block, &batch, rankings, min(BATCH, n_unsure - at))


cdef void assign_block(const Job* job, Block* block) noexcept nogil:
    if block.upper == NULL or not job.warm:
        rank_all_centers(job, block, list_all(block))
    elif job.n_groups == 1:
        rank_all_centers(job, block, loosen_bounds(job, block))
    else:
        rank_near_groups(job, block, loosen_bounds(job, block))


cdef inline Py_ssize_t packed_words(const Job* job) noexcept nogil:
    """The room for a block's packed rows, with what the last may spill."""
    return job.block_rows * job.screen.n_words + BATCH


cdef Block* new_block(list owner, const Job* job, double* buffer) except NULL:
    cdef Block* block = <Block*>reserve_zeros(owner, sizeof(Block))
    cdef Py_ssize_t per_row = 4 * (job.block_rows + BATCH)
    block.unsure = <int32_t*>reserve(owner, per_row)
    block.members = <int32_t*>reserve(owner, per_row)
    block.reach = <float*>reserve_zeros(owner, per_row)
    block.clearance = <float*>reserve(owner, per_row)
    block.own_scores = <float*>reserve_zeros(owner, per_row)
    block.rankings = <float*>reserve(owner, 4 * per_row)
    block.spare_sizes = <Size*>reserve(owner, 2 * per_row)
    block.spare_packed = <float*>reserve(owner, 4 * packed_words(job))
    block.words = <lanes*>reserve(owner, batch_bytes(&job.screen))
    block.offsets = reserve_offsets(owner, &job.screen)
    block.buffer = buffer
    return block


cdef Odometers new_odometers(list owner, Py_ssize_t count) except *:
    return Odometers(
        <double*>reserve_zeros(owner, count * sizeof(double)),
        <float*>reserve_zeros(owner, count * sizeof(float)),
        <float*>reserve_zeros(owner, count * sizeof(float)),
    )


cdef inline void set_odometer(Odometers* odometers, Py_ssize_t j, double reading) noexcept nogil:
    odometers.exact[j] = reading
    odometers.low[j] = reading * (1 - ODOMETER_ROUNDING)
    odometers.high[j] = reading * (1 + ODOMETER_ROUNDING)


cdef class Assigner:
    """The labels and bounds of some points, against centres that move.

    `labels` is filled in place; -1 stands for no label yet. After each `move_centers`, every
    row must be assigned once. The points are not kept, so each call passes the same rows again.
    """

    cdef Job job
    cdef Block** blocks
    cdef int threads
    cdef list owner
    cdef object reference
    cdef int32_t[::1] labels, center_in, slot_of, group_of
    cdef Py_ssize_t n_passes
    cdef float[:, ::1] upper, packed, sizes
    cdef float[:, :, ::1] lower
    cdef double[::1] steps

    def __init__(self, points, frame, layout, int32_t[::1] labels, int threads):
        cdef Job* job = &self.job
        cdef Py_ssize_t k = len(layout.center_in)
        self.owner, self.labels, self.threads = [], labels, threads
        job.rows = describe_rows(points)
        job.screen = new_screen(self.owner, &job.rows, frame, layout.quantised, k)
        job.group_size, job.block_rows = layout.group_size, layout.block_rows
        job.n_groups = (k + job.group_size - 1) // job.group_size
        job.own = new_odometers(self.owner, k)
        job.group = new_odometers(self.owner, job.n_groups)
        self.steps = np.empty(k)
        self.center_in = np.array(layout.center_in, np.int32)
        self.slot_of, self.group_of = np.empty((2, k), np.int32)
        self.index_slots()
        self.upper = np.zeros((layout.bounded_blocks, job.block_rows), np.float32)
        self.lower = np.zeros((layout.bounded_blocks, job.n_groups, job.block_rows), np.float32)
        self.packed = np.empty((layout.packed_blocks, packed_words(job)), np.float32)
        self.sizes = np.empty((layout.packed_blocks, 2 * (job.block_rows + 1)), np.float32)
        cdef double** buffers = reserve_row_buffers(self.owner, &job.rows, threads)
        self.blocks = <Block**>reserve(self.owner, threads * sizeof(Block*))
        for thread in range(threads):
            self.blocks[thread] = new_block(self.owner, job, buffers[thread])

    cdef void index_slots(self) noexcept:
        cdef Py_ssize_t slot
        for slot in range(self.center_in.shape[0]):
            self.slot_of[self.center_in[slot]] = slot
            self.group_of[self.center_in[slot]] = slot // self.job.group_size
        self.job.center_in = &self.center_in[0]
        self.job.slot_of = &self.slot_of[0]
        self.job.group_of = &self.group_of[0]

    def move_centers(self, reference):
        """Pack the centres' new places, and advance the odometers. False if one is not finite."""
        cdef Job* job = &self.job
        cdef Centers old = job.centers, new = describe_centers(reference)
        cdef Py_ssize_t slot, j, g, d = new.n_columns
        cdef double longest
        cdef bint warm = self.reference is not None
        cdef int n_failed = 0, _threads = self.threads if new.count * d > 2 ** 15 else 1
        for slot in prange(
            new.count, nogil=True, num_threads=_threads, schedule="static", chunksize=STRIP
        ):
            j = job.center_in[slot]
            self.steps[slot] = job.screen.scale * sqrt(
                dense_distance(new.values + j * d, old.values + j * d, d)
            ) if warm else INFINITY
            if self.steps[slot] != 0:
                n_failed += not pack_center(
                    &job.screen, new.values + j * d, slot, self.blocks[threadid()].offsets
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
        self.reference, job.centers, job.warm = reference, new, warm
        self.n_passes += 1
        return n_failed == 0

    def assign(
        self, points, Py_ssize_t start, Py_ssize_t stop,
        int32_t[:, ::1] moved, int32_t[:, ::1] moved_from, int32_t[::1] n_moved,  # out
    ):
        """Assign a range of rows that starts at a block. Return False if one is not finite.

        For the range's block b, the rows moved[b, :n_moved[b]] (counted from the block's first)
        changed label, from moved_from[b].
        """
        self.job.rows = describe_rows(points)
        cdef const Job* job = &self.job
        cdef Py_ssize_t b, at, n_blocks = (stop - start + job.block_rows - 1) // job.block_rows
        cdef int n_failed = 0, _threads = max(1, min(self.threads, n_blocks))
        cdef Block* block
        for b in prange(n_blocks, nogil=True, num_threads=_threads, schedule="dynamic"):
            at = start // job.block_rows + b
            block = self.blocks[threadid()]
            block.first_row = at * job.block_rows
            block.n_rows = min(job.block_rows, stop - block.first_row)
            block.labels = &self.labels[block.first_row]
            block.upper = &self.upper[at, 0] if at < self.upper.shape[0] else NULL
            block.lower = &self.lower[at, 0, 0] if at < self.upper.shape[0] else NULL
            block.is_packed = at < self.packed.shape[0] and self.n_passes > 1
            block.packed = &self.packed[at, 0] if at < self.packed.shape[0] else block.spare_packed
            block.sizes = <Size*>&self.sizes[at, 0] if at < self.packed.shape[0] else block.spare_sizes
            block.moved, block.moved_from = &moved[b, 0], &moved_from[b, 0]
            block.n_moved = block.failed = 0
            assign_block(job, block)
            n_moved[b] = block.n_moved
            n_failed += block.failed
        return n_failed == 0

    def renumber(self, const int32_t[::1] new_number, reference):
        """Call centre j new_number[j]. `reference` holds the same centres in their new order."""
        cdef Py_ssize_t i, j
        with nogil:
            for i in range(self.labels.shape[0]):
                self.labels[i] = new_number[self.labels[i]]
        for j in range(new_number.shape[0]):
            self.steps[new_number[j]] = self.job.own.exact[j]
            self.center_in[j] = new_number[self.center_in[j]]
        for j in range(new_number.shape[0]):
            set_odometer(&self.job.own, j, self.steps[j])
        self.index_slots()
        self.reference, self.job.centers = reference, describe_centers(reference)

    def bounds(self):
        """For checking: upper bounds by row, lower bounds by row and group, and centres' groups."""
        n = min(self.labels.shape[0], self.upper.size)
        own = np.asarray(<float[:self.job.centers.count]>self.job.own.high)
        group = np.asarray(<float[:self.job.n_groups]>self.job.group.high)
        upper = np.ravel(self.upper)[:n] + own[np.asarray(self.labels)[:n]]
        lower = np.transpose(self.lower, (0, 2, 1)).reshape(-1, len(group))[:n] - group
        scale = np.float64(self.job.screen.scale)
        return upper / scale, lower / scale, np.array(self.group_of)

    @property
    def n_scores(self):
        """How many distances the screen has computed."""
        return sum([self.blocks[thread].n_scores for thread in range(self.threads)])
