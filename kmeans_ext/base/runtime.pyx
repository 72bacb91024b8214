"""What this CPU and this OpenMP runtime can do."""

cdef extern from *:
    """
    #ifdef _OPENMP
    #include <omp.h>
    #define release_pool() omp_pause_resource_all(omp_pause_soft)
    #define HAS_OPENMP 1
    #else
    #define omp_get_max_threads() 1
    #define release_pool() 0
    #define HAS_OPENMP 0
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
    bint HAS_OPENMP, HAS_AVX2, HAS_AVX512
    int omp_get_max_threads()
    int release_pool()


def cpu_variants():
    """The kernel builds that this CPU can run, slowest first."""
    return ["baseline"] + ["avx2"] * bool(HAS_AVX2) + ["avx512"] * bool(HAS_AVX512)


def has_openmp():
    return HAS_OPENMP


def default_threads():
    return omp_get_max_threads()


def release_threads():
    """End the calling thread's pool, which a forked child would wait on for ever."""
    release_pool()
