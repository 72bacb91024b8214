"""Rows in leaf order, and the list of those that change their label."""

from libc.stdint cimport int32_t, int64_t, uint8_t

from forms cimport BATCH, HALF_BITS, Screen, batch_bytes
from lanes cimport LANES, load, lowest_bit, same_bits
from memory cimport address_of
from packing cimport Members
from scoring cimport Store


cdef struct Leaves:
    # A row's place is its position in leaf order.
    const int32_t* order        # the row at each of the first places; later rows are in their own
    Py_ssize_t n_sorted, n_rows
    int leaf_rows, block_rows   # a block of leaves is one task
    Store store


cdef struct Move:
    int64_t row
    int32_t old, new


cdef inline Leaves describe_leaves(object plan, const Screen* screen, Py_ssize_t n_rows):
    """View a `Plan`, which the caller keeps alive."""
    cdef Leaves leaves
    leaves.order, leaves.n_rows = <const int32_t*>address_of(plan.order), n_rows
    leaves.n_sorted = 0 if plan.order is None else len(plan.order)
    leaves.leaf_rows, leaves.block_rows = plan.leaf_rows, plan.block_rows
    leaves.store = Store(NULL, NULL, 0)
    if plan.store is not None:
        # The first bytes say which batches are packed. The batches start at a cache line.
        leaves.store.count = (len(plan.store) - 64) // (batch_bytes(screen) + 1)
        leaves.store.is_packed = <uint8_t*>address_of(plan.store)
        leaves.store.batches = <char*>leaves.store.is_packed + leaves.store.count
        leaves.store.batches += -<size_t>leaves.store.batches % 64
    return leaves


cdef inline Py_ssize_t row_at(const Leaves* leaves, Py_ssize_t place) noexcept nogil:
    return leaves.order[place] if place < leaves.n_sorted else place


cdef inline Members members_at(const Leaves* leaves, Py_ssize_t place) noexcept nogil:
    cdef int count = min(<Py_ssize_t>BATCH, leaves.n_rows - place)
    if place < leaves.n_sorted:
        return Members(0, leaves.order + place, count)
    return Members(place, NULL, count)


cdef inline int record_moves(
    const Leaves* leaves, const int32_t* labels, const int32_t* old_labels, Py_ssize_t first,
    int n_rows,
    int32_t* row_labels, Move* moves,  # out
) noexcept nogil:
    """Write the labels that changed, list those rows, and return their number.

    With no `old_labels`, they are looked up by row.
    """
    cdef int at, i, count = 0
    cdef unsigned changed
    cdef Py_ssize_t row
    cdef int32_t old
    for at from 0 <= at < n_rows by LANES:
        changed = HALF_BITS >> max(at + LANES - n_rows, 0)
        if old_labels != NULL:
            changed &= ~same_bits(load(labels + at), load(old_labels + at))
        while changed:
            i = at + lowest_bit(changed)
            changed &= changed - 1
            row = row_at(leaves, first + i)
            old = row_labels[row] if old_labels == NULL else old_labels[i]
            moves[count] = Move(row, old, labels[i])
            count += old != labels[i]
            row_labels[row] = labels[i]
    return count
