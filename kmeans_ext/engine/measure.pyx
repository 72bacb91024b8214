"""Reference distances, and rows as the engine sees them. Nothing here is approximate."""

cimport cython
from cython cimport floating
from libc.math cimport INFINITY, ldexp, sqrt
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from lanes cimport (
    LANES, doubles, doubles_load, doubles_mul_add, doubles_splat, doubles_store, doubles_sub
)
from memory cimport address_of, reserve
from rows cimport (
    CANCELLED_DISTANCE, Centers, Row, Rows, center_norm, convert_row, copy_row,
    describe_centers, describe_rows, prefetch_row, read_row, reference_distance,
    reserve_row_buffers, row_room, rows_ahead
)
from tasks cimport Task, run_tasks

cdef enum:
    # Below this many products, waking threads costs more than it saves.
    THREADED_WORK = 1 << 16
    RUN_ROWS = 256
    # A tile of a distance table: its sums fill the registers.
    DOUBLES = LANES // 2
    TILE_ROWS = 4
    TILE_VECTORS = 2 + 2 * (LANES >> 4)
    TILE_CENTERS = TILE_VECTORS * DOUBLES
    # A run of a distance table: its rows stay in the second-level cache.
    TABLE_ROWS = 32
    TABLE_VALUES = 1 << 15

CENTER_GROUP = TILE_CENTERS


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
            prefetch_row(&rows, indices[min(at + 4, indices.shape[0] - 1)])
            row = read_row(&rows, indices[at], buffer)
            copy_row(&row, &out[at, 0], rows.n_columns)


cdef bint measure_norm(void* context, Py_ssize_t j, int thread) noexcept nogil:
    cdef Centers* centers = <Centers*>context
    center_norm(
        centers.values + j * centers.n_columns, centers.n_columns, <double*>centers.norms + 2 * j
    )
    return False


def center_norms(const double[:, ::1] values, int threads, double[:, ::1] out):
    """Squared lengths in two words, as the reference distance for sparse rows takes them."""
    cdef Centers centers = Centers(values.shape[0], values.shape[1], &values[0, 0], &out[0, 0])
    if centers.count * centers.n_columns <= THREADED_WORK:
        threads = 1
    with nogil:
        run_tasks(measure_norm, &centers, centers.count, threads)


cdef struct OwnJob:
    Rows rows
    Centers centers
    Py_ssize_t first, count
    const int32_t* labels
    const int64_t* chosen
    bint mark_zero
    double** buffers
    double* out


cdef inline Py_ssize_t row_of(const OwnJob* job, Py_ssize_t at) noexcept nogil:
    return job.first + at if job.chosen == NULL else job.chosen[at]


cdef bint measure_own(void* context, Py_ssize_t run, int thread) noexcept nogil:
    cdef OwnJob job = (<OwnJob*>context)[0]  # a local copy, which the stores below cannot alias
    cdef Py_ssize_t at, ahead = rows_ahead(&job.rows)
    cdef double* buffer = job.buffers[thread]
    cdef Row row
    for at in range(run * RUN_ROWS, min((run + 1) * RUN_ROWS, job.count)):
        prefetch_row(&job.rows, row_of(&job, min(at + ahead, job.count - 1)))
        row = read_row(&job.rows, row_of(&job, at), buffer)
        job.out[at] = reference_distance(&row, &job.centers, job.labels[at])
        if job.mark_zero and row.zero:
            job.out[at] *= -1
    return False


def own_distances(
    points, reference, rows, const int32_t[::1] labels, bint mark_zero, int threads, double[::1] out
):
    """Squared distances to the centres that `labels` names.

    `rows` is the first of a run of rows, or an int64 array of them. With `mark_zero`, a row that
    has no direction under the cosine gets its distance negated.
    """
    cdef list owner = []
    cdef bint is_run = isinstance(rows, int)
    cdef OwnJob job = OwnJob(
        describe_rows(points), describe_centers(reference), rows if is_run else 0, out.shape[0],
        &labels[0], NULL, mark_zero, NULL, &out[0],
    )
    if not is_run:
        job.chosen = <const int64_t*>address_of(rows)
    cdef Py_ssize_t n_runs = (job.count + RUN_ROWS - 1) // RUN_ROWS
    threads = min(n_runs, threads_for(job.count, &job.rows, threads))
    job.buffers = reserve_row_buffers(owner, &job.rows, threads, 1)
    with nogil:
        run_tasks(measure_own, &job, n_runs, threads)


