"""The screen: fast approximate squared distances ("scores") between packed vectors."""

from libc.stdint cimport int32_t

from lanes cimport (
    LANES, add, dot_pairs, from_ints, int_lanes, lanes, load, load_columns, load_once, load_some,
    mul, mul_add, prefetch, quad, quad_add, quad_mul, quad_splat, quad_store, quad_widen, splat,
    splat_word, sub, total, total_ints, totals_ints, zero_ints
)
from memory cimport round_up
from packing cimport FLOATS, PAIRS, SPARSE, STRIP, Screen, Size
from rows cimport Row, Rows, read_row


cdef enum:
    BATCH = 2 * LANES       # rows scored together, one in each lane of two vectors
    TILE = 4                # centres scored together: 2 x 4 sums fit the registers of any CPU
    STRIP_QUADS = 4

ctypedef fused partial_sum:
    lanes                   # of squared differences of FLOATS
    int_lanes               # of products of PAIRS


cdef struct Batch:
    lanes norm[2]
    lanes step[2]
    lanes cross_step[2]     # the step times -2
    lanes* words            # word w of the rows is in words[2 w] and words[2 w + 1]
    Py_ssize_t first_row    # SPARSE reads rows first_row + members[lane] itself
    const int32_t* members
    const float* packed     # if `words` is NULL, PAIRS are read where they lie
    int n_rows              # and members past this many only repeat the last


# Called through a pointer, so that each tile is compiled with all the registers to itself.
ctypedef void (*Scorer)(
    const Screen* screen, const Batch* batch, Py_ssize_t slot, int count, lanes* scores
) noexcept nogil


cdef inline void load_sizes(Batch* batch, const Size* sizes, const int32_t* members) noexcept nogil:
    """It reads one Size past each member's."""
    cdef int32_t at[BATCH]
    cdef lanes fields[4]
    cdef int lane, half
    for lane in range(BATCH):
        at[lane] = 2 * members[lane]
    for half in range(2):
        load_columns(<const float*>sizes, at + half * LANES, fields)
        batch.norm[half], batch.step[half] = fields[0], fields[1]
        batch.cross_step[half] = mul(fields[1], splat(-2))
    batch.members = members


cdef inline Py_ssize_t batch_bytes(const Screen* screen) noexcept nogil:
    return round_up(screen.n_words, 4) * BATCH * sizeof(float)


cdef inline void load_words(const Screen* screen, Batch* batch, const float* packed) noexcept nogil:
    """Transpose the batch's packed rows into its lanes."""
    cdef int32_t at[BATCH]
    cdef lanes four[4]
    cdef lanes* words = batch.words
    cdef Py_ssize_t w, n_words = screen.n_words
    cdef int lane, half, i
    for lane in range(BATCH):
        at[lane] = batch.members[lane] * <int32_t>n_words
    for half in range(2):
        for w in range(0, n_words, 4):
            load_columns(packed + w, at + half * LANES, four)
            for i in range(4):
                words[2 * (w + i) + half] = four[i]


cdef inline partial_sum accumulate(lanes x, lanes center, partial_sum partial) noexcept nogil:
    if partial_sum is int_lanes:
        return dot_pairs(x, center, partial)
    else:
        x = sub(x, center)
        return mul_add(x, x, partial)


cdef inline lanes pairs_score(
    int_lanes dots, const Batch* batch, int half, const Size* center
) noexcept nogil:
    return mul_add(
        mul(from_ints(dots), splat(center.step)), batch.cross_step[half],
        add(batch.norm[half], splat(center.norm)),
    )


cdef inline void accumulate_word(
    const lanes* words, const float* centers, Py_ssize_t stride, int width, partial_sum* sums
) noexcept nogil:
    cdef lanes center, low = load_once(words), high = load_once(words + 1)
    cdef int t
    for t in range(width):
        center = splat_word(centers + t * stride)
        sums[2 * t] = accumulate(low, center, sums[2 * t])
        sums[2 * t + 1] = accumulate(high, center, sums[2 * t + 1])


cdef inline void score_tile(
    const Screen* screen, const Batch* batch, Py_ssize_t slot, int width, Py_ssize_t n_words,
    partial_sum zero, lanes* scores,
) noexcept nogil:
    """`width` is a constant at each call, so the sums stay in registers."""
    cdef partial_sum sums[2 * TILE]
    cdef const lanes* words = batch.words
    cdef Py_ssize_t w, stride = round_up(n_words, LANES)
    cdef const float* centers = screen.centers + slot * stride
    cdef int t
    for t in range(2 * width):
        sums[t] = zero
    # The first word stands apart, so that the zeros cost nothing.
    accumulate_word(words, centers, stride, width, &sums[0])
    for w in range(1, n_words):
        accumulate_word(words + 2 * w, centers + w, stride, width, &sums[0])
    for t in range(2 * width):
        if partial_sum is lanes:
            scores[t] = sums[t]
        else:
            scores[t] = pairs_score(
                sums[t], batch, t & 1, screen.center_sizes + slot + (t >> 1)
            )


