"""Read a row of any dtype and layout, and measure the reference distance.

The reference distance decides every label. Its order of summation is the same on every CPU:
    dense rows:  float64 squared differences in eight running sums, then the leftover columns
    sparse rows: float64 |x|^2 - 2 x.c + |c|^2, each summed in column order; where that cancels,
                 squared differences in the row's columns, plus the rest of |c|^2
For the cosine metric rows are read as unit vectors, so the result is 2 (1 - cosine).
"""

from cython cimport floating
from libc.math cimport INFINITY, fabs, sqrt
from libc.stdint cimport (
    int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
)
from libc.string cimport memcpy, memset

from lanes cimport (
    quad, quad_add, quad_load, quad_mul, quad_splat, quad_sub, quad_total, quad_widen
)
from memory cimport address_of, prefetch_bytes, reserve


cdef extern from * nogil:
    bint likely(bint condition)


cdef enum:
    # The squared distance of perpendicular unit vectors, where the cosine puts a zero row.
    ZERO_ROW_DISTANCE = 2
    # How far ahead rows are asked for: enough to hide the latency of main memory.
    PREFETCH_BYTES = 2048

# A sparse distance below this share of its terms has lost too many digits.
cdef extern from * nogil:
    """
    #define CANCELLED_DISTANCE 0x1p-10
    """
    double CANCELLED_DISTANCE

ctypedef fused stored:
    int8_t
    int16_t
    int32_t
    int64_t
    uint8_t
    uint16_t
    uint32_t
    uint64_t
    float
    double
    long double


cdef struct Rows:
    Py_ssize_t n_rows, n_columns
    const char* data
    Py_ssize_t row_stride, column_stride
    char code                   # NumPy's dtype.kind, or "B" for bfloat16
    const float* table          # what each byte stands for, in a dtype that C lacks
    bint narrow                 # float32 holds every value of the dtype
    int item_size
    bint swapped                # stored in the other byte order
    bint in_place               # native contiguous floats that need no conversion
    bint unit                   # the cosine metric
    bint sparse
    const void* starts          # CSR's indptr and indices
    const void* columns
    bint wide_indices
    Py_ssize_t longest          # the most entries in a row
    const double* weights       # NULL if all are 1


cdef struct Row:
    const void* values          # floats if `single`, else doubles
    bint single
    Py_ssize_t count
    const Py_ssize_t* columns   # NULL for a dense row
    double norm                 # squared; sparse rows only
    bint zero                   # a zero row under the cosine metric


cdef struct Centers:
    Py_ssize_t count, n_columns
    const double* values
    const double* norms         # for sparse rows: |c|^2, and what its sum rounded off


cdef inline Rows describe_rows(object points):
    """View a `Points`, which the caller keeps alive."""
    cdef Rows rows
    values = points.values
    rows.n_rows, rows.n_columns = values.shape
    rows.sparse = points.sparse
    rows.unit = points.cosine
    rows.longest = points.longest_row
    rows.weights = <const double*>address_of(points.weights)
    rows.starts = rows.columns = NULL
    rows.wide_indices = False
    if rows.sparse:
        rows.starts = address_of(values.indptr)
        rows.columns = address_of(values.indices)
        rows.wide_indices = values.indices.itemsize == 8
        values = values.data
    dtype = values.dtype
    strides = values.strides
    rows.data = <const char*>address_of(values)
    rows.row_stride, rows.column_stride = strides[0], strides[len(strides) - 1]
    rows.code, rows.narrow = ord(points.code), points.narrow
    rows.table = <const float*>address_of(points.byte_values)
    rows.item_size = dtype.itemsize
    rows.swapped = not dtype.isnative
    rows.in_place = (
        rows.code == b"f" and rows.item_size in (4, 8)
        and (rows.column_stride == rows.item_size or rows.n_columns == 1)
        and (<size_t>rows.data | <size_t>rows.row_stride) % rows.item_size == 0
        and not (rows.swapped or rows.unit or rows.sparse)
    )
    return rows


cdef inline Centers describe_centers(object reference):
    """View a `Reference`, which the caller keeps alive."""
    cdef Centers centers
    centers.count, centers.n_columns = reference.values.shape
    centers.values = <const double*>address_of(reference.values)
    centers.norms = <const double*>address_of(reference.norms)
    return centers


cdef inline bint is_contiguous(const Rows* rows) noexcept nogil:
    return rows.in_place and rows.row_stride == rows.n_columns * rows.item_size


cdef inline Py_ssize_t row_room(const Rows* rows) noexcept nogil:
    """The doubles that `read_row` needs."""
    return (1 + rows.sparse) * rows.longest


cdef inline double** reserve_row_buffers(
    list owner, const Rows* rows, int threads, int n_rows
) except NULL:
    """For each thread, the room to read `n_rows` rows."""
    cdef double** buffers = <double**>reserve(owner, threads * sizeof(double*))
    for thread in range(threads):
        buffers[thread] = <double*>reserve(owner, n_rows * row_room(rows) * sizeof(double))
    return buffers


