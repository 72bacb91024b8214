"""Keep each cluster's weighted sum as rows move, and turn the sums into centres.

sums[j, 0] + sums[j, 1] is cluster j's sum to about twice float64's precision, with its weight
as one more column. One thread owns each cluster and adds its rows in a fixed order, so the result
is the same for any number of threads.
"""

cimport cython
from libc.float cimport DBL_MAX
from libc.math cimport fma, sqrt
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy, memset

from leaves cimport Move
from memory cimport address_of, reserve, reserve_zeros
from rows cimport (
    Centers, Row, Rows, add_exactly, dense_distance, describe_centers, describe_rows, make_unit,
    prefetch_row, read_row, reference_distance, reserve_row_buffers, rows_ahead, weight_of
)
from summing cimport add_row
from tasks cimport Task, run_tasks

cdef enum:
    # Below this many values, starting threads costs more than it saves.
    THREADED_VALUES = 1 << 16
    # A thread books this few sums in a copy, or threads would fight over their cache lines.
    COPIED_BYTES = 1 << 15
    ENTRIES = 1024          # booked together, so that their rows can be fetched ahead

# The second word keeps 53 more bits, so a sum may shrink this much and still have plenty.
cdef double CANCELLED_SHARE = 2.0 ** -30


cdef struct Tally:
    int64_t size                # rows
    int64_t members             # rows that pull on the centre
    double gain
    double peak_length, peak_weight
    bint changed                # since the sum was last tidied


cdef struct Ledger:
    Rows rows
    Centers centers             # values is NULL if the gain is not wanted
    Py_ssize_t first            # the cluster that `sums` and `tallies` start at
    double* sums
    Tally* tallies


cdef inline int threads_for(Py_ssize_t n_values, int threads) noexcept nogil:
    return threads if n_values > THREADED_VALUES else 1


cdef struct Entry:
    int64_t row
    int32_t cluster, sign


cdef void book_entries(
    const Ledger* shared, const Entry* entries, int count, double* buffer
) noexcept nogil:
    cdef Ledger ledger = shared[0]  # a local copy, which the stores below cannot alias
    cdef Py_ssize_t d = ledger.rows.n_columns
    cdef int at, ahead = rows_ahead(&ledger.rows)
    cdef double weight
    cdef double* high
    cdef double* low
    cdef Tally* tally
    cdef Entry entry
    cdef Row row
    for at in range(min(ahead, count)):
        prefetch_row(&ledger.rows, entries[at].row)
    for at in range(count):
        prefetch_row(&ledger.rows, entries[min(at + ahead, count - 1)].row)
        entry = entries[at]
        row = read_row(&ledger.rows, entry.row, buffer)
        weight = entry.sign * weight_of(&ledger.rows, entry.row)
        tally = ledger.tallies + (entry.cluster - ledger.first)
        tally.size += entry.sign
        if weight == 0 or row.zero:
            continue
        tally.members += entry.sign
        tally.changed = True
        if ledger.centers.values != NULL:
            tally.gain -= weight * reference_distance(&row, &ledger.centers, entry.cluster)
        high = ledger.sums + 2 * (entry.cluster - ledger.first) * (d + 1)
        low = high + d + 1
        add_exactly(high + d, low + d, weight)
        add_row(high, low, &row, weight)


cdef inline int add_entry(
    Entry* entries, int count, Entry entry, int32_t first, int32_t stop
) noexcept nogil:
    """Append an entry if its cluster is in the range, without a branch."""
    entries[count] = entry
    return count + (<unsigned>(entry.cluster - first) < <unsigned>(stop - first))


cdef bint tidy_sum(void* context, Py_ssize_t j, int thread) noexcept nogil:
    """Make the first word the rounded sum, and say whether it has cancelled too far."""
    cdef Ledger* ledger = <Ledger*>context
    cdef Tally* tally = ledger.tallies + j
    cdef Py_ssize_t c, d = ledger.rows.n_columns
    cdef double* high = ledger.sums + 2 * j * (d + 1)
    cdef double* low = high + d + 1
    cdef double rest, length
    if not tally.changed:
        return False
    tally.changed = False
    if tally.members == 0:
        memset(high, 0, 2 * (d + 1) * sizeof(double))
        tally.peak_length = tally.peak_weight = 0
    for c in range(d + 1):
        rest, low[c] = low[c], 0
        add_exactly(high + c, low + c, rest)
    length = min(sqrt(dense_distance(high, NULL, d)), DBL_MAX)
    tally.peak_length = max(tally.peak_length, length)
    tally.peak_weight = max(tally.peak_weight, high[d])
    return (
        length < CANCELLED_SHARE * tally.peak_length
        or high[d] < CANCELLED_SHARE * tally.peak_weight
    )


