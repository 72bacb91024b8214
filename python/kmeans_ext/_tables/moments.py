"""The per-category sums that hold every distance equation.

Distances between rows are measured in a reference space. A column of categories has one centred
indicator for each of its commonest categories, and a column of numbers has its scaled value.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from .._kernels import categories as kernel
from .sources import Codes, Floats

# Rarer categories say too little about the other columns to be worth an indicator.
MAX_INDICATORS = 32
# One column's sums fit in 32 MB. Categories too rare for that are not solved.
MAX_SUMS = 2**22
# Cells in one kernel call: a small part of a second.
CALL_CELLS = 2**24
# Starting threads costs more than this many cells do.
MIN_THREADED_CELLS = 2**16
# Two rows that differ in a category are √2 apart, as are two typical values of variance 1.
NUMBER_SCALE = 0.5**0.5
# Sharing a rare category says more than sharing a common one, but less so below this share.
RARE_SHARE = 0.1


def row_blocks(n_rows: int, n_columns: int, threads: int) -> Iterator[tuple[int, int, int]]:
    """Start, stop and threads for kernel calls of bounded work."""
    step = max(CALL_CELLS // max(n_columns, 1), 1)
    for start in range(0, n_rows, step):
        stop = min(start + step, n_rows)
        yield start, stop, threads if (stop - start) * n_columns >= MIN_THREADED_CELLS else 1


class Moments:
    """Covariances with the reference space. Columns are numbered categories first."""

    def __init__(
        self,
        codes: Codes,
        n_categories: list[int],
        numbers: NDArray[np.float32],
        weights: Floats,
        threads: int,
    ) -> None:
        self._codes, self._numbers, self._weights, self._threads = codes, numbers, weights, threads
        self._total = float(weights.sum())
        self.n_coded, self.n_columns = len(codes), len(codes) + len(numbers)
        self.counts = [self._count(row, n) for row, n in zip(codes, n_categories, strict=True)]
        # A column's slots are its blank, its indicators, and all rarer categories together.
        slots = [min(n, MAX_INDICATORS) + 2 for n in n_categories]
        self._starts = np.cumsum([0, *slots], dtype=np.int64)
        self.owners = np.repeat(np.arange(self.n_columns), slots + [1] * len(numbers))
        self._shares = np.zeros(self._starts[-1])
        self._lengths = np.where(self.owners < self.n_coded, 0, NUMBER_SCALE)
        for counts, (start, stop) in zip(self.counts, pairwise(self._starts), strict=True):
            slots_used, codes_used = slice(start + 1, stop - 1), slice(1, stop - start - 1)
            self._shares[slots_used] = filled_shares(counts)[codes_used]
            self._lengths[slots_used] = indicator_lengths(counts)[codes_used]
        self._is_flag = np.array([n == 1 for n in n_categories], bool)
        self._kept: dict[int, Floats] = {}

    def _count(self, codes: Codes, n_categories: int) -> Floats:
        counts = np.zeros(n_categories + 1)
        kernel.tally(codes, self._weights, counts, np.empty(len(counts), np.int64))
        return counts

    def category_sums(self, column: int) -> Floats:
        """Reference axes × codes: the sum over each code's rows, as a share of all weight."""
        if column in self._kept:
            return self._kept[column]
        n_solved = min(len(self.counts[column]), max(MAX_SUMS // len(self.owners), 64))
        sums = np.zeros((len(self.owners), n_solved + 1))
        for start, stop, threads in row_blocks(len(self._weights), self.n_columns, self._threads):
            kernel.add_category_sums(
                self._codes[column], self._codes, self._starts, self._numbers, self._weights,
                start, stop, sums, threads,
            )  # fmt: skip
        sums = sums[:, :-1]
        indicators, owners = sums[: self._starts[-1]], self.owners[: self._starts[-1]]
        blanks = indicators[self._starts[:-1]] * ~self._is_flag[:, None]
        filled = self.counts[column][:n_solved] - blanks
        indicators -= self._shares[:, None] * filled[owners]
        sums *= self._lengths[:, None] / self._total
        if sums.size + sum(kept.size for kept in self._kept.values()) <= MAX_SUMS:
            self._kept[column] = sums
        return sums

    def squared_covariances(self) -> Floats:
        """Columns × columns: the sum of squared covariances between their reference axes."""
        squares = np.zeros((self.n_columns, self.n_columns))
        for column in range(self.n_coded):
            slots = np.arange(self._starts[column] + 1, self._starts[column + 1] - 1)
            sums = self.category_sums(column)
            # Over all codes the sums cancel, so the filled rows' sum is minus the blanks'.
            blanks = sums[:, :1] * (not self._is_flag[column])
            covariances = sums[:, 1 : len(slots) + 1] + blanks * self._shares[slots]
            covariances *= self._lengths[slots]
            squares[column] = np.bincount(self.owners, np.square(covariances).sum(axis=1))
            squares[self.n_coded :, column] = squares[column, self.n_coded :]
        for own in range(len(self._numbers)):
            products = np.zeros(own + 1)
            for start, stop, threads in row_blocks(len(self._weights), own + 1, self._threads):
                kernel.add_products(
                    self._numbers, self._weights, own, start, stop, products, threads
                )
            column, before = self.n_coded + own, slice(self.n_coded, self.n_coded + own + 1)
            squares[column, before] = np.square(products * NUMBER_SCALE**2 / self._total)
            squares[before, column] = squares[column, before]
        return squares


def filled_shares(counts: Floats) -> Floats:
    """Each code's share of the filled rows. In a column of "yes" or blank, blank is a category."""
    filled = counts.copy()
    if len(counts) > 2:
        filled[0] = 0
    return filled / (filled.sum() or 1)


def indicator_lengths(counts: Floats) -> Floats:
    """Each code's indicator is longer the rarer it is, with the variance of plain ones in all."""
    shares = filled_shares(counts)
    variances, squares = shares * (1 - shares), 1 / (shares + RARE_SHARE)
    if not variances.any():
        return np.ones(len(counts))
    lengths: Floats = np.sqrt(squares * variances.sum() / (variances * squares).sum())
    return lengths
