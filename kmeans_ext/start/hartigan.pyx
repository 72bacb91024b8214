"""Move rows between neighbouring clusters by Hartigan's rule. Nothing here is exact.

A row that leaves a cluster of n rows takes n / (n - 1) of its squared distance off the inertia,
and one that joins adds n / (n + 1) of its own. Lloyd's rule ignores these factors, which matter
when clusters have few rows for their dimension.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memset

from bounds cimport set_words
from forms cimport BATCH, STRIP, half_of, is_integer
from lanes cimport (
    LANES, add, if_bit, if_less, if_same, lanes, larger, less_bits, load, lowest_bit, mul, smaller,
    splat, splat_word
)
from leaves cimport Leaves, Move, describe_leaves, members_at, record_moves
from margins cimport packing_error
from memory cimport address_of, reserve, reserve_zeros
from packing cimport member
from rows cimport describe_centers
from scoring cimport (
    Scores, Screens, close_screens, open_scores, open_screens, place_strip, score_batch
)
from tasks cimport Task, run_tasks

# The float screen takes over if packing has moved rows by this share of their distances.
cdef float NOISE_SHARE = 0.15
cdef int NOISY_ROWS = BATCH // 4


cdef struct Worker:
    Scores scores
    uint64_t* listed
    int32_t old[BATCH]
    lanes new[2]


cdef inline int count_bits(unsigned bits) noexcept nogil:
    cdef int count = 0
    while bits:
        bits &= bits - 1
        count += 1
    return count


@cython.final
cdef class Mover:
    """Changes `row_labels` in place, and lists the moves as `Assigner.assign` does."""

    cdef Screens screens
    cdef Leaves leaves
    cdef Worker** workers
    cdef int threads
    cdef list owner
    cdef object reference
    cdef int32_t* row_labels
    cdef Move* moves
    cdef int32_t* n_moves
    cdef const int32_t[:, ::1] neighbors
    cdef const float[:, ::1] factors
    cdef Py_ssize_t start, stop

    def __init__(self, points, plan, Py_ssize_t k, int n_neighbors, int32_t[::1] row_labels, moves):
        cdef Worker* worker
        self.owner, self.threads = [points, plan, row_labels, moves], plan.threads
        self.row_labels = &row_labels[0]
        self.moves, self.n_moves = <Move*>address_of(moves[0]), <int32_t*>address_of(moves[1])
        open_screens(&self.screens, self.owner, points, plan, k)
        self.leaves = describe_leaves(plan, &self.screens.coarse, points.n_rows)
        self.workers = <Worker**>reserve(self.owner, self.threads * sizeof(Worker*))
        for thread in range(self.threads):
            self.workers[thread] = worker = <Worker*>reserve_zeros(self.owner, sizeof(Worker))
            open_scores(
                &worker.scores, self.owner, &self.screens, min(k, BATCH * (n_neighbors + 1))
            )
            worker.listed = <uint64_t*>reserve(self.owner, set_words(k) * sizeof(uint64_t))

    def move_centers(
        self, reference, const int32_t[:, ::1] neighbors, const float[:, ::1] factors
    ):
        """factors[j] holds those for leaving cluster j and for joining it."""
        self.reference, self.neighbors, self.factors = reference, neighbors, factors
        self.screens.centers = describe_centers(reference)
        with nogil:
            run_tasks(
                <Task>Mover.pack_strip, <void*>self,
                (self.screens.centers.count + STRIP - 1) // STRIP, self.threads,
            )
            close_screens(&self.screens)

    cdef bint pack_strip(self, Py_ssize_t strip, int thread) noexcept nogil:
        place_strip(&self.screens, strip, &self.workers[thread].scores)
        return False

    def move_rows(self, Py_ssize_t start, Py_ssize_t stop):
        """For a range of places that starts at a batch."""
        cdef Py_ssize_t block_rows = self.leaves.block_rows
        self.start, self.stop = start, stop
        with nogil:
            run_tasks(
                <Task>Mover.move_block, <void*>self, (stop - start + block_rows - 1) // block_rows,
                self.threads,
            )

    cdef bint move_block(self, Py_ssize_t block, int thread) noexcept nogil:
        cdef Worker* worker = self.workers[thread]
        cdef Scores* scores = &worker.scores
        cdef Py_ssize_t place, start = self.start + block * self.leaves.block_rows
        cdef int n_moves = 0
        for place from start <= place < min(start + self.leaves.block_rows, self.stop) by BATCH:
            scores.members = members_at(&self.leaves, place)
            self.list_neighbors(worker)
            score_batch(&self.screens, &self.leaves.store, place // BATCH, False, scores)
            if self.choose_clusters(worker) >= NOISY_ROWS and is_integer(scores.screen):
                score_batch(&self.screens, &self.leaves.store, place // BATCH, True, scores)
                self.choose_clusters(worker)
            n_moves += record_moves(
                &self.leaves, <int32_t*>worker.new, worker.old, place, scores.members.count,
                self.row_labels, self.moves + block * self.leaves.block_rows + n_moves,
            )
        self.n_moves[block] = n_moves
        return False

    cdef void list_neighbors(self, Worker* worker) noexcept nogil:
        """List the batch's clusters and the neighbours of each."""
        cdef Scores* scores = &worker.scores
        cdef Py_ssize_t w, n_words = set_words(self.screens.centers.count)
        cdef uint64_t* listed = worker.listed
        cdef uint64_t word
        cdef int32_t j
        cdef int lane, at, count = 0
        memset(listed, 0, n_words * sizeof(uint64_t))
        for lane in range(scores.members.count):
            worker.old[lane] = j = self.row_labels[member(&scores.members, lane)]
            scores.listed[count] = j
            count += not listed[j >> 6] >> (j & 63) & 1
            listed[j >> 6] |= <uint64_t>1 << (j & 63)
        for lane in range(count):
            for at in range(self.neighbors.shape[1]):
                j = self.neighbors[scores.listed[lane], at]
                listed[j >> 6] |= <uint64_t>1 << (j & 63)
        count = 0
        for w in range(n_words):
            word = listed[w]
            while word:
                scores.listed[count] = 64 * w + lowest_bit(word)
                count += 1
                word &= word - 1
        scores.count = count

    cdef int choose_clusters(self, Worker* worker) noexcept nogil:
        """Return how many rows stay because the screen is too coarse for them."""
        cdef const Scores* scores = &worker.scores
        cdef const float* factors
        cdef lanes old, new, center, cost, least, error
        cdef unsigned sure, live
        cdef int t, half, n_noisy = 0
        for half in range(2):
            new = old = load(worker.old + half * LANES)
            least = splat(INFINITY)
            for t in range(scores.count):
                center, factors = splat_word(scores.listed + t), &self.factors[scores.listed[t], 0]
                cost = mul(
                    larger(add(scores.values[2 * t + half], scores.batch.base[half]), splat(0)),
                    if_same(old, center, splat(factors[0]), splat(factors[1])),
                )
                new, least = if_less(cost, least, center, new), smaller(cost, least)
            error = mul(packing_error(scores.screen, scores.batch, half), splat(1 / NOISE_SHARE))
            live = half_of(scores.batch.live, half)
            sure = less_bits(mul(error, error), least) & ~half_of(scores.batch.clamped, half)
            worker.new[half] = if_bit(sure & live, new, old)
            n_noisy += count_bits(live & ~sure & less_bits(splat(0), least))
        return n_noisy
