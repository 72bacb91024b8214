"""Leading axes of some float32 vectors, and products with them. Every CPU gives the same bits.

A matrix of axes has a row for each column of the data, and a multiple of AXES_STEP axes.
"""

from libc.math cimport sqrt
from libc.string cimport memset

from lanes cimport LANES, add, dot_fours, lanes, load, mul, splat, store
from memory cimport round_up


cdef enum:
    AXES_STEP = 16
    STEP_VECTORS = AXES_STEP // LANES
    ROWS_STEP = 8 // STEP_VECTORS       # their sums fill the registers


cdef inline void multiply(
    const float* left, Py_ssize_t n_rows, Py_ssize_t row_stride, Py_ssize_t column_stride,
    const float* right, Py_ssize_t depth, Py_ssize_t width,
    float* out, Py_ssize_t out_stride,
) noexcept nogil:
    """out = left @ right, where `right` is depth x width."""
    cdef lanes sums[ROWS_STEP * STEP_VECTORS]
    cdef const float* rows[ROWS_STEP]
    cdef lanes value
    cdef Py_ssize_t first, axis, c
    cdef int r, v
    for axis from 0 <= axis < width by AXES_STEP:
        for first from 0 <= first < n_rows by ROWS_STEP:
            for r in range(ROWS_STEP):
                rows[r] = left + min(first + r, n_rows - 1) * row_stride
            for v in range(ROWS_STEP * STEP_VECTORS):
                sums[v] = splat(0)
            for c in range(depth):
                for r in range(ROWS_STEP):
                    value = splat(rows[r][c * column_stride])
                    for v in range(STEP_VECTORS):
                        sums[r * STEP_VECTORS + v] = add(
                            sums[r * STEP_VECTORS + v],
                            mul(value, load(right + c * width + axis + v * LANES)),
                        )
            for r in range(ROWS_STEP):
                for v in range(STEP_VECTORS):
                    store(
                        out + min(first + r, n_rows - 1) * out_stride + axis + v * LANES,
                        sums[r * STEP_VECTORS + v],
                    )


cdef inline void orthonormalise(
    float* axes, Py_ssize_t depth, Py_ssize_t width, float* room
) noexcept nogil:
    """Gram-Schmidt. An axis that adds no direction becomes zero. `room` holds a padded copy."""
    cdef Py_ssize_t a, earlier, c, stride = round_up(depth, 4)
    cdef float* axis
    cdef float before, share, largest = 1e-30
    memset(room, 0, width * stride * sizeof(float))
    for c in range(depth * width):
        largest = max(axes[c], -axes[c], largest)
    for a in range(width):
        axis = room + a * stride
        for c in range(depth):
            axis[c] = axes[c * width + a] / largest
        before = dot_fours(axis, axis, stride // 4)
        for earlier in range(a):
            share = dot_fours(axis, room + earlier * stride, stride // 4)
            for c in range(depth):
                axis[c] -= share * room[earlier * stride + c]
        share = dot_fours(axis, axis, stride // 4)
        share = 1 / sqrt(share) if share > 1e-6 * before + 1e-30 else 0
        for c in range(depth):
            axes[c * width + a] = axis[c] = axis[c] * share


cdef inline Py_ssize_t axes_room(Py_ssize_t n, Py_ssize_t depth, Py_ssize_t width) noexcept nogil:
    """The floats that `find_axes` needs."""
    return width * max(n, round_up(depth, 4))


cdef inline void find_axes(
    const float* vectors, Py_ssize_t n, Py_ssize_t stride, Py_ssize_t depth, Py_ssize_t width,
    int rounds, float* room, float* axes,  # axes: out
) noexcept nogil:
    """Subspace iteration, from some of the vectors themselves."""
    cdef Py_ssize_t a, c
    cdef int _round
    for a in range(width):
        for c in range(depth):
            axes[c * width + a] = vectors[a * n // width * stride + c]
    for _round in range(rounds):
        multiply(vectors, n, stride, 1, axes, depth, width, room, width)
        multiply(vectors, depth, 1, stride, room, n, width, axes, width)
        orthonormalise(axes, depth, width, room)
