"""Solve distance equations for the coordinates of categories.

The method follows Sase and Jaypal, "Improved K-Means Algorithm for Categorical Dataset". Take rows
P1 and P2 of one category and P3 of another, with distances D measured on the other columns:

    gap² = (D13² + D23²) / 2 − D12²

Averaged over all such triples, both ways round, this is

    gap² = ‖m1 − m2‖² − s1²/n1 − s2²/n2

for the two categories' means m, variances s² and counts n. So the means, shrunk where they are
noisy in place of the last two terms, solve every equation at once, and their principal axes are
the classical scaling of the gaps. Only the eigenvectors of small matrices are left to NumPy.

Code c of a column is row c - 1 of its tables, and code 0 is a blank. Each sum is made by one
thread in a fixed order, so the thread count cannot change it.
"""

import numpy as np

cimport cython
from libc.math cimport sqrt
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from memory cimport reserve
from sketches cimport MAX_BINS, Sketch, Sketches, describe_sketches, locate, sketch_of
from tasks cimport Task, run_tasks

# Sharing a rare category says more than sharing a common one, but less so below this share.
cdef double RARE_SHARE = 0.1


def tally(
    const int32_t[::1] codes,
    const double[::1] weights,  # None counts rows
    double[::1] totals,  # out, zeroed: each code's weight
    int64_t[::1] first_rows,  # out: each code's first row, untouched if it has none
):
    cdef Py_ssize_t row
    cdef bint weighted = weights is not None
    with nogil:
        for row in range(codes.shape[0] - 1, -1, -1):
            totals[codes[row]] += weights[row] if weighted else 1
            first_rows[codes[row]] = row


@cython.final
cdef class Equations:
    """The equations of one column of categories, whose codes are for the sketches' rows.

    A mean of n rows counts (n - 1) / (n - 1 + prior_rows). Only the first `n_solved` categories
    get equations.
    """

    cdef object owner
    cdef Sketches table
    cdef const int32_t[::1] codes
    cdef Py_ssize_t n_solved, scratch_size
    cdef double prior_rows
    cdef const int64_t[::1] partners
    cdef const double[::1] votes
    cdef int64_t[::1] places
    cdef double[:, ::1] means
    cdef double* scratch

    def __init__(self, sketches, codes, Py_ssize_t n_solved, double prior_rows):
        self.owner, self.table = sketches, describe_sketches(sketches)
        self.codes, self.n_solved, self.prior_rows = codes, n_solved, prior_rows

    def solve(self, const int64_t[::1] partners, const double[::1] votes, int threads):
        """Categories × the partners' axes. A vote multiplies a partner's squared distances."""
        cdef Py_ssize_t at, n_bins = 0
        cdef Sketch partner
        cdef list owner = []
        self.partners, self.votes = partners, votes
        self.places = np.zeros(partners.shape[0] + 1, np.int64)
        for at in range(partners.shape[0]):
            partner = sketch_of(&self.table, partners[at])
            self.places[at + 1] = self.places[at] + partner.n_axes
            n_bins = max(n_bins, partner.n_bins)
        self.means = means = np.zeros((self.n_solved, self.places[partners.shape[0]]))
        self.scratch_size = (self.n_solved + 2) * (n_bins + 1)
        threads = max(min(threads, partners.shape[0]), 1)
        self.scratch = <double*>reserve(owner, threads * self.scratch_size * sizeof(double))
        with nogil:
            run_tasks(<Task>Equations.solve_on, <void*>self, partners.shape[0], threads)
        return means

    cdef bint solve_on(self, Py_ssize_t at, int thread) noexcept nogil:
        """Each category's shrunken mean on one partner, from the rows that have both cells."""
        cdef Sketch partner = sketch_of(&self.table, self.partners[at])
        cdef double* counts = self.scratch + thread * self.scratch_size
        cdef Py_ssize_t row, code, b, stride = partner.n_bins + 1
        memset(counts, 0, (self.n_solved + 2) * stride * sizeof(double))
        for row in range(self.table.n_rows):
            code = min(self.codes[row], self.n_solved + 1)
            counts[code * stride + partner.bins[row]] += self.table.weights[row]

        cdef double[MAX_BINS] overall, excess
        cdef double n_rows, trust, total = 0
        cdef const double* own
        memset(overall, 0, sizeof(overall))
        for code in range(1, self.n_solved + 2):
            for b in range(partner.n_bins):
                overall[b] += counts[code * stride + b + 1]
                total += counts[code * stride + b + 1]
        for code in range(1, self.n_solved + 1):
            own, n_rows = counts + code * stride + 1, 0
            for b in range(partner.n_bins):
                n_rows += own[b]
            if n_rows > 1:
                trust = sqrt(self.votes[at]) * (n_rows - 1) / (n_rows - 1 + self.prior_rows)
                for b in range(partner.n_bins):
                    excess[b] = trust * (own[b] / n_rows - overall[b] / total)
                locate(&partner, excess, &self.means[code - 1, self.places[at]])
        return False


