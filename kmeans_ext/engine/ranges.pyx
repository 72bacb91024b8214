"""Mark the rows that may lie within some distance of each of a few centres."""

cimport cython
from libc.math cimport ldexp
from libc.stdint cimport uint8_t, uint32_t

from forms cimport BATCH, STRIP, half_of, is_integer
from lanes cimport LANES, lanes, less_bits, splat
from leaves cimport Leaves, describe_leaves, members_at
from margins cimport cutoff_of, packing_error, reach_of
from memory cimport reserve, reserve_zeros
from rows cimport describe_centers
from scoring cimport (
    Scores, Screens, close_screens, open_scores, open_screens, place_strip, score_batch
)
from tasks cimport Task, run_tasks

cdef enum:
    TASK_BATCHES = 16       # their marks for one centre fill a cache line


@cython.final
cdef class Marker:
    """For up to `most_centers` at a time. The plan must leave the rows in their own order."""

    cdef Screens screens
    cdef Leaves leaves
    cdef Scores** scores
    cdef list owner
    cdef int threads
    cdef double distance
    cdef const uint8_t[::1] wanted
    cdef uint32_t[:, ::1] marks

    def __init__(self, points, plan, int most_centers, double distance, const uint8_t[::1] wanted):
        self.owner, self.threads = [points, plan], plan.threads
        self.distance, self.wanted = distance, wanted
        open_screens(&self.screens, self.owner, points, plan, most_centers)
        self.leaves = describe_leaves(plan, &self.screens.coarse, points.n_rows)
        self.scores = <Scores**>reserve(self.owner, self.threads * sizeof(Scores*))
        for thread in range(self.threads):
            self.scores[thread] = <Scores*>reserve_zeros(self.owner, sizeof(Scores))
            open_scores(self.scores[thread], self.owner, &self.screens, most_centers)

    def mark(self, reference, uint32_t[:, ::1] marks):  # marks: out
        """Bit i of marks[j, b] is row i of batch b, for centre j. Only wanted rows are marked."""
        cdef Py_ssize_t strip
        self.screens.centers, self.marks = describe_centers(reference), marks
        with nogil:
            for strip in range((self.screens.centers.count + STRIP - 1) // STRIP):
                place_strip(&self.screens, strip, self.scores[0])
            close_screens(&self.screens)
            run_tasks(
                <Task>Marker.mark_batches, <void*>self,
                (marks.shape[1] + TASK_BATCHES - 1) // TASK_BATCHES, self.threads,
            )

    cdef bint mark_batches(self, Py_ssize_t task, int thread) noexcept nogil:
        cdef Scores* scores = self.scores[thread]
        cdef lanes cutoffs[2]
        cdef Py_ssize_t b
        cdef uint32_t wanted
        cdef int t, lane
        scores.count = self.screens.centers.count
        for t in range(scores.count):
            scores.listed[t] = t
        for b in range(task * TASK_BATCHES, min((task + 1) * TASK_BATCHES, self.marks.shape[1])):
            scores.members, wanted = members_at(&self.leaves, b * BATCH), 0
            for lane in range(scores.members.count):
                wanted |= <uint32_t>self.wanted[b * BATCH + lane] << lane
            if wanted and not self.score(scores, b, False, cutoffs):
                self.score(scores, b, True, cutoffs)
            for t in range(scores.count):
                self.marks[t, b] = wanted and wanted & (
                    less_bits(scores.values[2 * t], cutoffs[0])
                    | less_bits(scores.values[2 * t + 1], cutoffs[1]) << LANES
                )
        return False

    cdef bint score(self, Scores* scores, Py_ssize_t b, bint fine, lanes* cutoffs) noexcept nogil:
        """Return False if the float screen would mark far fewer rows."""
        cdef lanes distance
        cdef unsigned blurred = 0
        cdef int half
        score_batch(&self.screens, &self.leaves.store, b, fine, scores)
        distance = splat(
            self.distance * scores.screen.scale / scores.screen.unit * (1 + ldexp(1, -21))
        )
        for half in range(2):
            cutoffs[half] = cutoff_of(
                scores.screen, scores.batch, half,
                reach_of(scores.screen, scores.batch, half, distance),
            )
            blurred |= half_of(scores.batch.live, half) & less_bits(
                distance, packing_error(scores.screen, scores.batch, half)
            )
        return not (blurred and is_integer(scores.screen))
