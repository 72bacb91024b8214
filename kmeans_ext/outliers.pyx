"""The outlier-threshold test: a row at the threshold or farther from its centre is an outlier.

The test is that of Chadha and Kumar (2014), whose k-means needs no K: rows that are outliers to
every centre start new clusters.

The threshold is the user's in `cluster_by_threshold`. The K search and `Clustering.outliers`
learn theirs from the distances themselves. Thresholds are never squared here, so
a tiny one cannot underflow.
"""

import numpy as np

cimport cython
from libc.float cimport DBL_MIN
from libc.math cimport cbrt, sqrt
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t
from libc.string cimport memmove

from lanes cimport lowest_bit
from quantile cimport Weighted, quantile
from rows cimport (
    Centers, Row, Rows, center_norm, copy_row, dense_distance, describe_rows, make_unit, read_row,
    reference_distance, value_at
)
from summing cimport add_row

cdef enum:
    # Fewer rows say little about their spread, and get at least the common threshold.
    SMALL_CLUSTER = 12
    # A new anchor costs about as much as looking at each waiting row this many times.
    ANCHOR_COST = 4

SMALL_CLUSTER_ROWS = SMALL_CLUSTER

# The cube root of a squared distance is close to normal in any number of columns (Wilson and
# Hilferty). This many deviations out, only about 1 in 30,000 Gaussian rows is an outlier.
cdef double OUTLIER_DEVIATIONS = 4
# As a share of the median: rows that all lie at one distance are not outliers by rounding.
cdef double LEAST_DEVIATION = 0.03
# Covers the rounding of two reference distances, sparse ones included.
cdef double REACH_MARGIN = 1e-5


cdef inline bint is_outlier(double squared, double threshold) noexcept nogil:
    return sqrt(squared) >= threshold


def flag_outliers(
    const double[::1] squared, const int32_t[::1] labels, const double[::1] thresholds,
    uint8_t[::1] out,
):
    """Test each squared distance against the threshold of its row's cluster."""
    cdef Py_ssize_t i
    with nogil:
        for i in range(squared.shape[0]):
            out[i] = is_outlier(squared[i], thresholds[labels[i]])


cdef double learn_threshold(Weighted* items, Py_ssize_t count) noexcept nogil:
    """The threshold for some squared distances. Up to a quarter of them may be outliers."""
    cdef double middle = cbrt(quantile(items, count, 0.5))
    cdef double deviation = (cbrt(quantile(items, count, 0.75)) - middle) / 0.6745
    if deviation == 0:  # most rows are alike, as in a table of categories
        deviation = (cbrt(quantile(items, count, 0.95)) - middle) / 1.645
    # Few rows give a noisy deviation, so the threshold moves out, as Student's t does.
    deviation = max(deviation, LEAST_DEVIATION * middle)
    deviation *= (1 + <double>SMALL_CLUSTER / max(count, 1))
    return max((middle + OUTLIER_DEVIATIONS * deviation) ** 1.5, DBL_MIN)


def learn_thresholds(
    const int32_t[::1] labels, const double[::1] squared, const double[::1] weights,
    double[::1] thresholds,  # out
):
    """Learn each cluster's threshold from a sample of its rows. `weights` may be None."""
    cdef Py_ssize_t n = labels.shape[0], k = thresholds.shape[0], i, j, start = 0
    cdef double[::1] room = np.empty(2 * n + 2)
    cdef Py_ssize_t[::1] ends = np.zeros(k + 1, np.intp)
    cdef Weighted* items = <Weighted*>&room[0]
    cdef bint weighted = weights is not None, any_small = False
    cdef double common
    with nogil:
        for i in range(n):
            ends[labels[i] + 1] += not weighted or weights[i] > 0
        for j in range(k):
            ends[j + 1] += ends[j]
        for i in range(n):
            if not weighted or weights[i] > 0:
                items[ends[labels[i]]] = Weighted(squared[i], weights[i] if weighted else 1)
                ends[labels[i]] += 1
        for j in range(k):
            thresholds[j] = learn_threshold(items + start, ends[j] - start)
            any_small |= ends[j] - start < SMALL_CLUSTER
            start = ends[j]
        if any_small:
            common, start = learn_threshold(items, start), 0
            for j in range(k):
                if ends[j] - start < SMALL_CLUSTER:
                    thresholds[j] = max(thresholds[j], common)
                start = ends[j]


def sum_attributes(points, Py_ssize_t start, double[::1] out):
    """The sum of each of the rows start, start + 1, ..., in column order."""
    cdef Rows rows = describe_rows(points)
    cdef double[::1] buffer = np.empty(2 * rows.longest + 1)
    cdef Py_ssize_t at, c
    cdef Row row
    with nogil:
        for at in range(out.shape[0]):
            row = read_row(&rows, start + at, &buffer[0])
            out[at] = 0
            for c in range(row.count):
                out[at] += value_at(&row, c)


