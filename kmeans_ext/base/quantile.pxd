"""Weighted quantiles by selection, in linear time."""

cdef struct Weighted:
    double value
    double weight


cdef inline double quantile(Weighted* items, Py_ssize_t count, double share) noexcept nogil:
    """The least value with `share` of the weight at or below it. Reorders `items`."""
    cdef Py_ssize_t low = 0, high = count, below, above, i
    cdef double pivot = 0, wanted = 0, lesser, equal
    for i in range(count):
        wanted += items[i].weight
    wanted *= share
    while low < high:
        pivot = items[(low + high) // 2].value
        below, i, above, lesser, equal = low, low, high, 0, 0
        while i < above:
            if items[i].value < pivot:
                lesser += items[i].weight
                items[i], items[below] = items[below], items[i]
                below += 1
                i += 1
            elif items[i].value > pivot:
                above -= 1
                items[i], items[above] = items[above], items[i]
            else:
                equal += items[i].weight
                i += 1
        if lesser >= wanted and below > low:
            high = below
        elif lesser + equal >= wanted:
            break
        else:
            wanted -= lesser + equal
            low = above
    return pivot
