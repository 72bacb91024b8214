"""Columns of any kind as a few bins, each at a known position. _tables/sketches.py makes them.

Bins count from 1, and 0 is a blank. Callers keep every row's bin within its column's count.
"""

from libc.stdint cimport int32_t, uint8_t

from memory cimport address_of

cdef enum:
    MAX_BINS = 32
    MAX_AXES = 8


cdef struct Sketches:
    Py_ssize_t n_columns, n_rows
    const uint8_t* bins         # columns × rows
    const double* weights       # one a row
    const int32_t* shapes       # columns × (bins, axes)
    const double* positions     # columns × MAX_BINS × MAX_AXES


cdef struct Sketch:
    const uint8_t* bins
    Py_ssize_t n_bins, n_axes
    bint nominal                # each bin has an axis of its own, and its position is a length
    const double* positions


cdef inline Sketches describe_sketches(object sketches) except *:
    n_columns, n_rows = sketches.bins.shape
    return Sketches(
        n_columns, n_rows,
        <const uint8_t*>address_of(sketches.bins),
        <const double*>address_of(sketches.weights),
        <const int32_t*>address_of(sketches.shapes),
        <const double*>address_of(sketches.positions),
    )


cdef inline Sketch sketch_of(const Sketches* sketches, Py_ssize_t column) noexcept nogil:
    cdef Sketch sketch
    sketch.bins = sketches.bins + column * sketches.n_rows
    sketch.n_bins = sketches.shapes[2 * column]
    sketch.nominal = sketches.shapes[2 * column + 1] == 0
    sketch.n_axes = sketch.n_bins if sketch.nominal else sketches.shapes[2 * column + 1]
    sketch.positions = sketches.positions + column * MAX_BINS * MAX_AXES
    return sketch


cdef inline void locate(const Sketch* sketch, const double* amounts, double* out) noexcept nogil:
    """The sum of the bins' positions, each times its amount."""
    cdef Py_ssize_t at, axis
    for axis in range(sketch.n_axes):
        if sketch.nominal:
            out[axis] = amounts[axis] * sketch.positions[axis * MAX_AXES]
        else:
            out[axis] = 0
            for at in range(sketch.n_bins):
                out[axis] += amounts[at] * sketch.positions[at * MAX_AXES + axis]
