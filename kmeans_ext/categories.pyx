"""The passes over a table's rows: count categories, sum their equations, write points.

A column of categories is a row of `codes`, where 0 is a blank. Callers keep every code inside
its table. Each sum is made by one thread in row order, so the thread count cannot change it.
"""

from cython cimport floating
from cython.parallel cimport prange
from libc.stdint cimport int32_t, int64_t

cdef enum:
    # A block of output rows stays in the first-level cache while each column is written to it.
    WRITE_BLOCK = 64
    # Independent partial sums, which the compiler turns into vectors.
    LANES = 8


def tally(
    const int32_t[::1] codes,
    const double[::1] weights,
    double[::1] totals,  # out, zeroed: each code's weight
    int64_t[::1] first_rows,  # out: each code's first row, untouched if it has none
):
    cdef Py_ssize_t row
    with nogil:
        for row in range(codes.shape[0] - 1, -1, -1):
            totals[codes[row]] += weights[row]
            first_rows[codes[row]] = row


def add_category_sums(
    const int32_t[::1] own,  # the column being solved
    const int32_t[:, ::1] codes,
    const int64_t[::1] starts,  # column j's indicators are sums[starts[j]:starts[j + 1]]
    const float[:, ::1] numbers,
    const double[::1] weights,
    Py_ssize_t start,
    Py_ssize_t stop,
    double[:, ::1] sums,  # in and out: (indicators, then numbers) × own codes
    int threads,
):
    """Add rows start..stop to each own category's sums over all columns.

    Codes past the end of their table share its last entry.
    """
    cdef Py_ssize_t n_coded = codes.shape[0], n_own = sums.shape[1], j
    if start >= stop:
        return
    for j in prange(
        n_coded + numbers.shape[0], nogil=True, num_threads=threads, schedule="dynamic"
    ):
        if j < n_coded:
            count_pairs(
                &own[start], n_own, &codes[j, start], starts[j + 1] - starts[j],
                &weights[start], stop - start, &sums[starts[j], 0],
            )
        else:
            sum_numbers(
                &own[start], n_own, &numbers[j - n_coded, start],
                &weights[start], stop - start, &sums[starts[n_coded] + j - n_coded, 0],
            )


cdef void count_pairs(
    const int32_t* own, Py_ssize_t n_own, const int32_t* other, Py_ssize_t n_other,
    const double* weights, Py_ssize_t n_rows, double* sums,
) noexcept nogil:
    cdef Py_ssize_t row
    for row in range(n_rows):
        sums[min(other[row], n_other - 1) * n_own + min(own[row], n_own - 1)] += weights[row]


cdef void sum_numbers(
    const int32_t* own, Py_ssize_t n_own, const float* numbers,
    const double* weights, Py_ssize_t n_rows, double* sums,
) noexcept nogil:
    cdef Py_ssize_t row
    for row in range(n_rows):
        sums[min(own[row], n_own - 1)] += weights[row] * numbers[row]


def add_products(
    const float[:, ::1] numbers,
    const double[::1] weights,
    Py_ssize_t own,
    Py_ssize_t start,
    Py_ssize_t stop,
    double[::1] products,  # in and out: one for each of the columns 0..own
    int threads,
):
    """Add the weighted products of column `own` with the columns up to it, rows start..stop."""
    cdef Py_ssize_t j
    if start >= stop:
        return
    for j in prange(own + 1, nogil=True, num_threads=threads, schedule="static"):
        products[j] += weighted_dot(
            &numbers[own, start], &numbers[j, start], &weights[start], stop - start
        )


cdef double weighted_dot(
    const float* left, const float* right, const double* weights, Py_ssize_t n_rows
) noexcept nogil:
    cdef double[LANES] partial
    cdef double total = 0
    cdef Py_ssize_t block, lane, row
    for lane in range(LANES):
        partial[lane] = 0
    for block in range(n_rows // LANES):
        for lane in range(LANES):
            row = block * LANES + lane
            partial[lane] += weights[row] * (left[row] * right[row])
    for row in range(n_rows - n_rows % LANES, n_rows):
        total += weights[row] * (left[row] * right[row])
    for lane in range(LANES):
        total += partial[lane]
    return total


def write_points(
    const int32_t[:, ::1] codes,
    const float[::1] coordinates,  # every column's table of codes × axes, end to end
    const int64_t[:, ::1] layout,  # for each row of codes: table start, axes, first place
    const floating[:, ::1] numbers,
    const int64_t[::1] places,  # for each row of numbers: its place in a point
    floating[:, ::1] points,  # out
    int threads,
):
    cdef Py_ssize_t n_rows = points.shape[0], block, start, stop, j, row
    for block in prange(
        (n_rows + WRITE_BLOCK - 1) // WRITE_BLOCK,
        nogil=True, num_threads=threads, schedule="static",
    ):
        start = block * WRITE_BLOCK
        stop = min(start + WRITE_BLOCK, n_rows)
        for j in range(codes.shape[0]):
            copy_coordinates(
                &codes[j, start], stop - start, &coordinates[layout[j, 0]], layout[j, 1],
                &points[start, layout[j, 2]], points.shape[1],
            )
        for j in range(numbers.shape[0]):
            for row in range(start, stop):
                points[row, places[j]] = numbers[j, row]


cdef inline void copy_coordinates(
    const int32_t* codes, Py_ssize_t n_rows, const float* table, Py_ssize_t n_axes,
    floating* points, Py_ssize_t width,
) noexcept nogil:
    cdef Py_ssize_t row, axis
    for row in range(n_rows):
        for axis in range(n_axes):
            points[row * width + axis] = table[codes[row] * n_axes + axis]
