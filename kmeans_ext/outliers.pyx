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
from libc.stdint cimport int32_t, int64_t, uint8_t

from quantile cimport Weighted, quantile
from rows cimport (
    Centers, Row, Rows, copy_row, describe_rows, ordered_norm, read_row, reference_distance,
    value_at
)
from summing cimport add_row

cdef enum:
    # Fewer rows say little about their spread, and get at least the common threshold.
    SMALL_CLUSTER = 12

# The cube root of a squared distance is close to normal in any number of columns (Wilson and
# Hilferty). This many deviations out, only about 1 in 30,000 Gaussian rows is an outlier.
cdef double OUTLIER_DEVIATIONS = 4
# As a share of the median: rows that all lie at one distance are not outliers by rounding.
cdef double LEAST_DEVIATION = 0.03
# Covers the rounding of two reference distances, sparse ones included.
cdef double SHELL_MARGIN = 1e-6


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

    `members` lists them by rising distance `radii` from one anchor point. A row within the
    threshold of a centre has a radius within the threshold of the centre's, so only that shell is
    searched. `sums + errors` is the sum of the rows still waiting, to twice float64's precision.
    """

    cdef object points
    cdef Rows rows
    cdef const int64_t[::1] members
    cdef const double[::1] radii, anchor
    cdef uint8_t[::1] waiting
    cdef double[::1] sums, errors, buffer
    cdef double threshold, slack
    cdef bint single
    cdef Py_ssize_t first, summed, work
    cdef readonly Py_ssize_t count

    def __init__(
        self, points, const int64_t[::1] members, const double[::1] radii,
        const double[::1] anchor, double threshold, bint single,
    ):
        """`single` rounds centres to float32 before rows are tested against them."""
        self.points, self.rows = points, describe_rows(points)
        self.members, self.radii, self.anchor = members, radii, anchor
        self.threshold, self.single, self.count = threshold, single, members.shape[0]
        self.slack = sqrt(ordered_norm(&anchor[0], anchor.shape[0])) if self.rows.sparse else 0
        self.waiting = np.zeros(self.rows.n_rows, np.uint8)
        self.sums, self.errors = np.zeros((2, self.rows.n_columns))
        self.buffer = np.empty(2 * self.rows.longest + 1)

    def start_clusters(self, Py_ssize_t budget, double[:, ::1] centers):
        """Fill `centers` until B is empty or about `budget` values are read; return how many."""
        cdef Py_ssize_t made = 0
        self.work = 0
        with nogil:
            while self.summed < self.members.shape[0] and self.work < budget:
                self.move(self.members[self.summed], True)
                self.summed += 1
            while self.count > 0 and made < centers.shape[0] and self.work < budget:
                self.start_cluster(&centers[made, 0])
                made += 1
        return made

    cdef void start_cluster(self, double* center) noexcept nogil:
        cdef Py_ssize_t c, before = self.count
        cdef Row row
        for c in range(self.rows.n_columns):
            center[c] = (self.sums[c] + self.errors[c]) / self.count
            if self.single:
                center[c] = <float>center[c]
        self.gather(center)
        if self.count == before:
            while not self.waiting[self.first]:
                self.first += 1
            row = read_row(&self.rows, self.first, &self.buffer[0])
            copy_row(&row, center, self.rows.n_columns)
            self.move(self.first, False)
            self.gather(center)

    cdef void gather(self, const double* center) noexcept nogil:
        """Take the rows within the threshold of `center` out of B."""
        cdef Py_ssize_t d = self.rows.n_columns, low = 0, high = self.members.shape[0], at
        cdef double norm = ordered_norm(center, d), radius = 0, reach
        cdef Centers centers = Centers(1, d, center, &norm)
        cdef Row row
        for at in range(d):
            radius += (center[at] - self.anchor[at]) ** 2
        radius = sqrt(radius)
        reach = self.threshold + SHELL_MARGIN * (self.threshold + radius + self.slack)
        while low < high:
            at = (low + high) // 2
            low, high = (at + 1, high) if self.radii[at] < radius - reach else (low, at)
        self.work += d
        for at in range(low, self.members.shape[0]):
            if self.radii[at] > radius + reach:
                break
            self.work += 1
            if self.waiting[self.members[at]]:
                row = read_row(&self.rows, self.members[at], &self.buffer[0])
                self.work += row.count + 8
                if not is_outlier(reference_distance(&row, &centers, 0), self.threshold):
                    self.move(self.members[at], False)

    cdef void move(self, Py_ssize_t i, bint entering) noexcept nogil:
        """Put row i into B or take it out."""
        cdef Row row = read_row(&self.rows, i, &self.buffer[0])
        add_row(&self.sums[0], &self.errors[0], &row, 1 if entering else -1)
        self.waiting[i] = entering
        self.count -= not entering
        self.work += row.count + 8
