/* Vector primitives, as wide as the compiler's target allows. No algorithm lives here.
 *
 * `lanes` holds LANES 32-bit words: floats, or for the *_pairs calls the bits of int16 pairs.
 * `int_lanes` holds int32 sums. `quad` holds four doubles on every target, so that float64 sums
 * round alike on all of them. Pointers need no alignment.
 */
#pragma once
#include <math.h>
#include <stdint.h>
#include <string.h>

#if defined(__AVX512VNNI__)
#include <immintrin.h>
#define LANES 16
#define X86(name) _mm512_##name
#elif defined(__AVX2__)
#include <immintrin.h>
#define LANES 8
#define X86(name) _mm256_##name
#elif defined(__SSE2__)
#include <emmintrin.h>
#define LANES 4
#define X86(name) _mm_##name
#else
#include <arm_neon.h>
#define LANES 4
#endif

#define PRIMITIVE static inline __attribute__((always_inline, unused))
#define VECTOR(type, count) type __attribute__((vector_size(sizeof(type) * (count))))
typedef VECTOR(float, LANES) lanes;
typedef VECTOR(int32_t, LANES) int_lanes;
typedef VECTOR(long long, LANES / 2) bit_lanes;
typedef VECTOR(double, 4) quad;
typedef VECTOR(float, 4) float4;
typedef VECTOR(int32_t, 4) int4;
typedef int32_t __attribute__((may_alias)) word;

#define prefetch(address) __builtin_prefetch(address)

PRIMITIVE lanes splat(float x) { return x - (lanes){0}; }
PRIMITIVE lanes splat_word(const void *p) { return (lanes)(*(const word *)p + (int_lanes){0}); }
PRIMITIVE lanes load(const void *p) { lanes v; memcpy(&v, p, sizeof v); return v; }
/* GCC would otherwise load the vector again for each use. */
PRIMITIVE lanes load_once(const void *p) {
    lanes v = load(p);
#ifdef X86
    __asm__("" : "+v"(v));
#endif
    return v;
}
PRIMITIVE void store(void *p, lanes v) { memcpy(p, &v, sizeof v); }
PRIMITIVE lanes add(lanes a, lanes b) { return a + b; }
PRIMITIVE lanes sub(lanes a, lanes b) { return a - b; }
PRIMITIVE lanes mul(lanes a, lanes b) { return a * b; }
PRIMITIVE lanes divide(lanes a, lanes b) { return a / b; }
PRIMITIVE int_lanes zero_ints(void) { return (int_lanes){0}; }
PRIMITIVE lanes from_ints(int_lanes v) { return __builtin_convertvector(v, lanes); }

/* a < b ? x : y */
PRIMITIVE lanes if_less(lanes a, lanes b, lanes x, lanes y) {
#if LANES == 16
    return _mm512_mask_blend_ps(_mm512_cmp_ps_mask(a, b, _CMP_LT_OQ), y, x);
#elif LANES == 8
    return _mm256_blendv_ps(y, x, _mm256_cmp_ps(a, b, _CMP_LT_OQ));
#else
    int_lanes less = a < b;
    return (lanes)((less & (int_lanes)x) | (~less & (int_lanes)y));
#endif
}

/* Bit i is a[i] < b[i]. */
PRIMITIVE unsigned less_bits(lanes a, lanes b) {
#if LANES == 16
    return _mm512_cmp_ps_mask(a, b, _CMP_LT_OQ);
#elif defined(X86)
    return X86(movemask_ps)((lanes)(a < b));
#else
    return vaddvq_s32((int32x4_t)((a < b) & (int4){1, 2, 4, 8}));
#endif
}

/* Bit i is set if the int32s a[i] and b[i] differ. */
PRIMITIVE unsigned differing_bits(lanes a, lanes b) {
    return less_bits(from_ints((int_lanes)a != (int_lanes)b), splat(0));
}

/* Lane i is the word table[at[i]]. */
PRIMITIVE lanes gather(const void *table, const int32_t *at) {
    int_lanes v;
    for (int i = 0; i < LANES; i++) v[i] = ((const word *)table)[at[i]];
    return (lanes)v;
}

