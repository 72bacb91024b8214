"""Measure how pairs of columns go together, from the table of their bins on rows that have both.

One task makes all the sums of a pair, in row order, so the thread count cannot change them.
"""

cimport cython
from libc.math cimport log
from libc.string cimport memset

from sketches cimport MAX_AXES, MAX_BINS, Sketch, Sketches, describe_sketches, locate, sketch_of
from tasks cimport Task, run_tasks

cdef enum:
    EVIDENCE, SQUARES, DEPENDENCE, OVERLAP


cdef struct Pair:
    double weight                       # of the rows that have both cells
    double[MAX_BINS] first_shares
    double[MAX_BINS] second_shares
    double[MAX_BINS][MAX_BINS] excess   # each pair of bins' share, less what independence gives


cdef struct Side:
    # What one column brings to a chi-squared statistic.
    double freedom, kurtosis


cdef void tabulate(
    const Sketches* table, const Sketch* first, const Sketch* second, Pair* pair
) noexcept nogil:
    cdef double[(MAX_BINS + 1) * (MAX_BINS + 1)] counts
    cdef Py_ssize_t row, a, b, stride = second.n_bins + 1
    memset(counts, 0, (first.n_bins + 1) * stride * sizeof(double))
    for row in range(table.n_rows):
        counts[first.bins[row] * stride + second.bins[row]] += table.weights[row]
    pair.weight = 0
    for a in range(first.n_bins):
        for b in range(second.n_bins):
            pair.weight += counts[(a + 1) * stride + b + 1]
    cdef double share, scale = 1 / pair.weight if pair.weight > 0 else 0
    memset(pair.first_shares, 0, sizeof(pair.first_shares))
    memset(pair.second_shares, 0, sizeof(pair.second_shares))
    for a in range(first.n_bins):
        for b in range(second.n_bins):
            share = counts[(a + 1) * stride + b + 1] * scale
            pair.excess[a][b] = share
            pair.first_shares[a] += share
            pair.second_shares[b] += share
    for a in range(first.n_bins):
        for b in range(second.n_bins):
            pair.excess[a][b] -= pair.first_shares[a] * pair.second_shares[b]


cdef Side as_bins(const double* shares, Py_ssize_t n_bins, double* inverses) noexcept nogil:
    cdef Py_ssize_t at
    cdef double used = 0, total = 0
    for at in range(n_bins):
        inverses[at] = 1 / shares[at] if shares[at] > 1e-30 else 0
        used += inverses[at] > 0
        total += inverses[at]
    return Side(used - 1, total - used * used - 2 * (used - 1))


cdef Side as_trend(const Sketch* sketch, const double* shares, double* variance) noexcept nogil:
    """The column as its first axis alone."""
    cdef Py_ssize_t at
    cdef double square, mean = 0, fourth = 0
    for at in range(sketch.n_bins):
        mean += shares[at] * sketch.positions[at * MAX_AXES]
    variance[0] = 0
    for at in range(sketch.n_bins):
        square = (sketch.positions[at * MAX_AXES] - mean) ** 2
        variance[0] += shares[at] * square
        fourth += shares[at] * square * square
    if variance[0] < 1e-12:
        return Side(0, 0)
    return Side(1, fourth / (variance[0] * variance[0]) - 3)


cdef double surprise(double effect, Side first, Side second, double n_rows) noexcept nogil:
    """About -log of the chance that independent columns give a chi-squared of effect × rows.

    Rare bins make that statistic vary more, so it is matched to a scaled chi-squared of the same
    mean and variance, whose tail is then taken from Chernoff's bound.
    """
    cdef double mean = first.freedom * second.freedom
    if first.freedom < 1 or second.freedom < 1 or not effect * (n_rows - 1) > mean:
        return 0
    cdef double ratio = effect * (n_rows - 1) / mean
    cdef double variance = 2 * mean + max(first.kurtosis * second.kurtosis, 0) / n_rows
    return mean * mean / variance * (ratio - 1 - log(ratio))


@cython.final
cdef class Comparer:
    """Fills measures[:, i, reach + j - i] for each pair of columns i and j within reach.

    The four measures are the evidence that the pair is related, the sum of squared covariances
    between their axes, their mean square contingency, and the weight of the rows with both cells.
    The evidence counts at most `most_rows` rows.
    """

    cdef object owner
    cdef Sketches table
    cdef double[:, :, ::1] measures
    cdef double most_rows
    cdef Py_ssize_t reach, start

    def __init__(self, sketches, double most_rows, double[:, :, ::1] measures):
        self.owner, self.table = sketches, describe_sketches(sketches)
        self.most_rows, self.measures, self.reach = most_rows, measures, measures.shape[2] // 2

    def compare(self, Py_ssize_t start, Py_ssize_t stop, int threads):
        """Compare each of a range of columns with itself and with those after it."""
        self.start = start
        with nogil:
            run_tasks(<Task>Comparer.compare_one, <void*>self, stop - start, threads)

    cdef bint compare_one(self, Py_ssize_t offset, int thread) noexcept nogil:
        cdef Py_ssize_t i = self.start + offset, j, at
        cdef Sketch own = sketch_of(&self.table, i), other
        cdef double[4] found
        for j in range(i, min(i + self.reach + 1, self.table.n_columns)):
            other = sketch_of(&self.table, j)
            if other.nominal:
                self.measure(&other, &own, found)
            else:
                self.measure(&own, &other, found)
            for at in range(4):
                self.measures[at, i, self.reach + j - i] = found[at]
                self.measures[at, j, self.reach + i - j] = found[at]
        return False

    cdef void measure(self, const Sketch* first, const Sketch* second, double* out) noexcept nogil:
        """If only one column is nominal, it is the first."""
        cdef Pair pair
        cdef double[MAX_BINS] first_inverses, second_inverses, located, trend
        cdef double[MAX_BINS][MAX_BINS] pulls  # the second's axes × the first's bins
        cdef Py_ssize_t a, b
        tabulate(&self.table, first, second, &pair)
        cdef Side first_side = as_bins(pair.first_shares, first.n_bins, first_inverses)
        cdef Side second_side = as_bins(pair.second_shares, second.n_bins, second_inverses)
        cdef double effect = 0, squares = 0, n_rows = min(pair.weight, self.most_rows)
        for a in range(first.n_bins):
            for b in range(second.n_bins):
                effect += pair.excess[a][b] ** 2 * first_inverses[a] * second_inverses[b]
            locate(second, pair.excess[a], located)
            for b in range(second.n_axes):
                pulls[b][a] = located[b]
        for b in range(second.n_axes):
            locate(first, pulls[b], located)
            for a in range(first.n_axes):
                squares += located[a] ** 2
        out[SQUARES], out[OVERLAP] = squares, pair.weight
        out[DEPENDENCE] = max(
            effect - first_side.freedom * second_side.freedom / max(pair.weight, 1), 0
        )
        out[EVIDENCE] = surprise(effect, first_side, second_side, n_rows)
        if second.nominal:
            return

        # A trend has fewer degrees of freedom than the whole table, so it shows on fewer rows.
        cdef double first_variance, second_variance
        second_side = as_trend(second, pair.second_shares, &second_variance)
        effect = 0
        if first.nominal:
            for a in range(first.n_bins):
                effect += pulls[0][a] ** 2 * first_inverses[a] / second_variance
        else:
            first_side = as_trend(first, pair.first_shares, &first_variance)
            locate(first, pulls[0], trend)
            effect = trend[0] ** 2 / (first_variance * second_variance)
        out[EVIDENCE] = max(out[EVIDENCE], surprise(effect, first_side, second_side, n_rows))
