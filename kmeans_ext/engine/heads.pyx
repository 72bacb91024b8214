"""Shorten vectors to their heads: their leading coordinates, and the length of the rest.

For any matrix Q that lengthens no vector, the head of x is Qx followed by sqrt(|x|^2 - |Qx|^2).
By Cauchy and Schwarz, two heads are never farther apart than their vectors. If Q holds the leading
axes of the centres, they are not much nearer either, so heads rule most centres out.
"""

cimport cython
from libc.math cimport fabs, ldexp, sqrt

from axes cimport AXES_STEP, axes_room, find_axes, multiply
from forms cimport FLOATS, Screen, new_screen
from lanes cimport dot_fours
from memory cimport reserve, round_up
from packing cimport offset_stride, write_clamped
from rows cimport Row, Rows, describe_rows, read_row, reserve_row_buffers
from tasks cimport Task, run_tasks

cdef enum:
    SAMPLED_CENTERS = 1024
    TASK_ROWS = 32

HEAD_STEP = AXES_STEP


@cython.final
cdef class Projector:
    """Heads of `width` entries, in the frame's units. The width is a multiple of HEAD_STEP."""

    cdef Screen screen
    cdef Rows rows
    cdef list owner
    cdef int threads
    cdef Py_ssize_t width, start
    cdef float* axes
    cdef float** offsets
    cdef double** buffers
    cdef float[:, ::1] heads
    cdef float[::1] margins

    def __init__(self, centers, frame, Py_ssize_t width, int threads):
        cdef list scratch = []
        self.owner, self.width, self.threads, self.rows = [], width, threads, describe_rows(centers)
        self.screen = new_screen(self.owner, &self.rows, frame, FLOATS, 0, True)
        cdef Py_ssize_t i, d = self.rows.n_columns, stride = offset_stride(&self.screen)
        cdef Py_ssize_t n = min(<Py_ssize_t>SAMPLED_CENTERS, self.rows.n_rows)
        cdef float* sample = <float*>reserve(scratch, n * stride * sizeof(float))
        cdef float* room = <float*>reserve(scratch, axes_room(n, d, width) * sizeof(float))
        cdef Row row
        self.axes = <float*>reserve(self.owner, d * width * sizeof(float))
        self.buffers = reserve_row_buffers(self.owner, &self.rows, threads, 1)
        self.offsets = <float**>reserve(self.owner, threads * sizeof(float*))
        for thread in range(threads):
            self.offsets[thread] = <float*>reserve(self.owner, TASK_ROWS * stride * sizeof(float))
        with nogil:
            for i in range(n):
                row = read_row(&self.rows, i * (self.rows.n_rows // n), self.buffers[0])
                write_clamped(&self.screen, &row, sample + i * stride)
            find_axes(sample, n, stride, d, width, 2, room, self.axes)
            self.shrink_axes(room)

    cdef void shrink_axes(self, float* gram) noexcept nogil:
        """So that they surely lengthen no vector, by Gershgorin's bound on their Gram matrix."""
        cdef Py_ssize_t a, b, d = self.rows.n_columns, width = self.width
        cdef double total, largest = 1
        multiply(self.axes, width, 1, width, self.axes, d, width, gram, width)
        for a in range(width):
            total = ldexp(width * (d + 2), -24)
            for b in range(width):
                total += fabs(gram[a * width + b])
            largest = max(largest, total)
        for a in range(d * width):
            self.axes[a] *= (1 - ldexp(width, -22)) / sqrt(largest)

    def narrowed(self, Py_ssize_t width):
        """A projector on the leading axes. It shares this one's scratch space."""
        cdef Projector other = Projector.__new__(Projector)
        cdef Py_ssize_t c, a, d = self.screen.n_columns
        other.owner, other.screen, other.width = [self], self.screen, width
        other.threads, other.offsets, other.buffers = self.threads, self.offsets, self.buffers
        other.axes = <float*>reserve(other.owner, d * width * sizeof(float))
        for c in range(d):
            for a in range(width):
                other.axes[c * width + a] = self.axes[c * self.width + a]
        return other

    def project(self, points, Py_ssize_t start, float[:, ::1] heads, float[::1] margins):
        """For rows start, start + 1, ...: their heads, and how far rounding may have moved each."""
        self.rows, self.start = describe_rows(points), start
        self.heads, self.margins = heads, margins
        with nogil:
            run_tasks(
                <Task>Projector.project_rows, <void*>self,
                (heads.shape[0] + TASK_ROWS - 1) // TASK_ROWS, self.threads,
            )

    cdef bint project_rows(self, Py_ssize_t task, int thread) noexcept nogil:
        cdef Py_ssize_t at, first = task * TASK_ROWS, d = self.rows.n_columns, width = self.width
        cdef Py_ssize_t stride = offset_stride(&self.screen)
        cdef Py_ssize_t count = min(<Py_ssize_t>TASK_ROWS, self.heads.shape[0] - first)
        cdef float* offsets = self.offsets[thread]
        cdef float* vector
        cdef float* head
        # A head's leading part is off by at most this share of the vector's length.
        cdef double rounding = ldexp((d + 4) * sqrt(width), -24), norm, blur
        cdef Row row
        for at in range(count):
            row = read_row(&self.rows, self.start + first + at, self.buffers[thread])
            write_clamped(&self.screen, &row, offsets + at * stride)
        multiply(offsets, count, stride, 1, self.axes, d, width, &self.heads[first, 0], width)
        for at in range(count):
            vector, head = offsets + at * stride, &self.heads[first + at, 0]
            head[width - 1], norm = 0, dot_fours(vector, vector, round_up(d, 4) // 4)
            head[width - 1] = sqrt(max(norm - dot_fours(head, head, width // 4), 0))
            blur = 3 * rounding * norm + ldexp(1, -100)  # of the square of that last entry
            self.margins[first + at] = (
                rounding * sqrt(norm) + blur / max(head[width - 1], sqrt(blur))
            )
        return False
