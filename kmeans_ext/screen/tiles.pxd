"""Score a batch against a list of centres: scores[2 t] and scores[2 t + 1] for the t-th."""

from libc.math cimport INFINITY
from libc.stdint cimport int8_t, int16_t, int32_t

from forms cimport BYTES, FLOATS, PAIRS, Batch, Screen, Trailer, words_of
from lanes cimport (
    LANES, add, bytes_total, dot_bytes, dot_pairs, from_ints, lanes, load_once, mul_add, smaller,
    splat, splat_word, sub
)


cdef enum:
    TILE = 4 + 4 * (LANES >> 4)         # centres scored together: their sums fill the registers

ctypedef fused entry:
    float
    int16_t
    int8_t

# Called through a pointer, so that each is compiled with all the registers to itself.
ctypedef void (*Scorer)(
    const Screen* screen, const Batch* batch, const int32_t* listed, int count, lanes* scores,
    lanes* best,
) noexcept nogil


cdef inline lanes accumulate(entry _form, lanes x, lanes center, lanes partial) noexcept nogil:
    if entry is int8_t:
        return dot_bytes(x, center, partial)
    elif entry is int16_t:
        return dot_pairs(x, center, partial)
    else:
        x = sub(x, center)
        return mul_add(x, x, partial)


cdef inline void score_tile(
    entry form, const float* centers, Py_ssize_t n_words, const lanes* words,
    const int32_t* listed, int width, lanes* scores, lanes* best,
) noexcept nogil:
    """`width` is a constant at each call, so the sums stay in registers."""
    cdef lanes sums[2 * TILE]
    cdef const float* packed[TILE]
    cdef lanes center, low, high
    cdef Py_ssize_t w, stride = n_words + sizeof(Trailer) // sizeof(float)
    cdef int t
    for t in range(width):
        packed[t] = centers + listed[t] * stride
        center = splat(0) if entry is float else splat_word(packed[t] + n_words)
        sums[2 * t], sums[2 * t + 1] = center, center
    for w in range(n_words):
        low, high = load_once(words + 2 * w), load_once(words + 2 * w + 1)
        for t in range(width):
            center = splat_word(packed[t] + w)
            sums[2 * t] = accumulate(form, low, center, sums[2 * t])
            sums[2 * t + 1] = accumulate(form, high, center, sums[2 * t + 1])
    for t in range(2 * width):
        if entry is int8_t:
            center = splat((<const Trailer*>(packed[t >> 1] + n_words)).norm)
            sums[t] = add(from_ints(bytes_total(sums[t])), center)
        elif entry is int16_t:
            sums[t] = from_ints(sums[t])
        scores[t] = sums[t]
    for t in range(0, 2 * width, 4):
        best[0] = smaller(smaller(sums[t], sums[t + 2]), best[0])
        best[1] = smaller(smaller(sums[t + 1], sums[t + 3]), best[1])


cdef inline void score_tiles(
    entry form, const Screen* screen, Py_ssize_t n_words, const Batch* batch,
    const int32_t* listed, int count, lanes* scores, lanes* best,
) noexcept nogil:
    cdef const float* centers = screen.centers
    cdef const lanes* words = words_of(batch)
    cdef lanes lowest[2]
    cdef int t = 0
    lowest[0], lowest[1] = splat(INFINITY), splat(INFINITY)
    while count - t > TILE - 2:
        score_tile(form, centers, n_words, words, listed + t, TILE, scores + 2 * t, lowest)
        t += TILE
    if TILE > 4 and count - t > 2:
        score_tile(form, centers, n_words, words, listed + t, 4, scores + 2 * t, lowest)
        t += 4
    if count > t:
        score_tile(form, centers, n_words, words, listed + t, 2, scores + 2 * t, lowest)
    best[0], best[1] = lowest[0], lowest[1]


cdef inline void score_floats(
    const Screen* screen, const Batch* batch, const int32_t* listed, int count, lanes* scores,
    lanes* best,
) noexcept nogil:
    # The commonest short rows get unrolled copies, since a loop would cost as much as they do.
    if screen.n_words == 2:
        score_tiles(<float>0, screen, 2, batch, listed, count, scores, best)
    elif screen.n_words == 3:
        score_tiles(<float>0, screen, 3, batch, listed, count, scores, best)
    else:
        score_tiles(<float>0, screen, screen.n_words, batch, listed, count, scores, best)


cdef inline void score_pairs(
    const Screen* screen, const Batch* batch, const int32_t* listed, int count, lanes* scores,
    lanes* best,
) noexcept nogil:
    score_tiles(<int16_t>0, screen, screen.n_words, batch, listed, count, scores, best)


cdef inline void score_bytes(
    const Screen* screen, const Batch* batch, const int32_t* listed, int count, lanes* scores,
    lanes* best,
) noexcept nogil:
    score_tiles(<int8_t>0, screen, screen.n_words, batch, listed, count, scores, best)


cdef inline void score_packed(
    const Screen* screen, const Batch* batch, const int32_t* listed, int count,
    lanes* scores, lanes* best,  # out
) noexcept nogil:
    """Centres are scored in twos, so listed[count] must repeat one of them."""
    cdef Scorer scorer = score_floats
    if screen.form == PAIRS:
        scorer = score_pairs
    elif screen.form == BYTES:
        scorer = score_bytes
    scorer(screen, batch, listed, count, scores, best)
