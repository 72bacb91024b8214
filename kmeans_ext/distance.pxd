"""The screen: fast approximate squared distances ("scores") and their rounding margins.

Rows and centres are packed as offsets from an origin, times a power of two, in one of three
forms. For any score s of row x against centre c, in those scaled units:

    least_distance(s) < the reference distance from x to c < most_distance(s)

Packing moves a vector v by at most e|v|, and |c| <= |x| + distance, so packing changes a
distance by at most 2e|x| + e distance. The margins therefore need only the row's own length.
A row that is too long for float32, or not finite, is "wild": its bounds are -inf and inf.
"""

from cython cimport floating
from libc.math cimport INFINITY, ldexp, sqrt, sqrtf
from libc.stdint cimport int32_t

from lanes cimport (
    LANES, add, dot_pairs, from_ints, if_less, lanes, larger, load, load_columns, load_offsets,
    load_some, mul, mul_add, prefetch, quad, quad_add, quad_mul, quad_splat, quad_store,
    quad_widen, root, splat, splat_word, store, sub, to_pairs, total, total_ints
)
from memory cimport reserve, reserve_zeros, round_up
from rows cimport Centers, Row, Rows, dense_distance, read_row, reference_distance


cdef enum:
    BATCH = 2 * LANES       # rows scored together, one in each lane of two vectors
    TILE = 4                # centres scored together: 2 x 4 sums fit the registers of any CPU
    STRIP = 16              # centres per call; for sparse rows, a cache line per column
    STRIP_QUADS = 4
    # Quantised vectors get this length. Entries then fit int16, and dot products int32.
    PAIR_LENGTH = 32000
    # As powers of two: squares of scaled rows and centres stay far inside float32's range.
    WILD_ROW = 50
    WILD_CENTER = 55


cdef enum Form:
    FLOATS      # float32, scored by direct differences
    PAIRS       # int16 with a step per vector, scored by dot products at twice the speed
    SPARSE      # rows as they are, against float32 centres stored column by column


cdef struct Size:
    float norm              # squared length as packed; inf if wild
    float step              # what 1 stands for in PAIRS
    float length
    float unused            # `load_columns` reads four words


cdef struct Screen:
    Form form
    Py_ssize_t n_columns
    Py_ssize_t n_words      # 32-bit words of a packed vector that are in use
    Py_ssize_t stride       # words from one packed vector to the next
    double* origin
    float* single_origin
    double scale
    float length_margin     # in distance, per unit of the row's length
    float norm_margin       # in score, per unit of the row's squared length
    float relative_margin
    float* centers          # packed, by slot
    Size* center_sizes
    double* center_norms    # SPARSE only


cdef struct Batch:
    lanes norm[2]
    lanes step[2]
    lanes length[2]
    lanes* words            # word w of the rows is in words[2 w] and words[2 w + 1]
    Py_ssize_t first_row    # SPARSE reads rows first_row + members[lane] itself
    const int32_t* members


cdef inline Form choose_form(const Rows* rows, Py_ssize_t n_centers) noexcept:
    if rows.sparse:
        return SPARSE
    # Quantising a row costs about as much as 1,000 products. The margin grows with the width.
    if 12 <= rows.n_columns <= 65536 and n_centers >= 8 and n_centers * rows.n_columns >= 1024:
        return PAIRS
    return FLOATS


cdef inline Screen new_screen(
    list owner, const Rows* rows, object frame, Form form, Py_ssize_t n_slots
):
    cdef Screen screen
    cdef const double[::1] origin = frame.origin
    cdef Py_ssize_t c, d = rows.n_columns, padded = round_up(d, BATCH)
    cdef double u = ldexp(1, -24), packing = 2 * u, summing = 0
    screen.form, screen.n_columns, screen.scale = form, d, frame.scale
    screen.origin = <double*>reserve_zeros(owner, padded * sizeof(double))
    screen.single_origin = <float*>reserve_zeros(owner, padded * sizeof(float))
    for c in range(d):
        screen.single_origin[c] = screen.origin[c] = origin[c]
    n_slots = round_up(n_slots, STRIP if form == SPARSE else TILE)
    screen.norm_margin = 0
    if form == FLOATS:
        screen.n_words, screen.stride = d, round_up(d, LANES)
        summing = (d + 4) * u
    elif form == PAIRS:
        screen.stride = screen.n_words = padded // 2
        packing = 0.505 * sqrt(d) / PAIR_LENGTH + 4 * u
        # The three terms of a score are off by 5u (|x| + |c|)^2 <= 5u (8 |x|^2 + 2 s).
        screen.norm_margin, summing = 44 * u, 12 * u
    else:
        screen.n_words = screen.stride = 0
        # Float64 cancellation, in the score and in the reference alike.
        summing = ldexp(d + 4, -49)
        screen.norm_margin = 4 * summing
    screen.length_margin = 2.02 * packing * (1 + summing) / (1 - packing)
    # The last term covers the float32 arithmetic on the bounds themselves.
    screen.relative_margin = 1.01 * (packing + summing) / (1 - packing) + 16 * u
    screen.centers = <float*>reserve_zeros(
        owner, n_slots * (d if form == SPARSE else screen.stride) * sizeof(float)
    )
    screen.center_sizes = <Size*>reserve_zeros(owner, n_slots * sizeof(Size))
    screen.center_norms = <double*>reserve_zeros(owner, n_slots * sizeof(double))
    return screen


