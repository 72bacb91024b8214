"""The screen: cheap scores that bound the distances from a batch of rows to some centres.

Vectors are measured from an origin, in the frame's units, in which typical rows have a length
near 1. A score plus the row's `base` is about the squared distance, in the form's own units.

A vector outside a form's range is clamped into it. That brings no two vectors farther apart, so
scores still bound distances from below, though no longer from above.
"""

from libc.math cimport fabs, ldexp, sqrt
from libc.stdint cimport int32_t, uint32_t
from libc.string cimport memset

from lanes cimport BYTE_LIMIT, BYTE_TOTAL, LANES, lanes
from memory cimport reserve, reserve_zeros, round_up
from rows cimport Rows


cdef enum:
    BATCH = 2 * LANES       # rows scored together, one in each lane of two vectors
    HALF_BITS = (1 << LANES) - 1
    STRIP = 16              # SPARSE centres scored together: a cache line for each column
    # Entries and dot products of vectors up to this length fit int16 and int32.
    PAIR_LENGTH = 32000
    FLOAT_RANGE = 50        # as a power of two: sums of squares stay far inside float32's range
    ONE_BITS = 0x3F800000   # of the float 1
    TWO_BITS = 0x40000000


cdef enum Form:             # in the order of plan.py
    FLOATS      # float32, by direct differences
    PAIRS       # int16, by dot products at twice the speed
    BYTES       # int8, at twice the speed again
    SPARSE      # rows as they are, against float32 centres stored column by column
    DIRECT      # the reference distance itself, for rows too long to pack


cdef struct Batch:
    # In memory, the packed rows follow: word w of all of them is vectors 2 w and 2 w + 1.
    lanes base[2]
    lanes error[2]          # how far packing moved each row; for floats, the row's length
    uint32_t live           # a bit for each lane that holds a row with a direction
    uint32_t clamped        # and for each whose scores give no upper bound
    float base_margin       # a score's rounding, for each unit of the base
    float relative_margin   # and for each unit of the distance


cdef struct Trailer:
    # It follows each packed centre's words.
    int32_t first_sum       # what the dot product starts from
    float norm              # what the score adds to it
    # A float from 1 to 2 whose mantissa is the centre's number, so that a sum of tags below 2
    # names one centre. A clamped centre's is 2.
    int32_t tag


cdef struct Screen:
    Form form
    Py_ssize_t n_columns, n_words
    Py_ssize_t stride       # floats from one centre to the next
    double* origin
    float* single_origin    # times -1/2
    double scale            # frame units for each of the data's: a power of two
    float gain              # integer steps for each frame unit
    float limit, radius     # the range: of an entry, and of a vector's length
    float unit              # frame units for each of the form's
    float error_gain        # a distance is off by at most error x error_gain + center_error
    float center_error
    bint exact_rows         # FLOATS hold the rows with no rounding
    float* centers
    float* center_errors    # how far packing moved each
    float* by_column        # SPARSE: `width` floats for each column
    Py_ssize_t width
    Py_ssize_t* shifted     # SPARSE: the columns in which the origin is not zero
    Py_ssize_t n_shifted


cdef inline Screen new_screen(
    list owner, const Rows* rows, frame, Form form, Py_ssize_t k, bint centred
):
    """Unless `centred`, rows that float32 holds are taken from zero, which keeps them exact."""
    cdef Screen screen
    memset(&screen, 0, sizeof(Screen))
    cdef const double[::1] origin = frame.origin
    cdef Py_ssize_t c, d = rows.n_columns, padded = round_up(d, LANES)
    screen.form, screen.n_columns, screen.scale = form, d, frame.scale
    screen.exact_rows = form == FLOATS and rows.narrow and not (rows.unit or centred)
    screen.origin = <double*>reserve_zeros(owner, padded * sizeof(double))
    screen.single_origin = <float*>reserve_zeros(owner, padded * sizeof(float))
    screen.shifted = <Py_ssize_t*>reserve(owner, min(d, rows.longest * 32) * sizeof(Py_ssize_t))
    for c in range(0 if screen.exact_rows or form == DIRECT else d):
        if origin[c] != 0:
            screen.origin[c], screen.single_origin[c] = origin[c], -origin[c] / 2
            screen.shifted[screen.n_shifted] = c
            screen.n_shifted += 1
    screen.n_words = {FLOATS: d, PAIRS: (d + 1) // 2, BYTES: (d + 3) // 4}.get(form, 0)
    screen.limit, screen.gain, screen.unit = ldexp(1, FLOAT_RANGE), 1, 1
    if form == PAIRS:
        screen.limit = screen.radius = PAIR_LENGTH
        screen.gain = PAIR_LENGTH / (1.5 * frame.radius)  # with room for rows beyond the sample's
    elif form == BYTES:
        screen.limit, screen.radius = BYTE_LIMIT, 0.94 * sqrt(BYTE_TOTAL)
        screen.gain = min(BYTE_LIMIT / frame.extent, screen.radius / frame.radius)
    if form in (PAIRS, BYTES):
        screen.unit = sqrt(2) / screen.gain  # their scores are half the squared distance
    screen.stride = screen.n_words + sizeof(Trailer) // sizeof(float)
    screen.centers = <float*>reserve(owner, k * screen.stride * sizeof(float))
    screen.center_errors = <float*>reserve(owner, k * sizeof(float))
    screen.width = round_up(k, STRIP) if k > STRIP // 2 else k
    if form == SPARSE:
        screen.by_column = <float*>reserve_zeros(owner, (d * screen.width + STRIP) * sizeof(float))
    return screen


cdef inline bint is_integer(const Screen* screen) noexcept nogil:
    return screen.form == PAIRS or screen.form == BYTES


cdef inline Trailer* trailer_of(const Screen* screen, Py_ssize_t j) noexcept nogil:
    return <Trailer*>(screen.centers + j * screen.stride + screen.n_words)


cdef inline lanes* words_of(const Batch* batch) noexcept nogil:
    return <lanes*>(batch + 1)


cdef inline Py_ssize_t batch_bytes(const Screen* screen) noexcept nogil:
    return sizeof(Batch) + screen.n_words * BATCH * sizeof(float)


cdef inline unsigned half_of(uint32_t mask, int half) noexcept nogil:
    return mask >> half * LANES & HALF_BITS


cdef inline float clamp(double value) noexcept nogil:
    """Into the range of the float forms. NaN becomes the limit."""
    if fabs(value) < ldexp(1, FLOAT_RANGE):
        return value
    return ldexp(-1 if value < 0 else 1, FLOAT_RANGE)
