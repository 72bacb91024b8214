"""Keep each cluster's weighted sum as rows move, and turn the sums into centres.

sums[j, 0] + sums[j, 1] is cluster j's sum to about twice float64's precision, with its weight
as one more column. One thread owns each cluster and adds its rows in row order, so the result
is the same for any number of threads.
"""

cimport cython
from libc.float cimport DBL_MAX
from libc.math cimport fma, sqrt
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy, memset

from memory cimport reserve, reserve_zeros
from rows cimport (
    Centers, Row, Rows, dense_distance, describe_centers, describe_rows, make_unit, prefetch_row,
    read_row, reference_distance, reserve_row_buffers, rows_ahead
)
from summing cimport add_exactly, add_row
from tasks cimport Task, run_tasks

cdef enum:
    # Below this many values, starting threads costs more than it saves.
    THREADED_VALUES = 1 << 16

# The second word keeps 53 more bits, so a sum may shrink this much and still have plenty.
cdef double WORN_SHARE = 2.0 ** -30


cdef struct Tally:
    int64_t size                # rows
    int64_t members             # rows that pull on the centre
    double gain
    double peak_length, peak_weight


cdef struct Ledger:
    Rows rows
    Centers centers             # values is NULL if the gain is not wanted
    double* sums
    Tally* tallies


cdef inline int threads_for(Py_ssize_t n_values, int threads) noexcept nogil:
    return threads if n_values > THREADED_VALUES else 1


cdef void book_rows(
    const Ledger* shared, Py_ssize_t first_row, const int32_t* entries, int count, double* buffer
) noexcept nogil:
    """Apply (row, cluster, +1 or -1) entries."""
    cdef Ledger ledger = shared[0]  # a local copy, which the stores below cannot alias
    cdef Py_ssize_t i, d = ledger.rows.n_columns
    cdef int at, j, sign, ahead = rows_ahead(&ledger.rows)
    cdef double weight
    cdef double* high
    cdef double* low
    cdef Row row
    for at in range(-ahead, count):
        if at + ahead < count:
            prefetch_row(&ledger.rows, first_row + entries[3 * (at + ahead)])
        if at < 0:
            continue
        i, j, sign = first_row + entries[3 * at], entries[3 * at + 1], entries[3 * at + 2]
        row = read_row(&ledger.rows, i, buffer)
        weight = sign if ledger.rows.weights == NULL else sign * ledger.rows.weights[i]
        ledger.tallies[j].size += sign
        if weight == 0 or row.blank:
            continue
        ledger.tallies[j].members += sign
        if ledger.centers.values != NULL:
            ledger.tallies[j].gain -= weight * reference_distance(&row, &ledger.centers, j)
        high = ledger.sums + 2 * j * (d + 1)
        low = high + d + 1
        add_exactly(high + d, low + d, weight)
        add_row(high, low, &row, weight)


cdef inline int add_entry(
    int32_t* entries, int count, int32_t i, int32_t j, int32_t sign, int32_t first, int32_t stop
) noexcept nogil:
    """Append an entry if first <= j < stop, without a branch."""
    entries[3 * count], entries[3 * count + 1], entries[3 * count + 2] = i, j, sign
    return count + (<unsigned>(j - first) < <unsigned>(stop - first))


cdef bint tidy_sum(void* context, Py_ssize_t j, int thread) noexcept nogil:
    """Make the first word the rounded sum, and say whether cancellation has worn the sum out."""
    cdef Ledger* ledger = <Ledger*>context
    cdef Tally* tally = ledger.tallies + j
    cdef Py_ssize_t c, d = ledger.rows.n_columns
    cdef double* high = ledger.sums + 2 * j * (d + 1)
    cdef double* low = high + d + 1
    cdef double rest, length
    if tally.members == 0:
        memset(high, 0, 2 * (d + 1) * sizeof(double))
        tally.peak_length = tally.peak_weight = 0
    for c in range(d + 1):
        rest, low[c] = low[c], 0
        add_exactly(high + c, low + c, rest)
    length = min(sqrt(dense_distance(high, NULL, d)), DBL_MAX)
    tally.peak_length = max(tally.peak_length, length)
    tally.peak_weight = max(tally.peak_weight, high[d])
    return length < WORN_SHARE * tally.peak_length or high[d] < WORN_SHARE * tally.peak_weight