@cython.final
cdef class Leftovers:
    """The set B of the published algorithm: rows that are outliers to every centre so far.

    A new centre is their mean or, if that is near none of them, the first of them. Two lists keep
    either from being measured against all the rows:

    - Rows are listed by their distance from an anchor, which was once the mean. A row within the
      threshold of the mean is within that, plus the mean's drift, of the anchor.
    - For each of the next few first rows, the screen has marked the rows that may be near it.

    `sums + errors` is the sum of the rows still waiting, to twice float64's precision.
    """

    cdef object points
    cdef Rows rows
    cdef uint8_t[::1] waiting
    cdef double[::1] sums, errors, buffer, unit
    cdef double threshold
    cdef bint single
    cdef Py_ssize_t work, wasted
    cdef const double[::1] anchor, radii
    cdef const int64_t[::1] by_radius, firsts
    cdef const uint32_t[:, ::1] marks
    cdef Py_ssize_t next_first, mark_rows
    cdef readonly Py_ssize_t count

    def __init__(self, points, uint8_t[::1] waiting, double threshold, bint single):
        """`waiting` starts at zero. `single` rounds centres to float32 before they are tested."""
        self.points, self.rows, self.waiting = points, describe_rows(points), waiting
        self.threshold, self.single = threshold, single
        self.sums, self.errors, self.unit = np.zeros((3, self.rows.n_columns))
        self.buffer = np.empty(2 * self.rows.longest + 1)
        self.firsts = np.zeros(0, np.int64)

    def add(self, const int64_t[::1] members):
        cdef Py_ssize_t at
        with nogil:
            for at in range(members.shape[0]):
                self.move(members[at], True)

    def mean(self, double[::1] out):
        """As the next centre would be measured."""
        cdef const double* center = self.place_at_mean(&out[0])
        memmove(&out[0], center, self.rows.n_columns * sizeof(double))

    def set_anchor(
        self, const double[::1] anchor, const int64_t[::1] by_radius, const double[::1] radii
    ):
        self.anchor, self.by_radius, self.radii, self.wasted = anchor, by_radius, radii, 0

    def set_firsts(self, const int64_t[::1] firsts, const uint32_t[:, ::1] marks, int mark_rows):
        """Bit b of marks[f, w] is row w x mark_rows + b, for firsts[f]."""
        self.firsts, self.marks, self.mark_rows, self.next_first = firsts, marks, mark_rows, 0

    @property
    def needs_anchor(self):
        """Whether the drift has cost as much as a new anchor would."""
        return self.wasted > ANCHOR_COST * self.count

    @property
    def needs_firsts(self):
        return not self.find_first()

    def start_clusters(self, Py_ssize_t budget, double[:, ::1] centers):
        """Return how many `centers` it fills before `budget` is spent or a list is needed."""
        cdef Py_ssize_t made = 0
        self.work = 0
        with nogil:
            while made < centers.shape[0] and self.work < budget and self.find_first():
                self.start_cluster(&centers[made, 0])
                made += 1
                if self.wasted > ANCHOR_COST * self.count:
                    break
        return made

    cdef bint find_first(self) noexcept nogil:
        while self.next_first < self.firsts.shape[0]:
            if self.waiting[self.firsts[self.next_first]]:
                return True
            self.next_first += 1
        return False

    cdef const double* as_measured(self, double* center) noexcept nogil:
        """Round a centre as the result holds it, and return what distances are measured to."""
        cdef Py_ssize_t c, d = self.rows.n_columns
        if self.rows.unit:
            make_unit(center, d)
        for c in range(d if self.single else 0):
            center[c] = <float>center[c]
        if not self.rows.unit:
            return center
        memmove(&self.unit[0], center, d * sizeof(double))
        make_unit(&self.unit[0], d)
        return &self.unit[0]

    cdef const double* place_at_mean(self, double* center) noexcept nogil:
        cdef Py_ssize_t c
        for c in range(self.rows.n_columns):
            center[c] = (self.sums[c] + self.errors[c]) / self.count
        return self.as_measured(center)

    cdef void start_cluster(self, double* center) noexcept nogil:
        cdef Py_ssize_t d = self.rows.n_columns, before = self.count, at, first
        cdef double norm[2]
        cdef Centers centers = Centers(1, d, self.place_at_mean(center), &norm[0])
        cdef double reach = sqrt(dense_distance(centers.values, &self.anchor[0], d))
        reach += self.threshold
        cdef uint32_t marks
        cdef Row row
        self.work += 4 * d
        if self.rows.sparse:
            center_norm(centers.values, d, norm)
        # Rows that cancel out have a mean with no direction.
        if not self.rows.unit or dense_distance(centers.values, NULL, d) > 0:
            for at in range(self.by_radius.shape[0]):
                if self.radii[at] > reach * (1 + REACH_MARGIN):
                    break
                self.wasted += 1
                self.gather(self.by_radius[at], &centers)
        if self.count < before:
            return
        first = self.firsts[self.next_first]
        row = read_row(&self.rows, first, &self.buffer[0])
        copy_row(&row, center, d)
        centers.values = self.as_measured(center)
        if self.rows.sparse:
            center_norm(centers.values, d, norm)
        self.move(first, False)
        self.work += self.marks.shape[1]
        for at in range(first // self.mark_rows, self.marks.shape[1]):
            marks = self.marks[self.next_first, at]
            while marks:
                self.gather(at * self.mark_rows + lowest_bit(marks), &centers)
                marks &= marks - 1

    cdef inline void gather(self, Py_ssize_t i, const Centers* center) noexcept nogil:
        """Take row i out of B unless it is an outlier to this centre."""
        cdef Row row
        self.work += 1
        if self.waiting[i]:
            row = read_row(&self.rows, i, &self.buffer[0])
            self.work += row.count + 8
            if not is_outlier(reference_distance(&row, center, 0), self.threshold):
                self.move(i, False)

    cdef void move(self, Py_ssize_t i, bint entering) noexcept nogil:
        """Put row i into B or take it out."""
        cdef Row row = read_row(&self.rows, i, &self.buffer[0])
        add_row(&self.sums[0], &self.errors[0], &row, 1 if entering else -1)
        self.waiting[i] = entering
        self.count += 1 if entering else -1
        self.work += row.count + 8
