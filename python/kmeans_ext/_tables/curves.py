"""Put a column of numbers on a common scale that outliers and long tails cannot take over."""

from typing import NamedTuple

import numpy as np

from .._base.arrays import Float64s

# A curve's shape comes from this many quantiles.
N_QUANTILES = 256
# This many values stay in cache between NumPy's steps.
CACHED_VALUES = 2**13
# A deviation counts as at most this many times the one that an eighth of the values exceed.
WILD = 10
# Reached only if the rows that differ have next to no weight; it keeps them finite.
MIN_VARIANCE = 1e-12
# Fewer distinct values than these show no long tail, and no groups.
MIN_SHAPE_VALUES = 9
# Where a one-sided curve bends, as shares of the way to the median: mild to nearly a logarithm.
BEND_SHARES = (1.0, 0.3, 0.1)
# The log-likelihood a value that it must gain. Unequal groups are skewed too, but gain less.
BEND_MARGIN = 0.2
# A crowded stretch holds an eighth of the values, so heaps at round numbers do not count.
PEAK_SPAN = N_QUANTILES // 8
# A valley's depth is a log ratio of densities. It counts beyond a slight dip plus chance.
MIN_VALLEY = 0.15
VALLEY_ERRORS = 2
MIN_GROUPING_ROWS = 64
# A gap is set against this many rows or quantiles on each side. By chance, about one column in
# fifty has a gap that is this share of their extent.
GAP_ROWS, MIN_GAP = 8, 0.75
# A gap may set off only a few rows, so it is worth less than a deep valley.
GAP_CLARITY = 0.5
# Heaps that one rounding made differ by less than these factors, in size and in spacing.
RIVAL_HEAP, UNEVEN_STEPS = 1 / 2, 3


class Curve(NamedTuple):
    """x -> (asinh((x - origin) / spread) - mean) * gain: straight near origin, then a logarithm."""

    origin: float
    spread: float
    mean: float = 0.0
    gain: float = 1.0

    def __call__(self, values: Float64s) -> Float64s:
        """Blanks stay NaN."""
        bent = np.empty(len(values))
        for start in range(0, len(values), CACHED_VALUES):
            block = slice(start, start + CACHED_VALUES)
            with np.errstate(over="ignore"):
                offsets = (values[block] - self.origin) / self.spread
            # Several times faster than np.arcsinh, which few CPUs have in vector form.
            sizes = np.minimum(np.abs(offsets), 1e150)
            sizes += np.sqrt(sizes * sizes + 1)
            bent[block] = (np.copysign(np.log(sizes), offsets) - self.mean) * self.gain
        return bent


