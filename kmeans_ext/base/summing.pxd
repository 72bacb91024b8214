"""Sums in two words: `high` is the running sum, and `low` gathers what it has rounded off."""

from cython cimport floating
from libc.math cimport fabs, fma

from lanes cimport quad, quad_add, quad_load, quad_mul, quad_splat, quad_store, quad_sub
from rows cimport Row, add_exactly, quad_of


cdef inline void add_product(double* high, double* low, double x, double weight) noexcept nogil:
    add_exactly(high, low, x * weight)
    if fabs(weight) != 1:
        low[0] += fma(x, weight, -(x * weight))


cdef inline void add_dense(
    double* high, double* low, const floating* x, Py_ssize_t count, double weight
) noexcept nogil:
    cdef Py_ssize_t c, whole = count & ~3
    cdef quad old, term, total, part
    for c in range(0, whole, 4):  # `add_exactly`, four columns at a time
        old, term = quad_load(high + c), quad_mul(quad_of(x + c), quad_splat(weight))
        total = quad_add(old, term)
        part = quad_sub(total, old)
        quad_store(high + c, total)
        quad_store(low + c, quad_add(
            quad_load(low + c), quad_add(quad_sub(old, quad_sub(total, part)), quad_sub(term, part))
        ))
    if fabs(weight) != 1:
        for c in range(whole):
            low[c] += fma(x[c], weight, -(x[c] * weight))
    for c in range(whole, count):
        add_product(high + c, low + c, x[c], weight)


cdef inline void add_row(double* high, double* low, const Row* row, double weight) noexcept nogil:
    cdef Py_ssize_t at, c
    if row.single:
        add_dense(high, low, <const float*>row.values, row.count, weight)
    elif row.columns == NULL:
        add_dense(high, low, <const double*>row.values, row.count, weight)
    else:
        for at in range(row.count):
            c = row.columns[at]
            add_product(high + c, low + c, (<const double*>row.values)[at], weight)
