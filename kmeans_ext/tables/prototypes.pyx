"""Prototypes, the means of small groups of rows, and blanks filled from them.

A blank is a NaN, and a row is compared with a mean only on the axes that it has. Nothing here is
random, so neither the order of the rows nor that of the axes matters. One task handles a row
from start to end, so its result depends on no other row and on no thread count.
"""

cimport cython
from libc.math cimport INFINITY, exp, isnan
from libc.stdint cimport int32_t
from libc.string cimport memcpy, memset

from lanes cimport LANES, lanes, load, mul, splat, store, sub
from memory cimport address_of, reserve
from tasks cimport Task, run_tasks

cpdef enum:
    MAX_PROTOTYPES = 48  # a whole number of vectors

cdef enum:
    # Rounds that turn a split towards the principal axis, and then move it by two-means.
    POWER_ROUNDS = 2
    MEANS_ROUNDS = 2
    BLOCK_ROWS = 64

# On an axis where a group's rows are blank, its parent's mean stands in for up to this many.
cdef double PARENT_ROWS = 0.5
# A lighter group is not split, since a part would be a single row.
cdef double LEAST_SPLIT_ROWS = 4
# A prototype that scores this far below the best has no chance worth adding up.
cdef float HOPELESS = 16
# Squares of offsets up to this size add up within float32.
cdef double FARTHEST = 1e15


