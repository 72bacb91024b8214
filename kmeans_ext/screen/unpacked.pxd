"""Score rows that are read where they lie: sparse ones, and those too long to pack.

These scorers also fill in the batch's header, as packing does for the other forms.
"""

from libc.math cimport ldexp, sqrt
from libc.stdint cimport int32_t, uint32_t

from forms cimport BATCH, FLOAT_RANGE, STRIP, Batch, Screen, clamp, trailer_of
from lanes cimport LANES, add, lanes, load, load_columns, mul_add, prefetch, splat, store
from memory cimport reserve, reserve_zeros
from packing cimport Members, member
from rows cimport Centers, Row, Rows, read_row, reference_distance


cdef enum:
    STRIP_VECTORS = STRIP // LANES


cdef struct Entries:
    # One thread's room for a sparse row, measured from the origin.
    float* values
    const float** centers   # the centres' values in each entry's column
    int32_t* strips         # the first centre of each strip that the list touches
    float* dots             # by strip, then by row
    Py_ssize_t count


cdef inline Entries new_entries(
    list owner, const Screen* screen, const Rows* rows, Py_ssize_t n_strips
) except *:
    cdef Py_ssize_t room = rows.longest + screen.n_shifted
    return Entries(
        <float*>reserve(owner, room * sizeof(float)),
        <const float**>reserve(owner, room * sizeof(float*)),
        <int32_t*>reserve(owner, n_strips * sizeof(int32_t)),
        <float*>reserve_zeros(owner, n_strips * LANES * STRIP * sizeof(float)),
        0,
    )


cdef inline double read_entries(
    const Screen* screen, const Row* row, Entries* entries
) noexcept nogil:
    """Merge the row's columns with the origin's, and return its squared length."""
    cdef Py_ssize_t c, at = 0, shifted = 0, count = 0
    cdef double value, norm = 0
    while at < row.count or shifted < screen.n_shifted:
        c, value = row.columns[at] if at < row.count else screen.n_columns, 0
        if shifted < screen.n_shifted and screen.shifted[shifted] <= c:
            c = screen.shifted[shifted]
            value = -screen.origin[c]
            shifted += 1
        if at < row.count and row.columns[at] == c:
            value += (<const double*>row.values)[at]
            at += 1
        entries.values[count] = value = clamp(value * screen.scale)
        entries.centers[count] = screen.by_column + c * screen.width
        prefetch(entries.centers[count] + entries.strips[0])
        norm += value * value
        count += 1
    entries.count = count
    return norm


cdef inline void multiply_strip(const Entries* entries, int first, float* dots) noexcept nogil:
    cdef lanes sums[STRIP_VECTORS]
    cdef lanes value
    cdef Py_ssize_t at
    cdef int v
    for v in range(STRIP_VECTORS):
        sums[v] = splat(0)
    for at in range(entries.count):
        value = splat(entries.values[at])
        prefetch(entries.centers[at] + first + STRIP)
        for v in range(STRIP_VECTORS):
            sums[v] = mul_add(value, load(entries.centers[at] + first + v * LANES), sums[v])
    for v in range(STRIP_VECTORS):
        store(dots + v * LANES, sums[v])


cdef inline void collect_scores(
    const Screen* screen, const Entries* entries, const int32_t* listed, int count, lanes* scores
) noexcept nogil:
    """Turn LANES rows' dot products into every second vector of the scores."""
    cdef lanes four[4]
    cdef int t, j, strip = -1
    for t in range(count):
        j = listed[t]
        strip += t == 0 or j // STRIP != listed[t - 1] // STRIP
        if t == 0 or j // 4 != listed[t - 1] // 4:
            load_columns(entries.dots + strip * LANES * STRIP + j % STRIP // 4 * 4, STRIP, four)
        scores[2 * t] = mul_add(four[j % 4], splat(-2), splat(trailer_of(screen, j).norm))


cdef inline void score_sparse(
    const Screen* screen, const Rows* rows, Members members, double* buffer, Entries* entries,
    const int32_t* listed, int count,
    Batch* batch, lanes* scores,  # out
) noexcept nogil:
    """The list must rise."""
    cdef int t, half, lane, n_strips = 0
    cdef Py_ssize_t longest = 0
    cdef double norm
    cdef Row row
    for t in range(count):
        if t == 0 or listed[t] // STRIP != listed[t - 1] // STRIP:
            entries.strips[n_strips] = listed[t] // STRIP * STRIP
            n_strips += 1
    batch.live = batch.clamped = 0
    for half in range(2):
        batch.base[half], batch.error[half] = splat(0), splat(0)
        for lane in range(half * LANES, min((half + 1) * LANES, members.count)):
            row = read_row(rows, member(&members, lane), buffer)
            norm = read_entries(screen, &row, entries)
            for t in range(n_strips):
                multiply_strip(
                    entries, entries.strips[t], entries.dots + (t * LANES + lane % LANES) * STRIP
                )
            (<float*>batch.base)[lane], (<float*>batch.error)[lane] = norm, sqrt(norm)
            batch.live |= <uint32_t>(not row.zero) << lane
            batch.clamped |= <uint32_t>(norm >= ldexp(1, 2 * FLOAT_RANGE)) << lane
            longest = max(longest, entries.count)
        collect_scores(screen, entries, listed, count, scores + half)
    # A score s is off by at most (n + 6) u (2 |x| |c| + |c|^2) <= (n + 6) u (5 |x|^2 + 3 s).
    batch.base_margin = ldexp(5.1 * (longest + 8), -24)
    # The reference distance adds its own rounding, which grows with the number of columns.
    batch.relative_margin = ldexp(2 * longest + 48, -24) + ldexp(screen.n_columns, -41)


cdef inline void score_directly(
    const Screen* screen, const Rows* rows, const Centers* centers, Members members,
    double* buffer, const int32_t* listed, int count,
    Batch* batch, lanes* scores,  # out
) noexcept nogil:
    cdef double score, largest = ldexp(1, 2 * FLOAT_RANGE)
    cdef int t, lane
    cdef Row row
    batch.live = batch.clamped = 0
    batch.base_margin, batch.relative_margin = 0, ldexp(32, -24)
    for t in range(2):
        batch.base[t], batch.error[t] = splat(0), splat(0)
    for t in range(2 * count):
        scores[t] = splat(0)
    for lane in range(members.count):
        row = read_row(rows, member(&members, lane), buffer)
        batch.live |= <uint32_t>(not row.zero) << lane
        for t in range(count):
            score = reference_distance(&row, centers, listed[t]) * screen.scale * screen.scale
            batch.clamped |= <uint32_t>(not score < largest) << lane
            (<float*>scores)[t * BATCH + lane] = score if score < largest else largest
