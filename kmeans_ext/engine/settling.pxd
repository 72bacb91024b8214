"""Turn rankings into labels. Where the margins leave doubt, the reference distance decides.

Doubtful rows are queued with their contenders, so that they arrive from memory in the meantime.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t

from bounds cimport Block, Contender, Job
from tiles cimport BATCH, Batch, score_one
from lanes cimport LANES, append_bits, differing_bits, gather, lanes, less_bits, load, store
from margins cimport least_distance, most_distance, most_score
from ranking cimport Ranking
from rows cimport Row, prefetch_row, read_row, reference_distance


cdef enum:
    # The queue holds this many contenders, and all those of one more row.
    QUEUE_LENGTH = 64


cdef inline void settle_near_ties(const Job* job, Block* block) noexcept nogil:
    """Empty the queue: each of its rows takes the nearest contender."""
    cdef Py_ssize_t next = 0
    cdef double distance, least
    cdef int32_t at, j, nearest
    cdef Row row
    while next < block.n_contenders:
        at, least, nearest = block.contenders[next].at, INFINITY, 0
        row = read_row(&job.rows, block.first_row + block.unsure[at], block.buffer)
        while next < block.n_contenders and block.contenders[next].at == at:
            j = block.contenders[next].center
            distance = reference_distance(&row, &job.centers, j)
            if distance < least or (distance == least and j < nearest):
                least, nearest = distance, j
            next += 1
        block.new_labels[at] = nearest
        block.failed |= least == INFINITY
    block.n_contenders = 0


cdef inline void queue_contenders(
    const Job* job, Block* block, int at, float cutoff
) noexcept nogil:
    """Queue the centres that score up to `cutoff` for one unsure row."""
    cdef int i = block.unsure[at]
    cdef const float* packed = block.packed + i * job.screen.n_words
    cdef const float* kept = <const float*>block.scores + at % BATCH
    cdef bint grouped = block.upper != NULL and job.n_groups > 1
    cdef Py_ssize_t g, slot, count
    cdef float score = 0
    if block.n_contenders > QUEUE_LENGTH:
        settle_near_ties(job, block)
    count = block.n_contenders
    prefetch_row(&job.rows, block.first_row + i)
    for g in range(job.n_groups):
        if grouped and (
            block.new_upper[at] < block.lower[g * job.block_rows + i] - job.group.high[g]
        ):
            continue
        for slot in range(g * job.group_size, min((g + 1) * job.group_size, job.centers.count)):
            if block.has_scores:
                score = kept[slot * BATCH]
            elif cutoff < INFINITY and not job.rows.sparse:
                score = score_one(&job.screen, packed, block.sizes + i, slot)
            block.contenders[count] = Contender(at, job.center_in[slot])
            count += not cutoff < score
    block.n_contenders = count


cdef inline void conclude_batch(
    const Job* job, Block* block, const Batch* batch, const Ranking* rankings, int first,
    int n_unsure,
) noexcept nogil:
    """Propose labels and bounds for the batch at place `first` of the unsure rows."""
    cdef int32_t slots[LANES]
    cdef int32_t doubtful[2 * LANES]
    cdef float least[LANES]
    cdef float cutoff[LANES]
    cdef lanes norm, step, most, second
    cdef unsigned doubt
    cdef int half, at, n, lane
    for half in range(2):
        at, norm, step = first + half * LANES, batch.norm[half], batch.step[half]
        most = most_distance(&job.screen, rankings[half].best, norm, step)
        second = least_distance(&job.screen, rankings[half].second, norm, step)
        store(slots, rankings[half].slot)
        store(block.new_labels + at, gather(job.center_in, slots))
        store(block.new_upper + at, most)
        store(block.new_lower + at, second)
        if job.n_groups > 1:
            second = least_distance(&job.screen, rankings[half].rival, norm, step)
        doubt = ~less_bits(most, second) & ((1 << max(0, min(LANES, n_unsure - at))) - 1)
        if doubt:
            store(least, least_distance(&job.screen, rankings[half].best, norm, step))
            store(cutoff, most_score(&job.screen, most, norm, step))
            for n in range(append_bits(doubtful, 0, 0, doubt)):
                lane = doubtful[n]
                block.new_lower[at + lane] = least[lane]  # holds whoever wins
                queue_contenders(job, block, at + lane, cutoff[lane])


cdef inline int record_moves(
    Block* block, int n_unsure, int32_t* moved, int32_t* moved_from  # out
) noexcept nogil:
    """Write the labels that changed, list those rows, and return their number."""
    cdef int32_t* changed = block.members
    cdef int at, i, count = 0
    for at from 0 <= at < n_unsure by LANES:
        count = append_bits(changed, count, at, differing_bits(
            gather(block.labels, block.unsure + at), load(block.new_labels + at)
        ))
    while count and changed[count - 1] >= n_unsure:
        count -= 1
    for at in range(count):
        i = block.unsure[changed[at]]
        moved[at], moved_from[at] = i, block.labels[i]
        block.labels[i] = block.new_labels[changed[at]]
    return count
