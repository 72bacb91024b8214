"""The optimal centres for one column, by dynamic programming.

The least error is a convex function of K. So some price for each cluster makes K the best number,
and the dynamic programme needs no table with a row for each K.
"""

from typing import Any, NamedTuple

import numpy as np

from .._base.arrays import Float64s, Int64s
from .._kernels import intervals
from .._rows.local import LocalSource
from .._rows.points import Points

# More distinct values than both of these are pooled into that many. Each border is then within
# a hundredth of a cluster's width of its best place, and Lloyd's iterations take it from there.
EXACT_VALUES, VALUES_PER_CENTER = 8192, 100
# Values are pooled more finely on the way, as ranges of rows are read.
READING_FACTOR = 32
MOST_PRICES = 200


class Cut(NamedTuple):
    starts: Int64s  # of the intervals
    error: float


def optimal_centers(source: LocalSource, k: int) -> Float64s:
    """The source has one column."""
    most = max(EXACT_VALUES, VALUES_PER_CENTER * k)
    values, weights = _pooled(*_distinct(source, READING_FACTOR * most), most)
    if len(values) > k:
        values, _ = _means(values, weights, _best_starts(source, values, weights, k))
    return np.resize(values, (k, 1)).astype(source.dtype).astype(np.float64)


def _distinct(source: LocalSource, most: int) -> tuple[Float64s, Float64s]:
    """The values that have weight, rising, and the weight of each."""
    points, values, weights = source.points, np.zeros(0), np.zeros(0)
    for start, stop in points.ranges():
        new = points.read(np.arange(start, stop))[:, 0]
        masses: Any
        if points.weights is None:
            new, masses = np.unique(new, return_counts=True)
        else:
            masses = points.weights[start:stop]
            new, masses = new[masses > 0], masses[masses > 0]
        if len(values) or points.weights is not None:
            order = np.argsort(both := np.concatenate([values, new]), kind="stable")
            new, masses = both[order], np.concatenate([weights, masses])[order]
            firsts = np.flatnonzero(new != np.append(np.nan, new[:-1]))
            new, masses = new[firsts], np.add.reduceat(masses, firsts) if len(new) else masses
        if not Points(new[:, None]).is_sound():
            source.refuse_values()
        values, weights = _pooled(new, masses.astype(np.float64), most)
        source.reporter.pulse()
    return values, weights


def _pooled(values: Float64s, weights: Float64s, most: int) -> tuple[Float64s, Float64s]:
    """Runs of values as their means: short runs where clusters are narrow, and in the tails."""
    if len(values) <= most:
        return values, weights
    # Optimal clusters hold equal shares of the cube root of the density.
    steps = np.cbrt(np.diff(values) ** 2 * np.minimum(weights[1:], weights[:-1]))
    for _ in range(MOST_PRICES):  # a gap ends one run, however wide it is
        width = steps.sum() / most
        if not (wide := steps > 1.1 * width).any():
            break
        steps[wide] = width
    runs = np.append(0, steps.cumsum() // (steps.sum() / most or 1))
    return _means(values, weights, np.flatnonzero(np.diff(runs, prepend=-1)))


def _means(values: Float64s, weights: Float64s, starts: Int64s) -> tuple[Float64s, Float64s]:
    offsets = values - np.repeat(values[starts], np.diff(starts, append=len(values)))
    masses = np.add.reduceat(weights, starts)
    return values[starts] + np.add.reduceat(weights * offsets, starts) / masses, masses


def _best_starts(source: LocalSource, values: Float64s, weights: Float64s, k: int) -> Int64s:
    n, edges = len(values), np.empty(len(values), np.int64)
    weights = weights / weights.max()

    def measured(starts: Int64s) -> Cut:
        means = np.repeat(_means(values, weights, starts)[0], np.diff(starts, append=n))
        return Cut(starts, float((weights * (values - means) ** 2).sum()))

    fewer, more = measured(np.zeros(1, np.int64)), Cut(np.arange(n), 0.0)
    last, guessing = fewer, True
    for _ in range(MOST_PRICES):
        few, many = len(fewer.starts), len(more.starts)
        if k in (few, many):
            return fewer.starts if k == few else more.starts
        # The error mostly falls as 1 / K². Failing that, the slope of the chord always narrows in.
        price = (fewer.error - more.error) / (many - few)
        if guessing:
            price = 2 * last.error * len(last.starts) ** 2 / k**3
        last = measured(edges[: intervals.cut(values, weights, price, edges)][::-1].copy())
        source.reporter.pulse()
        if few < len(last.starts) < many:
            fewer, more = (last, more) if len(last.starts) < k else (fewer, last)
        elif guessing:
            guessing = False
        else:
            break
    return _spliced(fewer.starts, more.starts, k, n)


def _spliced(fewer: Int64s, more: Int64s, k: int, n: int) -> Int64s:
    """A cut into K intervals that is optimal at any price at which both of these are.

    It follows `more` up to an interval that lies within one of `fewer`, and `fewer` from there.
    """
    holders = np.searchsorted(fewer, more, "right")
    within = np.append(more[1:], n) <= np.append(fewer, n)[holders]
    counts = np.arange(1, len(more) + 1) + len(fewer) - holders
    at = np.flatnonzero(within & (counts == k))[0]
    return np.concatenate([more[: at + 1], fewer[holders[at] :]])
