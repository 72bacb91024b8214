"""Run numbered tasks on the threads of pool.pyx. A method of a final class is a Task on its object.

Any thread may run any task, so a result must not depend on `thread`, which only names scratch
space: it is below the `threads` that was asked for.
"""

from cpython.pycapsule cimport PyCapsule_Import

ctypedef bint (*Task)(void* context, Py_ssize_t number, int thread) noexcept nogil
ctypedef Py_ssize_t (*Runner)(
    Task task, void* context, Py_ssize_t count, int threads
) noexcept nogil


cdef extern from * nogil:
    """
    static void *pool_runner __attribute__((unused));
    """
    void* pool_runner


cdef inline Py_ssize_t run_tasks(
    Task task, void* context, Py_ssize_t count, int threads
) noexcept nogil:
    """Return how many tasks returned True."""
    global pool_runner
    cdef Py_ssize_t number, n_true = 0
    if min(threads, count) <= 1:
        for number in range(count):
            n_true += task(context, number, 0)
        return n_true
    if pool_runner == NULL:  # each kernel is its own library, and all share one pool
        with gil:
            pool_runner = PyCapsule_Import("kmeans_ext._kernels.pool.runner", 0)
    return (<Runner>pool_runner)(task, context, count, min(threads, count))
