"""The vector primitives of lanes.h, which documents them.

Cython compiles `range` to C only with a literal step, so loops that step by LANES or another
named constant are written `for i from 0 <= i < n by LANES`.
"""

from libc.stdint cimport int32_t


cdef extern from "lanes.h" nogil:
    enum: LANES

    ctypedef struct lanes:
        pass

    ctypedef struct int_lanes:
        pass

    ctypedef struct quad:
        pass

    void prefetch(const void* address)

    lanes splat(float x)
    lanes splat_word(const void* p)
    lanes load(const void* p)
    lanes load_once(const void* p)
    lanes load_some(const float* p, int count)
    lanes load_offsets(const double* p, const double* origin, double scale, int count)
    lanes gather(const void* table, const int32_t* at)
    void store(void* p, lanes v)
    void load_columns(const float* base, const int32_t* at, lanes* columns)
    void store_columns(float* base, const int32_t* at, const lanes* columns)

    lanes add(lanes a, lanes b)
    lanes sub(lanes a, lanes b)
    lanes mul(lanes a, lanes b)
    lanes divide(lanes a, lanes b)
    lanes mul_add(lanes a, lanes b, lanes c)
    lanes root(lanes v)
    lanes smaller(lanes a, lanes b)
    lanes larger(lanes a, lanes b)
    float total(lanes v)
    lanes totals(const lanes* v)

    lanes if_less(lanes a, lanes b, lanes x, lanes y)
    unsigned less_bits(lanes a, lanes b)
    unsigned differing_bits(lanes a, lanes b)
    int append_bits(int32_t* entries, int length, int first, unsigned bits)

    lanes with_tag(lanes v, int32_t mask, int32_t tag)
    lanes tag_plus(lanes v, int32_t mask, int32_t base)
    lanes smaller_bits(lanes a, lanes b)
    lanes larger_bits(lanes a, lanes b)

    lanes to_pairs(lanes a, lanes b)
    int_lanes zero_ints()
    int_lanes dot_pairs(lanes a, lanes b, int_lanes sum)
    lanes from_ints(int_lanes v)
    int32_t total_ints(int_lanes v)
    int_lanes totals_ints(const int_lanes* v)

    quad quad_splat(double x)
    quad quad_load(const double* p)
    quad quad_widen(const float* p)
    void quad_store(double* p, quad v)
    quad quad_add(quad a, quad b)
    quad quad_sub(quad a, quad b)
    quad quad_mul(quad a, quad b)
    quad quad_not_negative(quad v)
    quad quad_root(quad v)
    double quad_total(quad v)
