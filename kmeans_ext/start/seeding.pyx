"""Greedy k-means++: draw a few rows by their error, and keep the one that lowers it most.

The screen compares the candidates. The errors themselves are exact, so a row that is already
a centre is never drawn again. Between steps, for the row at each place i:

    errors[i] = its weight x the squared reference distance to the nearest centre so far
    run_errors[r] = the sum of the errors in run r, in order
"""

cimport cython
from libc.math cimport INFINITY, ldexp, sqrt
from libc.stdint cimport int64_t, uint32_t

from forms cimport BATCH, STRIP, half_of, is_integer
from lanes cimport (
    LANES, add, if_bit, lanes, larger, less_bits, load, lowest_bit, mul, mul_add, smaller, splat,
    total
)
from leaves cimport Leaves, describe_leaves, members_at, row_at
from margins cimport cutoff_of, packing_error, reach_of
from memory cimport reserve, reserve_zeros, round_up
from rows cimport Row, center_norm, copy_row, read_row, reference_distance, weight_of
from scoring cimport (
    Scores, Screens, close_screens, open_scores, open_screens, place_strip, score_batch
)
from tasks cimport Task, run_tasks

cdef enum:
    RUN = 128               # rows per partial sum, whatever the number of threads
    RUN_BATCHES = RUN // BATCH
    # Below this many products a step, waking threads costs more than it saves.
    THREADED_WORK = 1 << 17

MAX_TRIALS = STRIP - 1
# An integer screen cannot rank candidates once its own noise is this share of the error.
cdef double NOISE_SHARE = 1e-3


