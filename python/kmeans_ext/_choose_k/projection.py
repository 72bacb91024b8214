"""A few dense columns that keep most of a wide or sparse sample's variance, with no BLAS."""

from collections.abc import Iterator

import numpy as np

from .._base.arrays import Float64s, Int32s, Int64s
from .._base.subspace import leading_axes
from .._kernels import projection as kernel
from .._rows.points import Points

# Rounds of subspace iteration. Strong directions need few; a small sample can afford more, and
# needs them to lift a weak direction out of its noise.
FEWEST_ROUNDS, MOST_ROUNDS = 3, 6
# Products in one kernel call: a fraction of a second.
CALL_WORK = 1 << 27
BLOCK_VALUES = 1 << 18


class Projector:
    """Products with a sample's rows, taken relative to a point among them."""

    def __init__(self, points: Points, origin: Float64s, threads: int) -> None:
        self.points, self.threads = points, threads
        self.origin = np.zeros_like(origin) if points.sparse else origin

    def _ranges(self, width: int) -> list[slice]:
        step = max(1, CALL_WORK // (width * max(self.points.longest_row, 1)))
        return [slice(start, start + step) for start in range(0, self.points.n_rows, step)]

    def times(self, basis: Float64s) -> Float64s:
        out = np.zeros((self.points.n_rows, basis.shape[1]))
        for part in self._ranges(basis.shape[1]):
            kernel.add_products(
                self.points, self.origin, part.start, basis, self.threads, out[part]
            )
        return out

    def transposed_times(self, factors: Float64s) -> Float64s:
        out = np.zeros((self.points.n_columns, factors.shape[1]))
        for part in self._ranges(factors.shape[1]):
            kernel.add_transposed_products(self.points, self.origin, part.start, factors[part], out)
        return out

    def blocks(self, indices: Int64s, columns: Int64s) -> Iterator[Float64s]:
        """Some columns of some rows, dense, a few rows at a time."""
        step = max(1, BLOCK_VALUES // self.points.n_columns)
        for start in range(0, len(indices), step):
            yield self.points.read(indices[start : start + step])[:, columns]

    def means(self, indices: Int64s, labels: Int32s, weights: Float64s) -> Float64s:
        """The weighted mean of the rows `indices` with each label. Every label must occur."""
        masses = np.bincount(labels, weights)
        out = np.zeros((len(masses), self.points.n_columns))
        kernel.add_by_label(
            self.points, self.origin, indices, labels, weights / masses[labels], out
        )
        out += self.origin
        return out

    def principal(self, indices: Int64s, weights: Float64s, start: Float64s) -> Float64s:
        """The rows `indices` on their leading axes, found from one random `start` row for each."""
        shares = weights / weights.sum()
        rounds = CALL_WORK // (
            self.points.n_rows * max(self.points.longest_row, 1) * start.shape[1]
        )

        def pull(scores: Float64s) -> Float64s:
            scores -= np.einsum("i,ij->j", shares, scores)
            scores *= shares[:, None] / (np.abs(scores).max() or 1)
            factors = np.zeros((self.points.n_rows, scores.shape[1]))
            factors[indices] = scores
            return self.transposed_times(factors)

        rounds = min(max(rounds, FEWEST_ROUNDS), MOST_ROUNDS)
        axes = leading_axes(lambda axes: pull(self.times(axes)[indices]), pull(start), rounds)
        return self.times(axes)[indices]
