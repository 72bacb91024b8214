"""Pack rows and centres for the screen, and derive the margins that this costs.

Vectors are packed as offsets from an origin, times a power of two. Packing moves a vector v by
at most e|v|, and |c| <= |x| + distance, so it changes the distance from row x to centre c by at
most 2e|x| + e distance. The margins therefore need only the row's own length.

A row that is too long for float32, or not finite, is "wild": its size is infinite.
"""

from cython cimport floating
from libc.math cimport INFINITY, ldexp, sqrt
from libc.stdint cimport int32_t

from lanes cimport (
    LANES, add, divide, dot_pairs, if_less, int_lanes, lanes, load, load_columns, load_offsets,
    load_some, mul, mul_add, root, splat, store, sub, to_pairs, total, total_ints, totals, zero_ints
)
from memory cimport reserve, reserve_zeros, round_up
from rows cimport Row, Rows, dense_distance, is_contiguous, prefetch_row, read_row, rows_ahead


cdef enum:
    STRIP = 16              # centres scored per call; for sparse rows, a cache line per column
    # Quantised vectors get this length. Entries then fit int16, and dot products int32.
    PAIR_LENGTH = 32000
    # As powers of two: squares of scaled rows and centres stay far inside float32's range.
    WILD_ROW = 50
    WILD_CENTER = 55
    NARROW = 7              # rows of up to this many columns are packed LANES at a time


cdef enum Form:
    FLOATS      # float32, scored by direct differences
    PAIRS       # int16 with a step per vector, scored by dot products at twice the speed
    SPARSE      # rows as they are, against float32 centres stored column by column


cdef struct Size:
    float norm              # the squared length as packed
    float step              # the length / PAIR_LENGTH: what 1 stands for in PAIRS


cdef struct Screen:
    Form form
    Py_ssize_t n_columns
    Py_ssize_t n_words      # 32-bit words from one packed row to the next
    Py_ssize_t stride       # and from one centre to the next, in whole vectors
    double* origin
    float* single_origin
    double* run_origin      # the origin LANES times over, if rows are NARROW
    float* single_run_origin
    double scale
    float step_margin       # in distance, per unit of the row's step
    float norm_margin       # in score, per unit of the row's squared length
    float relative_margin
    float* centers          # packed, by slot
    Size* center_sizes
    double* center_norms    # SPARSE only


cdef inline Screen new_screen(
    list owner, const Rows* rows, object frame, bint quantised, Py_ssize_t n_slots
):
    cdef Screen screen
    cdef const double[::1] origin = frame.origin
    cdef Py_ssize_t c, d = rows.n_columns, padded = round_up(d, LANES)
    cdef double u = ldexp(1, -24), packing = 2 * u, summing
    screen.n_columns, screen.scale = d, frame.scale
    screen.origin = <double*>reserve_zeros(owner, padded * sizeof(double))
    screen.single_origin = <float*>reserve_zeros(owner, padded * sizeof(float))
    for c in range(d):
        screen.single_origin[c] = screen.origin[c] = origin[c]
    screen.run_origin = <double*>reserve(owner, NARROW * LANES * sizeof(double))
    screen.single_run_origin = <float*>reserve(owner, NARROW * LANES * sizeof(float))
    for c in range(d * LANES if d <= NARROW else 0):
        screen.single_run_origin[c] = screen.run_origin[c] = origin[c % d]
    if rows.sparse:
        screen.form, screen.n_words = SPARSE, 0
        # Float64 cancellation, in the score and in the reference alike.
        summing = ldexp(d + 4, -49)
        screen.norm_margin = 4 * summing
    elif quantised:
        screen.form, screen.n_words = PAIRS, (d + 1) // 2
        packing = 0.505 * sqrt(d) / PAIR_LENGTH + 4 * u
        # The three terms of a score s are off by 5u (|x| + |c|)^2 <= 5u (8 |x|^2 + 2 s).
        screen.norm_margin, summing = 44 * u, 12 * u
    else:
        screen.form, screen.n_words = FLOATS, d
        screen.norm_margin, summing = 0, (d + 4) * u
    screen.stride = round_up(screen.n_words, LANES)
    screen.step_margin = PAIR_LENGTH * 2.02 * packing * (1 + summing) / (1 - packing)
    # The last term covers the tag in a ranked score, and float32 arithmetic on the bounds.
    screen.relative_margin = 1.01 * (packing + summing) / (1 - packing) + 36 * u
    n_slots = round_up(n_slots, STRIP) if rows.sparse else n_slots + 3  # a last tile overhangs
    screen.centers = <float*>reserve_zeros(
        owner, n_slots * (d if rows.sparse else screen.stride) * sizeof(float)
    )
    screen.center_sizes = <Size*>reserve_zeros(owner, n_slots * sizeof(Size))
    screen.center_norms = <double*>reserve_zeros(owner, n_slots * sizeof(double))
    return screen


