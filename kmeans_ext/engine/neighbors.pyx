"""Each row's n nearest centres, by the reference distance, without a table of all distances."""

cimport cython
from libc.math cimport INFINITY, ldexp
from libc.stdint cimport int32_t

from forms cimport BATCH, FLOAT_RANGE, STRIP
from lanes cimport lanes, larger, less_bits, smaller, splat
from leaves cimport Leaves, describe_leaves, members_at
from margins cimport cutoff_of, most_distance, reach_of
from memory cimport address_of, reserve, reserve_zeros
from rows cimport (
    ZERO_ROW_DISTANCE, Row, describe_centers, describe_rows, read_row, reference_distance,
    reserve_row_buffers
)
from scoring cimport (
    FINE_TURNS, MOST_LISTED, Scores, Screens, close_screens, open_scores, open_screens,
    place_strip, score_batch
)
from tasks cimport Task, run_tasks
from ties cimport Contest, clear_contest, last_places, open_contest, price_factor, settle


cdef struct Worker:
    Scores scores
    Contest contest
    lanes* lowest               # n scores for each row, rising
    int fine_turns


cdef inline lanes nth_score(
    const Scores* scores, int half, int n, bint priced, lanes* lowest
) noexcept nogil:
    cdef lanes score, held
    cdef int t, at
    if n == 1 and not priced:
        return scores.best[half]
    if n >= scores.count:
        return splat(INFINITY)
    for at in range(n):
        lowest[at] = splat(INFINITY)
    for t in range(scores.count):
        score = scores.values[2 * t + half]
        if less_bits(score, lowest[n - 1]):
            for at in range(n):
                held = lowest[at]
                lowest[at], score = smaller(held, score), larger(held, score)
    return lowest[n - 1]


cdef inline void add_prices(const Screens* screens, Scores* scores) noexcept nogil:
    """A price is the square of one more coordinate, so the screen's margins still hold."""
    cdef double factor, area = (scores.screen.scale / scores.screen.unit) ** 2
    cdef float* values = <float*>scores.values
    cdef float price, largest = ldexp(1, 2 * FLOAT_RANGE)
    cdef int t, lane
    for lane in range(scores.members.count):
        factor = price_factor(screens, scores, lane) * area
        for t in range(scores.count):
            price = screens.prices[scores.listed[t]] * factor
            values[t * BATCH + lane] += price if price < largest else largest


cdef inline bint enter_list(const Screens* screens, Worker* worker, bint is_last) noexcept nogil:
    """Enter the listed centres that matter. Return False to ask for the float screen."""
    cdef Scores* scores = &worker.scores
    cdef lanes leading[2]
    cdef lanes cutoffs[2]
    cdef lanes distances[2]
    cdef lanes reach
    cdef int half
    cdef bint priced = screens.prices != NULL, by_heads = worker.contest.margins != NULL
    if by_heads:
        scores.batch.clamped = scores.batch.live
    if priced:
        add_prices(screens, scores)
    last_places(&worker.contest, scores, distances)
    for half in range(2):
        leading[half] = nth_score(scores, half, worker.contest.n, priced, worker.lowest)
        reach = reach_of(scores.screen, scores.batch, half, smaller(
            most_distance(scores.screen, scores.batch, half, leading[half]), distances[half]
        ))
        cutoffs[half] = cutoff_of(scores.screen, scores.batch, half, reach)
    return settle(
        screens, &worker.contest, scores, scores.batch.live, leading, cutoffs,
        by_heads and not is_last, distances,
    )


