"""Rounded data: undoing the false valleys between its steps."""

import numpy as np

from .._base.arrays import Float64s, Int64s

# A gap over this many times the gaps beside it is a true one, and no step of a lattice. The
# allowance is for lattices that an encoder has bent.
WIDEST_STEP = 2.5
# A column with this few values may name groups, not measure something.
FEW_VALUES = 5
# It does if its step is this many times the spread of all columns with much finer steps.
GROUP_STEP = 4


def is_crowded(rows: Float64s, rng: np.random.Generator) -> bool:
    """Whether most of these distinct rows have another one next to them on their lattice.

    Equal rows are then separate observations that rounding brought together. Elsewhere they are
    copies of one observation, and no more evidence of a cluster than it is.
    """
    strides = rng.integers(0, 1 << 62, (rows.shape[1],))
    keys = np.zeros(len(rows), np.int64)
    for at, stride in enumerate(strides):
        values, ranks = np.unique(rows[:, at], return_inverse=True)
        if len(values) > 1:
            gaps = np.diff(values)
            places = np.cumsum(np.append(0, 1 + (gaps > WIDEST_STEP * gaps.min())))
            keys += places[ranks] * stride  # wraps around, as a hash may
    ordered, touching = np.sort(keys), np.zeros(len(rows), bool)
    for stride in (*strides, *-strides):
        beside = keys + stride
        touching |= ordered[np.searchsorted(ordered, beside) % len(keys)] == beside
    return bool(touching.mean() >= 0.5)


def spread_out(rows: Float64s, rng: np.random.Generator) -> None:
    """Move each value to a random place in the interval that rounds to it."""
    gaps = np.diff(np.sort(rows.T), axis=1)
    steps, n_values = gaps.min(1, initial=np.inf, where=gaps > 0), 1 + (gaps > 0).sum(1)
    variances = rows.var(0)
    for at in np.flatnonzero((n_values > 1) & (2 * n_values <= len(rows))):
        column, step = rows[:, at], steps[at]
        values, ranks = np.unique(column, return_inverse=True)
        finer = variances[steps * GROUP_STEP**2 < step].sum()
        if len(values) <= FEW_VALUES and 0 < finer * GROUP_STEP**2 < step**2:
            continue
        column += _offsets(np.diff(values), ranks, rng)


def _offsets(gaps: Float64s, ranks: Int64s, rng: np.random.Generator) -> Float64s:
    """Random moves of up to half the gap on each side of a value."""
    beside = np.concatenate([[np.inf], gaps, [np.inf]])
    gaps = np.minimum(gaps, WIDEST_STEP * np.minimum(beside[:-2], beside[2:]))
    below, above = np.append(gaps[0], gaps)[ranks], np.append(gaps, gaps[-1])[ranks]
    offsets: Float64s = rng.uniform(-below, above) / 2
    return offsets
