"""Cut sorted values into intervals, for the least squared error plus a price for each interval.

The error of an interval obeys the quadrangle inequality. So the best start of the last interval
never moves left as its end moves right, and a queue of candidate starts finds them all in
O(n log n) (Hirschberg and Larmore's least-weight subsequence).
"""

from libc.stdint cimport int64_t

from memory cimport reserve


cdef struct Prefix:
    # Sums over the values before a position, and the least cost of cutting those.
    double weight, moment, cost
    Py_ssize_t previous


cdef inline double cost_via(
    const Prefix* prefixes, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    """Less the sum of squares, which is the same however the values are cut."""
    cdef double weight = prefixes[stop].weight - prefixes[start].weight
    cdef double moment = prefixes[stop].moment - prefixes[start].moment
    return prefixes[start].cost - (moment * (moment / weight) if weight > 0 else 0)


cdef inline Py_ssize_t takes_over(
    const Prefix* prefixes, Py_ssize_t new, Py_ssize_t old, Py_ssize_t low, Py_ssize_t count
) noexcept nogil:
    """The first end after `low` for which start `new` is no worse than `old`, or count + 1."""
    cdef Py_ssize_t middle, step = 1, high = low + 1
    while high <= count and cost_via(prefixes, new, high) > cost_via(prefixes, old, high):
        low, high, step = high, min(high + step, count + 1), 2 * step
    while high - low > 1:
        middle = (low + high) // 2
        if cost_via(prefixes, new, middle) > cost_via(prefixes, old, middle):
            low = middle
        else:
            high = middle
    return high


cdef void cut_stretch(
    const double* values, const double* weights, Py_ssize_t count, double price,
    Prefix* prefixes, Py_ssize_t* starts, Py_ssize_t* reigns,
) noexcept nogil:
    """starts[q] is the best start for the ends from reigns[q] on."""
    cdef Py_ssize_t i, head = 0, tail = 0, first
    cdef double origin = 0, weight = 0
    for i in range(count):
        origin += weights[i] * (values[i] - values[0])
        weight += weights[i]
    origin = values[0] + origin / weight
    prefixes[0] = Prefix(0, 0, 0, 0)
    for i in range(count):
        prefixes[i + 1].weight = prefixes[i].weight + weights[i]
        prefixes[i + 1].moment = prefixes[i].moment + weights[i] * (values[i] - origin)
    starts[0], reigns[0] = 0, 1
    for i in range(1, count + 1):
        while head < tail and reigns[head + 1] <= i:
            head += 1
        prefixes[i].cost = cost_via(prefixes, starts[head], i) + price
        prefixes[i].previous = starts[head]
        while tail > head and (
            cost_via(prefixes, i, reigns[tail]) <= cost_via(prefixes, starts[tail], reigns[tail])
        ):
            tail -= 1
        first = takes_over(prefixes, i, starts[tail], max(reigns[tail], i), count)
        if first <= count:
            tail += 1
            starts[tail], reigns[tail] = i, first


def cut(const double[::1] values, const double[::1] weights, double price, int64_t[::1] edges):
    """Write where the intervals start, falling, and return their number. Weights are positive."""
    cdef Py_ssize_t n = values.shape[0], stop = n, start, at, count = 0
    cdef list owner = []
    cdef Prefix* prefixes = <Prefix*>reserve(owner, (n + 1) * sizeof(Prefix))
    cdef Py_ssize_t* queue = <Py_ssize_t*>reserve(owner, 2 * (n + 1) * sizeof(Py_ssize_t))
    cdef double gap
    with nogil:
        # No interval spans a gap that costs more than its price. Summing each stretch between
        # such gaps on its own keeps a wild value from rounding the others away.
        for start in range(n - 1, -1, -1):
            if start:
                gap = values[start] - values[start - 1]
                if gap * gap <= price / weights[start] + price / weights[start - 1]:
                    continue
            at = stop - start
            cut_stretch(&values[start], &weights[start], at, price, prefixes, queue, queue + n + 1)
            while at:
                at = prefixes[at].previous
                edges[count] = start + at
                count += 1
            stop = start
    return count
