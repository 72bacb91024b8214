/* Vector primitives, as wide as the compiler's target allows. No algorithm lives here.
 *
 * `lanes` holds LANES 32-bit words: floats, or int32s where a name says so. `doubles` is as many
 * bytes of float64. `quad` holds four doubles on every target, so that sums round alike on all of
 * them. Pointers need no alignment. A CPU that is neither x86 nor Arm gets plain loops.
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
#elif defined(__aarch64__)
#include <arm_neon.h>
#define LANES 4
#define NEON
#else
#define LANES 4
#endif

#define PRIMITIVE static inline __attribute__((always_inline, unused))
#define VECTOR(type, count) type __attribute__((vector_size(sizeof(type) * (count))))
#define EACH_LANE(type, value) ({ type out; for (int i = 0; i < LANES; i++) out[i] = value; out; })
typedef VECTOR(float, LANES) lanes;
typedef VECTOR(int32_t, LANES) ints;
typedef VECTOR(uint32_t, LANES) words; /* these may wrap around */
typedef VECTOR(long long, LANES / 2) bits;
typedef VECTOR(double, LANES / 2) doubles;
typedef VECTOR(double, 4) quad;
typedef VECTOR(float, 4) float4;
typedef VECTOR(int32_t, 4) int4;
typedef int32_t __attribute__((may_alias)) word;

#define prefetch(address) __builtin_prefetch(address)
#define lowest_bit(mask) __builtin_ctzll(mask)

PRIMITIVE lanes splat(float x) { return x - (lanes){0}; }
PRIMITIVE lanes splat_int(int32_t x) { return (lanes)(x + (ints){0}); }
PRIMITIVE lanes splat_word(const void *p) { return splat_int(*(const word *)p); }
PRIMITIVE lanes load(const void *p) { lanes v; memcpy(&v, p, sizeof v); return v; }
/* GCC would otherwise load the vector again for each use. */
PRIMITIVE lanes load_once(const void *p) {
    lanes v = load(p);
#if defined(X86) && defined(__SSE2__) && (LANES < 16 || defined(__AVX512F__))
    __asm__("" : "+v"(v));
#endif
    return v;
}
PRIMITIVE void store(void *p, lanes v) { memcpy(p, &v, sizeof v); }
PRIMITIVE lanes add(lanes a, lanes b) { return a + b; }
PRIMITIVE lanes sub(lanes a, lanes b) { return a - b; }
PRIMITIVE lanes mul(lanes a, lanes b) { return a * b; }
PRIMITIVE lanes divide(lanes a, lanes b) { return a / b; }
PRIMITIVE lanes add_ints(lanes a, lanes b) { return (lanes)((words)a + (words)b); }
PRIMITIVE lanes mul_ints(lanes a, lanes b) { return (lanes)((words)a * (words)b); }
PRIMITIVE lanes from_ints(lanes v) { return __builtin_convertvector((ints)v, lanes); }
/* Rounds floats below 2^22 in size. The sum's low bits are then the integer's. */
PRIMITIVE lanes with_rounded_bits(lanes v) { return v + 12582912.0f; }
PRIMITIVE lanes rounded_float(lanes v) { return v - 12582912.0f; }
PRIMITIVE lanes rounded_int(lanes v) { return (lanes)((words)v - 0x4B400000u); }
/* `word` with the low `width` bits of v put in at bit `at`, where it must hold zeros. */
PRIMITIVE lanes with_field(lanes word, lanes v, int at, int width) {
    return (lanes)((words)word | ((words)v & ((1u << width) - 1)) << at);
}

