"""The vector primitives of lanes.h, which documents them.

Cython compiles `range` to C only with a literal step, so loops that step by LANES or another
named constant are written `for i from 0 <= i < n by LANES`.
"""

from libc.stdint cimport int32_t, uint64_t


cdef extern from "lanes.h" nogil:
    enum: LANES, BYTE_LIMIT, BYTE_TOTAL

    ctypedef struct lanes:
        pass

    ctypedef struct doubles:
        pass

    ctypedef struct quad:
        pass

    void prefetch(const void* address)
    int lowest_bit(uint64_t mask)

    lanes splat(float x)
    lanes splat_int(int32_t x)
    lanes splat_word(const void* p)
    lanes load(const void* p)
    lanes load_once(const void* p)
    lanes load_some(const float* p, int count)
    lanes load_offsets(const double* p, const double* origin, double scale, int count)
    void load_columns(const float* p, Py_ssize_t stride, lanes* columns)
    void store(void* p, lanes v)

    lanes add(lanes a, lanes b)
    lanes sub(lanes a, lanes b)
    lanes mul(lanes a, lanes b)
    lanes divide(lanes a, lanes b)
    lanes mul_add(lanes a, lanes b, lanes c)
    lanes root(lanes v)
    lanes smaller(lanes a, lanes b)
    lanes larger(lanes a, lanes b)
    float total(lanes v)
    float greatest(lanes v)
    float least(lanes v)
    float dot_fours(const float* a, const float* b, Py_ssize_t count)

    unsigned less_bits(lanes a, lanes b)
    unsigned same_bits(lanes a, lanes b)
    lanes if_bit(unsigned mask, lanes x, lanes y)
    lanes if_less(lanes a, lanes b, lanes x, lanes y)
    lanes if_same(lanes a, lanes b, lanes x, lanes y)
    lanes add_if_less(lanes a, lanes b, lanes x, lanes sum)

    lanes add_ints(lanes a, lanes b)
    lanes mul_ints(lanes a, lanes b)
    lanes from_ints(lanes v)
    lanes with_rounded_bits(lanes v)
    lanes rounded_float(lanes v)
    lanes rounded_int(lanes v)
    lanes with_field(lanes word, lanes v, int at, int width)
    lanes dot_pairs(lanes a, lanes b, lanes sum)
    lanes dot_bytes(lanes a, lanes b, lanes sum)
    lanes bytes_total(lanes sum)
    int32_t bytes_sum(int32_t total)

    doubles doubles_splat(double x)
    doubles doubles_load(const double* p)
    void doubles_store(double* p, doubles v)
    doubles doubles_sub(doubles a, doubles b)
    doubles doubles_mul_add(doubles a, doubles b, doubles c)

    quad quad_splat(double x)
    quad quad_load(const double* p)
    quad quad_widen(const float* p)
    void quad_store(double* p, quad v)
    quad quad_add(quad a, quad b)
    quad quad_sub(quad a, quad b)
    quad quad_mul(quad a, quad b)
    double quad_total(quad v)