@cython.final
cdef class Bookkeeper:
    """Keeps `sums` (K x 2 x columns + 1, zero at first) in step with the labels of some points."""

    cdef Ledger ledger
    cdef list owner
    cdef int threads, block_rows
    cdef Py_ssize_t k
    cdef double** buffers
    cdef int32_t** entries
    # The call in hand.
    cdef Py_ssize_t start
    cdef int n_shares
    cdef const int32_t[::1] labels, n_moved
    cdef const int32_t[:, ::1] moved, moved_from

    def __init__(self, points, double[:, :, ::1] sums, int block_rows, int threads):
        self.owner, self.k = [sums], sums.shape[0]
        self.threads, self.block_rows = min(threads, self.k), block_rows
        self.ledger.rows = describe_rows(points)
        self.ledger.sums = &sums[0, 0, 0]
        self.ledger.tallies = <Tally*>reserve_zeros(self.owner, self.k * sizeof(Tally))
        self.buffers = reserve_row_buffers(self.owner, &self.ledger.rows, self.threads, 1)
        self.entries = <int32_t**>reserve(self.owner, self.threads * sizeof(int32_t*))
        for thread in range(self.threads):
            self.entries[thread] = <int32_t*>reserve(self.owner, 12 * (3 * block_rows + 1))

    def book(
        self, points, Py_ssize_t start, const int32_t[::1] labels, const int32_t[:, ::1] moved,
        const int32_t[:, ::1] moved_from, const int32_t[::1] n_moved, reference,
    ):
        """Book the moves that `Assigner.assign` listed, and return their number.

        With `reference`, also add up what they took off the inertia.
        """
        cdef Py_ssize_t b, n_moves = 0
        for b in range(n_moved.shape[0]):
            n_moves += n_moved[b]
        self.ledger.rows, self.ledger.centers.values = describe_rows(points), NULL
        if reference is not None:
            self.ledger.centers = describe_centers(reference)
        self.start, self.labels = start, labels
        self.moved, self.moved_from, self.n_moved = moved, moved_from, n_moved
        self.n_shares = threads_for(4 * n_moves * (self.ledger.rows.longest + 16), self.threads)
        with nogil:
            run_tasks(<Task>Bookkeeper.book_share, <void*>self, self.n_shares, self.threads)
        return n_moves

    cdef bint book_share(self, Py_ssize_t share, int thread) noexcept nogil:
        """Book the moves into and out of one range of clusters."""
        cdef int32_t first = self.k * share // self.n_shares
        cdef int32_t stop = self.k * (share + 1) // self.n_shares
        cdef int32_t* entries = self.entries[thread]
        cdef const int32_t* labels = &self.labels[self.start]
        cdef Py_ssize_t b, n_blocks = self.n_moved.shape[0]
        cdef int at, i, count = 0, block_rows = self.block_rows
        for b in range(n_blocks):
            for at in range(self.n_moved[b]):
                i = b * block_rows + self.moved[b, at]
                count = add_entry(entries, count, i, self.moved_from[b, at], -1, first, stop)
                count = add_entry(entries, count, i, labels[i], 1, first, stop)
            if count > block_rows or b == n_blocks - 1:  # long lists let rows be fetched ahead
                book_rows(&self.ledger, self.start, entries, count, self.buffers[thread])
                count = 0
        return False

    def close(self, int64_t[::1] sizes, int64_t[::1] members):  # out
        """End a pass. Return its gain, and whether cancellation has worn out a sum."""
        cdef Py_ssize_t j, n_worn, n_values = self.k * self.ledger.rows.n_columns
        cdef double gain = 0
        cdef Tally* tallies = self.ledger.tallies
        with nogil:
            n_worn = run_tasks(
                tidy_sum, &self.ledger, self.k, threads_for(n_values, self.threads)
            )
        for j in range(self.k):
            sizes[j], members[j] = tallies[j].size, tallies[j].members
            gain += tallies[j].gain
            tallies[j].gain = 0
        return gain, n_worn > 0

    def reorder(self, const int64_t[::1] order):
        """Follow the sums into a new order, in which cluster j is the former order[j]."""
        cdef list owner = []
        cdef Tally* old = <Tally*>reserve(owner, self.k * sizeof(Tally))
        memcpy(old, self.ledger.tallies, self.k * sizeof(Tally))
        for j in range(self.k):
            self.ledger.tallies[j] = old[order[j]]


def add_sums(double[:, :, ::1] sums, const double[:, :, ::1] other):  # sums: in and out
    cdef Py_ssize_t j, c
    cdef double rest
    with nogil:
        for j in range(sums.shape[0]):
            for c in range(sums.shape[2]):
                add_exactly(&sums[j, 0, c], &sums[j, 1, c], other[j, 0, c])
                rest, sums[j, 1, c] = sums[j, 1, c] + other[j, 1, c], 0
                add_exactly(&sums[j, 0, c], &sums[j, 1, c], rest)


cdef struct Update:
    const double* sums
    const double* old
    double* centers
    double* drops               # what each centre's move takes off the inertia
    Py_ssize_t n_columns
    bint single, unit


cdef bint place_center(void* context, Py_ssize_t j, int thread) noexcept nogil:
    cdef Update* update = <Update*>context
    cdef Py_ssize_t c, d = update.n_columns
    cdef const double* high = update.sums + 2 * j * (d + 1)
    cdef const double* low = high + d + 1
    cdef double* center = update.centers + j * d
    cdef double weight = high[d], weight_low = low[d], inverse, mean
    if weight > 0:
        inverse = 1 / weight
        for c in range(d):
            mean = high[c] * inverse
            # The exact remainder corrects the last bit: equal rows have themselves as their mean.
            center[c] = mean + (fma(-mean, weight, high[c]) + low[c] - mean * weight_low) * inverse
    if weight > 0 and update.unit:
        weight *= sqrt(dense_distance(center, NULL, d))
        make_unit(center, d)
    if not weight > 0:
        memcpy(center, update.old + j * d, d * sizeof(double))
    elif update.single:
        for c in range(d):
            center[c] = <float>center[c]
    update.drops[j] = weight * dense_distance(center, update.old + j * d, d)
    return False


def place_centers(
    const double[:, :, ::1] sums, const double[:, ::1] old, bint single, bint unit, int threads,
    double[:, ::1] centers,  # out
):
    """Move centres to their means, rounded to float32 if `single`. One with no rows stays.

    Return what that takes off the inertia.
    """
    cdef Py_ssize_t j, k = old.shape[0], d = old.shape[1]
    cdef list owner = []
    cdef double* drops = <double*>reserve(owner, k * sizeof(double))
    cdef Update update = Update(&sums[0, 0, 0], &old[0, 0], &centers[0, 0], drops, d, single, unit)
    cdef double drop = 0
    with nogil:
        run_tasks(place_center, &update, k, threads_for(k * d, threads))
    for j in range(k):
        drop += drops[j]
    return drop