@cython.final
cdef class Finder:
    """Finds the n nearest of some fixed centres, which must be finite."""

    cdef Screens screens, exact  # they differ only if heads are scored
    cdef Leaves leaves
    cdef Worker** workers
    cdef int threads
    cdef list owner
    cdef Py_ssize_t start
    cdef int32_t[:, ::1] labels
    cdef double[:, ::1] squared

    def __init__(self, points, plan, reference, int n):
        cdef Py_ssize_t k = len(reference.values), most = min(k, MOST_LISTED)
        cdef Worker* worker
        self.owner, self.threads = [plan, reference], plan.threads
        open_screens(&self.screens, self.owner, points, plan, k)
        self.screens.centers = describe_centers(reference)
        self.screens.prices = <const double*>address_of(reference.prices)
        self.leaves = describe_leaves(plan, &self.screens.coarse, points.n_rows)
        self.workers = <Worker**>reserve(self.owner, self.threads * sizeof(Worker*))
        for thread in range(self.threads):
            self.workers[thread] = worker = <Worker*>reserve_zeros(self.owner, sizeof(Worker))
            open_scores(&worker.scores, self.owner, &self.screens, most)
            open_contest(&worker.contest, self.owner, n, 2 * most, worker.scores.room.buffer)
            worker.lowest = <lanes*>reserve(self.owner, min(n, most) * sizeof(lanes))
        with nogil:
            run_tasks(<Task>Finder.pack_strip, <void*>self, (k + STRIP - 1) // STRIP, self.threads)
            close_screens(&self.screens)
        self.exact = self.screens

    def stand_in_for(self, points, reference, double gain):
        """Take the points and centres so far as heads of these, which were scaled by `gain`."""
        self.owner.append(reference)
        self.exact.rows, self.exact.centers = describe_rows(points), describe_centers(reference)
        cdef double** buffers = reserve_row_buffers(self.owner, &self.exact.rows, self.threads, 1)
        for thread in range(self.threads):
            self.workers[thread].contest.gain = gain
            self.workers[thread].contest.buffer = buffers[thread]

    cdef bint pack_strip(self, Py_ssize_t strip, int thread) noexcept nogil:
        place_strip(&self.screens, strip, &self.workers[thread].scores)
        return False

    def find(self, points, Py_ssize_t start, int32_t[:, ::1] labels, double[:, ::1] squared):
        """Fill both for rows start, start + 1, ... Return False if one is not finite."""
        self.screens.rows = self.exact.rows = describe_rows(points)
        return self.run(start, labels, squared)

    def find_by_heads(
        self, heads, points, const float[::1] margins,
        int32_t[:, ::1] labels, double[:, ::1] squared,  # out
    ):
        """As `find`. Rounding may have moved each row's head and a centre's apart by its margin."""
        self.screens.rows, self.exact.rows = describe_rows(heads), describe_rows(points)
        for thread in range(self.threads):
            self.workers[thread].contest.margins = &margins[0]
        return self.run(0, labels, squared)

    cdef bint run(self, Py_ssize_t start, int32_t[:, ::1] labels, double[:, ::1] squared) except -1:
        cdef Py_ssize_t n_failed
        self.start, self.labels, self.squared = start, labels, squared
        self.leaves.n_rows = start + labels.shape[0]
        with nogil:
            n_failed = run_tasks(
                <Task>Finder.find_for_batch, <void*>self, (labels.shape[0] + BATCH - 1) // BATCH,
                self.threads,
            )
        return n_failed == 0

    cdef bint find_for_batch(self, Py_ssize_t number, int thread) noexcept nogil:
        cdef Worker* worker = self.workers[thread]
        cdef Scores* scores = &worker.scores
        cdef Py_ssize_t first, k = self.screens.centers.count, place = self.start + number * BATCH
        cdef int t
        scores.members = members_at(&self.leaves, place)
        clear_contest(&worker.contest)
        for first from 0 <= first < k by MOST_LISTED:
            scores.count = min(<Py_ssize_t>MOST_LISTED, k - first)
            for t in range(scores.count):
                scores.listed[t] = first + t
            score_batch(&self.screens, &self.leaves.store, 0, worker.fine_turns > 0, scores)
            if not enter_list(&self.exact, worker, first + MOST_LISTED >= k):
                worker.fine_turns = FINE_TURNS
                score_batch(&self.screens, &self.leaves.store, 0, True, scores)
                enter_list(&self.exact, worker, True)
            worker.fine_turns -= worker.fine_turns > 0
        return self.write_results(worker, number * BATCH)

    cdef bint write_results(self, Worker* worker, Py_ssize_t first) noexcept nogil:
        cdef const Contest* contest = &worker.contest
        cdef int lane, at, n = contest.n
        cdef bint live, failed = False
        for lane in range(worker.scores.members.count):
            live = worker.scores.batch.live >> lane & 1
            for at in range(n):
                self.labels[first + lane, at] = contest.labels[lane * n + at] if live else at
                self.squared[first + lane, at] = (
                    contest.distances[lane * n + at] if live else ZERO_ROW_DISTANCE
                )
            worker.contest.n_ties += not live
            failed |= not self.squared[first + lane, 0] < INFINITY
            if self.screens.prices != NULL and live and not failed:
                self.take_off_prices(worker, lane, first + lane)
        return failed

    cdef inline void take_off_prices(self, Worker* worker, int lane, Py_ssize_t at) noexcept nogil:
        cdef double price, factor = price_factor(&self.screens, &worker.scores, lane)
        cdef Row row
        cdef int place
        for place in range(worker.contest.n):
            price = self.screens.prices[self.labels[at, place]] * factor
            self.squared[at, place] -= price
            if self.squared[at, place] < ldexp(price, -20):  # too few of its digits are left
                row = read_row(&self.screens.rows, self.start + at, worker.scores.room.buffer)
                self.squared[at, place] = reference_distance(
                    &row, &self.screens.centers, self.labels[at, place]
                )

    @property
    def has_ties(self):
        return any([self.workers[thread].contest.n_ties for thread in range(self.threads)])

    @property
    def n_measured(self):
        return sum([self.workers[thread].contest.n_measured for thread in range(self.threads)])
