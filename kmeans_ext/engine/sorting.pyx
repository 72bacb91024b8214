"""Sort a slab of rows so that runs of them are neighbours. Any order gives the same labels.

Narrow rows are sorted along a Z-order curve, which is redrawn within each crowded square. Others
are halved again and again across their widest axis, by a sketch on their leading axes. Every CPU
and thread count gives the same order, and so the same order of summation.
"""

cimport cython
from libc.math cimport INFINITY, copysign, ldexp
from libc.stdint cimport int32_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from axes cimport AXES_STEP, axes_room, find_axes, multiply
from forms cimport FLOATS, Screen, new_screen
from lanes cimport dot_fours, prefetch
from memory cimport reserve, round_up
from packing cimport offset_stride, write_clamped
from rows cimport Row, Rows, describe_rows, read_row, row_room
from tasks cimport Task, run_tasks

cdef enum:
    RUN = 32                # rows that need no order among themselves
    CURVE_COLUMNS = 4
    CURVE_BITS = 16         # squares' counts stay in the second-level cache
    MOST_STEPS = 256        # along one of two or more columns
    CURVE_DEPTH = 4         # enough to zoom past fill values and far groups
    CROWDED = 128
    BOX_ROWS = 256
    AXIS_ROWS = 16          # they show a part's widest axis
    AXES_ROWS = 256         # and these the leading axes of all rows
    SKETCHED_ROWS = 256     # in one task
    LEAST_TASK = 1024


cdef struct Part:
    Py_ssize_t start, count