cdef inline void dense_tile(
    const Row* run, const double* group, int n_vectors, double* out, Py_ssize_t stride
) noexcept nogil:
    """Squared differences of TILE_ROWS rows. `n_vectors` is a constant at each call."""
    cdef doubles sums[TILE_ROWS * TILE_VECTORS]
    cdef doubles centers[TILE_VECTORS]
    cdef doubles gap
    cdef Py_ssize_t c
    cdef int r, v
    for v in range(TILE_ROWS * TILE_VECTORS):
        sums[v] = doubles_splat(0)
    for c in range(run.count):
        for v in range(n_vectors):
            centers[v] = doubles_load(group + c * TILE_CENTERS + v * DOUBLES)
        for r in range(TILE_ROWS):
            for v in range(n_vectors):
                gap = doubles_sub(doubles_splat((<const double*>run[r].values)[c]), centers[v])
                sums[r * TILE_VECTORS + v] = doubles_mul_add(gap, gap, sums[r * TILE_VECTORS + v])
    for r in range(TILE_ROWS):
        for v in range(n_vectors):
            doubles_store(out + r * stride + v * DOUBLES, sums[r * TILE_VECTORS + v])


cdef inline void sparse_dots(const Row* row, const double* group, double* out) noexcept nogil:
    cdef doubles sums[TILE_VECTORS]
    cdef Py_ssize_t c
    cdef int v
    for v in range(TILE_VECTORS):
        sums[v] = doubles_splat(0)
    for c in range(row.count):
        for v in range(TILE_VECTORS):
            sums[v] = doubles_mul_add(
                doubles_splat((<const double*>row.values)[c]),
                doubles_load(group + row.columns[c] * TILE_CENTERS + v * DOUBLES), sums[v],
            )
    for v in range(TILE_VECTORS):
        doubles_store(out + v * DOUBLES, sums[v])


cdef inline double lowest(const double* values, Py_ssize_t count) noexcept nogil:
    """As integers, which order as the doubles do, and which the compiler takes in vectors."""
    cdef const int64_t* bits = <const int64_t*>values
    cdef int64_t least = bits[0]
    cdef Py_ssize_t at
    for at in range(count):
        least = min(bits[at], least)
    return (<double*>&least)[0]


cdef inline void show(
    const double* squared, Py_ssize_t k, bint as_is, bint unit, floating* out
) noexcept nogil:
    cdef Py_ssize_t j
    if as_is or unit:
        for j in range(k):
            out[j] = squared[j] * (1 if as_is else 0.5)
    else:
        for j in range(k):
            out[j] = sqrt(squared[j])


