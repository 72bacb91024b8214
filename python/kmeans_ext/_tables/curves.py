"""Put a column of numbers on a common scale that outliers and long tails cannot take over."""

from typing import NamedTuple

import numpy as np

from .sources import Floats

# A curve's shape comes from this many quantiles.
N_QUANTILES = 256


class Curve(NamedTuple):
    """x -> (asinh((x - origin) / spread) - mean) * gain: straight near origin, then a logarithm."""

    origin: float
    spread: float
    mean: float = 0.0
    gain: float = 1.0

    def __call__(self, values: Floats) -> Floats:
        """Blanks stay NaN."""
        with np.errstate(over="ignore"):
            bent: Floats = values - self.origin
            bent /= self.spread
        np.clip(bent, -1e300, 1e300, out=bent)
        np.arcsinh(bent, out=bent)
        bent -= self.mean
        bent *= self.gain
        return bent


def fit_curve(values: Floats, weights: Floats) -> Curve:
    """The curve that gives values mean 0 and variance 1. They have no blanks, and not all equal."""
    curve = _shape(_quantiles(values, weights), values)
    bent = curve(values)
    mean = weighted_mean(bent, weights)
    bent -= mean
    variance = weighted_mean(np.square(bent, out=bent), weights)
    return curve._replace(mean=mean, gain=variance**-0.5)


def weighted_mean(values: Floats, weights: Floats) -> float:
    return float(np.einsum("i,i", values, weights) / weights.sum())


def _quantiles(values: Floats, weights: Floats) -> Floats:
    shares = (np.arange(N_QUANTILES) + 0.5) / N_QUANTILES
    if weights.min() == weights.max():
        return np.sort(values)[(shares * len(values)).astype(np.intp)]
    order = np.argsort(values)
    below = np.cumsum(weights[order])
    return values[order[np.searchsorted(below, shares * below[-1], side="right")]]


def _shape(quantiles: Floats, values: Floats) -> Curve:
    median = float(np.median(quantiles))
    spread = 2 * np.abs(quantiles - median).mean()
    return Curve(median, float(spread or np.abs(values - median).max()))