/* `smaller` and `larger` return b if either is NaN. `to_pairs` rounds to nearest. */
#ifdef X86
PRIMITIVE lanes smaller(lanes a, lanes b) { return X86(min_ps)(a, b); }
PRIMITIVE lanes larger(lanes a, lanes b) { return X86(max_ps)(a, b); }
PRIMITIVE lanes root(lanes v) { return X86(sqrt_ps)(v); }
PRIMITIVE lanes to_pairs(lanes a, lanes b) {
    bit_lanes mixed = X86(packs_epi32)(X86(cvtps_epi32)(a), X86(cvtps_epi32)(b));
#if LANES == 16
    return (lanes)__builtin_shufflevector(mixed, mixed, 0, 2, 4, 6, 1, 3, 5, 7);
#elif LANES == 8
    return (lanes)__builtin_shufflevector(mixed, mixed, 0, 2, 1, 3);
#else
    return (lanes)mixed;
#endif
}
#else
PRIMITIVE lanes smaller(lanes a, lanes b) { return if_less(a, b, a, b); }
PRIMITIVE lanes larger(lanes a, lanes b) { return if_less(b, a, a, b); }
PRIMITIVE lanes root(lanes v) { return vsqrtq_f32(v); }
PRIMITIVE lanes to_pairs(lanes a, lanes b) {
    return (lanes)vcombine_s16(vqmovn_s32(vcvtnq_s32_f32(a)), vqmovn_s32(vcvtnq_s32_f32(b)));
}
#endif

/* Floats ordered as their bits are as int32s, which more of the CPU's ports can do. That is the
 * usual order, except among negatives. A tag replaces the low bits that `mask` covers. */
PRIMITIVE lanes with_tag(lanes v, int32_t mask, int32_t tag) {
    /* Not const: loading a tag is free, but GCC would build a constant one with two shuffles. */
    static int32_t __attribute__((used)) tags[16] = {0, 1, 2,  3,  4,  5,  6,  7,
                                                     8, 9, 10, 11, 12, 13, 14, 15};
    return (lanes)(((int_lanes)v & ~mask) | tags[tag]);
}
PRIMITIVE lanes tag_plus(lanes v, int32_t mask, int32_t base) {
    return (lanes)(((int_lanes)v & mask) + base);
}
#if LANES > 4
PRIMITIVE lanes smaller_bits(lanes a, lanes b) {
    return (lanes)X86(min_epi32)((bit_lanes)a, (bit_lanes)b);
}
PRIMITIVE lanes larger_bits(lanes a, lanes b) {
    return (lanes)X86(max_epi32)((bit_lanes)a, (bit_lanes)b);
}
#else
PRIMITIVE lanes smaller_bits(lanes a, lanes b) {
    int4 x = (int4)a, y = (int4)b;
    return (lanes)(y ^ ((x ^ y) & (x < y)));
}
PRIMITIVE lanes larger_bits(lanes a, lanes b) {
    int4 x = (int4)a, y = (int4)b;
    return (lanes)(x ^ ((x ^ y) & (x < y)));
}
#endif

/* a * b + c, fused where the target can. */
PRIMITIVE lanes mul_add(lanes a, lanes b, lanes c) {
#if LANES > 4
    return X86(fmadd_ps)(a, b, c);
#elif defined(X86)
    return a * b + c;
#else
    return vfmaq_f32(c, a, b);
#endif
}

/* The int32s of `sum`, each plus the dot product of a pair of a with a pair of b. */
PRIMITIVE int_lanes dot_pairs(lanes a, lanes b, int_lanes sum) {
#if LANES == 16
    return (int_lanes)_mm512_dpwssd_epi32((bit_lanes)sum, (bit_lanes)a, (bit_lanes)b);
#elif defined(X86)
    return sum + (int_lanes)X86(madd_epi16)((bit_lanes)a, (bit_lanes)b);
#else
    int16x8_t x = (int16x8_t)a, y = (int16x8_t)b;
    int32x4_t low = vmull_s16(vget_low_s16(x), vget_low_s16(y));
    return sum + vpaddq_s32(low, vmull_high_s16(x, y));
#endif
}