@cython.final
cdef class Tabulator:
    """Distances to all centres. A row's least is the reference distance, to the last bit.

    The others are the same sums in another order. groups[j // CENTER_GROUP, :, j % CENTER_GROUP]
    is centre j; with no groups, each distance is measured on its own.
    """

    cdef Rows rows
    cdef Centers centers
    cdef const double[:, :, ::1] groups
    cdef list owner
    cdef int threads, step
    cdef double** buffers
    cdef double** tables
    cdef Py_ssize_t stride, start, count
    cdef bint squared, single
    cdef char* out

    def __init__(
        self, points, reference, const double[:, :, ::1] groups, bint squared, int threads
    ):
        self.owner, self.groups, self.squared = [points, reference], groups, squared
        self.rows, self.centers = describe_rows(points), describe_centers(reference)
        self.stride = self.centers.count + -self.centers.count % TILE_CENTERS + TILE_CENTERS
        self.step = max(1, min(
            TABLE_ROWS, self.rows.n_rows, TABLE_VALUES // (self.rows.longest + 1),
            4 * TABLE_VALUES // self.stride,
        ))
        self.threads = threads_for(self.rows.n_rows * self.centers.count, &self.rows, threads)
        self.buffers = reserve_row_buffers(self.owner, &self.rows, self.threads, self.step)
        self.tables = <double**>reserve(self.owner, self.threads * sizeof(double*))
        for thread in range(self.threads):
            self.tables[thread] = <double*>reserve(
                self.owner, (self.step + TILE_ROWS) * self.stride * sizeof(double)
            )

    def fill(self, Py_ssize_t start, floating[:, ::1] out):
        """From rows start, start + 1, ... Return False if one is not finite."""
        cdef Py_ssize_t n_failed
        self.start, self.count, self.out = start, out.shape[0], <char*>&out[0, 0]
        self.single = floating is float
        with nogil:
            n_failed = run_tasks(
                <Task>Tabulator.fill_run, <void*>self, (self.count + self.step - 1) // self.step,
                self.threads,
            )
        return n_failed == 0

    cdef bint fill_run(self, Py_ssize_t number, int thread) noexcept nogil:
        cdef Row run[TABLE_ROWS + TILE_ROWS]
        cdef Py_ssize_t k = self.centers.count, first = number * self.step
        cdef int at, count = min(<Py_ssize_t>self.step, self.count - first)
        cdef double* table = self.tables[thread]
        cdef bint failed = False
        cdef double* buffer = self.buffers[thread]
        memset(run, 0, sizeof(run))
        cdef Row row = convert_row(&self.rows, self.start + first, buffer)
        for at in range(count + TILE_ROWS):  # the last row fills the last tile
            if 0 < at < count:
                buffer += row_room(&self.rows)
                row = convert_row(&self.rows, self.start + first + at, buffer)
            run[at] = row
        if self.groups is not None:
            self.sum_tiles(run, count, table)
        for at in range(count):
            failed |= not self.mend_row(run + at, table + at * self.stride)
            if self.single:
                show(
                    table + at * self.stride, k, self.squared, self.rows.unit,
                    <float*>self.out + (first + at) * k,
                )
            else:
                show(
                    table + at * self.stride, k, self.squared, self.rows.unit,
                    <double*>self.out + (first + at) * k,
                )
        return failed

    cdef void sum_tiles(self, const Row* run, int count, double* table) noexcept nogil:
        """Rows are the inner loop, so that each group of centres is fetched once a run."""
        cdef Py_ssize_t j, left
        cdef const double* group
        cdef double* out
        cdef int at
        for j from 0 <= j < self.centers.count by TILE_CENTERS:
            group, left = &self.groups[j // TILE_CENTERS, 0, 0], self.centers.count - j
            for at in range(count if self.rows.sparse else 0):
                sparse_dots(run + at, group, table + at * self.stride + j)
            for at from 0 <= at < (0 if self.rows.sparse else count) by TILE_ROWS:
                out = table + at * self.stride + j
                if left > TILE_CENTERS // 2:
                    dense_tile(run + at, group, TILE_VECTORS, out, self.stride)
                else:
                    dense_tile(run + at, group, TILE_VECTORS // 2, out, self.stride)

    cdef bint mend_row(self, const Row* row, double* squared) noexcept nogil:
        """Measure again what may be the row's least, or has cancelled. Return if it is finite."""
        cdef Py_ssize_t j, k = self.centers.count
        cdef double limit = INFINITY
        if self.groups is not None and not row.zero:
            for j in range(k if self.rows.sparse else 0):
                squared[j] = max(row.norm - 2 * squared[j] + self.centers.norms[2 * j], 0)
            limit = lowest(squared, k) * (1 + ldexp(self.rows.longest + 8, -40))
            limit = max(limit, 2 * CANCELLED_DISTANCE * row.norm)
        for j in range(k):
            if row.zero or self.groups is None or not squared[j] > limit:
                squared[j] = reference_distance(row, &self.centers, j)
        return 0 <= lowest(squared, k) < INFINITY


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
