"""Random choices of rows that depend only on a key and on each row's number.

So any split of the rows into ranges, threads or chunks gives the same sample.
"""

from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t, uint64_t


cdef inline double chance(uint64_t key, uint64_t row) noexcept nogil:
    """A uniform number in (0, 1], by the SplitMix64 mixing function."""
    cdef uint64_t bits = key + row * 0x9E3779B97F4A7C15ULL
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9ULL
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBULL
    return <double><int64_t>((bits >> 11) + 1) * 2.0 ** -53


def draw_priorities(
    const double[::1] scales, const double[::1] weights, key, Py_ssize_t first_row, double floor,
    int64_t[::1] found, double[::1] priorities,  # out
):
    """List the rows of positive weight whose priority is above `floor`. Return how many.

    A priority is weight x scale / chance, or with no key the scale alone.
    """
    cdef Py_ssize_t at, count = 0
    cdef bint random = key is not None
    cdef uint64_t bits = key or 0
    cdef double mass, drawn = 1
    with nogil:
        for at in range(scales.shape[0]):
            mass = scales[at]
            if weights is not None:
                mass *= weights[at] if random else <double>(weights[at] > 0)
            if random:
                drawn = chance(bits, first_row + at)
            if mass > floor * drawn:
                found[count], priorities[count] = at, mass / drawn
                count += 1
    return count


def renumber(int32_t[::1] labels, const int32_t[::1] new_number):  # labels: in and out
    cdef Py_ssize_t at
    with nogil:
        for at in range(labels.shape[0]):
            labels[at] = new_number[labels[at]]


def group_rows(const int32_t[:] labels, int64_t[::1] order, int64_t[::1] sizes):  # two outs
    """A counting sort. `sizes` starts at zero."""
    cdef Py_ssize_t at, total = 0
    with nogil:
        for at in range(labels.shape[0]):
            sizes[labels[at]] += 1
        for at in range(sizes.shape[0]):
            sizes[at], total = total, total + sizes[at]
        for at in range(labels.shape[0]):
            order[sizes[labels[at]]] = at
            sizes[labels[at]] += 1
        for at in range(sizes.shape[0] - 1, 0, -1):
            sizes[at] -= sizes[at - 1]


def count_clusters(
    const int32_t[::1] labels, const double[::1] squared, const double[::1] weights,
    int64_t[:, ::1] counts, double[::1] masses,  # in and out
):
    """Add up each cluster's rows, those that pull on it, and their weight.

    A negative distance marks a row with no direction.
    """
    cdef Py_ssize_t at
    cdef double weight
    with nogil:
        for at in range(labels.shape[0]):
            weight = (1 if weights is None else weights[at]) * (squared[at] >= 0)
            counts[0, labels[at]] += 1
            counts[1, labels[at]] += weight > 0
            masses[labels[at]] += weight


def tally_clusters(
    const int32_t[::1] labels, const double[::1] squared, const double[::1] weights,
    const double[::1] shares, Py_ssize_t first_row,
    double[::1] errors, int64_t[::1] found,  # out
):
    """Add up each cluster's error, and list about shares[j] of its rows. Return how many."""
    cdef Py_ssize_t at, count = 0
    with nogil:
        for at in range(labels.shape[0]):
            errors[labels[at]] += fabs(squared[at]) * (1 if weights is None else weights[at])
            if shares is not None:
                found[count] = at
                count += chance(0, first_row + at) <= shares[labels[at]]
    return count


def draw_by_error(
    const int32_t[::1] labels, const double[::1] squared, const double[::1] weights, uint64_t key,
    double[::1] errors, double[::1] priorities, int64_t[::1] drawn,  # out, zero at first
):
    """Add up each cluster's error, and draw one of its rows, favouring those with more."""
    cdef Py_ssize_t i, j
    cdef double error, luck
    with nogil:
        for i in range(labels.shape[0]):
            j, luck = labels[i], chance(key, i)
            error = max(squared[i], 0) * (1 if weights is None else weights[i])
            errors[j] += error
            if error > priorities[j] * luck:
                priorities[j], drawn[j] = error / luck, i