cdef inline float* reserve_offsets(list owner, const Screen* screen) except NULL:
    """The room that packing one vector needs."""
    return <float*>reserve_zeros(owner, 2 * screen.stride * sizeof(float))


cdef inline lanes offsets_at(
    const Screen* screen, const floating* x, Py_ssize_t c, int count, double scale
) noexcept nogil:
    if floating is float:
        return mul(
            sub(load(x + c) if count == LANES else load_some(x + c, count),
                load(screen.single_origin + c)),
            splat(<float>scale),
        )
    else:
        return load_offsets(x + c, screen.origin + c, scale, count)


cdef inline Size pack_vector(
    const Screen* screen, const floating* x, double scale, float* offsets, float* packed
) noexcept nogil:
    cdef Py_ssize_t c, d = screen.n_columns, whole = d & -LANES
    cdef lanes v, squares = splat(0), more_squares = squares, factor
    cdef Size size
    if screen.form == FLOATS:
        offsets = packed
    for c from 0 <= c < whole by LANES:
        v = offsets_at(screen, x, c, LANES, scale)
        store(offsets + c, v)
        squares, more_squares = more_squares, mul_add(v, v, squares)
    if whole < d:
        v = offsets_at(screen, x, whole, d - whole, scale)
        store(offsets + whole, v)
        squares = mul_add(v, v, squares)
    size.norm = total(add(squares, more_squares))
    size.length = sqrtf(size.norm + <float>ldexp(1, -2 * WILD_ROW))
    size.step = size.length * <float>(1.0 / PAIR_LENGTH)
    size.unused = 0
    if screen.form == PAIRS and size.norm < INFINITY:
        factor, squares = splat(1 / size.step), splat(0)
        for c from 0 <= c < screen.stride by LANES:
            v = to_pairs(
                mul(load(offsets + 2 * c), factor), mul(load(offsets + 2 * c + LANES), factor)
            )
            store(packed + c, v)
            squares = dot_pairs(v, v, squares)
        size.norm = total_ints(squares) * size.step * size.step
    return size


cdef inline Size pack_row(
    const Screen* screen, const Row* row, float* offsets, float* packed
) noexcept nogil:
    cdef Size size
    if row.single:
        size = pack_vector(screen, <const float*>row.values, screen.scale, offsets, packed)
    elif screen.form != SPARSE:
        size = pack_vector(screen, <const double*>row.values, screen.scale, offsets, packed)
    else:
        size.norm = row.norm * screen.scale * screen.scale
        size.length = sqrtf(size.norm)
        size.step = size.unused = 0
    if row.blank or not size.norm < <float>ldexp(1, 2 * WILD_ROW):
        size.norm = size.length = INFINITY
    return size


cdef inline bint pack_center(
    const Screen* screen, const double* center, Py_ssize_t slot, float* offsets
) noexcept nogil:
    """Return False if the centre is not finite, or too far away to measure."""
    cdef Py_ssize_t c, d = screen.n_columns
    cdef double length = sqrt(dense_distance(center, screen.origin, d)), norm = 0, value
    # A wild centre is pulled in towards the origin, which only brings it nearer to tame rows.
    cdef double scale = min(screen.scale, ldexp(1, WILD_CENTER) / (length + 1e-200))
    cdef float* column
    if screen.form != SPARSE:
        screen.center_sizes[slot] = pack_vector(
            screen, center, scale, offsets, screen.centers + slot * screen.stride
        )
        return length < INFINITY
    column = screen.centers + slot // STRIP * STRIP * d + slot % STRIP
    for c in range(d):
        value = column[c * STRIP] = <float>(center[c] * scale)
        norm += value * value
    screen.center_norms[slot] = norm
    return length < INFINITY


cdef inline void load_sizes(Batch* batch, const Size* sizes, const int32_t* members) noexcept nogil:
    cdef int32_t at[BATCH]
    cdef lanes fields[4]
    cdef int lane, half
    for lane in range(BATCH):
        at[lane] = 4 * members[lane]
    for half in range(2):
        load_columns(<const float*>sizes, at + half * LANES, fields)
        batch.norm[half], batch.step[half], batch.length[half] = fields[0], fields[1], fields[2]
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
        at[lane] = batch.members[lane] * <int32_t>screen.stride
    for half in range(2):
        for w in range(0, n_words, 4):
            load_columns(packed + w, at + half * LANES, four)
            for i in range(4):
                words[2 * (w + i) + half] = four[i]


cdef inline lanes accumulate(Form form, lanes x, lanes center, lanes partial) noexcept nogil:
    if form == PAIRS:
        return dot_pairs(x, center, partial)
    x = sub(x, center)
    return mul_add(x, x, partial)


