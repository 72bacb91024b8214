"""Write a table's columns, which lie one after another, into rows of points."""

from cython cimport floating
from libc.stdint cimport int32_t, int64_t

from tasks cimport run_tasks

cdef enum:
    # A block of output rows stays in the first-level cache while each column is written to it.
    BLOCK_ROWS = 64


cdef struct Job:
    Py_ssize_t n_rows, width, n_coded, n_numbers
    const int32_t* codes
    const float* coordinates
    const int64_t* layout
    const void* numbers
    const int64_t* places
    void* points


def write_points(
    const int32_t[:, ::1] codes,  # columns × rows; callers keep each code inside its table
    const float[::1] coordinates,  # every column's table of codes × axes, end to end
    const int64_t[:, ::1] layout,  # for each row of codes: table start, axes, first place
    const floating[:, ::1] numbers,  # columns × rows
    const int64_t[::1] places,  # for each row of numbers: its place in a point
    floating[:, ::1] points,  # out
    int threads,
):
    cdef Job job
    job.n_rows, job.width = points.shape[0], points.shape[1]
    job.n_coded, job.n_numbers = codes.shape[0], numbers.shape[0]
    if job.n_rows == 0:
        return
    job.points = &points[0, 0]
    if job.n_coded:
        job.codes, job.coordinates, job.layout = &codes[0, 0], &coordinates[0], &layout[0, 0]
    if job.n_numbers:
        job.numbers, job.places = &numbers[0, 0], &places[0]
    with nogil:
        run_tasks(
            write_floats if floating is float else write_doubles, &job,
            (job.n_rows + BLOCK_ROWS - 1) // BLOCK_ROWS, threads,
        )


cdef bint write_floats(void* job, Py_ssize_t block, int thread) noexcept nogil:
    return write_block(<Job*>job, block, <float*>(<Job*>job).points)


cdef bint write_doubles(void* job, Py_ssize_t block, int thread) noexcept nogil:
    return write_block(<Job*>job, block, <double*>(<Job*>job).points)


cdef bint write_block(const Job* job, Py_ssize_t block, floating* points) noexcept nogil:
    cdef Py_ssize_t start = block * BLOCK_ROWS, stop = min(start + BLOCK_ROWS, job.n_rows)
    cdef Py_ssize_t j, row, axis, n_axes, width = job.width
    cdef const floating* numbers
    cdef const int32_t* codes
    cdef const float* table
    cdef floating* out
    for j in range(job.n_coded):
        codes, table = job.codes + j * job.n_rows, job.coordinates + job.layout[3 * j]
        n_axes, out = job.layout[3 * j + 1], points + job.layout[3 * j + 2]
        for row in range(start, stop):
            for axis in range(n_axes):
                out[row * width + axis] = table[codes[row] * n_axes + axis]
    for j in range(job.n_numbers):
        numbers, out = <const floating*>job.numbers + j * job.n_rows, points + job.places[j]
        for row in range(start, stop):
            out[row * width] = numbers[row]
    return False
