"""One column gets its optimum."""

import numpy as np
import pytest

import kmeans_ext as km
from kmeans_ext._start import one_column


def optimum(values, weights, k):
    """The plain dynamic programme, with each interval's error summed about its first value."""
    order, n = values.argsort(), len(values)
    values, weights, errors = values[order], weights[order], np.full((n + 1, n + 1), np.inf)
    for start in range(n):
        offsets, w = values[start:] - values[start], weights[start:]
        moments = (w * offsets).cumsum()
        errors[start, start + 1 :] = (w * offsets**2).cumsum() - moments**2 / w.cumsum()
    best = errors[0]
    for _ in range(k - 1):
        best = np.minimum(best, (best[:, None] + errors).min(axis=0))
    return best[n]


VALUES = {
    "bell": lambda rng, n: rng.normal(size=n),
    "heavy tails": lambda rng, n: rng.standard_cauchy(n),
    "evenly spaced": lambda rng, n: np.arange(n, dtype=float),
    "repeats": lambda rng, n: rng.integers(60, size=n) ** 2.0,
    "timestamps": lambda rng, n: 1.7e9 + 40 * rng.integers(5, size=n) + rng.normal(size=n),
    "fill values": lambda rng, n: np.where(rng.random(n) < 0.1, 1e20, rng.exponential(size=n)),
}


def test_ten_numbers():
    model = km.cluster([4, 10, 13, 14, 19, 20, 21, 22, 22, 39], 3)
    assert model.inertia == pytest.approx(67.55)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("k", [1, 2, 3, 7, 23, 41])
@pytest.mark.parametrize("kind", VALUES)
def test_the_default_is_optimal(kind, k, weighted):
    rng = np.random.default_rng(k)
    values, weights = VALUES[kind](rng, 200), rng.lognormal(0, 2 * weighted, 200)
    model = km.cluster(values, k, weights=weights)
    assert model.k == k
    assert model.inertia == pytest.approx(optimum(values, weights, k), rel=1e-7)


@pytest.mark.parametrize("k", [5, 64])
@pytest.mark.parametrize("kind", VALUES)
def test_pooled_values_come_within_a_fiftieth_of_a_percent(kind, k, monkeypatch):
    values = VALUES[kind](np.random.default_rng(0), 60_000) + np.linspace(0, 1e-3, 60_000)
    pooled = km.cluster(values, k).inertia
    monkeypatch.setattr(one_column, "EXACT_VALUES", 10**6)
    assert pooled <= 1.0002 * km.cluster(values, k).inertia


def test_more_rows_than_one_call_reads():
    values = np.random.default_rng(0).integers(100, size=600_000) ** 2
    distinct, counts = np.unique(values, return_counts=True)
    assert km.cluster(values, 9).inertia == pytest.approx(optimum(1.0 * distinct, counts, 9))
