"""Find where typical rows lie and how far they spread, from a sample that may hold wild ones."""

from libc.math cimport INFINITY, fabs, sqrt

from memory cimport reserve
from quantile cimport Weighted, quantile
from rows cimport dense_distance

cdef enum:
    MEDIAN_ROWS = 31        # enough to ignore outliers
    COLUMNS = 64            # sorted side by side

# A row is wild if it lies this many times as far out as the median row.
cdef double WILD = 10
# The share of typical rows whose largest entry the narrowest integers must hold.
cdef double EXTENT_SHARE = 0.9


cdef void find_medians(const double[:, ::1] sample, double* medians) noexcept nogil:
    cdef double ranks[MEDIAN_ROWS][COLUMNS]
    cdef Py_ssize_t first, c, width, count = min(<Py_ssize_t>MEDIAN_ROWS, sample.shape[0])
    cdef int i, at
    cdef double low, high
    for first from 0 <= first < sample.shape[1] by COLUMNS:
        width = min(<Py_ssize_t>COLUMNS, sample.shape[1] - first)
        for i in range(count):
            for c in range(width):
                ranks[i][c] = sample[i * sample.shape[0] // count, first + c]
            for at in range(i, 0, -1):
                for c in range(width):
                    low, high = ranks[at - 1][c], ranks[at][c]
                    ranks[at - 1][c], ranks[at][c] = min(low, high), max(low, high)
        for c in range(width):
            medians[first + c] = ranks[count // 2][c]


def survey(const double[:, ::1] sample, double[::1] origin):  # origin: out
    """Return the largest offset among typical rows, and a usual size for their largest entry.

    Both are 0 if all rows are equal, and infinite if one is not finite.
    """
    cdef Py_ssize_t i, c, count = 0, n_typical = 0, d = sample.shape[1]
    cdef list owner = []
    cdef Weighted* lengths = <Weighted*>reserve(owner, 2 * sample.shape[0] * sizeof(Weighted))
    cdef Weighted* extents = lengths + sample.shape[0]
    cdef double length, extent, limit, radius = 0
    find_medians(sample, &origin[0])
    for i in range(sample.shape[0]):
        length = sqrt(dense_distance(&sample[i, 0], &origin[0], d))
        if not length < INFINITY:
            return INFINITY, INFINITY
        lengths[count], extents[i] = Weighted(length, 1), Weighted(length, 1)
        count += length > 0
    limit = WILD * quantile(lengths, count, 0.5)
    for i in range(sample.shape[0]):
        if 0 < extents[i].value <= limit:
            radius, extent = max(radius, extents[i].value), 0
            for c in range(d):
                extent = max(fabs(sample[i, c] - origin[c]), extent)
            extents[n_typical].value = extent
            n_typical += 1
    return radius, quantile(extents, n_typical, EXTENT_SHARE)
