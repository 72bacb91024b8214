"""Greedy k-means++: draw a few rows by their error, and keep the one that lowers it most.

The screen compares the candidates. The errors themselves are exact, so a row that is already
a centre is never drawn again. Between steps, for every row i:

    closest[i] = the squared reference distance to the nearest centre so far
    run_errors[r] = the sum of weight x closest over run r, in row order
"""

cimport cython
from libc.math cimport INFINITY, ldexp
from libc.stdint cimport int32_t, int64_t

from tiles cimport BATCH, Batch, batch_bytes, load_sizes, load_words, score_strip
from lanes cimport (
    LANES, append_bits, lanes, larger, less_bits, load, mul_add, root, smaller, splat, total
)
from margins cimport most_score
from memory cimport reserve, reserve_zeros, round_up
from packing cimport STRIP, Screen, Size, new_screen, pack_center, pack_rows, reserve_offsets
from rows cimport (
    Centers, Row, Rows, copy_row, describe_rows, ordered_norm, read_row, reference_distance,
    reserve_row_buffers, weight_of
)
from tasks cimport Task, run_tasks

cdef enum:
    RUN = 128               # rows per partial sum, whatever the number of threads
    # Below this many products a step, starting threads costs more than it saves.
    THREADED_WORK = 1 << 17

MAX_TRIALS = STRIP


