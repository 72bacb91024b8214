"""Pack rows and centres into the screen's forms, and measure how far that moves them."""

from cython cimport floating
from libc.math cimport INFINITY, fabs, ldexp, sqrt
from libc.stdint cimport int32_t, uint32_t
from libc.string cimport memset

from forms cimport (
    BATCH, BYTES, DIRECT, FLOAT_RANGE, FLOATS, ONE_BITS, PAIRS, SPARSE, STRIP, TWO_BITS, Batch,
    Screen, Trailer, batch_bytes, clamp, is_integer, trailer_of, words_of
)
from lanes cimport (
    BYTE_LIMIT, BYTE_TOTAL, LANES, add, add_ints, bytes_sum, divide, from_ints, if_less, lanes,
    larger, less_bits, load, load_columns, load_offsets, load_some, mul, mul_add, mul_ints, root,
    rounded_float, rounded_int, smaller, splat, splat_int, store, sub, with_field,
    with_rounded_bits
)
from memory cimport reserve, reserve_zeros, round_up
from rows cimport Centers, Row, Rows, prefetch_row, read_row, row_room


cdef struct Workspace:
    # One thread's room to pack in.
    Batch* batch
    float* offsets          # LANES vectors, `offset_stride` apart
    double* buffer          # to read a row into


cdef struct Members:
    # The rows of a batch: first + order[lane], or with no order first + lane.
    Py_ssize_t first
    const int32_t* order
    int count


cdef struct Quantised:
    lanes length            # squared, once clamped
    lanes excess            # squared: how far clamping moved the vector
    lanes rounding          # squared: how far rounding then did
    lanes norm, total       # int32: the sums of the squares and of the entries


cdef inline Py_ssize_t member(const Members* members, int lane) noexcept nogil:
    return members.first + (lane if members.order == NULL else members.order[lane])


cdef inline Py_ssize_t offset_stride(const Screen* screen) noexcept nogil:
    return round_up(screen.n_columns, LANES) | LANES  # odd, so that rows share no cache set


cdef inline Workspace new_workspace(list owner, const Screen* widest, const Rows* rows) except *:
    cdef Py_ssize_t n_floats = LANES * offset_stride(widest) if widest.n_words else 0
    return Workspace(
        <Batch*>reserve(owner, batch_bytes(widest)),
        <float*>reserve_zeros(owner, n_floats * sizeof(float)),
        <double*>reserve(owner, row_room(rows) * sizeof(double)),
    )


cdef inline lanes offsets_at(
    const Screen* screen, const floating* x, Py_ssize_t c, int count
) noexcept nogil:
    cdef lanes values
    if floating is float:  # halved, since the difference itself could overflow
        values = load(x + c) if count == LANES else load_some(x + c, count)
        values = mul_add(values, splat(0.5), load(screen.single_origin + c))
        return mul(values, splat(2 * screen.scale))
    else:
        return load_offsets(x + c, screen.origin + c, screen.scale, count)


cdef inline void write_offsets(const Screen* screen, const floating* x, float* out) noexcept nogil:
    """Write whole vectors in the frame's units, padded with zeros."""
    cdef Py_ssize_t c, d = screen.n_columns, whole = d & -LANES
    for c from 0 <= c < whole by LANES:
        store(out + c, offsets_at(screen, x, c, LANES))
    if whole < d:
        store(out + whole, offsets_at(screen, x, whole, d - whole))


cdef inline void write_row(const Screen* screen, const Row* row, float* out) noexcept nogil:
    if row.single:
        write_offsets(screen, <const float*>row.values, out)
    else:
        write_offsets(screen, <const double*>row.values, out)


cdef inline lanes within(lanes values, float limit) noexcept nogil:
    return larger(smaller(values, splat(limit)), splat(-limit))


cdef inline void write_clamped(const Screen* screen, const Row* row, float* out) noexcept nogil:
    """As `write_row`, with wild values clamped so far that their fourth powers stay finite."""
    cdef Py_ssize_t c
    write_row(screen, row, out)
    for c from 0 <= c < row.count by LANES:
        store(out + c, within(load(out + c), ldexp(1, 20)))


cdef inline lanes transpose_floats(
    const Screen* screen, const float* offsets, lanes* words
) noexcept nogil:
    """Return the vectors' lengths."""
    cdef Py_ssize_t c, d = screen.n_columns, stride = offset_stride(screen)
    cdef lanes four[4]
    cdef lanes value, squares = splat(0)
    cdef int i
    for c in range(0, d, 4):
        load_columns(offsets + c, stride, four)
        for i in range(4):
            if c + i < d:
                words[2 * (c + i)] = value = within(four[i], ldexp(1, FLOAT_RANGE))
                squares = mul_add(value, value, squares)
    return root(squares)