cdef inline double weight_of(const Rows* rows, Py_ssize_t i) noexcept nogil:
    return 1 if rows.weights == NULL else rows.weights[i]


cdef inline Py_ssize_t index_at(
    const Rows* rows, const void* indices, Py_ssize_t at
) noexcept nogil:
    if rows.wide_indices:
        return (<const int64_t*>indices)[at]
    return (<const int32_t*>indices)[at]


cdef inline void widen(
    const Rows* rows, const stored* first, Py_ssize_t count, floating* out
) noexcept nogil:
    cdef const char* source = <const char*>first
    cdef Py_ssize_t c, b, size = sizeof(stored), stride = rows.column_stride
    cdef stored value
    if rows.swapped:
        for c in range(count):
            for b in range(size):
                (<char*>&value)[b] = source[c * stride + size - 1 - b]
            out[c] = <floating>value
    elif stride == size:  # a constant stride lets the compiler use vectors
        for c in range(count):
            memcpy(&value, source + c * size, size)
            out[c] = <floating>value
    else:
        for c in range(count):
            memcpy(&value, source + c * stride, size)
            out[c] = <floating>value


cdef inline float float_of(uint32_t bits) noexcept nogil:
    cdef float value
    memcpy(&value, &bits, 4)
    return value


cdef inline float half_value(uint32_t bits) noexcept nogil:
    """It has no branch, so that the compiler can use vectors."""
    cdef uint32_t exponent = bits >> 10 & 31, sign = bits >> 15 << 31
    cdef uint32_t bias = (112 + (exponent == 0) + 112 * (exponent == 31)) << 23
    return float_of(((bits & 0x7FFF) << 13) + bias | sign) - float_of(
        (bias | sign) * (exponent == 0)
    )


cdef inline void convert(
    const Rows* rows, const char* source, Py_ssize_t count, floating* out
) noexcept nogil:
    cdef int size = rows.item_size
    cdef Py_ssize_t c
    cdef const float* table = rows.table
    if rows.code == b"f" and size > 2:
        if size == 4:
            widen(rows, <const float*>source, count, out)
        elif size == 8:
            widen(rows, <const double*>source, count, out)
        else:
            widen(rows, <const long double*>source, count, out)
    elif rows.code == b"i":
        if size == 1:
            widen(rows, <const int8_t*>source, count, out)
        elif size == 2:
            widen(rows, <const int16_t*>source, count, out)
        elif size == 4:
            widen(rows, <const int32_t*>source, count, out)
        else:
            widen(rows, <const int64_t*>source, count, out)
    elif size == 1:
        widen(rows, <const uint8_t*>source, count, out)
    elif size == 2:
        widen(rows, <const uint16_t*>source, count, out)
    elif size == 4:
        widen(rows, <const uint32_t*>source, count, out)
    else:
        widen(rows, <const uint64_t*>source, count, out)
    if table != NULL:
        for c in range(count):
            out[c] = table[<int32_t>out[c]]
    elif rows.code == b"B":
        for c in range(count):
            out[c] = float_of(<uint32_t><int32_t>out[c] << 16)
    elif rows.code == b"f" and size == 2:
        for c in range(count):
            out[c] = half_value(<int32_t>out[c])


cdef inline quad quad_of(const floating* values) noexcept nogil:
    if floating is float:
        return quad_widen(values)
    else:
        return quad_load(values)


cdef inline double dense_distance(
    const floating* x, const double* center, Py_ssize_t count
) noexcept nogil:
    """The squared reference distance; from the origin if `center` is NULL."""
    cdef quad low = quad_splat(0), high = low, a, b
    cdef Py_ssize_t c, whole = count & ~7
    cdef double gap, total = 0
    if whole:
        for c in range(0, whole, 8):
            a, b = quad_of(x + c), quad_of(x + c + 4)
            if center != NULL:
                a, b = quad_sub(a, quad_load(center + c)), quad_sub(b, quad_load(center + c + 4))
            low, high = quad_add(low, quad_mul(a, a)), quad_add(high, quad_mul(b, b))
        total = quad_total(low) + quad_total(high)
    for c in range(whole, count):
        gap = x[c] - (0 if center == NULL else center[c])
        total += gap * gap
    return total


cdef inline void add_exactly(double* high, double* low, double term) noexcept nogil:
    """`high` is a running sum, and `low` gathers what it has rounded off."""
    cdef double total = high[0] + term, part = total - high[0]
    low[0] += (high[0] - (total - part)) + (term - part)
    high[0] = total


cdef inline void center_norm(const double* center, Py_ssize_t count, double* out) noexcept nogil:
    """The two words of `Centers.norms`."""
    cdef double high = 0, low = 0
    cdef Py_ssize_t c
    for c in range(count):
        add_exactly(&high, &low, center[c] * center[c])
    out[0], out[1] = high, low


