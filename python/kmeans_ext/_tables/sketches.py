"""Columns of every kind in one form, so that one solver serves them all.

A sketch puts each row into one of a few bins, and gives each bin a position. Tables of two columns'
bins then show any relation, linear or not, and the positions say what it is worth in distance.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._base.arrays import Float64s, Int32s
from .._kernels.categories import indicator_lengths
from .._kernels.prototypes import Splitter
from .curves import N_QUANTILES, find_quantiles
from .samples import sample_rows

# As in tables/sketches.pxd.
MAX_BINS, MAX_AXES = 32, 8
# A measurement gets enough bins to show a bend, and few enough for a table of two such columns
# to have this many rows in a cell.
FEWEST_BINS, MOST_BINS = 3, 12
ROWS_PER_PAIR_OF_BINS = 5
# At this scale, a measurement has about the variance of a somewhat lopsided yes or no.
NUMBER_SCALE = 0.6


class Sketch(NamedTuple):
    bins: NDArray[np.uint8]  # from 1, and 0 for a blank
    positions: Float64s  # bins × axes; or each bin's length on an axis of its own


class Sketches(NamedTuple):
    """Many columns' sketches, as the kernels read them."""

    bins: NDArray[np.uint8]  # columns × rows
    weights: Float64s
    shapes: Int32s  # each column's bins and axes; 0 axes if each bin has its own
    positions: Float64s

    @classmethod
    def of(cls, columns: Sequence[Sketch], weights: Float64s) -> "Sketches":
        shapes = np.zeros((len(columns), 2), np.int32)
        positions = np.zeros((len(columns), MAX_BINS, MAX_AXES))
        for at, (_, own) in enumerate(columns):
            shapes[at, : own.ndim] = own.shape
            positions[at, : len(own), : max(shapes[at, 1], 1)] = own.reshape(len(own), -1)
        return cls(np.array([column.bins for column in columns]), weights, shapes, positions)

    def sample(self, size: int) -> tuple[NDArray[np.int64], "Sketches"]:
        rows, weights = sample_rows(self.weights, size)
        return rows, self._replace(bins=self.bins.take(rows, axis=1), weights=weights)


def sketch_categories(codes: Int32s, shares: Float64s) -> Sketch:
    """The commonest categories have a bin each, and the rest share those at random."""
    bin_of = np.arange(len(shares) + 1).astype(np.uint8)
    if len(shares) > MAX_BINS:
        extra = len(shares) - MAX_BINS
        bin_of[MAX_BINS + 1 :] = np.random.default_rng(0).integers(1, MAX_BINS + 1, extra)
        shares = np.bincount(bin_of[1:] - 1, shares).astype(np.float64)
    return Sketch(bin_of.take(codes), indicator_lengths(shares))


def sketch_points(points: Float64s, weights: Float64s) -> Sketch:
    """Of points with at most MAX_AXES axes, and NaN for a blank."""
    filled = ~np.isnan(points[:, 0])
    bins = np.zeros(len(points), np.uint8)
    if not filled.any():
        return Sketch(bins, np.zeros((1, 1)))
    if not filled.all():
        points, weights = points[filled], weights[filled]
    one_axis = points.shape[1] == 1
    labels = _line_bins(points[:, 0], weights) if one_axis else _space_bins(points, weights)
    bins[filled] = labels + 1
    return Sketch(bins, _positions(labels, points, weights))


def _line_bins(values: Float64s, weights: Float64s) -> NDArray[np.integer]:
    """Bins of about equal weight. Equal values share one."""
    # The ends are there for a value so rare that no quantile has it.
    marks = np.concatenate([[values.min()], find_quantiles(values, weights), [values.max()]])
    distinct, counts = np.unique(marks, return_counts=True)
    edges, n_bins = distinct[1:] / 2 + distinct[:-1] / 2, _bin_count(weights)
    if len(distinct) > n_bins:
        ranks = (counts.cumsum() - counts / 2) * n_bins // (N_QUANTILES + 2)
        edges = edges[ranks[1:] > ranks[:-1]]
    labels: NDArray[np.uint8] = (values > edges[:, None]).sum(axis=0, dtype=np.uint8)
    return labels


def _space_bins(points: Float64s, weights: Float64s) -> NDArray[np.integer]:
    labels = np.empty(len(points), np.int32)
    Splitter(points, weights, np.zeros((_bin_count(weights), points.shape[1]))).split(labels)
    return labels


def _bin_count(weights: Float64s) -> int:
    return min(max(round((weights.sum() / ROWS_PER_PAIR_OF_BINS) ** 0.5), FEWEST_BINS), MOST_BINS)


def _positions(labels: NDArray[np.integer], rows: Float64s, weights: Float64s) -> Float64s:
    """Each bin's mean, stretched to make up for the variance within the bins."""
    shares = weights / weights.sum()
    rows = rows - np.einsum("i,ia", shares, rows)
    sizes = np.bincount(labels, shares)
    sums = np.column_stack([np.bincount(labels, shares * axis) for axis in rows.T])
    means = sums / np.maximum(sizes, np.finfo(float).tiny)[:, None]
    between, total = np.einsum("ba,ba", means, sums), np.einsum("i,ia,ia", shares, rows, rows)
    positions: Float64s = means * (NUMBER_SCALE * (total / between) ** 0.5 if between > 0 else 0)
    return positions