cdef inline float* reserve_offsets(list owner, const Screen* screen) except NULL:
    """The room that packing needs."""
    cdef Py_ssize_t n_floats = LANES * 2 * screen.stride if screen.form == PAIRS else 0
    return <float*>reserve_zeros(owner, n_floats * sizeof(float))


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


cdef inline lanes write_offsets(
    const Screen* screen, const floating* x, double scale, float* offsets
) noexcept nogil:
    """Write whole vectors of offsets, padded with zeros, and return their squares by lane."""
    cdef Py_ssize_t c, d = screen.n_columns, whole = d & -LANES
    cdef lanes v, squares = splat(0), more_squares = squares
    for c from 0 <= c < whole by LANES:
        v = offsets_at(screen, x, c, LANES, scale)
        store(offsets + c, v)
        squares, more_squares = more_squares, mul_add(v, v, squares)
    if whole < d:
        v = offsets_at(screen, x, whole, d - whole, scale)
        store(offsets + whole, v)
        squares = mul_add(v, v, squares)
    return add(squares, more_squares)


cdef inline void choose_steps(
    float* norms, int wild, float* steps, float* inverses
) noexcept nogil:
    """For LANES vectors. Those of length 2^wild or more get infinite norms and steps."""
    cdef lanes norm = load(norms), step
    norm = if_less(norm, splat(ldexp(1, 2 * wild)), norm, splat(INFINITY))
    step = mul(root(add(norm, splat(ldexp(1, -2 * WILD_ROW)))), splat(1.0 / PAIR_LENGTH))
    store(norms, norm)
    store(steps, step)
    store(inverses, divide(splat(1), step))


cdef inline float quantise(
    const Screen* screen, const float* offsets, float step, float inverse, float* packed
) noexcept nogil:
    """Write whole vectors of int16 pairs, and return the squared length that they stand for."""
    cdef lanes v, factor = splat(inverse)
    cdef int_lanes squares = zero_ints()
    cdef Py_ssize_t w
    for w from 0 <= w < screen.stride by LANES:
        v = to_pairs(mul(load(offsets + 2 * w), factor), mul(load(offsets + 2 * w + LANES), factor))
        store(packed + w, v)
        squares = dot_pairs(v, v, squares)
    return total_ints(squares) * step * step


cdef inline void pack_narrow_rows(
    const Screen* screen, const Rows* rows, Py_ssize_t first_row, int n_rows,
    float* packed, Size* sizes,  # out
) noexcept nogil:
    """Pack each LANES rows that lie back to back as if they were one long row."""
    cdef Screen run = screen[0]
    cdef int32_t starts[LANES]
    cdef float norms[LANES]
    cdef float steps[LANES]
    cdef float inverses[LANES]
    cdef lanes columns[NARROW + 1]
    cdef lanes squares
    cdef const char* values
    cdef int at, lane, c, d = screen.n_columns
    run.n_columns = d * LANES
    run.origin, run.single_origin = screen.run_origin, screen.single_run_origin
    for at from 0 <= at < n_rows by LANES:
        values = rows.data + (first_row + at) * rows.row_stride
        if rows.item_size == 4:
            write_offsets(&run, <const float*>values, run.scale, packed + at * d)
        else:
            write_offsets(&run, <const double*>values, run.scale, packed + at * d)
    for lane in range(LANES):
        starts[lane] = lane * d
    for at from 0 <= at < n_rows by LANES:
        for c in range(0, d, 4):
            load_columns(packed + at * d + c, starts, columns + c)
        squares = splat(0)
        for c in range(d):
            squares = mul_add(columns[c], columns[c], squares)
        store(norms, squares)
        choose_steps(norms, WILD_ROW, steps, inverses)
        for lane in range(LANES):
            sizes[at + lane] = Size(norms[lane], steps[lane])