#if LANES == 16
#define PART(v, i) _mm512_extractf32x4_ps(v, i)
#define FOLD(type, v) (((type)PART(v, 0) + (type)PART(v, 1)) + ((type)PART(v, 2) + (type)PART(v, 3)))
#elif LANES == 8
#define PART(v, i) _mm256_extractf128_ps(v, i)
#define FOLD(type, v) ((type)PART(v, 0) + (type)PART(v, 1))
#else
#define PART(v, i) (v)
#define FOLD(type, v) ((type)(v))
#endif
PRIMITIVE float total(lanes v) {
    float4 s = FOLD(float4, v);
    s += __builtin_shufflevector(s, s, 2, 3, 2, 3);
    return s[0] + s[1];
}
PRIMITIVE int32_t total_ints(int_lanes v) {
    int4 s = FOLD(int4, (lanes)v);
    s += __builtin_shufflevector(s, s, 2, 3, 0, 1);
    return (s + __builtin_shufflevector(s, s, 1, 0, 3, 2))[0];
}

/* The first `count` (0 to LANES) floats at p, then zeros. Nothing past them is read. */
PRIMITIVE lanes load_some(const float *p, int count) {
#if LANES == 16
    return _mm512_maskz_loadu_ps((1u << count) - 1, p);
#elif LANES == 8
    return _mm256_maskload_ps(p, (bit_lanes)((int_lanes){0, 1, 2, 3, 4, 5, 6, 7} < count));
#else
    return (lanes){count > 0 ? p[0] : 0, count > 1 ? p[1] : 0, count > 2 ? p[2] : 0,
                   count > 3 ? p[3] : 0};
#endif
}

/* (p - origin) * scale for `count` (0 to LANES) doubles, rounded to floats, then zeros.
 * LANES doubles of `origin` are read, and must be zero past `count`. */
PRIMITIVE lanes load_offsets(const double *p, const double *origin, double scale, int count) {
#if LANES == 16
    unsigned mask = (1u << count) - 1;
    __m512d low = _mm512_maskz_loadu_pd(mask, p) - _mm512_loadu_pd(origin);
    __m512d high = _mm512_maskz_loadu_pd(mask >> 8, p + 8) - _mm512_loadu_pd(origin + 8);
    return _mm512_insertf32x8(_mm512_castps256_ps512(_mm512_cvtpd_ps(low * scale)),
                              _mm512_cvtpd_ps(high * scale), 1);
#elif LANES == 8
    quad low = count >= 4 ? _mm256_loadu_pd(p)
                          : _mm256_maskload_pd(p, (bit_lanes)((bit_lanes){0, 1, 2, 3} < count));
    float4 front = _mm256_cvtpd_ps((low - _mm256_loadu_pd(origin)) * scale);
    if (count <= 4) return _mm256_zextps128_ps256(front);
    quad high = count == 8
        ? _mm256_loadu_pd(p + 4)
        : _mm256_maskload_pd(p + 4, (bit_lanes)((bit_lanes){4, 5, 6, 7} < count));
    return _mm256_set_m128(_mm256_cvtpd_ps((high - _mm256_loadu_pd(origin + 4)) * scale), front);
#else
    quad v = {0};
    for (int i = 0; i < 4; i++) v[i] = i < count ? p[i] - origin[i] : 0;
    return __builtin_convertvector(v * scale, lanes);
#endif
}

/* Transpose each 4 x 4 square of words across four vectors. */
PRIMITIVE void transpose_fours(lanes a, lanes b, lanes c, lanes d, lanes *out) {
#ifdef X86
    lanes ab_low = X86(unpacklo_ps)(a, b), ab_high = X86(unpackhi_ps)(a, b);
    lanes cd_low = X86(unpacklo_ps)(c, d), cd_high = X86(unpackhi_ps)(c, d);
    out[0] = X86(shuffle_ps)(ab_low, cd_low, 0x44);
    out[1] = X86(shuffle_ps)(ab_low, cd_low, 0xEE);
    out[2] = X86(shuffle_ps)(ab_high, cd_high, 0x44);
    out[3] = X86(shuffle_ps)(ab_high, cd_high, 0xEE);
#else
    for (int i = 0; i < 4; i++) out[i] = (lanes){a[i], b[i], c[i], d[i]};
#endif
}