@cython.final
cdef class Seeder:
    """Chooses centres among some points, all of which have a weight and a direction."""

    cdef Screens screens
    cdef Leaves leaves
    cdef Scores** scores
    cdef list owner
    cdef int threads, n_trials
    cdef Py_ssize_t n_runs, n_chosen
    cdef double* closest
    cdef double* errors
    cdef double* run_errors
    cdef float* weights         # as shares of the largest, and zero past the last row
    cdef float* reaches         # the root of `closest`, in the screen's units
    cdef uint32_t* nearer       # by batch, then by candidate: the rows that it may be closest to
    cdef float* potentials      # by run, then by candidate: the error that it would leave
    cdef float* noises          # by run
    cdef int n_drawn, winner    # candidates in this step, and the best of them
    cdef readonly bint too_coarse

    def __init__(self, points, plan, int n_trials):
        cdef list owner = [points, plan]
        cdef Py_ssize_t i, n = points.n_rows, padded = round_up(n, RUN), d = points.n_columns
        cdef double heaviest = 1 if points.weights is None else points.weights.max()
        self.owner, self.n_trials, self.n_runs = owner, n_trials, padded // RUN
        self.threads = plan.threads if n * n_trials * (points.mean_row + 4) > THREADED_WORK else 1
        open_screens(&self.screens, owner, points, plan, n_trials)
        self.screens.centers.n_columns = d
        self.screens.centers.values = <double*>reserve(owner, n_trials * d * sizeof(double))
        self.screens.centers.norms = <double*>reserve(owner, 2 * n_trials * sizeof(double))
        self.leaves = describe_leaves(plan, &self.screens.coarse, n)
        self.scores = <Scores**>reserve(owner, self.threads * sizeof(Scores*))
        for thread in range(self.threads):
            self.scores[thread] = <Scores*>reserve_zeros(owner, sizeof(Scores))
            open_scores(self.scores[thread], owner, &self.screens, n_trials)
        self.closest = <double*>reserve(owner, (2 * n + self.n_runs) * sizeof(double))
        self.errors, self.run_errors = self.closest + n, self.closest + 2 * n
        self.weights = <float*>reserve_zeros(owner, 2 * padded * sizeof(float))
        self.reaches = self.weights + padded
        self.nearer = <uint32_t*>reserve(owner, padded // BATCH * STRIP * sizeof(uint32_t))
        self.potentials = <float*>reserve(owner, self.n_runs * STRIP * sizeof(float))
        self.noises = self.potentials + STRIP - 1
        for i in range(n):
            self.weights[i] = weight_of(&self.screens.rows, row_at(&self.leaves, i)) / heaviest

    def restart(self):
        """Forget the centres chosen so far."""
        cdef Py_ssize_t i
        self.n_chosen = 0
        for i in range(self.leaves.n_rows):  # so the first centre is drawn by weight alone
            self.errors[i] = weight_of(&self.screens.rows, row_at(&self.leaves, i))
            self.closest[i] = self.reaches[i] = INFINITY
        for i in range(self.n_runs):
            self.sum_errors(i)

    cdef void sum_errors(self, Py_ssize_t run) noexcept nogil:
        cdef double[4] sums = [0, 0, 0, 0]
        cdef Py_ssize_t i, first = run * RUN
        cdef Py_ssize_t count = min(<Py_ssize_t>RUN, self.leaves.n_rows - first)
        cdef int t
        for i in range(0, count & ~3, 4):
            for t in range(4):
                sums[t] += self.errors[first + i + t]
        for i in range(count & ~3, count):
            sums[0] += self.errors[first + i]
        self.run_errors[run] = (sums[0] + sums[1]) + (sums[2] + sums[3])

    cdef Py_ssize_t draw_row(self, double target) noexcept nogil:
        """The row at this point of the running error; never one whose error is zero."""
        cdef Py_ssize_t first = RUN * find_share(self.run_errors, self.n_runs, &target)
        cdef Py_ssize_t count = min(<Py_ssize_t>RUN, self.leaves.n_rows - first)
        return row_at(&self.leaves, first + find_share(self.errors + first, count, &target))

    cdef void place_candidate(self, int trial, Py_ssize_t i) noexcept nogil:
        cdef Py_ssize_t d = self.screens.rows.n_columns
        cdef Row row = read_row(&self.screens.rows, i, self.scores[0].room.buffer)
        cdef double* center = <double*>self.screens.centers.values + trial * d
        copy_row(&row, center, d)
        if self.screens.rows.sparse:
            center_norm(
                <const double*>row.values, row.count,
                <double*>self.screens.centers.norms + 2 * trial,
            )

    cdef bint try_candidates(self, Py_ssize_t run, int thread) noexcept nogil:
        cdef Scores* scores = self.scores[thread]
        cdef lanes potentials[STRIP]
        cdef lanes reach, weight, cutoff, score, error, noise = splat(0)
        cdef uint32_t* nearer
        cdef Py_ssize_t i, at
        cdef int trial, half, count = self.n_drawn
        scores.count = count
        for trial in range(count):
            scores.listed[trial], potentials[trial] = trial, splat(0)
        for i from run * RUN <= i < min((run + 1) * RUN, self.leaves.n_rows) by BATCH:
            scores.members, nearer = members_at(&self.leaves, i), self.nearer + i // BATCH * STRIP
            score_batch(&self.screens, &self.leaves.store, i // BATCH, False, scores)
            for half in range(2):
                at = i + half * LANES
                reach, weight = load(self.reaches + at), load(self.weights + at)
                cutoff = cutoff_of(
                    scores.screen, scores.batch, half,
                    reach_of(scores.screen, scores.batch, half, reach),
                )
                error = packing_error(scores.screen, scores.batch, half)
                error = if_bit(half_of(scores.batch.live, half), error, splat(0))
                noise = mul_add(mul(error, error), weight, noise)
                reach = smaller(mul(reach, reach), splat(ldexp(1, 112)))
                for trial in range(count):
                    score = scores.values[2 * trial + half]
                    nearer[trial] = (nearer[trial] if half else 0) | (
                        less_bits(score, cutoff) << half * LANES
                    )
                    score = larger(add(score, scores.batch.base[half]), splat(0))
                    potentials[trial] = mul_add(smaller(score, reach), weight, potentials[trial])
        for trial in range(count):
            self.potentials[run * STRIP + trial] = total(potentials[trial])
        self.noises[run * STRIP] = total(noise)
        return False

    cdef void pick_winner(self) noexcept nogil:
        cdef double sums[STRIP]
        cdef Py_ssize_t run
        cdef int trial
        for trial in range(STRIP):
            sums[trial] = 0
        for run in range(self.n_runs):
            for trial in range(self.n_drawn):
                sums[trial] += self.potentials[run * STRIP + trial]
            sums[STRIP - 1] += self.noises[run * STRIP]
        self.winner = 0
        for trial in range(self.n_drawn):
            self.winner = trial if sums[trial] < sums[self.winner] else self.winner
        self.too_coarse = is_integer(&self.screens.coarse) and not (
            sums[STRIP - 1] <= NOISE_SHARE * sums[self.winner]
        )

    cdef bint accept_winner(self, Py_ssize_t run, int thread) noexcept nogil:
        """Measure the rows of this run that the new centre may be closest to."""
        cdef double factor = self.screens.coarse.scale / self.screens.coarse.unit
        cdef double distance
        cdef Py_ssize_t first, i, number
        cdef uint32_t nearer
        cdef bint changed = False
        cdef Row row
        for first from run * RUN <= first < min((run + 1) * RUN, self.leaves.n_rows) by BATCH:
            nearer = self.nearer[first // BATCH * STRIP + self.winner]
            while nearer:
                i = first + lowest_bit(nearer)
                nearer &= nearer - 1
                number = row_at(&self.leaves, i)
                row = read_row(&self.screens.rows, number, self.scores[thread].room.buffer)
                distance = reference_distance(&row, &self.screens.centers, self.winner)
                if distance < self.closest[i]:
                    self.closest[i], changed = distance, True
                    self.errors[i] = distance * weight_of(&self.screens.rows, number)
                    self.reaches[i] = sqrt(distance) * factor * (1 + ldexp(1, -21))
        if changed:
            self.sum_errors(run)
        return False

    def choose(self, const double[:, ::1] chances, int64_t[::1] chosen):  # chosen: out
        """Choose one more row for each row of uniform numbers, and return how many.

        They are fewer if no error is left, or if the screen proves `too_coarse`.
        """
        cdef Py_ssize_t run, n_steps = 0
        cdef Py_ssize_t drawn[STRIP]
        cdef int trial
        cdef double error
        with nogil:
            while n_steps < chances.shape[0] and not self.too_coarse:
                error = 0
                for run in range(self.n_runs):
                    error += self.run_errors[run]
                if not error > 0:
                    break
                self.screens.centers.count = self.n_drawn = self.n_trials if self.n_chosen else 1
                for trial in range(self.n_drawn):
                    drawn[trial] = self.draw_row(chances[n_steps, trial] * error)
                    self.place_candidate(trial, drawn[trial])
                place_strip(&self.screens, 0, self.scores[0])
                close_screens(&self.screens)
                run_tasks(<Task>Seeder.try_candidates, <void*>self, self.n_runs, self.threads)
                self.pick_winner()
                run_tasks(<Task>Seeder.accept_winner, <void*>self, self.n_runs, self.threads)
                chosen[n_steps] = drawn[self.winner]
                self.n_chosen += 1
                n_steps += 1
        return n_steps


cdef inline Py_ssize_t find_share(
    const double* shares, Py_ssize_t count, double* target
) noexcept nogil:
    """The positive share that holds this point of their running sum, which is made relative."""
    cdef Py_ssize_t at, last = 0
    cdef double left = target[0]
    for at in range(count):
        if shares[at] > 0:
            last = at
            if left < shares[at]:
                break
            left -= shares[at]
    target[0] = left
    return last
