"""Reference distances, and rows as the engine sees them. Nothing here is approximate."""

from cython cimport floating
from cython.parallel cimport prange, threadid
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t, int64_t

from rows cimport (
    Centers, Row, Rows, copy_row, describe_centers, describe_rows, ordered_norm, prefetch_row,
    read_row, reference_distance, reserve_row_buffers, rows_ahead
)

cdef enum:
    # Below this many products, starting threads costs more than it saves.
    THREADED_WORK = 1 << 16
    RUN_ROWS = 64


cdef inline int threads_for(Py_ssize_t n_distances, const Rows* rows, int threads) noexcept:
    return threads if n_distances * (rows.longest + 8) > THREADED_WORK else 1


def read_rows(points, const int64_t[::1] indices, double[:, ::1] out):
    """Write the chosen rows as dense doubles; as unit vectors for the cosine."""
    cdef Rows rows = describe_rows(points)
    cdef list owner = []
    cdef double* buffer = reserve_row_buffers(owner, &rows, 1)[0]
    cdef Py_ssize_t at
    cdef Row row
    with nogil:
        for at in range(indices.shape[0]):
            row = read_row(&rows, indices[at], buffer)
            copy_row(&row, &out[at, 0], rows.n_columns)


def center_norms(const double[:, ::1] centers, int threads, double[::1] out):
    """Squared lengths, as the reference distance for sparse rows sums them."""
    cdef Py_ssize_t j
    cdef int _threads = threads if centers.shape[0] * centers.shape[1] > THREADED_WORK else 1
    for j in prange(centers.shape[0], nogil=True, num_threads=_threads, schedule="static"):
        out[j] = ordered_norm(&centers[j, 0], centers.shape[1])


cdef void measure_own(
    Rows rows, Centers centers, Py_ssize_t first, Py_ssize_t count, const int32_t* labels,
    bint skip_blank, double* buffer, double* out,
) noexcept nogil:
    cdef Py_ssize_t at, ahead = rows_ahead(&rows)
    cdef Row row
    for at in range(count):
        prefetch_row(&rows, min(first + at + ahead, rows.n_rows - 1))
        row = read_row(&rows, first + at, buffer)
        out[at] = 0 if skip_blank and row.blank else reference_distance(&row, &centers, labels[at])


def own_distances(
    points, reference, Py_ssize_t start, const int32_t[::1] labels, bint skip_blank, int threads,
    double[::1] out,
):
    """Squared distances from rows start, start + 1, ... to the centres that `labels` names.

    With `skip_blank`, a row that has no direction under the cosine gets 0.
    """
    cdef Rows rows = describe_rows(points)
    cdef Centers centers = describe_centers(reference)
    cdef Py_ssize_t at, n = out.shape[0]
    cdef list owner = []
    threads = threads_for(n, &rows, threads)
    cdef double** buffers = reserve_row_buffers(owner, &rows, threads)
    for at in prange(0, n, RUN_ROWS, nogil=True, num_threads=threads, schedule="static"):
        measure_own(
            rows, centers, start + at, min(RUN_ROWS, n - at), &labels[at], skip_blank,
            buffers[threadid()], &out[at],
        )


cdef bint measure_all(
    const Rows* rows, const Centers* centers, Py_ssize_t i, bint squared, double* buffer,
    floating* out,
) noexcept nogil:
    cdef Row row = read_row(rows, i, buffer)
    cdef Py_ssize_t j
    cdef double distance, least = INFINITY
    for j in range(centers.count):
        distance = reference_distance(&row, centers, j)
        out[j] = distance if squared else distance / 2 if rows.unit else sqrt(distance)
        least = min(least, distance) if distance == distance else least
    return least < INFINITY


def all_distances(
    points, reference, Py_ssize_t start, bint squared, int threads, floating[:, ::1] out
):
    """Distances from rows start, start + 1, ... to all centres: squared, or as users see them.

    Return False if a row has no finite distance.
    """
    cdef Rows rows = describe_rows(points)
    cdef Centers centers = describe_centers(reference)
    cdef Py_ssize_t at, n = out.shape[0], n_sound = 0
    cdef list owner = []
    threads = min(n, threads_for(n * centers.count, &rows, threads))
    cdef double** buffers = reserve_row_buffers(owner, &rows, threads)
    for at in prange(n, nogil=True, num_threads=threads, schedule="static"):
        n_sound += measure_all(
            &rows, &centers, start + at, squared, buffers[threadid()], &out[at, 0]
        )
    return n_sound == n
