"""Raw memory for the kernels, kept alive by a list of Python objects."""

from cpython.buffer cimport PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer
from cpython.bytearray cimport PyByteArray_AS_STRING, PyByteArray_FromStringAndSize
from libc.string cimport memset

from lanes cimport prefetch


cdef extern from *:
    """
    #ifdef __SANITIZE_ADDRESS__
    #include <sanitizer/asan_interface.h>
    #define forbid(start, n_bytes) __asan_poison_memory_region(start, n_bytes)
    #else
    #define forbid(start, n_bytes)
    #endif
    """
    void forbid(const void* start, Py_ssize_t n_bytes)


cdef enum:
    CACHE_LINE = 64
    # `malloc` would keep blocks this large once they are freed, on top of a fit's next stage.
    MAPPED_BYTES = 12 << 20


cdef inline Py_ssize_t round_up(Py_ssize_t count, Py_ssize_t step) noexcept nogil:
    return (count + step - 1) // step * step


cdef inline void prefetch_bytes(const void* start, Py_ssize_t n_bytes) noexcept nogil:
    """Ask for up to a page; the processor follows longer runs by itself."""
    cdef Py_ssize_t at, last = min(n_bytes, 4096) - 1
    for at from 0 <= at < last by CACHE_LINE:
        prefetch(<const char*>start + at)
    prefetch(<const char*>start + last)  # a run that starts within a line reaches one more


cdef inline void* map_zeros(list owner, Py_ssize_t n_bytes) except NULL:
    """Pages straight from the system, and huge ones where it has them."""
    import mmap
    from contextlib import suppress
    try:
        pages = mmap.mmap(-1, n_bytes, access=mmap.ACCESS_COPY)
    except OSError as error:
        raise MemoryError(f"cannot allocate {n_bytes:,} bytes") from error
    with suppress(AttributeError, OSError):
        pages.madvise(mmap.MADV_HUGEPAGE)
    owner.append(pages)
    return <void*>address_of(pages)


cdef inline void* reserve(list owner, Py_ssize_t n_bytes) except NULL:
    """Uninitialised memory that shares no cache line with any other."""
    if n_bytes >= MAPPED_BYTES:
        return map_zeros(owner, n_bytes)
    block = PyByteArray_FromStringAndSize(NULL, n_bytes + 2 * CACHE_LINE)
    owner.append(block)
    cdef char* start = PyByteArray_AS_STRING(block)
    start += -<size_t>start % CACHE_LINE
    forbid(start + n_bytes, CACHE_LINE)
    return start


cdef inline void* reserve_zeros(list owner, Py_ssize_t n_bytes) except NULL:
    if n_bytes >= MAPPED_BYTES:
        return map_zeros(owner, n_bytes)
    return memset(reserve(owner, n_bytes), 0, n_bytes)


cdef inline const void* address_of(object array) except? NULL:
    """Where an array of any dtype starts, for as long as the caller keeps it. None is NULL."""
    cdef Py_buffer view
    if array is None:
        return NULL
    PyObject_GetBuffer(array, &view, PyBUF_STRIDES)
    cdef const void* start = view.buf
    PyBuffer_Release(&view)
    return start