cdef inline double ordered_norm(const double* values, Py_ssize_t count) noexcept nogil:
    """Summed in column order, so that a sparse row and its dense copy get the same result."""
    cdef double total = 0
    cdef Py_ssize_t c
    for c in range(count):
        total += values[c] * values[c]
    return total


cdef inline bint make_unit(double* values, Py_ssize_t count) noexcept nogil:
    """Scale to length 1, or return False if all values are zero."""
    cdef double largest = 0, factor, norm = dense_distance(values, NULL, count)
    cdef Py_ssize_t c
    if norm < 1e-200 or norm == INFINITY:  # the squares left float64's range
        for c in range(count):
            largest = max(largest, fabs(values[c]))
        if largest == 0:
            return False
        for c in range(count):
            values[c] /= largest
        norm = dense_distance(values, NULL, count)
    factor = 1 / sqrt(norm)
    for c in range(count):
        values[c] *= factor
    return True


cdef inline Row convert_row(const Rows* rows, Py_ssize_t i, double* buffer) noexcept nogil:
    cdef Row row = Row(buffer, False, rows.n_columns, NULL, 0, False)
    cdef Py_ssize_t c, start = i
    cdef Py_ssize_t* columns
    if rows.sparse:
        start = index_at(rows, rows.starts, i)
        row.count = index_at(rows, rows.starts, i + 1) - start
        row.columns = columns = <Py_ssize_t*>(buffer + rows.longest)
        for c in range(row.count):
            columns[c] = index_at(rows, rows.columns, start + c)
    convert(rows, rows.data + start * rows.row_stride, row.count, buffer)
    if rows.unit:
        row.zero = not make_unit(buffer, row.count)
    if rows.sparse:
        row.norm = ordered_norm(buffer, row.count)
    return row


cdef inline Row read_row(const Rows* rows, Py_ssize_t i, double* buffer) noexcept nogil:
    """Row i, valid until `buffer` is used again."""
    if likely(rows.in_place):
        return Row(
            rows.data + i * rows.row_stride, rows.item_size == 4, rows.n_columns, NULL, 0, False
        )
    if rows.narrow and not (rows.unit or rows.sparse):
        convert(rows, rows.data + i * rows.row_stride, rows.n_columns, <float*>buffer)
        return Row(buffer, True, rows.n_columns, NULL, 0, False)
    return convert_row(rows, i, buffer)


cdef inline int rows_ahead(const Rows* rows) noexcept nogil:
    return min(16, 1 + PREFETCH_BYTES // (rows.n_columns * rows.item_size))


cdef inline void prefetch_row(const Rows* rows, Py_ssize_t i) noexcept nogil:
    if not rows.sparse:
        prefetch_bytes(rows.data + i * rows.row_stride, rows.n_columns * rows.item_size)


cdef inline double value_at(const Row* row, Py_ssize_t at) noexcept nogil:
    return (<const float*>row.values)[at] if row.single else (<const double*>row.values)[at]


cdef inline Py_ssize_t column_at(const Row* row, Py_ssize_t at) noexcept nogil:
    return at if row.columns == NULL else row.columns[at]


cdef inline void copy_row(const Row* row, double* out, Py_ssize_t n_columns) noexcept nogil:
    """Write a row out as dense doubles."""
    cdef Py_ssize_t c
    if row.columns != NULL:
        memset(out, 0, n_columns * sizeof(double))
        for c in range(row.count):
            out[row.columns[c]] = (<const double*>row.values)[c]
    elif row.single:
        for c in range(n_columns):
            out[c] = (<const float*>row.values)[c]
    else:
        memcpy(out, row.values, n_columns * sizeof(double))


cdef inline double uncancelled_distance(
    const Row* row, const double* center, const double* norm
) noexcept nogil:
    cdef double gap, near = 0, high = 0, low = 0
    cdef Py_ssize_t c
    for c in range(row.count):
        gap = (<const double*>row.values)[c] - center[row.columns[c]]
        near += gap * gap
        add_exactly(&high, &low, center[row.columns[c]] * center[row.columns[c]])
    return near + max((norm[0] - high) + (norm[1] - low), 0)


cdef inline double reference_distance(
    const Row* row, const Centers* centers, Py_ssize_t j
) noexcept nogil:
    """The squared distance from a row to centre j. It is not finite if the row is not."""
    cdef const double* center = centers.values + j * centers.n_columns
    cdef double dot = 0, squared
    cdef Py_ssize_t c
    if row.single:
        return dense_distance(<const float*>row.values, center, row.count)
    if row.zero:
        return ZERO_ROW_DISTANCE
    if row.columns == NULL:
        return dense_distance(<const double*>row.values, center, row.count)
    for c in range(row.count):
        dot += (<const double*>row.values)[c] * center[row.columns[c]]
    squared = row.norm - 2 * dot + centers.norms[2 * j]
    if squared < CANCELLED_DISTANCE * row.norm:
        return uncancelled_distance(row, center, centers.norms + 2 * j)
    return squared