cdef inline void score_tiles(
    const Screen* shared_screen, const Batch* batch, Py_ssize_t slot, int count,
    Py_ssize_t n_words, partial_sum zero, lanes* scores,
) noexcept nogil:
    cdef Screen screen = shared_screen[0]  # a local copy, which the scores cannot alias
    cdef int t, whole = (count + TILE // 2 - 1) // TILE * TILE
    for t from 0 <= t < whole by TILE:
        score_tile(&screen, batch, slot + t, TILE, n_words, zero, scores + 2 * t)
    if whole < count:
        score_tile(&screen, batch, slot + whole, TILE // 2, n_words, zero, scores + 2 * whole)


cdef inline void score_in_place(
    const Screen* screen, const Batch* batch, Py_ssize_t slot, int width, lanes* scores
) noexcept nogil:
    """Score wide rows with their words in the lanes, which saves transposing them.

    `width` is a constant at each call. Words past a row's end meet the centre's zeros.
    """
    cdef int_lanes sums[2 * TILE]
    cdef int_lanes dots[TILE * BATCH]
    cdef const float* rows[TILE]
    cdef lanes words[TILE]
    cdef lanes center
    cdef Py_ssize_t w, stride = screen.stride
    cdef const float* centers = screen.centers + slot * stride
    cdef int at, r, t, height = 2 * TILE // width
    for at from 0 <= at < batch.n_rows by height:
        for r in range(height):
            rows[r] = batch.packed + batch.members[at + r] * screen.n_words
        for t in range(2 * TILE):
            sums[t] = zero_ints()
        for w from 0 <= w < stride by LANES:
            for r in range(height):
                words[r] = load_once(rows[r] + w)
            for t in range(width):
                center = load_once(centers + t * stride + w)
                for r in range(height):
                    sums[t * height + r] = dot_pairs(words[r], center, sums[t * height + r])
        for t in range(width):
            for r in range(height):
                dots[t * BATCH + at + r] = sums[t * height + r]
    for at in range(batch.n_rows, BATCH):
        for t in range(width):
            dots[t * BATCH + at] = dots[t * BATCH + batch.n_rows - 1]
    for t in range(2 * width):
        scores[t] = pairs_score(
            totals_ints(dots + t * LANES), batch, t & 1, screen.center_sizes + slot + (t >> 1)
        )


cdef inline void score_pairs_in_place(
    const Screen* screen, const Batch* batch, Py_ssize_t slot, int count, lanes* scores
) noexcept nogil:
    cdef int t
    for t from 0 <= t < count by TILE:
        if count - t > TILE // 2:
            score_in_place(screen, batch, slot + t, TILE, scores + 2 * t)
        else:
            score_in_place(screen, batch, slot + t, TILE // 2, scores + 2 * t)


cdef inline void score_sparse_row(
    const Screen* screen, const Row* row, Py_ssize_t slot, float* scores
) noexcept nogil:
    cdef const float* strip = screen.centers + slot * screen.n_columns
    cdef quad sums[STRIP_QUADS]
    cdef quad value
    cdef double dots[STRIP]
    cdef double scale = screen.scale
    cdef Py_ssize_t c
    cdef int t
    for c in range(row.count):
        prefetch(strip + row.columns[c] * STRIP)
    for t in range(STRIP_QUADS):
        sums[t] = quad_splat(0)
    for c in range(row.count):
        value = quad_splat((<const double*>row.values)[c])
        for t in range(STRIP_QUADS):
            sums[t] = quad_add(
                sums[t], quad_mul(value, quad_widen(strip + row.columns[c] * STRIP + 4 * t))
            )
    for t in range(STRIP_QUADS):
        quad_store(dots + 4 * t, sums[t])
    for t in range(STRIP):
        scores[t * BATCH] = (row.norm * scale - 2 * dots[t]) * scale + screen.center_norms[slot + t]


cdef inline void score_floats(
    const Screen* screen, const Batch* batch, Py_ssize_t slot, int count, lanes* scores
) noexcept nogil:
    # The commonest short rows get unrolled copies, since a loop would cost as much as they do.
    if screen.n_words == 2:
        score_tiles(screen, batch, slot, count, 2, splat(0), scores)
    elif screen.n_words == 3:
        score_tiles(screen, batch, slot, count, 3, splat(0), scores)
    else:
        score_tiles(screen, batch, slot, count, screen.n_words, splat(0), scores)


cdef inline void score_pairs(
    const Screen* screen, const Batch* batch, Py_ssize_t slot, int count, lanes* scores
) noexcept nogil:
    score_tiles(screen, batch, slot, count, screen.n_words, zero_ints(), scores)


cdef inline void score_strip(
    const Screen* screen, const Rows* rows, double* buffer, const Batch* batch,
    Py_ssize_t slot, int count, lanes* scores,
) noexcept nogil:
    """Score a batch against up to STRIP slots: scores[2 t] and scores[2 t + 1] for slot + t."""
    cdef Row row
    cdef int lane
    cdef Scorer scorer = score_floats
    if screen.form == SPARSE:
        for lane in range(BATCH):
            row = read_row(rows, batch.first_row + batch.members[lane], buffer)
            score_sparse_row(screen, &row, slot, <float*>scores + lane)
        return
    if screen.form == PAIRS:
        scorer = score_pairs
        if batch.words == NULL:
            scorer = score_pairs_in_place
    scorer(screen, batch, slot, count, scores)


cdef inline partial_sum sum_words(
    const Screen* screen, const float* packed, Py_ssize_t slot, partial_sum partial
) noexcept nogil:
    cdef const float* center = screen.centers + slot * screen.stride
    cdef Py_ssize_t w, whole = screen.n_words & -LANES
    for w from 0 <= w < whole by LANES:
        partial = accumulate(load(packed + w), load(center + w), partial)
    if whole < screen.n_words:
        partial = accumulate(
            load_some(packed + whole, screen.n_words - whole), load(center + whole), partial
        )
    return partial


cdef inline float score_one(
    const Screen* screen, const float* packed, const Size* size, Py_ssize_t slot
) noexcept nogil:
    """The score of one packed dense row against one centre."""
    cdef const Size* other = screen.center_sizes + slot
    if screen.form == FLOATS:
        return total(sum_words(screen, packed, slot, splat(0)))
    cdef float dot = total_ints(sum_words(screen, packed, slot, zero_ints()))
    return dot * other.step * (<float>-2 * size.step) + (size.norm + other.norm)