PRIMITIVE lanes choose(ints mask, lanes x, lanes y) {
#if LANES == 8
    return _mm256_blendv_ps(y, x, (lanes)mask);
#else
    return (lanes)((mask & (ints)x) | (~mask & (ints)y));
#endif
}
#if LANES == 16
PRIMITIVE unsigned less_bits(lanes a, lanes b) { return _mm512_cmp_ps_mask(a, b, _CMP_LT_OQ); }
PRIMITIVE unsigned same_bits(lanes a, lanes b) { return _mm512_cmpeq_epi32_mask((bits)a, (bits)b); }
PRIMITIVE lanes if_bit(unsigned mask, lanes x, lanes y) { return _mm512_mask_blend_ps(mask, y, x); }
PRIMITIVE lanes if_less(lanes a, lanes b, lanes x, lanes y) { return if_bit(less_bits(a, b), x, y); }
PRIMITIVE lanes if_same(lanes a, lanes b, lanes x, lanes y) { return if_bit(same_bits(a, b), x, y); }
PRIMITIVE lanes add_if_less(lanes a, lanes b, lanes x, lanes sum) {
    return _mm512_mask_add_ps(sum, less_bits(a, b), sum, x);
}
#else
PRIMITIVE ints lane_bits(void) { return EACH_LANE(ints, 1 << i); }
PRIMITIVE unsigned mask_bits(ints mask) {
#ifdef X86
    return X86(movemask_ps)((lanes)mask);
#else
    mask &= lane_bits();
    return mask[0] | mask[1] | mask[2] | mask[3];
#endif
}
/* Bit i is a[i] < b[i], or that they are the same int32. */
PRIMITIVE unsigned less_bits(lanes a, lanes b) { return mask_bits(a < b); }
PRIMITIVE unsigned same_bits(lanes a, lanes b) { return mask_bits((ints)a == (ints)b); }
/* x where the condition holds, and y elsewhere. */
PRIMITIVE lanes if_bit(unsigned mask, lanes x, lanes y) {
    return choose(((int32_t)mask & lane_bits()) == lane_bits(), x, y);
}
PRIMITIVE lanes if_less(lanes a, lanes b, lanes x, lanes y) { return choose(a < b, x, y); }
PRIMITIVE lanes if_same(lanes a, lanes b, lanes x, lanes y) {
    return choose((ints)a == (ints)b, x, y);
}
PRIMITIVE lanes add_if_less(lanes a, lanes b, lanes x, lanes sum) {
    return sum + (lanes)((a < b) & (ints)x);
}
#endif

/* `smaller` and `larger` return b if either is NaN. */
#ifdef X86
PRIMITIVE lanes smaller(lanes a, lanes b) { return X86(min_ps)(a, b); }
PRIMITIVE lanes larger(lanes a, lanes b) { return X86(max_ps)(a, b); }
PRIMITIVE lanes root(lanes v) { return X86(sqrt_ps)(v); }
#else
PRIMITIVE lanes smaller(lanes a, lanes b) { return if_less(a, b, a, b); }
PRIMITIVE lanes larger(lanes a, lanes b) { return if_less(b, a, a, b); }
PRIMITIVE lanes root(lanes v) { return EACH_LANE(lanes, sqrtf(v[i])); }
#endif

/* a * b + c, fused where the target can. */
#if LANES > 4
PRIMITIVE lanes mul_add(lanes a, lanes b, lanes c) { return X86(fmadd_ps)(a, b, c); }
PRIMITIVE doubles doubles_mul_add(doubles a, doubles b, doubles c) { return X86(fmadd_pd)(a, b, c); }
#elif defined(NEON)
PRIMITIVE lanes mul_add(lanes a, lanes b, lanes c) { return vfmaq_f32(c, a, b); }
PRIMITIVE doubles doubles_mul_add(doubles a, doubles b, doubles c) { return vfmaq_f64(c, a, b); }
#else
PRIMITIVE lanes mul_add(lanes a, lanes b, lanes c) { return a * b + c; }
PRIMITIVE doubles doubles_mul_add(doubles a, doubles b, doubles c) { return a * b + c; }
#endif

