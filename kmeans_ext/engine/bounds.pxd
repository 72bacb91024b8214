"""The stored bounds, and which rows they leave in doubt.

Centres sit in slots, in groups of neighbours. Each centre and each group has an odometer: the
distance it has travelled, for a group the sum of its longest step in each move. Bounds are
stored against the odometers, so a row that stays put is never written to. In the screen's
units, for every row i that has bounds:

    upper[i] + odometer of centre labels[i]  >  the distance to that centre
    lower[g, i] - odometer of group g        <  the distance to every other centre of group g

A row also keeps its label if it lies within half the gap from its centre to the next.
"""

from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, ldexp, sqrt
from libc.stdint cimport int32_t
from libc.string cimport memcpy

from tiles cimport BATCH, Batch, load_sizes, score_one
from lanes cimport (
    LANES, add, append_bits, gather, if_less, lanes, less_bits, load, smaller, splat, store, sub
)
from margins cimport most_distance
from memory cimport prefetch_bytes, reserve_zeros, round_up
from packing cimport Screen, Size
from rows cimport Centers, Row, Rows, dense_distance, read_row, reference_distance


cdef enum:
    ALL_LANES = (1 << LANES) - 1
    # Shorter packed rows share cache lines, which the processor fetches ahead by itself.
    LONG_ROW = 8


cdef struct Odometers:
    double* exact
    float* low
    float* high


cdef struct Job:
    Rows rows
    Screen screen
    Centers centers
    int32_t* center_in          # by slot
    int32_t* slot_of            # by centre
    int32_t* group_of
    Py_ssize_t group_size, n_groups
    bint wide                   # rows are not worth transposing for one strip of centres
    float* half_gaps            # by centre, or NULL
    Odometers own, group
    int block_rows
    bint warm                   # whether the stored bounds hold


cdef struct Contender:
    int32_t at                  # a place in the list of unsure rows
    int32_t center              # a centre that the screen could not rule out for that row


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
    bint failed                 # a row had no finite distance
    Py_ssize_t n_scores
    int32_t* unsure
    int32_t* members
    float* reach                # the upper bound as it stands now
    float* clearance            # the least lower bound as it stands now
    # For each row of `unsure`, in that order:
    float* own_scores
    int32_t* new_labels
    float* new_upper
    float* new_lower            # in the new label's group
    Contender* contenders
    Py_ssize_t n_contenders
    float* spare_packed         # for rows that do not keep their packed form
    float* rankings             # a Ranking's four words for each row
    lanes* words
    lanes* scores
    bint has_scores             # `scores` holds the current batch against every centre
    float* offsets
    double* buffer


cdef inline Odometers new_odometers(list owner, Py_ssize_t count) except *:
    return Odometers(
        <double*>reserve_zeros(owner, count * sizeof(double)),
        <float*>reserve_zeros(owner, count * sizeof(float)),
        <float*>reserve_zeros(owner, count * sizeof(float)),
    )


cdef inline void set_odometer(Odometers* odometers, Py_ssize_t j, double reading) noexcept nogil:
    """Bounds are stored against the low reading, and used against the high one."""
    odometers.exact[j] = reading
    odometers.low[j] = reading * (1 - ldexp(1, -21))
    odometers.high[j] = reading * (1 + ldexp(1, -21))


cdef inline void pad_list(int32_t* entries, int length) noexcept nogil:
    """Fill the last batch with repeats, which give the same results again."""
    cdef int at
    for at in range(length, round_up(length, BATCH)):
        entries[at] = entries[length - 1]


cdef inline int list_overlaps(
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


cdef inline void measure_half_gap(const Job* job, Py_ssize_t j) noexcept nogil:
    cdef const double* centers = job.centers.values
    cdef Py_ssize_t other, d = job.centers.n_columns
    cdef double least = DBL_MAX
    for other in range(job.centers.count):
        if other != j:
            least = min(dense_distance(centers + j * d, centers + other * d, d), least)
    job.half_gaps[j] = sqrt(least) * job.screen.scale * (0.5 - ldexp(1, -21))


cdef inline void update_reach(const Job* job, Block* block) noexcept nogil:
    """A row within its centre's half gap gets a reach that overlaps nothing."""
    cdef const float* own = job.own.high
    cdef const float* half_gaps = job.half_gaps
    cdef const float* upper = block.upper
    cdef const int32_t* labels = block.labels
    cdef float* reach = block.reach
    cdef int i, whole = block.n_rows & -LANES
    cdef lanes far
    for i from 0 <= i < whole by LANES:
        far = add(load(upper + i), gather(own, labels + i))
        if half_gaps != NULL:
            far = if_less(far, gather(half_gaps, labels + i), splat(-INFINITY), far)
        store(reach + i, far)
    for i in range(whole, block.n_rows):
        reach[i] = upper[i] + own[labels[i]]


cdef inline int loosen_bounds(const Job* job, Block* block) noexcept nogil:
    """List the rows whose bounds no longer prove their label."""
    cdef Py_ssize_t g
    cdef int i
    cdef const float* lower
    cdef float* clearance = block.clearance
    cdef lanes odometer, bound
    update_reach(job, block)
    if job.n_groups == 1:
        return list_overlaps(block, block.lower, job.group.high[0], block.unsure)
    for g in range(job.n_groups):
        lower, odometer = block.lower + g * job.block_rows, splat(job.group.high[g])
        for i from 0 <= i < block.n_rows by LANES:
            bound = sub(load(lower + i), odometer)
            store(clearance + i, smaller(bound, load(clearance + i)) if g else bound)
    return list_overlaps(block, clearance, 0, block.unsure)


cdef inline int list_all(Block* block) noexcept nogil:
    cdef int i
    for i in range(block.n_rows):
        block.unsure[i] = i
    pad_list(block.unsure, block.n_rows)
    return block.n_rows


cdef inline void score_own_centers(const Job* job, Block* block, int n_unsure) noexcept nogil:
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
            block.own_scores[at] = screen.scale * screen.scale * reference_distance(
                &row, &job.centers, block.labels[i]
            )
        else:
            block.own_scores[at] = score_one(
                &screen, block.packed + i * n_words, block.sizes + i, job.slot_of[block.labels[i]]
            )


cdef inline int tighten_bounds(const Job* job, Block* block, int n_unsure) noexcept nogil:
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


cdef inline void store_bounds(const Job* job, Block* block, int n_unsure) noexcept nogil:
    """Store each ranked row's upper bound, and the lower bound of its own group."""
    cdef float* upper = block.upper
    cdef float* lower = block.lower
    cdef const float* own = job.own.low
    cdef float odometer = job.group.low[0]
    cdef Py_ssize_t g
    cdef int at, i
    for at in range(n_unsure):
        upper[block.unsure[at]] = block.new_upper[at] - own[block.new_labels[at]]
    if job.n_groups == 1:
        for at in range(n_unsure):
            lower[block.unsure[at]] = block.new_lower[at] + odometer
        return
    for at in range(n_unsure):
        i, g = block.unsure[at], job.group_of[block.new_labels[at]]
        lower[g * job.block_rows + i] = block.new_lower[at] + job.group.low[g]