@cython.final
cdef class Bookkeeper:
    """Keeps some points' totals, all zero at first, in step with their labels.

    `sums` is K x 2 x (columns + 1). `counts` holds each cluster's rows, and under them its members.
    """

    cdef Ledger ledger
    cdef list owner
    cdef int threads
    cdef Py_ssize_t k
    cdef double** buffers
    cdef Entry** entries
    cdef char** copies
    cdef int64_t[:, ::1] counts
    # The call in hand: a range of rows with their labels, or some blocks of moves.
    cdef const int32_t* labels
    cdef Py_ssize_t start, stop, block_rows
    cdef const Move* moves
    cdef const int32_t* n_moves
    cdef int n_shares

    def __init__(self, points, double[:, :, ::1] sums, int64_t[:, ::1] counts, int threads):
        self.owner, self.k, self.counts = [sums], sums.shape[0], counts
        self.threads = min(threads, self.k)
        self.ledger.rows = describe_rows(points)
        self.ledger.sums = &sums[0, 0, 0]
        self.ledger.tallies = <Tally*>reserve_zeros(self.owner, self.k * sizeof(Tally))
        self.buffers = reserve_row_buffers(self.owner, &self.ledger.rows, self.threads, 1)
        self.entries = <Entry**>reserve(self.owner, self.threads * sizeof(Entry*))
        self.copies = <char**>reserve(self.owner, self.threads * sizeof(char*))
        for thread in range(self.threads):
            self.entries[thread] = <Entry*>reserve(self.owner, (ENTRIES + 2) * sizeof(Entry))
            self.copies[thread] = <char*>reserve(self.owner, COPIED_BYTES)

    def clear(self):
        memset(self.ledger.sums, 0, 2 * self.k * (self.ledger.rows.n_columns + 1) * sizeof(double))
        memset(self.ledger.tallies, 0, self.k * sizeof(Tally))

    def count(
        self, points, const int32_t[::1] labels, Py_ssize_t start, Py_ssize_t stop, reference
    ):
        """Add a range of rows to their clusters. With `reference`, their error is a loss."""
        self.labels, self.start, self.stop = &labels[0], start, stop
        self.run(points, stop - start, reference)

    def book(self, points, moves, Py_ssize_t n_blocks, reference):
        """Book the moves that `Assigner.assign` listed, and return their number.

        With `reference`, also add up what they took off the inertia.
        """
        cdef Py_ssize_t block, n_moves = 0
        self.labels, self.stop, self.block_rows = NULL, n_blocks, moves[0].shape[1]
        self.moves, self.n_moves = <Move*>address_of(moves[0]), <int32_t*>address_of(moves[1])
        for block in range(n_blocks):
            n_moves += self.n_moves[block]
        if n_moves:
            self.run(points, 4 * n_moves, reference)
        return n_moves

    cdef void run(self, points, Py_ssize_t n_rows, reference) except *:
        self.ledger.rows, self.ledger.centers.values = describe_rows(points), NULL
        if reference is not None:
            self.ledger.centers = describe_centers(reference)
        self.n_shares = threads_for(n_rows * (self.ledger.rows.longest + 16), self.threads)
        with nogil:
            run_tasks(<Task>Bookkeeper.book_share, <void*>self, self.n_shares, self.threads)

    cdef bint book_share(self, Py_ssize_t share, int thread) noexcept nogil:
        cdef Py_ssize_t first = self.k * share // self.n_shares
        cdef Py_ssize_t stop = self.k * (share + 1) // self.n_shares
        cdef Py_ssize_t width = 2 * (self.ledger.rows.n_columns + 1)
        cdef Py_ssize_t sum_bytes = (stop - first) * width * sizeof(double)
        cdef Py_ssize_t tally_bytes = (stop - first) * sizeof(Tally)
        cdef Ledger copy = self.ledger
        if self.n_shares == 1 or sum_bytes + tally_bytes > COPIED_BYTES:
            self.book_clusters(&self.ledger, first, stop, thread)
            return False
        copy.first = first
        copy.sums = <double*>memcpy(self.copies[thread], copy.sums + first * width, sum_bytes)
        copy.tallies = <Tally*>memcpy(
            self.copies[thread] + sum_bytes, copy.tallies + first, tally_bytes
        )
        self.book_clusters(&copy, first, stop, thread)
        memcpy(self.ledger.sums + first * width, copy.sums, sum_bytes)
        memcpy(self.ledger.tallies + first, copy.tallies, tally_bytes)
        return False

    cdef void book_clusters(
        self, const Ledger* ledger, int32_t first, int32_t stop, int thread
    ) noexcept nogil:
        """Book the moves into and out of one range of clusters."""
        cdef Entry* entries = self.entries[thread]
        cdef const int32_t* labels = self.labels
        cdef const Move* move
        cdef Py_ssize_t i, block
        cdef int count = 0
        for i in range(self.start, self.stop if labels != NULL else 0):
            count = add_entry(entries, count, Entry(i, labels[i], 1), first, stop)
            if count >= ENTRIES:
                book_entries(ledger, entries, count, self.buffers[thread])
                count = 0
        for block in range(self.stop if labels == NULL else 0):
            for i in range(self.n_moves[block]):
                move = self.moves + block * self.block_rows + i
                count = add_entry(entries, count, Entry(move.row, move.old, -1), first, stop)
                count = add_entry(entries, count, Entry(move.row, move.new, 1), first, stop)
                if count >= ENTRIES:
                    book_entries(ledger, entries, count, self.buffers[thread])
                    count = 0
        book_entries(ledger, entries, count, self.buffers[thread])

    def close(self):
        """End a pass. Return its gain, and whether a sum has cancelled too far to be trusted."""
        cdef Py_ssize_t j, n_cancelled, n_changed = 0
        cdef double gain = 0
        cdef Tally* tallies = self.ledger.tallies
        for j in range(self.k):
            self.counts[0, j], self.counts[1, j] = tallies[j].size, tallies[j].members
            gain += tallies[j].gain
            tallies[j].gain = 0
            n_changed += tallies[j].changed
        with nogil:
            n_cancelled = run_tasks(
                tidy_sum, &self.ledger, self.k,
                threads_for(n_changed * self.ledger.rows.n_columns, self.threads),
            )
        return gain, n_cancelled > 0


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