cdef inline void pack_rows(
    const Screen* shared_screen, const Rows* shared_rows, Py_ssize_t first_row,
    const int32_t* members, int n_members, double* buffer, float* offsets,
    float* packed, Size* sizes,  # out
) noexcept nogil:
    """Pack row first_row + i into place i, for each i of a rising list.

    A row may spill up to LANES words into the places after it.
    """
    cdef Screen screen = shared_screen[0]  # local copies, which the stores below cannot alias
    cdef Rows rows = shared_rows[0]
    cdef float norms[LANES]
    cdef float steps[LANES]
    cdef float inverses[LANES]
    cdef int at, lane, count, i, n_done = 0, ahead = rows_ahead(&rows)
    cdef bint scattered = n_members and members[n_members - 1] >= n_members
    cdef float* target
    cdef Row row
    cdef lanes squares[LANES]
    for lane in range(LANES):
        squares[lane] = splat(0)
    if screen.form == FLOATS and screen.n_columns <= NARROW and is_contiguous(&rows):
        n_done = 0 if scattered else n_members & -LANES
        pack_narrow_rows(&screen, &rows, first_row, n_done, packed, sizes)
    for at from n_done <= at < n_members by LANES:
        count = min(LANES, n_members - at)
        for lane in range(count):
            if scattered:
                prefetch_row(&rows, first_row + members[min(at + lane + ahead, n_members - 1)])
            i = members[at + lane]
            row = read_row(&rows, first_row + i, buffer)
            target = (
                offsets + lane * 2 * screen.stride if screen.form == PAIRS
                else packed + i * screen.n_words
            )
            if row.single:
                squares[lane] = write_offsets(
                    &screen, <const float*>row.values, screen.scale, target
                )
            elif row.zero:
                squares[lane] = splat(INFINITY)
            elif screen.form == SPARSE:
                squares[lane] = splat(row.norm * screen.scale * screen.scale / LANES)
            else:
                squares[lane] = write_offsets(
                    &screen, <const double*>row.values, screen.scale, target
                )
        store(norms, totals(squares))
        choose_steps(norms, WILD_ROW, steps, inverses)
        for lane in range(count):
            i = members[at + lane]
            sizes[i].norm, sizes[i].step = norms[lane], steps[lane]
            if screen.form == PAIRS and norms[lane] < INFINITY:
                sizes[i].norm = quantise(
                    &screen, offsets + lane * 2 * screen.stride, steps[lane], inverses[lane],
                    packed + i * screen.n_words,
                )


cdef inline bint pack_center(
    const Screen* screen, const double* center, Py_ssize_t slot, float* offsets
) noexcept nogil:
    """Return False if the centre is not finite, or too far away to measure."""
    cdef Py_ssize_t c, d = screen.n_columns
    cdef double length = sqrt(dense_distance(center, screen.origin, d)), norm = 0, value
    # A wild centre is pulled in towards the origin, which only brings it nearer to tame rows.
    cdef double scale = min(screen.scale, ldexp(1, WILD_CENTER) / (length + 1e-200))
    cdef float* packed = screen.centers + slot * screen.stride
    cdef float norms[LANES]
    cdef float steps[LANES]
    cdef float inverses[LANES]
    if screen.form == FLOATS:
        write_offsets(screen, center, scale, packed)
    elif screen.form == PAIRS:
        store(norms, splat(total(write_offsets(screen, center, scale, offsets))))
        choose_steps(norms, WILD_CENTER + 1, steps, inverses)
        screen.center_sizes[slot].step = steps[0]
        screen.center_sizes[slot].norm = quantise(screen, offsets, steps[0], inverses[0], packed)
    else:
        packed = screen.centers + slot // STRIP * STRIP * d + slot % STRIP
        for c in range(d):
            value = packed[c * STRIP] = <float>(center[c] * scale)
            norm += value * value
        screen.center_norms[slot] = norm
    return length < INFINITY