PRIMITIVE lanes load_fours(const float *base, const int32_t *at) {
#define FOUR(i) ({ float4 four; memcpy(&four, base + at[i], 16); four; })
#if LANES == 16
    return _mm512_insertf32x8(_mm512_castps256_ps512(_mm256_set_m128(FOUR(4), FOUR(0))),
                              _mm256_set_m128(FOUR(12), FOUR(8)), 1);
#elif LANES == 8
    return _mm256_set_m128(FOUR(4), FOUR(0));
#else
    return FOUR(0);
#endif
}

PRIMITIVE void store_fours(float *base, const int32_t *at, lanes v) {
#define PUT(i) ({ float4 four = PART(v, i); memcpy(base + at[4 * i], &four, 16); })
    PUT(0);
#if LANES > 4
    PUT(1);
#endif
#if LANES > 8
    PUT(2);
    PUT(3);
#endif
}

/* Lane i of columns[j] is base[at[i] + j], for j from 0 to 3. */
PRIMITIVE void load_columns(const float *base, const int32_t *at, lanes *columns) {
    transpose_fours(load_fours(base, at), load_fours(base, at + 1), load_fours(base, at + 2),
                    load_fours(base, at + 3), columns);
}
PRIMITIVE void store_columns(float *base, const int32_t *at, const lanes *columns) {
    lanes rows[4];
    transpose_fours(columns[0], columns[1], columns[2], columns[3], rows);
    for (int i = 0; i < 4; i++) store_fours(base, at + i, rows[i]);
}

/* Lane i is the total of v[i]. */
#define TOTALS(name, type)                                                            \
    PRIMITIVE type name(const type *v) {                                              \
        int32_t at[LANES];                                                            \
        lanes four[4];                                                                \
        type sum = {0};                                                               \
        for (int i = 0; i < LANES; i++) at[i] = i * LANES;                            \
        for (int j = 0; j < LANES; j += 4) {                                          \
            load_columns((const float *)v + j, at, four);                             \
            sum += ((type)four[0] + (type)four[1]) + ((type)four[2] + (type)four[3]); \
        }                                                                             \
        return sum;                                                                   \
    }
TOTALS(totals, lanes)
TOTALS(totals_ints, int_lanes)

/* Append first + i to the list for each set bit i, and return its new length. It may
 * scribble on LANES entries past the old length. */
PRIMITIVE int append_bits(int32_t *list, int length, int first, unsigned bits) {
    static const int4 positions[16] = {
        {0}, {0}, {1}, {0, 1}, {2}, {0, 2}, {1, 2}, {0, 1, 2},
        {3}, {0, 3}, {1, 3}, {0, 1, 3}, {2, 3}, {0, 2, 3}, {1, 2, 3}, {0, 1, 2, 3}};
    static const uint8_t counts[16] = {0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4};
    for (int i = 0; i < LANES; i += 4) {
        int4 found = positions[bits >> i & 15] + (first + i);
        memcpy(list + length, &found, 16);
        length += counts[bits >> i & 15];
    }
    return length;
}

PRIMITIVE quad quad_splat(double x) { return (quad){x, x, x, x}; }
PRIMITIVE quad quad_load(const double *p) { quad v; memcpy(&v, p, sizeof v); return v; }
PRIMITIVE quad quad_widen(const float *p) {
#if LANES > 4
    return _mm256_cvtps_pd(_mm_loadu_ps(p));
#else
    return (quad){p[0], p[1], p[2], p[3]};
#endif
}
PRIMITIVE void quad_store(double *p, quad v) { memcpy(p, &v, sizeof v); }
PRIMITIVE quad quad_add(quad a, quad b) { return a + b; }
PRIMITIVE quad quad_sub(quad a, quad b) { return a - b; }
PRIMITIVE quad quad_mul(quad a, quad b) { return a * b; }
PRIMITIVE quad quad_not_negative(quad v) { /* NaN stays NaN */
    for (int i = 0; i < 4; i++) v[i] = v[i] < 0 ? 0 : v[i];
    return v;
}
PRIMITIVE quad quad_root(quad v) {
#if LANES > 4
    return _mm256_sqrt_pd(v);
#else
    return (quad){sqrt(v[0]), sqrt(v[1]), sqrt(v[2]), sqrt(v[3])};
#endif
}
PRIMITIVE double quad_total(quad v) { return (v[0] + v[1]) + (v[2] + v[3]); }