@cython.final
cdef class Seeder:
    """Chooses centres among some points, all of positive weight."""

    cdef Rows rows
    cdef Screen screen
    cdef Centers candidates
    cdef list owner
    cdef int threads, n_trials
    cdef Py_ssize_t n_runs
    cdef double** buffers
    cdef float* offsets
    cdef int32_t members[BATCH]
    cdef Batch* batches
    cdef lanes* scores          # by batch, then by candidate
    cdef float* weights         # as shares of the largest, and zero past the last row
    cdef double* closest
    cdef float* closest_scores  # `closest` in the screen's units
    cdef double* run_errors
    cdef float* run_potentials  # by run, then by candidate
    cdef Py_ssize_t n_chosen
    cdef int n_drawn, winner    # candidates in this step, and the best of them

    def __init__(self, points, frame, bint quantised, int n_trials, int threads):
        cdef list owner = [points]
        self.owner, self.n_trials, self.rows = owner, n_trials, describe_rows(points)
        cdef Py_ssize_t i, n = self.rows.n_rows, padded = round_up(n, RUN), d = self.rows.n_columns
        cdef double heaviest = 1 if points.weights is None else points.weights.max()
        self.threads = threads if n * n_trials * (self.rows.longest + 4) > THREADED_WORK else 1
        self.n_runs = padded // RUN
        self.screen = new_screen(owner, &self.rows, frame, quantised, n_trials)
        self.candidates = Centers(
            n_trials, d, <double*>reserve(owner, n_trials * d * 8),
            <double*>reserve(owner, n_trials * 8),
        )
        self.buffers = reserve_row_buffers(owner, &self.rows, self.threads, 1)
        self.offsets = reserve_offsets(owner, &self.screen)
        self.scores = <lanes*>reserve(owner, padded * n_trials * 4)
        self.weights = <float*>reserve_zeros(owner, padded * 4)
        self.closest = <double*>reserve(owner, n * 8)
        self.closest_scores = <float*>reserve_zeros(owner, padded * 4)
        self.run_errors = <double*>reserve(owner, self.n_runs * 8)
        self.run_potentials = <float*>reserve(owner, self.n_runs * STRIP * 4)
        for i in range(n):
            self.weights[i] = weight_of(&self.rows, i) / heaviest
        self.pack_batches()
        self.restart()

    cdef void pack_batches(self) except *:
        cdef Py_ssize_t b, n = self.rows.n_rows, n_batches = round_up(n, BATCH) // BATCH
        cdef Py_ssize_t n_bytes = batch_bytes(&self.screen)
        cdef char* words = <char*>reserve(self.owner, n_batches * n_bytes)
        cdef float* packed = <float*>reserve_zeros(
            self.owner, BATCH * (self.screen.n_words + 1) * 4
        )
        cdef int32_t* last_members = <int32_t*>reserve(self.owner, BATCH * 4)
        cdef Size sizes[BATCH + 1]
        cdef Batch* batch
        cdef int lane
        self.batches = <Batch*>reserve(self.owner, n_batches * sizeof(Batch))
        for lane in range(BATCH):
            self.members[lane], last_members[lane] = lane, min(lane, (n - 1) % BATCH)
        with nogil:
            for b in range(n_batches):
                pack_rows(
                    &self.screen, &self.rows, b * BATCH, self.members, min(BATCH, n - b * BATCH),
                    self.buffers[0], self.offsets, packed, sizes,
                )
                batch = self.batches + b
                batch.words, batch.first_row = <lanes*>(words + b * n_bytes), b * BATCH
                load_sizes(batch, sizes, last_members if b == n_batches - 1 else &self.members[0])
                load_words(&self.screen, batch, packed)

    def restart(self):
        """Forget the centres chosen so far."""
        cdef Py_ssize_t i
        self.n_chosen = 0
        for i in range(self.rows.n_rows):
            self.closest[i] = 1  # so the first centre is drawn by weight alone
        for i in range(self.n_runs):
            self.sum_errors(i)

    cdef void sum_errors(self, Py_ssize_t run) noexcept nogil:
        cdef double error = 0
        cdef Py_ssize_t i
        for i in range(run * RUN, min((run + 1) * RUN, self.rows.n_rows)):
            error += weight_of(&self.rows, i) * self.closest[i]
        self.run_errors[run] = error

    cdef Py_ssize_t draw_row(self, double target) noexcept nogil:
        """The row at this point of the running error; never one whose error is zero."""
        cdef Py_ssize_t i, run, last = 0
        cdef double error
        for run in range(self.n_runs):
            if self.run_errors[run] > 0:
                last = run
                if target < self.run_errors[run]:
                    break
                target -= self.run_errors[run]
        run = last
        for i in range(run * RUN, min((run + 1) * RUN, self.rows.n_rows)):
            error = weight_of(&self.rows, i) * self.closest[i]
            if error > 0:
                last = i
                if target < error:
                    break
                target -= error
        return last

    cdef void place_candidate(self, int trial, Py_ssize_t i) noexcept nogil:
        cdef Row row = read_row(&self.rows, i, self.buffers[0])
        cdef double* center = <double*>self.candidates.values + trial * self.rows.n_columns
        copy_row(&row, center, self.rows.n_columns)
        if self.rows.sparse:
            (<double*>self.candidates.norms)[trial] = ordered_norm(<double*>row.values, row.count)
        pack_center(&self.screen, center, trial, self.offsets)

    cdef bint try_candidates(self, Py_ssize_t run, int thread) noexcept nogil:
        """The error that each candidate would leave in this run."""
        cdef lanes scores[2 * STRIP]
        cdef lanes potentials[STRIP]
        cdef Py_ssize_t i, at
        cdef int trial, half, n_trials = self.n_drawn
        cdef double* buffer = self.buffers[thread]
        for trial in range(n_trials):
            potentials[trial] = splat(0)
        for i from run * RUN <= i < min((run + 1) * RUN, self.rows.n_rows) by BATCH:
            score_strip(
                &self.screen, &self.rows, buffer, self.batches + i // BATCH, 0, n_trials, scores
            )
            for trial in range(n_trials):
                for half in range(2):
                    at = i + half * LANES
                    self.scores[2 * (i // BATCH * self.n_trials + trial) + half] = (
                        scores[2 * trial + half]
                    )
                    potentials[trial] = mul_add(
                        smaller(larger(scores[2 * trial + half], splat(0)),
                                load(self.closest_scores + at)),
                        load(self.weights + at), potentials[trial],
                    )
        for trial in range(n_trials):
            self.run_potentials[run * STRIP + trial] = total(potentials[trial])
        return False

    cdef int best_candidate(self) noexcept nogil:
        cdef double potential, least = INFINITY
        cdef int trial, best = 0
        cdef Py_ssize_t run
        for trial in range(self.n_drawn):
            potential = 0
            for run in range(self.n_runs):
                potential += self.run_potentials[run * STRIP + trial]
            if potential < least:
                least, best = potential, trial
        return best

    cdef bint accept_winner(self, Py_ssize_t run, int thread) noexcept nogil:
        """Measure the rows of this run that the new centre may be closest to."""
        cdef int32_t nearer[RUN + LANES]
        cdef Py_ssize_t i, first = run * RUN, stop = min(first + RUN, self.rows.n_rows)
        cdef int at, half, count = 0, trial = self.winner
        cdef const Batch* batch
        cdef unsigned farther
        cdef double distance, scale = self.screen.scale
        cdef Row row
        for i from first <= i < stop by LANES:
            batch, half = self.batches + i // BATCH, i // LANES & 1
            farther = 0 if self.n_chosen == 0 else less_bits(
                most_score(
                    &self.screen, root(load(self.closest_scores + i)),
                    batch.norm[half], batch.step[half],
                ),
                self.scores[2 * (i // BATCH * self.n_trials + trial) + half],
            )
            count = append_bits(nearer, count, i - first, ~farther)
        for at in range(count):
            i = first + nearer[at]
            if i >= stop:
                break
            row = read_row(&self.rows, i, self.buffers[thread])
            distance = 0 if row.zero else reference_distance(&row, &self.candidates, trial)
            if self.n_chosen == 0 or distance < self.closest[i]:
                self.closest[i] = distance
                self.closest_scores[i] = min(distance * scale * scale, ldexp(1, 112))
        if count:
            self.sum_errors(run)
        return False

    def choose(self, const double[:, ::1] chances, int64_t[::1] chosen):  # chosen: out
        """Choose one more row for each row of uniform numbers, or fewer if no error is left.

        Return how many were chosen.
        """
        cdef Py_ssize_t step, run, n_steps = 0
        cdef Py_ssize_t drawn[STRIP]
        cdef int trial
        cdef double error
        with nogil:
            for step in range(chances.shape[0]):
                error = 0
                for run in range(self.n_runs):
                    error += self.run_errors[run]
                if not error > 0:
                    break
                self.n_drawn = self.n_trials if self.n_chosen else 1
                for trial in range(self.n_drawn):
                    drawn[trial] = self.draw_row(chances[step, trial] * error)
                    self.place_candidate(trial, drawn[trial])
                run_tasks(<Task>Seeder.try_candidates, <void*>self, self.n_runs, self.threads)
                self.winner = self.best_candidate()
                run_tasks(<Task>Seeder.accept_winner, <void*>self, self.n_runs, self.threads)
                chosen[step] = drawn[self.winner]
                self.n_chosen += 1
                n_steps = step + 1
        return n_steps
