"""Run numbered tasks on OpenMP's threads. A method of a final class is a Task on its object."""

from cython.parallel cimport prange, threadid

ctypedef bint (*Task)(void* context, Py_ssize_t number, int thread) noexcept nogil


cdef inline Py_ssize_t run_tasks(
    Task task, void* context, Py_ssize_t count, int threads
) noexcept nogil:
    """Return how many tasks returned True."""
    cdef Py_ssize_t number, n_true = 0
    if min(threads, count) <= 1:  # even a team of one costs a system call
        for number in range(count):
            n_true += task(context, number, 0)
    else:
        # Tasks are handed out in runs, if there are enough to keep the threads even.
        for number in prange(
            count, num_threads=threads, schedule="dynamic", chunksize=1 + count // (16 * threads)
        ):
            n_true += task(context, number, threadid())
    return n_true