def indicator_lengths(const double[::1] shares):
    """An indicator is longer the rarer its category, with the variance of plain ones in all."""
    lengths = np.ones(shares.shape[0])
    cdef double[::1] out = lengths
    cdef double plain = 0, stretched = 0
    cdef Py_ssize_t c
    for c in range(shares.shape[0]):
        plain += shares[c] * (1 - shares[c])
        stretched += shares[c] * (1 - shares[c]) / (shares[c] + RARE_SHARE)
    if plain > 0:
        for c in range(shares.shape[0]):
            out[c] = sqrt(plain / stretched / (shares[c] + RARE_SHARE))
    return lengths


def center(double[:, ::1] table, const double[::1] shares):
    """Move a table's mean to the origin, and return its variance."""
    cdef double[::1] mean = np.zeros(table.shape[1])
    cdef double variance = 0
    cdef Py_ssize_t c, axis
    with nogil:
        for c in range(table.shape[0]):
            for axis in range(table.shape[1]):
                mean[axis] += shares[c] * table[c, axis]
        for c in range(table.shape[0]):
            for axis in range(table.shape[1]):
                table[c, axis] -= mean[axis]
                variance += shares[c] * table[c, axis] * table[c, axis]
    return variance


def base_coordinates(double[:, ::1] directions, const double[::1] shares):
    """Turn directions into centred indicators, which are about √2 apart if at right angles."""
    cdef double[::1] lengths = indicator_lengths(shares)
    cdef double squared
    cdef Py_ssize_t c, axis
    with nogil:
        for c in range(directions.shape[0]):
            squared = 0
            for axis in range(directions.shape[1]):
                squared += directions[c, axis] * directions[c, axis]
            for axis in range(directions.shape[1]):
                directions[c, axis] *= lengths[c] / sqrt(squared)
    center(directions, shares)


def project(const double[:, ::1] table, const double[:, ::1] axes):
    """The matrix product of the two."""
    projected = np.zeros((table.shape[0], axes.shape[1]))
    cdef double[:, ::1] out = projected
    cdef Py_ssize_t c, old, new
    cdef double value
    with nogil:
        for c in range(table.shape[0]):
            for old in range(table.shape[1]):
                value = table[c, old]
                for new in range(axes.shape[1]):
                    out[c, new] += value * axes[old, new]
    return projected


def covariances(const double[:, ::1] left, const double[:, ::1] right, const double[::1] shares):
    """The left table's axes × the right one's. Both are centred, and have a row for each share."""
    products = np.zeros((left.shape[1], right.shape[1]))
    cdef double[:, ::1] out = products
    cdef Py_ssize_t c, a, b
    cdef double value
    with nogil:
        for c in range(left.shape[0]):
            for a in range(left.shape[1]):
                value = shares[c] * left[c, a]
                for b in range(right.shape[1]):
                    out[a, b] += value * right[c, b]
    return products