cdef inline lanes pair_score(lanes dot, lanes norm, lanes step, const Size* center) noexcept nogil:
    return mul_add(mul(dot, splat(-2 * center.step)), step, add(norm, splat(center.norm)))


cdef inline void score_tile(
    const Screen* screen, Form form, const Batch* batch, Py_ssize_t slot, int width, lanes* scores
) noexcept nogil:
    """`form` and `width` are constants at each call, so the sums stay in registers."""
    cdef lanes sums[2 * TILE]
    cdef lanes low, high, center
    cdef const float* centers = screen.centers + slot * screen.stride
    cdef Py_ssize_t w
    cdef int t
    for t in range(2 * width):
        sums[t] = splat(0)
    for w in range(screen.n_words):
        low, high = batch.words[2 * w], batch.words[2 * w + 1]
        for t in range(width):
            center = splat_word(centers + t * screen.stride + w)
            sums[2 * t] = accumulate(form, low, center, sums[2 * t])
            sums[2 * t + 1] = accumulate(form, high, center, sums[2 * t + 1])
    for t in range(2 * width):
        scores[t] = sums[t] if form == FLOATS else pair_score(
            from_ints(sums[t]), batch.norm[t & 1], batch.step[t & 1],
            screen.center_sizes + slot + (t >> 1),
        )


cdef inline void score_tiles(
    const Screen* screen, Form form, const Batch* batch, Py_ssize_t slot, int count, lanes* scores
) noexcept nogil:
    cdef int t
    for t from 0 <= t < count by TILE:
        if count - t > TILE // 2:
            score_tile(screen, form, batch, slot + t, TILE, scores + 2 * t)
        else:
            score_tile(screen, form, batch, slot + t, TILE // 2, scores + 2 * t)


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


cdef inline void score_strip(
    const Screen* screen, const Rows* rows, double* buffer, const Batch* batch,
    Py_ssize_t slot, int count, lanes* scores,
) noexcept nogil:
    """Score a batch against up to STRIP slots: scores[2 t] and scores[2 t + 1] for slot + t."""
    cdef Row row
    cdef int lane
    if screen.form == FLOATS:
        score_tiles(screen, FLOATS, batch, slot, count, scores)
    elif screen.form == PAIRS:
        score_tiles(screen, PAIRS, batch, slot, count, scores)
    else:
        for lane in range(BATCH):
            row = read_row(rows, batch.first_row + batch.members[lane], buffer)
            score_sparse_row(screen, &row, slot, <float*>scores + lane)


cdef inline float score_one(
    const Screen* screen, const Row* row, const float* packed, const Size* size,
    const Centers* centers, Py_ssize_t j, Py_ssize_t slot,
) noexcept nogil:
    """The score of one packed row against centre j, which is packed in `slot`."""
    cdef const float* center = screen.centers + slot * screen.stride
    cdef const Size* other = screen.center_sizes + slot
    cdef lanes partial = splat(0)
    cdef Py_ssize_t w
    if screen.form == SPARSE:
        return reference_distance(row, centers, j) * screen.scale * screen.scale
    if screen.form == FLOATS:
        for w from 0 <= w < screen.stride by LANES:
            partial = accumulate(FLOATS, load(packed + w), load(center + w), partial)
        return total(partial)
    for w from 0 <= w < screen.stride by LANES:
        partial = accumulate(PAIRS, load(packed + w), load(center + w), partial)
    return total_ints(partial) * (-2 * other.step) * size.step + (size.norm + other.norm)


cdef inline lanes score_margin(const Screen* screen, lanes norm) noexcept nogil:
    # The constant covers underflow. The tiny factor keeps a wild row's margin inf, never NaN.
    return mul_add(norm, splat(screen.norm_margin + <float>1e-20), splat(ldexp(1, -90)))


cdef inline lanes least_distance(
    const Screen* screen, lanes score, lanes norm, lanes length
) noexcept nogil:
    cdef lanes distance = root(larger(sub(score, score_margin(screen, norm)), splat(0)))
    return sub(
        mul(distance, splat(1 - screen.relative_margin)), mul(length, splat(screen.length_margin))
    )


cdef inline lanes most_distance(
    const Screen* screen, lanes score, lanes norm, lanes length
) noexcept nogil:
    cdef lanes distance = mul_add(
        root(add(larger(score, splat(0)), score_margin(screen, norm))),
        splat(1 + screen.relative_margin),
        mul(length, splat(screen.length_margin)),
    )
    # Only a wild centre scores this much, and it may be any distance away.
    return if_less(score, splat(ldexp(1, 2 * WILD_ROW + 4)), distance, splat(INFINITY))


cdef inline lanes most_score(
    const Screen* screen, lanes distance, lanes norm, lanes length
) noexcept nogil:
    """The highest score that a centre within `distance` can have."""
    distance = mul(
        mul_add(length, splat(screen.length_margin), distance),
        splat(1 + 2 * screen.relative_margin),
    )
    return mul_add(distance, distance, score_margin(screen, norm))
