"""Reference distances, and rows as the engine sees them. Nothing here is approximate."""

from cython cimport floating
from cython.parallel cimport prange, threadid
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t

from lanes cimport (
    quad, quad_add, quad_load, quad_mul, quad_not_negative, quad_root, quad_splat, quad_store,
    quad_sub, quad_total
)
from rows cimport (
    ZERO_ROW_DISTANCE, Centers, Row, Rows, convert_row, copy_row, describe_centers, describe_rows,
    ordered_norm, prefetch_row, read_row, reference_distance, reserve_row_buffers, row_room,
    rows_ahead
)

cdef enum:
    # Below this many products, starting threads costs more than it saves.
    THREADED_WORK = 1 << 16
    RUN_ROWS = 64
    # A run of a distance table: its rows stay in the second-level cache.
    TABLE_ROWS = 16
    TABLE_VALUES = 1 << 14


cdef inline int threads_for(Py_ssize_t n_distances, const Rows* rows, int threads) noexcept:
    return threads if n_distances * (rows.longest + 8) > THREADED_WORK else 1


def read_rows(points, const int64_t[::1] indices, double[:, ::1] out):
    """Write the chosen rows as dense doubles; as unit vectors for the cosine."""
    cdef Rows rows = describe_rows(points)
    cdef list owner = []
    cdef double* buffer = reserve_row_buffers(owner, &rows, 1, 1)[0]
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
    bint skip_zero, double* buffer, double* out,
) noexcept nogil:
    cdef Py_ssize_t at, ahead = rows_ahead(&rows)
    cdef Row row
    for at in range(count):
        prefetch_row(&rows, min(first + at + ahead, rows.n_rows - 1))
        row = read_row(&rows, first + at, buffer)
        out[at] = 0 if skip_zero and row.zero else reference_distance(&row, &centers, labels[at])


def own_distances(
    points, reference, Py_ssize_t start, const int32_t[::1] labels, bint skip_zero, int threads,
    double[::1] out,
):
    """Squared distances from rows start, start + 1, ... to the centres that `labels` names.

    With `skip_zero`, a row that has no direction under the cosine gets 0.
    """
    cdef Rows rows = describe_rows(points)
    cdef Centers centers = describe_centers(reference)
    cdef Py_ssize_t at, n = out.shape[0]
    cdef list owner = []
    threads = threads_for(n, &rows, threads)
    cdef double** buffers = reserve_row_buffers(owner, &rows, threads, 1)
    for at in prange(0, n, RUN_ROWS, nogil=True, num_threads=threads, schedule="static"):
        measure_own(
            rows, centers, start + at, min(RUN_ROWS, n - at), &labels[at], skip_zero,
            buffers[threadid()], &out[at],
        )


cdef inline quad squared_gaps(double x, const double* four) noexcept nogil:
    cdef quad gaps = quad_sub(quad_splat(x), quad_load(four))
    return quad_mul(gaps, gaps)


cdef inline quad four_distances(const Row* row, const double* columns, quad norms) noexcept nogil:
    """`reference_distance` to four centres, stored column by column, with the same rounding."""
    cdef const double* x = <const double*>row.values
    cdef Py_ssize_t c, whole = row.count & ~7
    cdef quad sums[8]
    cdef quad four, total = quad_splat(0)
    cdef int t
    if row.zero:
        return quad_splat(ZERO_ROW_DISTANCE)
    if row.columns != NULL:
        for c in range(row.count):
            four = quad_load(columns + 4 * row.columns[c])
            total = quad_add(total, quad_mul(quad_splat(x[c]), four))
        total = quad_sub(quad_splat(row.norm), quad_add(total, total))
        return quad_not_negative(quad_add(total, norms))
    if whole:
        for t in range(8):
            sums[t] = squared_gaps(x[t], columns + 4 * t)
        for c in range(8, whole, 8):
            for t in range(8):
                sums[t] = quad_add(sums[t], squared_gaps(x[c + t], columns + 4 * (c + t)))
        total = quad_add(
            quad_add(quad_add(sums[0], sums[1]), quad_add(sums[2], sums[3])),
            quad_add(quad_add(sums[4], sums[5]), quad_add(sums[6], sums[7])),
        )
    for c in range(whole, row.count):
        total = quad_add(total, squared_gaps(x[c], columns + 4 * c))
    return total


cdef bint measure_run(
    const Rows* rows, const double[:, :, ::1] columns, const double[::1] norms, Py_ssize_t first,
    int count, bint squared, double* buffer, floating* out, Py_ssize_t k,
) noexcept nogil:
    """Rows are the inner loop, so that each four centres are fetched once a run."""
    cdef Row run[TABLE_ROWS]
    cdef double shown[4]
    cdef double check = 0
    cdef quad four
    cdef Py_ssize_t j
    cdef int at, t
    for at in range(count):
        run[at] = convert_row(rows, first + at, buffer + at * row_room(rows))
    for j in range(0, k, 4):
        for at in range(count):
            four = four_distances(run + at, &columns[j // 4, 0, 0], quad_load(&norms[j]))
            if j == 0:
                check += 0 * quad_total(four)
            if not squared:
                four = quad_mul(four, quad_splat(0.5)) if rows.unit else quad_root(four)
            quad_store(shown, four)
            if j + 4 <= k:
                for t in range(4):
                    out[at * k + j + t] = shown[t]
            else:
                for t in range(k - j):
                    out[at * k + j + t] = shown[t]
    return check == 0


def all_distances(
    points, const double[:, :, ::1] columns, const double[::1] norms, Py_ssize_t start,
    bint squared, int threads, floating[:, ::1] out,
):
    """Distances from rows start, start + 1, ... to all centres: squared, or as users see them.

    columns[j // 4, :, j % 4] is centre j. Return False if a row is not finite.
    """
    cdef Rows rows = describe_rows(points)
    cdef Py_ssize_t run, n = out.shape[0], k = out.shape[1], n_failed = 0
    cdef int step = max(1, min(TABLE_ROWS, n, TABLE_VALUES // (rows.longest + 1)))
    cdef list owner = []
    threads = min(n, threads_for(n * k, &rows, threads))
    cdef double** buffers = reserve_row_buffers(owner, &rows, threads, step)
    for run in prange((n + step - 1) // step, nogil=True, num_threads=threads, schedule="static"):
        n_failed += not measure_run(
            &rows, columns, norms, start + run * step, min(step, n - run * step), squared,
            buffers[threadid()], &out[run * step, 0], k,
        )
    return n_failed == 0


def nearest_outright(points, reference, int32_t[::1] labels):  # out
    """Label a few rows without the screen. Return False if one has no finite distance."""
    cdef Rows rows = describe_rows(points)
    cdef Centers centers = describe_centers(reference)
    cdef list owner = []
    cdef double* buffer = reserve_row_buffers(owner, &rows, 1, 1)[0]
    cdef double distance, least = 0
    cdef Py_ssize_t i, j
    cdef Row row
    with nogil:
        for i in range(rows.n_rows):
            row, least = convert_row(&rows, i, buffer), INFINITY
            for j in range(centers.count):
                distance = reference_distance(&row, &centers, j)
                if distance < least:
                    least, labels[i] = distance, j
            if least == INFINITY:
                break
    return least < INFINITY