/* The int32s of `sum`, each plus the dot product of two int16s of a with two of b. */
PRIMITIVE lanes dot_pairs(lanes a, lanes b, lanes sum) {
#if LANES == 16
    return (lanes)_mm512_dpwssd_epi32((bits)sum, (bits)a, (bits)b);
#elif defined(X86)
    return add_ints(sum, (lanes)X86(madd_epi16)((bits)a, (bits)b));
#elif defined(NEON)
    int16x8_t x = (int16x8_t)a, y = (int16x8_t)b;
    int32x4_t low = vmull_s16(vget_low_s16(x), vget_low_s16(y));
    return add_ints(sum, (lanes)vpaddq_s32(low, vmull_high_s16(x, y)));
#else
    ints x = (ints)a, y = (ints)b, x_low = (ints)((words)a << 16), y_low = (ints)((words)b << 16);
    return add_ints(add_ints(sum, (lanes)((x >> 16) * (y >> 16))),
                    (lanes)((x_low >> 16) * (y_low >> 16)));
#endif
}

/* `dot_bytes` adds the dot product of four uint8s of a with four int8s of b, and `bytes_total`
 * turns the sum into int32s; `bytes_sum` turns one back. Entries of a are at most 2 BYTE_LIMIT + 1,
 * and those of b at most BYTE_LIMIT in size. Without VNNI the sums wrap around, so the total must
 * fit BYTE_TOTAL. */
#if LANES == 16
#define BYTE_LIMIT 127
#define BYTE_TOTAL 0x3FFFFFFF
PRIMITIVE lanes dot_bytes(lanes a, lanes b, lanes sum) {
    return (lanes)_mm512_dpbusd_epi32((bits)sum, (bits)a, (bits)b);
}
PRIMITIVE lanes bytes_total(lanes sum) { return sum; }
PRIMITIVE int32_t bytes_sum(int32_t total) { return total; }
#else
#define BYTE_LIMIT 63
#define BYTE_TOTAL 0x7FFF
typedef VECTOR(uint16_t, 2 * LANES) halves;
typedef VECTOR(int16_t, 2 * LANES) shorts;
PRIMITIVE lanes dot_bytes(lanes a, lanes b, lanes sum) {
#if LANES == 8
    return (lanes)((halves)sum + (halves)_mm256_maddubs_epi16((bits)a, (bits)b));
#else
    halves x = (halves)a, high = (halves)((shorts)b >> 8);
    halves low = (halves)((shorts)((halves)b << 8) >> 8);
    return (lanes)((halves)sum + (x & 255) * low + (x >> 8) * high);
#endif
}
PRIMITIVE lanes bytes_total(lanes sum) { return (lanes)((ints)((words)sum * 0x10001u) >> 16); }
PRIMITIVE int32_t bytes_sum(int32_t total) { return total & 0xFFFF; }
#endif

#if LANES == 16
#define PART(v, i) _mm512_extractf32x4_ps(v, i)
#define FOLD(f, v) f(f(PART(v, 0), PART(v, 1)), f(PART(v, 2), PART(v, 3)))
#elif LANES == 8
#define FOLD(f, v) f(_mm256_castps256_ps128(v), _mm256_extractf128_ps(v, 1))
#else
#define FOLD(f, v) (v)
#endif
#ifdef X86
#define larger4 _mm_max_ps
#else
#define larger4 larger
#endif
#define ADD(a, b) ((a) + (b))
#define REDUCE(f, v) ({ float4 s = FOLD(f, v); s = f(s, ((float4){s[2], s[3], s[2], s[3]})); \
                        f(s, ((float4){s[1], s[1], s[1], s[1]}))[0]; })
PRIMITIVE float total(lanes v) { return REDUCE(ADD, v); }
PRIMITIVE float greatest(lanes v) { return REDUCE(larger4, v); }
PRIMITIVE float least(lanes v) { return -greatest(-v); }