def fit_curve(values: Float64s, weights: Float64s) -> tuple[Curve, float]:
    """The curve that gives values mean 0 and variance 1, and how clearly (0 to 1) they group.

    The values have no blanks and are not all equal. If most are, the variance falls with the
    standard deviation of a yes-or-no column as lopsided.
    """
    quantiles = find_quantiles(values, weights)
    curve = _shape(quantiles, values)
    bent = curve(values)
    mean = weighted_mean(bent, weights)
    bent -= mean
    variance = weighted_mean(np.square(bent, out=bent), weights)
    # Mostly one value, such as a rare 1 among 0s, would otherwise put the rest far away.
    unusual = min(weighted_mean(1.0 * (values != quantiles[N_QUANTILES // 2]), weights), 0.5)
    wanted = max(2 * (unusual * (1 - unusual)) ** 0.5, MIN_VARIANCE)
    curve = curve._replace(mean=mean, gain=(wanted / max(variance, MIN_VARIANCE)) ** 0.5)
    return curve, _grouping(quantiles, curve, float(weights.sum()))


def weighted_mean(values: Float64s, weights: Float64s) -> float:
    return float(np.einsum("i,i", values, weights) / weights.sum())


def find_quantiles(values: Float64s, weights: Float64s) -> Float64s:
    shares = (np.arange(N_QUANTILES) + 0.5) / N_QUANTILES
    if weights.min() == weights.max():
        return np.sort(values).take((shares * len(values)).astype(np.intp))
    order = np.argsort(values)
    below = np.cumsum(weights[order])
    quantiles: Float64s = values[order[np.searchsorted(below, shares * below[-1], side="right")]]
    return quantiles


def _shape(quantiles: Float64s, values: Float64s) -> Curve:
    """Bend both tails alike, unless bending from one end makes the values clearly more Gaussian."""
    median = float(quantiles[N_QUANTILES // 2 - 1] / 2 + quantiles[N_QUANTILES // 2] / 2)
    deviations = np.abs(quantiles - median)
    # A few wild values, such as 999999 for "unknown", must not set the scale for the rest.
    usual = np.minimum(deviations, WILD * np.sort(deviations)[-N_QUANTILES // 8] or np.inf)
    even = Curve(median, float(2 * usual.mean() or np.abs(values - median).max()))
    distinct = np.unique(quantiles)
    if len(distinct) < MIN_SHAPE_VALUES:
        return even
    middle = float(np.median(distinct))
    end = float(distinct[2] if distinct.mean() > middle else distinct[-3])
    bends = [Curve(end, abs(middle - end) * share) for share in BEND_SHARES]
    best = max(bends, key=lambda curve: _gaussian_fit(curve, distinct))
    clearly = _gaussian_fit(best, distinct) > _gaussian_fit(even, distinct) + BEND_MARGIN
    return best if clearly else even


def _gaussian_fit(curve: Curve, values: Float64s) -> float:
    """The log-likelihood a value, but for a constant, if the bent values are Gaussian."""
    log_slope = -np.log(np.hypot(values - curve.origin, curve.spread)).mean()
    return float(log_slope - np.log(curve(values).std()))


def _grouping(quantiles: Float64s, curve: Curve, n_rows: float) -> float:
    """How clearly the values fall into groups, from 0 to 1."""
    if len(np.unique(quantiles)) < MIN_SHAPE_VALUES or n_rows < MIN_GROUPING_ROWS:
        return 0.0
    quantiles = curve(_unrounded(quantiles))
    return max(_valley(quantiles, n_rows), _gap(quantiles, n_rows))


def _gap(quantiles: Float64s, n_rows: float) -> float:
    """Small groups make no crowded stretches, but a gap that is wider than its surroundings."""
    span = int(np.ceil(GAP_ROWS * max(N_QUANTILES / n_rows, 1)))
    gaps = np.diff(quantiles)[span:-span]
    around = quantiles[2 * span + 1 :] - quantiles[: -2 * span - 1] - gaps
    ratio = (gaps / np.maximum(around, MIN_VARIANCE)).max()
    return float(np.clip(ratio - MIN_GAP, 0, GAP_CLARITY))


def _valley(quantiles: Float64s, n_rows: float) -> float:
    """How deep the deepest valley between two crowded stretches is."""
    # Windows of √n rows, or of a 32nd of them.
    span = int(np.ceil(N_QUANTILES * max(n_rows**-0.5, 1 / 32)))
    sparsity = (quantiles[span:] - quantiles[:-span]) / span
    crowded = np.maximum(quantiles[PEAK_SPAN:] - quantiles[:-PEAK_SPAN], MIN_VARIANCE) / PEAK_SPAN
    left, right = np.minimum.accumulate(crowded), np.minimum.accumulate(crowded[::-1])[::-1]
    starts = np.arange(PEAK_SPAN, N_QUANTILES - PEAK_SPAN - span)
    ratio = (sparsity[starts] / np.maximum(left[starts - PEAK_SPAN], right[starts + span])).max()
    chance = VALLEY_ERRORS * (n_rows * span / N_QUANTILES) ** -0.5
    return float(np.clip(np.log(max(ratio, 1)) - chance - MIN_VALLEY, 0, 1))


def _unrounded(quantiles: Float64s) -> Float64s:
    """Equal values spread over what was rounded to them, since rounding makes no groups.

    A heap reaches halfway to the next heap on each side, past any finer values in between.
    """
    distinct, firsts, counts = np.unique(quantiles, return_index=True, return_counts=True)
    heaps = np.flatnonzero(counts > 1)
    if not len(heaps):
        return quantiles
    offsets = distinct - distinct[heaps, None]
    nearest = np.abs(np.where(offsets == 0, np.inf, offsets)).min(axis=1)
    offsets[counts < RIVAL_HEAP * counts[heaps, None]] = 0
    steps = np.array([np.where(side > 0, side, np.inf).min(axis=1) for side in (-offsets, offsets)])
    finer = np.where(np.isfinite(steps).any(axis=0), steps.min(axis=0), nearest)
    # A step that is far longer than the one on the other side is a real gap.
    below, above = np.zeros((2, len(distinct)))
    below[heaps], above[heaps] = np.where(steps <= UNEVEN_STEPS * finer, steps, finer) / 2
    within = (np.arange(len(quantiles)) - firsts.repeat(counts) + 0.5) / counts.repeat(counts)
    return np.sort(quantiles - below.repeat(counts) + within * (below + above).repeat(counts))