cdef inline Quantised transpose_integers(
    const Screen* screen, const float* offsets, int width, bint negated, lanes shrink,
    lanes* words,
) noexcept nogil:
    """`width`, an entry's bits, is a constant at each call. Centres are stored `negated`."""
    cdef Py_ssize_t c, n_words = screen.n_words, d = screen.n_columns
    cdef Py_ssize_t stride = offset_stride(screen)
    cdef lanes four[4]
    cdef lanes value, inside, bits, whole, zero = splat(0)
    cdef lanes gain = splat(-screen.gain if negated else screen.gain)
    cdef lanes shift = splat_int(0 if negated or width == 16 else BYTE_LIMIT + 1)
    cdef Quantised sums
    sums.length = sums.excess = sums.rounding = sums.norm = sums.total = zero
    cdef lanes word = zero
    cdef float limit = screen.limit
    cdef int i, per_word = 32 // width
    for c in range(0, d, 4):
        load_columns(offsets + c, stride, four)
        for i in range(4):
            value = mul(four[i], gain)
            inside = within(value, limit)
            value = sub(value, inside)
            sums.excess = mul_add(value, value, sums.excess)
            sums.length = mul_add(inside, inside, sums.length)
            inside = mul(inside, shrink)
            bits = with_rounded_bits(inside)
            value, whole = sub(inside, rounded_float(bits)), rounded_int(bits)
            sums.rounding = mul_add(value, value, sums.rounding)
            sums.norm = add_ints(sums.norm, mul_ints(whole, whole))
            if width == 8:
                sums.total = add_ints(sums.total, whole)
                whole = add_ints(whole, shift)
            word = with_field(word if i % per_word else zero, whole, i % per_word * width, width)
            if i % per_word == per_word - 1 and (c + i) // per_word < n_words:
                words[2 * ((c + i) // per_word)] = word
    return sums


cdef inline Quantised quantise(
    const Screen* screen, const float* offsets, bint negated, lanes* words
) noexcept nogil:
    """Clamp into the box and then into the ball, and round. Both moves come back as lengths."""
    cdef Quantised sums
    cdef lanes length, shrink = splat(1), radius = splat(screen.radius)
    cdef float slop = ldexp(screen.n_columns + 16, -24)  # float32 rounding, in a length
    cdef int _attempt
    for _attempt in range(2):
        if screen.form == PAIRS:
            sums = transpose_integers(screen, offsets, 16, negated, shrink, words)
        else:
            sums = transpose_integers(screen, offsets, 8, negated, shrink, words)
        length = root(sums.length)
        if not less_bits(radius, length):
            break
        shrink = divide(radius, larger(length, radius))
    sums.excess = add(root(sums.excess), larger(sub(length, radius), splat(0)))
    sums.excess = mul(sums.excess, splat(1 + slop))
    sums.rounding = mul_add(add(root(sums.rounding), length), splat(slop), root(sums.rounding))
    if screen.form == BYTES:  # rounding can carry a vector past what the sums can hold
        sums.rounding = if_less(
            from_ints(sums.norm), splat(BYTE_TOTAL), sums.rounding, splat(INFINITY)
        )
    return sums


cdef inline void pack_half(
    const Screen* screen, const float* offsets, int half, Batch* batch  # batch: out
) noexcept nogil:
    cdef Quantised sums
    cdef lanes error
    if half == 0:
        batch.clamped = 0
    if screen.form == FLOATS:
        batch.base[half] = splat(0)
        batch.error[half] = error = transpose_floats(screen, offsets, words_of(batch) + half)
        batch.clamped |= less_bits(splat(ldexp(1, FLOAT_RANGE - 1)), error) << half * LANES
        batch.base_margin, batch.relative_margin = 0, ldexp(screen.n_columns + 32, -24)
    else:
        sums = quantise(screen, offsets, False, words_of(batch) + half)
        batch.base[half] = mul(from_ints(sums.norm), splat(0.5))
        batch.error[half] = smaller(add(sums.rounding, sums.excess), splat(INFINITY))
        batch.base_margin = batch.relative_margin = ldexp(32, -24)


cdef inline void pack_rows(
    const Screen* shared_screen, const Rows* shared_rows, Members members, const Workspace* room,
    Batch* batch,  # out
) noexcept nogil:
    """Lanes past the last row hold leftovers, and are not live."""
    cdef Screen screen = shared_screen[0]  # local copies, which the stores below cannot alias
    cdef Rows rows = shared_rows[0]
    cdef Py_ssize_t stride = offset_stride(&screen)
    cdef float* offsets = room.offsets
    cdef uint32_t live = 0
    cdef int half, lane
    cdef Row row
    for half in range(2):
        for lane in range(half * LANES, min((half + 1) * LANES, members.count)):
            if members.order != NULL and lane + 2 < members.count:
                prefetch_row(&rows, member(&members, lane + 2))
            row = read_row(&rows, member(&members, lane), room.buffer)
            write_row(&screen, &row, offsets + (lane - half * LANES) * stride)
            live |= <uint32_t>(not row.zero) << lane
        pack_half(&screen, offsets, half, batch)
    batch.live = live


cdef inline void set_trailer(
    const Screen* screen, Py_ssize_t j, int32_t first_sum, float norm, bint clamped
) noexcept nogil:
    trailer_of(screen, j)[0] = Trailer(first_sum, norm, TWO_BITS if clamped else ONE_BITS + j)


cdef inline bint is_single(const double* values, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t c, n_rounded = 0
    for c in range(count):
        n_rounded += <float>values[c] != values[c]
    return n_rounded == 0


cdef inline void pack_float_center(
    const Screen* screen, const double* center, Py_ssize_t j
) noexcept nogil:
    cdef Py_ssize_t c, n_clamped = 0, d = screen.n_columns
    cdef float* packed = screen.centers + j * screen.stride
    cdef const double* origin = screen.origin
    cdef double scale = screen.scale
    cdef float value, limit = ldexp(1, FLOAT_RANGE)
    for c in range(d):
        value = (center[c] - origin[c]) * scale
        n_clamped += not fabs(value) < limit
        packed[c] = max(min(value, limit), -limit)
    set_trailer(screen, j, 0, 0, n_clamped)
    screen.center_errors[j] = not (screen.exact_rows and is_single(center, d))


cdef inline void pack_integer_centers(
    const Screen* screen, const Centers* centers, const int32_t* chosen, int count,
    const Workspace* room,
) noexcept nogil:
    """Up to LANES centres are packed as rows are, and then laid out one by one."""
    cdef Py_ssize_t w, j, d = screen.n_columns
    cdef const int32_t* words = <const int32_t*>words_of(room.batch)
    cdef int32_t* packed
    cdef int32_t norms[LANES]
    cdef int32_t totals[LANES]
    cdef float roundings[LANES]
    cdef float excesses[LANES]
    cdef int lane
    for lane in range(count):
        write_offsets(
            screen, centers.values + chosen[lane] * d, room.offsets + lane * offset_stride(screen)
        )
    cdef Quantised sums = quantise(screen, room.offsets, True, words_of(room.batch))
    store(norms, sums.norm)
    store(totals, sums.total)
    store(roundings, sums.rounding)
    store(excesses, sums.excess)
    for lane in range(count):
        j = chosen[lane]
        packed = <int32_t*>(screen.centers + j * screen.stride)
        for w in range(screen.n_words):
            packed[w] = words[w * BATCH + lane]
        # A row's bytes are shifted to be positive, which the first sum takes back.
        set_trailer(
            screen, j,
            norms[lane] // 2 if screen.form == PAIRS
            else bytes_sum(-(BYTE_LIMIT + 1) * totals[lane]),
            0.5 * norms[lane], not excesses[lane] == 0,
        )
        screen.center_errors[j] = roundings[lane]


cdef inline void pack_sparse_centers(
    const Screen* screen, const Centers* centers, const int32_t* chosen, int count
) noexcept nogil:
    cdef double norms[STRIP]
    cdef float value
    cdef Py_ssize_t c, d = screen.n_columns
    cdef int at
    memset(norms, 0, sizeof(norms))
    for c in range(d):
        for at in range(count):
            value = clamp((centers.values[chosen[at] * d + c] - screen.origin[c]) * screen.scale)
            screen.by_column[c * screen.width + chosen[at]] = value
            norms[at] += <double>value * value
    for at in range(count):
        set_trailer(screen, chosen[at], 0, norms[at], not norms[at] < ldexp(1, 2 * FLOAT_RANGE))
        screen.center_errors[chosen[at]] = 1


cdef inline void pack_centers(
    const Screen* screen, const Centers* centers, const int32_t* chosen, int count,
    const Workspace* room,
) noexcept nogil:
    """Pack up to STRIP centres. `settle_errors` must follow once all are packed."""
    cdef int at
    if is_integer(screen):
        for at from 0 <= at < count by LANES:
            pack_integer_centers(screen, centers, chosen + at, min(LANES, count - at), room)
    elif screen.form == SPARSE:
        pack_sparse_centers(screen, centers, chosen, count)
    else:
        for at in range(count):
            if screen.form == FLOATS:
                pack_float_center(
                    screen, centers.values + chosen[at] * screen.n_columns, chosen[at]
                )
            else:
                set_trailer(screen, chosen[at], 0, 0, False)
                screen.center_errors[chosen[at]] = 0


cdef inline void settle_errors(Screen* screen, Py_ssize_t k) noexcept nogil:
    """Derive what packing can add to a distance, or take from it.

    Float packing moves a vector v by at most 2u|v|, where u is 2^-24. And |c| <= |x| + distance,
    so it takes only the row's length to bound both moves.
    """
    cdef Py_ssize_t j
    cdef float worst = 0
    for j in range(k):
        worst = max(worst, screen.center_errors[j])
    if is_integer(screen):
        screen.error_gain = sqrt(0.5) * (1 + ldexp(1, -20))
        screen.center_error = worst * screen.error_gain
    else:
        screen.error_gain, screen.center_error = worst * ldexp(4.1, -24), 0
    # Halving a subnormal float32 rounds it.
    cdef double scale = max(min(screen.scale, ldexp(1, 120)), ldexp(1, 80))
    screen.center_error += ldexp(scale, -139) / screen.unit