/* The first `count` (0 to LANES) floats at p, then zeros. Nothing past them is read. */
PRIMITIVE lanes load_some(const float *p, int count) {
#if LANES == 16
    return _mm512_maskz_loadu_ps((1u << count) - 1, p);
#elif LANES == 8
    return _mm256_maskload_ps(p, (bits)((ints){0, 1, 2, 3, 4, 5, 6, 7} < count));
#else
    return EACH_LANE(lanes, i < count ? p[i] : 0);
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
                          : _mm256_maskload_pd(p, (bits)((bits){0, 1, 2, 3} < count));
    float4 front = _mm256_cvtpd_ps((low - _mm256_loadu_pd(origin)) * scale);
    if (count <= 4) return _mm256_zextps128_ps256(front);
    quad high = count == 8 ? _mm256_loadu_pd(p + 4)
                           : _mm256_maskload_pd(p + 4, (bits)((bits){4, 5, 6, 7} < count));
    return _mm256_set_m128(_mm256_cvtpd_ps((high - _mm256_loadu_pd(origin + 4)) * scale), front);
#else
    return EACH_LANE(lanes, i < count ? (p[i] - origin[i]) * scale : 0);
#endif
}

/* Lane 4 i + j is p[4 i * stride + j]. */
PRIMITIVE lanes load_fours(const float *p, intptr_t stride) {
#define FOUR(i) ({ float4 four; memcpy(&four, p + (i) * stride, 16); four; })
#if LANES == 16
    lanes v = _mm512_insertf32x4(_mm512_castps128_ps512(FOUR(0)), FOUR(4), 1);
    return _mm512_insertf32x4(_mm512_insertf32x4(v, FOUR(8), 2), FOUR(12), 3);
#elif LANES == 8
    return _mm256_set_m128(FOUR(4), FOUR(0));
#else
    return FOUR(0);
#endif
}

/* Lane i of columns[j] is p[i * stride + j], for j from 0 to 3. */
PRIMITIVE void load_columns(const float *p, intptr_t stride, lanes *columns) {
    lanes a = load_fours(p, stride), b = load_fours(p + stride, stride);
    lanes c = load_fours(p + 2 * stride, stride), d = load_fours(p + 3 * stride, stride);
#ifdef X86
    lanes ab_low = X86(unpacklo_ps)(a, b), ab_high = X86(unpackhi_ps)(a, b);
    lanes cd_low = X86(unpacklo_ps)(c, d), cd_high = X86(unpackhi_ps)(c, d);
    columns[0] = X86(shuffle_ps)(ab_low, cd_low, 0x44);
    columns[1] = X86(shuffle_ps)(ab_low, cd_low, 0xEE);
    columns[2] = X86(shuffle_ps)(ab_high, cd_high, 0x44);
    columns[3] = X86(shuffle_ps)(ab_high, cd_high, 0xEE);
#else
    for (int i = 0; i < 4; i++) columns[i] = (lanes){a[i], b[i], c[i], d[i]};
#endif
}

/* The dot product of 4 `count` floats, with the same rounding on every target. */
PRIMITIVE float dot_fours(const float *a, const float *b, intptr_t count) {
    float4 sum = {0}, x, y;
    for (intptr_t i = 0; i < count; i++) {
        memcpy(&x, a + 4 * i, 16);
        memcpy(&y, b + 4 * i, 16);
        sum += x * y;
    }
    return (sum[0] + sum[2]) + (sum[1] + sum[3]);
}

PRIMITIVE doubles doubles_splat(double x) { return x - (doubles){0}; }
PRIMITIVE doubles doubles_load(const double *p) { doubles v; memcpy(&v, p, sizeof v); return v; }
PRIMITIVE void doubles_store(double *p, doubles v) { memcpy(p, &v, sizeof v); }
PRIMITIVE doubles doubles_sub(doubles a, doubles b) { return a - b; }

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
PRIMITIVE double quad_total(quad v) { return (v[0] + v[1]) + (v[2] + v[3]); }
