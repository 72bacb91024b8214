"""What this CPU can run, how many threads the process has asked for, and raw memory."""

from memory cimport MAPPED_BYTES, map_zeros


cdef extern from *:
    """
    #ifdef _OPENMP
    #include <omp.h>
    #else
    #define omp_get_max_threads() 0
    #endif
    #ifdef __x86_64__
    #define cpu_has(feature) __builtin_cpu_supports(#feature)
    #else
    #define cpu_has(feature) 0
    #endif
    #define HAS_AVX2 (cpu_has(avx2) && cpu_has(fma))
    #define HAS_AVX512 (cpu_has(avx512bw) && cpu_has(avx512dq) && cpu_has(avx512vl) \
                        && cpu_has(avx512vnni))
    """
    bint HAS_AVX2, HAS_AVX512
    int omp_get_max_threads()


def cpu_variants():
    """The kernel builds that this CPU can run, slowest first."""
    return ["baseline"] + ["avx2"] * bool(HAS_AVX2) + ["avx512"] * bool(HAS_AVX512)


def openmp_threads():
    """OpenMP's setting, which threadpoolctl changes; 0 in a build without OpenMP."""
    return omp_get_max_threads()


def zeroed_bytes(Py_ssize_t count):
    """A buffer that goes back to the system when it is dropped, if it is large."""
    cdef list owner = []
    if count < MAPPED_BYTES:
        return bytearray(count)
    map_zeros(owner, count)
    return owner[0]