cdef inline void select_lowest(uint64_t* items, Py_ssize_t count, Py_ssize_t wanted) noexcept nogil:
    """Put the `wanted` smallest of some distinct items first, without a branch in the loop."""
    cdef uint64_t a, b, pivot, item
    cdef Py_ssize_t i, low
    while 0 < wanted < count:
        a, b, pivot = items[count // 4], items[count // 2], items[3 * count // 4]
        pivot = max(min(a, b), min(max(a, b), pivot)) if count > 3 else max(items[0], items[1])
        low = 0
        for i in range(count):
            item = items[i]
            items[i] = items[low]
            items[low] = item
            low += item < pivot
        if wanted < low:
            count = low
        else:
            items, count, wanted = items + low, count - low, wanted - low


cdef inline uint32_t ordered_bits(float key) noexcept nogil:
    cdef uint32_t bits
    memcpy(&bits, &key, 4)
    return bits ^ (<uint32_t>(<int32_t>bits >> 31) | 0x80000000U)


@cython.final
cdef class Sorter:
    """Sorts up to `most_rows` dense rows at a time."""

    cdef Rows rows
    cdef Screen screen
    cdef list owner
    cdef int threads, width
    cdef float* axes            # NULL if the sketch is the row itself
    cdef float* sketches
    cdef float** offsets
    cdef double** buffers
    cdef uint64_t* items        # a key above a row's number in the slab
    cdef uint32_t** counts
    cdef Part* parts
    cdef Py_ssize_t first, count
    cdef int32_t* order

    def __init__(self, points, frame, Py_ssize_t most_rows, int threads):
        cdef list owner = [points]
        self.owner, self.threads, self.rows = owner, threads, describe_rows(points)
        self.screen = new_screen(owner, &self.rows, frame, FLOATS, 0, True)
        cdef Py_ssize_t d = self.rows.n_columns
        self.width = d if d <= CURVE_COLUMNS else min(round_up(d, 4), AXES_STEP)
        self.sketches = <float*>reserve(owner, most_rows * self.width * sizeof(float))
        self.items = <uint64_t*>reserve(owner, most_rows * sizeof(uint64_t))
        self.parts = <Part*>reserve(owner, (2 + most_rows // CROWDED) * sizeof(Part))
        self.offsets = <float**>reserve(owner, threads * sizeof(float*))
        self.buffers = <double**>reserve(owner, threads * sizeof(double*))
        self.counts = <uint32_t**>reserve(owner, threads * sizeof(uint32_t*))
        for thread in range(threads):
            self.offsets[thread] = <float*>reserve(owner, 8 * offset_stride(&self.screen) * 4)
            self.buffers[thread] = <double*>reserve(owner, row_room(&self.rows) * sizeof(double))
            if d <= CURVE_COLUMNS:
                self.counts[thread] = <uint32_t*>reserve(owner, 4 * min(most_rows, 1 << CURVE_BITS))
        if d > AXES_STEP:
            self.learn_axes()

    cdef inline void read_offsets(self, Py_ssize_t i, int thread, float* out) noexcept nogil:
        cdef Row row = read_row(&self.rows, i, self.buffers[thread])
        write_clamped(&self.screen, &row, out)

    cdef void learn_axes(self) except *:
        cdef list owner = []
        cdef Py_ssize_t i, d = self.rows.n_columns, stride = offset_stride(&self.screen)
        cdef Py_ssize_t n = min(<Py_ssize_t>AXES_ROWS, self.rows.n_rows, 16 + (1 << 20) // d)
        cdef float* sample = <float*>reserve(owner, n * stride * sizeof(float))
        cdef float* room = <float*>reserve(owner, axes_room(n, d, AXES_STEP) * sizeof(float))
        cdef float* vector
        self.axes = <float*>reserve(self.owner, d * AXES_STEP * sizeof(float))
        with nogil:
            for i in range(n):
                vector = sample + i * stride
                self.read_offsets(i * (self.rows.n_rows // n), 0, vector)
                if dot_fours(vector, vector, round_up(d, 4) // 4) > 4:  # a wild row has no say
                    memset(vector, 0, d * sizeof(float))
            find_axes(sample, n, stride, d, AXES_STEP, 2, room, self.axes)

    def sort(self, Py_ssize_t first, int32_t[::1] order):  # order: out
        """Sort rows first, first + 1, ..."""
        self.first, self.count, self.order = first, order.shape[0], &order[0]
        with nogil:
            run_tasks(
                <Task>Sorter.sketch_rows, <void*>self,
                (self.count + SKETCHED_ROWS - 1) // SKETCHED_ROWS, self.threads,
            )
            if self.width <= CURVE_COLUMNS:
                self.sort_on_curve()
            else:
                self.sort_by_halving()

    cdef bint sketch_rows(self, Py_ssize_t task, int thread) noexcept nogil:
        cdef Py_ssize_t i, stop = min((task + 1) * SKETCHED_ROWS, self.count)
        cdef Py_ssize_t stride = offset_stride(&self.screen)
        cdef float* offsets = self.offsets[thread]
        cdef int at, c, count
        for i from task * SKETCHED_ROWS <= i < stop by 8:
            count = min(8, stop - i)
            for at in range(count):
                self.read_offsets(self.first + i + at, thread, offsets + at * stride)
                self.items[i + at] = self.order[i + at] = i + at
            if self.axes != NULL:
                multiply(
                    offsets, count, stride, 1, self.axes, self.rows.n_columns, AXES_STEP,
                    self.sketches + i * AXES_STEP, AXES_STEP,
                )
                continue
            for at in range(count):
                for c in range(self.width):
                    self.sketches[(i + at) * self.width + c] = offsets[at * stride + c]
        return False

    cdef void sort_by_halving(self) noexcept nogil:
        cdef Py_ssize_t at, n_parts = 1
        self.parts[0] = Part(0, self.count)
        while n_parts < 4 * self.threads and self.parts[0].count > LEAST_TASK:
            run_tasks(<Task>Sorter.halve_part, <void*>self, n_parts, self.threads)
            for at in range(n_parts - 1, -1, -1):
                self.parts[2 * at], self.parts[2 * at + 1] = (
                    lower_half(self.parts[at]), upper_half(self.parts[at])
                )
            n_parts *= 2
        run_tasks(<Task>Sorter.finish_part, <void*>self, n_parts, self.threads)

    cdef bint halve_part(self, Py_ssize_t number, int thread) noexcept nogil:
        self.halve(self.parts[number])
        return False

    cdef bint finish_part(self, Py_ssize_t number, int thread) noexcept nogil:
        cdef Part part = self.parts[number]
        cdef Py_ssize_t i
        self.halve_fully(part)
        for i in range(part.start, part.start + part.count):
            self.order[i] = self.first + <uint32_t>self.items[i]
        return False

    cdef void halve_fully(self, Part part) noexcept nogil:
        if part.count > RUN:
            self.halve(part)
            self.halve_fully(lower_half(part))
            self.halve_fully(upper_half(part))

    cdef void halve(self, Part part) noexcept nogil:
        cdef uint64_t* items = self.items + part.start
        cdef float axis[AXES_STEP]
        self.widest_axis(items, part.count, axis)
        if self.width == 8:  # constants, so that the products are unrolled
            project(items, part.count, self.sketches, 8, axis)
        elif self.width == 12:
            project(items, part.count, self.sketches, 12, axis)
        else:
            project(items, part.count, self.sketches, AXES_STEP, axis)
        select_lowest(items, part.count, lower_half(part).count)

    cdef void widest_axis(
        self, const uint64_t* items, Py_ssize_t count, float* axis
    ) noexcept nogil:
        """From the mean of a few rows towards the side of the farthest."""
        cdef float sample[AXIS_ROWS][AXES_STEP]
        cdef float length, longest = -1
        cdef int s, c, farthest = 0
        memset(sample, 0, sizeof(sample))
        memset(axis, 0, AXES_STEP * sizeof(float))
        for s in range(AXIS_ROWS):
            for c in range(0, self.width, 4):
                memcpy(
                    sample[s] + c,
                    self.sketches + <uint32_t>items[s * count // AXIS_ROWS] * self.width + c, 16,
                )
            for c in range(AXES_STEP):
                axis[c] += sample[s][c] * (<float>1 / AXIS_ROWS)
        for s in range(AXIS_ROWS):
            for c in range(AXES_STEP):
                sample[s][c] -= axis[c]
            length = dot_fours(sample[s], sample[s], AXES_STEP // 4)
            if length > longest:
                longest, farthest = length, s
        memset(axis, 0, AXES_STEP * sizeof(float))
        for s in range(AXIS_ROWS):
            length = copysign(1, dot_fours(sample[s], sample[farthest], AXES_STEP // 4))
            for c in range(AXES_STEP):
                axis[c] += length * sample[s][c]

    cdef void sort_on_curve(self) noexcept nogil:
        cdef Py_ssize_t i, n_parts = self.draw_curve(Part(0, self.count), 0, self.parts)
        run_tasks(<Task>Sorter.zoom_in, <void*>self, n_parts, self.threads)
        for i in range(self.count if self.first else 0):
            self.order[i] += self.first

    cdef bint zoom_in(self, Py_ssize_t number, int thread) noexcept nogil:
        self.redraw(self.parts[number], thread, CURVE_DEPTH)
        return False

    cdef void redraw(self, Part part, int thread, int depth) noexcept nogil:
        cdef uint32_t* keys = <uint32_t*>(self.items + part.start)
        cdef Py_ssize_t start = 0, stop, count = self.draw_curve(part, thread, NULL)
        # A crowded square leaves its bounds in its own room, which the redrawing then reuses.
        while count and depth > 1 and start < part.count:
            stop = keys[2 * start]
            if stop - start > CROWDED:
                self.redraw(Part(part.start + start, stop - start), thread, depth - 1)
            start = stop

    cdef Py_ssize_t draw_curve(self, Part part, int thread, Part* crowded) noexcept nogil:
        """Sort a part by the squares of a grid, and return how many of them are crowded."""
        cdef int32_t* order = self.order + part.start
        cdef uint32_t* keys = <uint32_t*>(self.items + part.start)  # each beside its row
        cdef uint32_t* counts = self.counts[thread]
        cdef Py_ssize_t i, square, start = 0, n_crowded = 0
        cdef int bits = 1
        cdef uint32_t count
        while (bits + 1) * self.width <= CURVE_BITS and 4 << (bits + 1) * self.width <= part.count:
            bits += 1
        if not self.find_squares(part, bits, keys):
            return 0
        memset(counts, 0, sizeof(uint32_t) << bits * self.width)
        for i in range(part.count):
            counts[keys[2 * i]] += 1
        for square in range(1 << bits * self.width):
            count = counts[square]
            counts[square] = start
            if count > CROWDED:
                if crowded != NULL:
                    crowded[n_crowded] = Part(part.start + start, count)
                n_crowded += 1
            start += count
        for i in range(part.count):
            order[counts[keys[2 * i]]] = keys[2 * i + 1]
            counts[keys[2 * i]] += 1
        start = 0
        for square in range(1 << bits * self.width if crowded == NULL else 0):
            if counts[square] > start:
                keys[2 * start] = counts[square]
                start = counts[square]
        return n_crowded

    cdef bint find_squares(self, Part part, int bits, uint32_t* keys) noexcept nogil:
        """Return False if the rows are all alike."""
        cdef const int32_t* order = self.order + part.start
        cdef const float* sketches = self.sketches
        cdef float low[CURVE_COLUMNS]
        cdef uint32_t spread[MOST_STEPS]
        cdef float value, side = 0, top = (1 << bits) - 1, high
        cdef Py_ssize_t i, n_boxed = min(<Py_ssize_t>BOX_ROWS, part.count)
        cdef int c, width = self.width
        cdef uint32_t key, step
        for c in range(width):
            low[c], high = INFINITY, -INFINITY
            for i in range(n_boxed):
                value = sketches[order[i * part.count // n_boxed] * width + c]
                low[c], high = min(value, low[c]), max(value, high)
            side = max(side, high - low[c])
        if not side > ldexp(1, -100):
            return False
        spread[0] = 0
        for i in range(1, 1 << bits if width > 1 else 0):  # i's bits, `width` apart
            spread[i] = spread[i >> 1] << width | i & 1
        side = (top + 1) / side
        for i in range(part.count):
            key = 0
            for c in range(width):
                value = (sketches[order[i] * width + c] - low[c]) * side
                step = <int32_t>max(min(value, top), <float>0)
                key = key << 1 | (spread[step] if width > 1 else step)
            keys[2 * i], keys[2 * i + 1] = key, order[i]
        return True


cdef inline Part lower_half(Part part) noexcept nogil:
    return Part(part.start, (part.count + RUN - 1) // RUN // 2 * RUN)


cdef inline Part upper_half(Part part) noexcept nogil:
    return Part(part.start + lower_half(part).count, part.count - lower_half(part).count)


cdef inline void project(
    uint64_t* items, Py_ssize_t count, const float* sketches, Py_ssize_t width, const float* axis
) noexcept nogil:
    cdef Py_ssize_t i
    cdef uint32_t row
    for i in range(count):
        prefetch(sketches + <uint32_t>items[min(i + 16, count - 1)] * width)
        row = items[i]
        items[i] = <uint64_t>ordered_bits(dot_fours(sketches + row * width, axis, width // 4)) << 32
        items[i] |= row