cdef inline double dot(const double* left, const double* right, Py_ssize_t count) noexcept nogil:
    cdef double even = 0, odd = 0
    cdef Py_ssize_t at
    for at in range(count // 2):
        even += left[2 * at] * right[2 * at]
        odd += left[2 * at + 1] * right[2 * at + 1]
    return even + odd + (left[count - 1] * right[count - 1] if count % 2 else 0)


cdef inline void add_multiple(
    double* total, const double* values, double factor, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t at
    for at in range(count):
        total[at] += factor * values[at]


@cython.final
cdef class Splitter:
    """Groups rows by splitting, again and again, the group with the largest squared error.

    Group g holds the rows order[starts[g]:stops[g]], and offsets[i] is row i less its group's
    mean, or 0 where the row is blank.
    """

    cdef const double[:, ::1] rows
    cdef const double[::1] weights
    cdef double[:, ::1] means
    cdef list owner
    cdef Py_ssize_t width
    cdef Py_ssize_t* order
    cdef double* offsets
    cdef double* scratch  # four rows
    cdef Py_ssize_t[MAX_PROTOTYPES] starts, stops, farthest
    cdef double[MAX_PROTOTYPES] errors

    def __init__(self, const double[:, ::1] rows, const double[::1] weights, double[:, ::1] means):
        """There is a row, all weights are positive, and `means` is zeroed for the groups wanted."""
        self.rows, self.weights, self.means = rows, weights, means
        self.owner, self.width = [], rows.shape[1]
        self.order = <Py_ssize_t*>reserve(self.owner, rows.shape[0] * sizeof(Py_ssize_t))
        self.offsets = <double*>reserve(self.owner, rows.shape[0] * self.width * sizeof(double))
        self.scratch = <double*>reserve(self.owner, 4 * self.width * sizeof(double))

    def split(self, int32_t[::1] labels):
        """Write each row's group and each group's mean, and return the number of groups."""
        cdef Py_ssize_t at, group, worst, count = 1
        with nogil:
            for at in range(self.rows.shape[0]):
                self.order[at] = at
            self.settle(0, 0, self.rows.shape[0])
            while count < min(self.means.shape[0], MAX_PROTOTYPES):
                worst = 0
                for group in range(count):
                    worst = group if self.errors[group] > self.errors[worst] else worst
                if not self.errors[worst] > 0:
                    break
                count += self.halve(worst, count)
            for group in range(count):
                for at in range(self.starts[group], self.stops[group]):
                    labels[self.order[at]] = group
        return count

    def regroup(self, const int32_t[::1] labels, Py_ssize_t count):
        """Move the first `count` means to the rows that now have their labels."""
        cdef Py_ssize_t row, group, start, stop = 0
        with nogil:
            for group in range(count):
                start = stop
                for row in range(labels.shape[0]):
                    if labels[row] == group:
                        self.order[stop] = row
                        stop += 1
                self.move_mean(start, stop, &self.means[group, 0])

    cdef double move_mean(self, Py_ssize_t start, Py_ssize_t stop, double* mean) noexcept nogil:
        """Turn a parent's mean into that of some rows, and return their weight."""
        cdef double* sums = self.scratch + 2 * self.width
        cdef double* counts = sums + self.width
        cdef const double* row
        cdef double weight, value, total = 0
        cdef Py_ssize_t at, axis
        memset(sums, 0, 2 * self.width * sizeof(double))
        for at in range(start, stop):
            row, weight = &self.rows[self.order[at], 0], self.weights[self.order[at]]
            total += weight
            for axis in range(self.width):
                value = row[axis]
                sums[axis] += weight * (value if value == value else 0)
                counts[axis] += weight if value == value else 0
        for axis in range(self.width):
            if counts[axis] > 0:
                weight = PARENT_ROWS * (1 - counts[axis] / total)
                mean[axis] = (sums[axis] + weight * mean[axis]) / (counts[axis] + weight)
        return total

    cdef void settle(self, Py_ssize_t group, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        """Give a group these rows. Its mean is still its parent's."""
        cdef double* mean = &self.means[group, 0]
        cdef double* offset
        cdef double value, squared, largest = -1, error = 0
        cdef double weight = self.move_mean(start, stop, mean)
        cdef Py_ssize_t at, axis, row
        for at in range(start, stop):
            row = self.order[at]
            offset = self.offsets + row * self.width
            for axis in range(self.width):
                value = self.rows[row, axis] - mean[axis]
                offset[axis] = value if value == value else 0
            squared = dot(offset, offset, self.width)
            error += self.weights[row] * squared
            if squared > largest:
                largest, self.farthest[group] = squared, row
        self.starts[group], self.stops[group] = start, stop
        self.errors[group] = error if weight >= LEAST_SPLIT_ROWS else 0

    cdef bint halve(self, Py_ssize_t group, Py_ssize_t new) noexcept nogil:
        """Whether the group could be split in two. If not, it is never tried again."""
        cdef Py_ssize_t at, axis, n_bytes = self.width * sizeof(double)
        cdef Py_ssize_t start = self.starts[group], stop = self.stops[group]
        cdef double* first = self.scratch
        cdef double* second = first + self.width
        cdef double* offset
        cdef double length
        memcpy(first, self.offsets + self.farthest[group] * self.width, n_bytes)
        for _ in range(POWER_ROUNDS):
            length = dot(first, first, self.width) ** 0.5 * self.errors[group]
            memset(second, 0, n_bytes)
            for at in range(start, stop):
                offset = self.offsets + self.order[at] * self.width
                add_multiple(
                    second, offset,
                    self.weights[self.order[at]] * dot(offset, first, self.width) / length,
                    self.width,
                )
            memcpy(first, second, n_bytes)
        for axis in range(self.width):
            first[axis], second[axis] = (
                self.means[group, axis] + first[axis], self.means[group, axis] - first[axis]
            )
        cdef Py_ssize_t middle = self.partition(start, stop, first, second)
        for _ in range(MEANS_ROUNDS):
            memcpy(first, &self.means[group, 0], n_bytes)
            memcpy(second, first, n_bytes)
            self.move_mean(start, middle, first)
            self.move_mean(middle, stop, second)
            middle = self.partition(start, stop, first, second)
        if middle == start or middle == stop:
            self.errors[group] = 0
            return False
        memcpy(&self.means[new, 0], &self.means[group, 0], n_bytes)
        self.settle(group, start, middle)
        self.settle(new, middle, stop)
        return True

    cdef Py_ssize_t partition(
        self, Py_ssize_t start, Py_ssize_t stop, const double* first, const double* second
    ) noexcept nogil:
        """Put the rows that are nearer to `first` in front, and return where the rest begin."""
        cdef double* gap = self.scratch + 2 * self.width
        cdef double* offset = gap + self.width
        cdef double value
        cdef Py_ssize_t at, axis, row, middle = start
        for axis in range(self.width):
            gap[axis] = first[axis] - second[axis]
        for at in range(start, stop):
            row = self.order[at]
            for axis in range(self.width):
                value = 2 * self.rows[row, axis] - first[axis] - second[axis]
                offset[axis] = value if value == value else 0
            if dot(offset, gap, self.width) > 0:
                self.order[at], self.order[middle] = self.order[middle], row
                middle += 1
        return middle


@cython.final
cdef class Filler:
    """Compares C-contiguous float32 or float64 points with prototypes.

    A prototype's score is its log size, less its squared distance to (point - origin) * scale.
    """

    cdef const double[::1] origin, scale
    cdef const float[:, ::1] means  # axes × MAX_PROTOTYPES
    cdef const float[::1] log_sizes  # -inf for a prototype that is not there
    cdef const float[:, ::1] closeness  # of each two prototypes, from 0 to 1
    cdef Py_ssize_t count, n_rows, width
    cdef void* points
    cdef bint wide

    def __init__(self, points, origin, scale, means, log_sizes, closeness):
        self.origin, self.scale, self.means = origin, scale, means
        self.log_sizes, self.closeness, self.count = log_sizes, closeness, len(closeness)
        self.points, self.wide = <void*>address_of(points), points.itemsize == 8
        self.n_rows, self.width = points.shape

    def label(self, int32_t[::1] labels):
        """Write each row's best prototype."""
        cdef float[MAX_PROTOTYPES] scores
        cdef Py_ssize_t row
        with nogil:
            for row in range(self.n_rows):
                labels[row] = self.score(row, scores)

    def fill(self, int threads):
        """Replace every blank in the points."""
        with nogil:
            run_tasks(
                <Task>Filler.fill_block, <void*>self,
                (self.n_rows + BLOCK_ROWS - 1) // BLOCK_ROWS, threads,
            )

    cdef inline double value(self, Py_ssize_t row, Py_ssize_t axis) noexcept nogil:
        cdef Py_ssize_t at = row * self.width + axis
        return (<double*>self.points)[at] if self.wide else (<float*>self.points)[at]

    cdef Py_ssize_t score(self, Py_ssize_t row, float* scores) noexcept nogil:
        cdef lanes[MAX_PROTOTYPES] totals  # the first few, which stay in registers
        cdef lanes offset, gap
        cdef Py_ssize_t axis, at, best = 0
        cdef double value
        for at in range(MAX_PROTOTYPES // LANES):
            totals[at] = load(&self.log_sizes[at * LANES])
        for axis in range(self.width):
            value = (self.value(row, axis) - self.origin[axis]) * self.scale[axis]
            if not isnan(value):
                offset = splat(min(max(value, -FARTHEST), FARTHEST))
                for at in range(MAX_PROTOTYPES // LANES):
                    gap = sub(offset, load(&self.means[axis, at * LANES]))
                    totals[at] = sub(totals[at], mul(gap, gap))
        for at in range(MAX_PROTOTYPES // LANES):
            store(scores + at * LANES, totals[at])
        for at in range(self.count):
            best = at if scores[at] > scores[best] else best
        return best

    cdef bint fill_block(self, Py_ssize_t block, int thread) noexcept nogil:
        cdef Py_ssize_t row, axis
        for row in range(block * BLOCK_ROWS, min((block + 1) * BLOCK_ROWS, self.n_rows)):
            for axis in range(self.width):
                if isnan(self.value(row, axis)):
                    self.fill_row(row)
                    break
        return False

    cdef void fill_row(self, Py_ssize_t row) noexcept nogil:
        """Average the prototypes by their chances, around the spot where most chance gathers.

        A plain average would put a row that fits two distant groups halfway between them.
        """
        cdef float[MAX_PROTOTYPES] scores
        cdef double[MAX_PROTOTYPES] chances
        cdef Py_ssize_t[MAX_PROTOTYPES] likely
        cdef Py_ssize_t at, other, axis, n_likely = 0, peak = self.score(row, scores)
        cdef double total, most = -INFINITY
        for at in range(self.count):
            if at == peak or scores[peak] - scores[at] < HOPELESS:
                likely[n_likely] = at
                chances[n_likely] = 1 if at == peak else exp(scores[at] - scores[peak])
                n_likely += 1
        for at in range(n_likely):
            total = 0
            for other in range(n_likely):
                total += chances[other] * self.closeness[likely[at], likely[other]]
            if total > most:
                most, peak = total, likely[at]
        for at in range(n_likely):
            chances[at] *= self.closeness[peak, likely[at]] / most
        for axis in range(self.width):
            if isnan(self.value(row, axis)):
                total = 0
                for at in range(n_likely):
                    total += chances[at] * self.means[axis, likely[at]]
                total = self.origin[axis] + total / self.scale[axis]
                if self.wide:
                    (<double*>self.points)[row * self.width + axis] = total
                else:
                    (<float*>self.points)[row * self.width + axis] = total
