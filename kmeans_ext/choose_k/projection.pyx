"""Products of rows with a narrow matrix, for projecting the K search's sample.

Sums run in column order or in row order, so results depend on neither threads nor a BLAS.
Dense rows are taken relative to `origin`, which keeps the digits of data far from zero. Sparse
rows are taken as they are.
"""

from cython.parallel cimport prange, threadid
from libc.stdint cimport int32_t, int64_t

from rows cimport Row, Rows, column_at, describe_rows, read_row, reserve_row_buffers, value_at


cdef inline double entry(const Row* row, Py_ssize_t at, const double* origin) noexcept nogil:
    return value_at(row, at) - (origin[at] if row.columns == NULL else 0)


cdef inline void add_multiple(
    double* total, const double* values, double factor, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(count):
        total[j] += factor * values[j]


cdef void multiply_row(
    Row row, const double* origin, const double* basis, Py_ssize_t width, double* out
) noexcept nogil:
    cdef Py_ssize_t at
    for at in range(row.count):
        add_multiple(out, basis + column_at(&row, at) * width, entry(&row, at, origin), width)


def add_products(
    points, const double[::1] origin, Py_ssize_t start, const double[:, ::1] basis, int threads,
    double[:, ::1] out,
):
    """Add rows start, start + 1, ... times `basis` to `out`."""
    cdef Rows rows = describe_rows(points)
    cdef list owner = []
    cdef double** buffers = reserve_row_buffers(owner, &rows, threads, 1)
    cdef Py_ssize_t at
    for at in prange(out.shape[0], nogil=True, num_threads=threads, schedule="static"):
        multiply_row(
            read_row(&rows, start + at, buffers[threadid()]), &origin[0], &basis[0, 0],
            basis.shape[1], &out[at, 0],
        )


def add_transposed_products(
    points, const double[::1] origin, Py_ssize_t start, const double[:, ::1] factors,
    double[:, ::1] out,
):
    """Add the transpose of rows start, start + 1, ... times `factors` to `out`."""
    cdef Rows rows = describe_rows(points)
    cdef list owner = []
    cdef double* buffer = reserve_row_buffers(owner, &rows, 1, 1)[0]
    cdef Py_ssize_t i, at
    cdef Row row
    with nogil:
        for i in range(factors.shape[0]):
            row = read_row(&rows, start + i, buffer)
            for at in range(row.count):
                add_multiple(
                    &out[column_at(&row, at), 0], &factors[i, 0], entry(&row, at, &origin[0]),
                    factors.shape[1],
                )


def add_by_label(
    points, const double[::1] origin, const int64_t[::1] indices, const int32_t[::1] labels,
    const double[::1] factors, double[:, ::1] out,
):
    """Add row indices[i] times factors[i] to out[labels[i]], for every i."""
    cdef Rows rows = describe_rows(points)
    cdef list owner = []
    cdef double* buffer = reserve_row_buffers(owner, &rows, 1, 1)[0]
    cdef Py_ssize_t i, at
    cdef Row row
    with nogil:
        for i in range(indices.shape[0]):
            row = read_row(&rows, indices[i], buffer)
            for at in range(row.count):
                out[labels[i], column_at(&row, at)] += factors[i] * entry(&row, at, &origin[0])
