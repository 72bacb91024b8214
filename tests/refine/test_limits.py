"""`min_size` and `max_size`, against an assignment solver."""

import dask.array as da
import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import linear_sum_assignment

import kmeans_ext as km
import oracle
from kmeans_ext._refine import pricing


def least_cost(costs, least, most):
    """Each cluster has `most` seats, of which the first `least` must be taken."""
    n, k = costs.shape
    seats = np.repeat(costs, most, axis=1)
    closed = np.tile(np.arange(most) < least, k) * (1 + costs.sum())
    square = np.vstack([seats, np.tile(closed, (k * most - n, 1))])
    rows, taken = linear_sum_assignment(square)
    return square[rows, taken].sum()


@pytest.mark.parametrize("seed", range(48))
def test_labels_are_the_cheapest_within_the_limits(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    n, d, k = rng.integers(30, 240), rng.choice([1, 2, 9, 40]), rng.choice([2, 3, 7, 20])
    rows = oracle.blobs(n, d, rng.choice([1, 3, 8]), spread=rng.choice([1, 30]), seed=seed)
    rows = (rows / 3).round() if seed % 4 == 0 else rows
    rows[0] *= 1e4 if seed % 5 == 0 else 1
    weights = rng.choice([0, 0.01, 1, 50], n) + (np.arange(n) < k) if seed % 3 == 0 else None
    cosine = seed % 7 == 0 and d > 1
    rows[-3:] *= not cosine
    least, most = n // k - rng.choice([0, 1, n // k]), -(-n // k) + rng.choice([0, 0, 4])
    if seed % 2:  # as on large data
        monkeypatch.setattr(pricing, "MOST_CANDIDATES", 0)
    model = km.cluster(
        sparse.csr_array(rows) if seed % 6 == 1 else rows,
        k,
        weights=weights,
        metric="cosine" if cosine else "euclidean",
        min_size=least,
        max_size=most,
        max_iter=rng.choice([0, 2, 300]),
    )
    assert least <= model.sizes.min() <= model.sizes.max() <= most
    np.testing.assert_array_equal(model.sizes, np.bincount(model.labels))
    costs = oracle.squared_distances(rows, model.centers, cosine) / (1 + cosine)
    costs *= 1 if weights is None else weights[:, None]
    assert model.inertia == pytest.approx(costs[np.arange(n), model.labels].sum(), 1e-12, 1e-9)
    assert model.inertia <= 1.0001 * least_cost(costs, least, most) + 1e-9


def test_predict_still_gives_the_nearest_centre():
    rows = np.append(np.linspace(0, 1, 30), np.linspace(9, 10, 10))
    model = km.cluster(rows, 2, max_size=20)
    assert model.sizes.tolist() == [20, 20]
    assert sorted(np.bincount(model.predict(rows))) == [10, 30]


def test_equal_rows_are_parted():
    assert km.cluster(np.ones((50_000, 3)), 5, min_size=10_000).sizes.tolist() == [10_000] * 5


def test_many_rows_in_unequal_groups():
    rng = np.random.default_rng(0)
    rows = rng.normal(0, 30, (6, 3))[rng.zipf(2, 60_000) % 6] + rng.normal(size=(60_000, 3))
    fits = [km.cluster(rows, 12, max_size=5000, threads=threads) for threads in (1, 2)]
    assert fits[0].sizes.tolist() == [5000] * 12
    assert oracle.fingerprint(fits[0]) == oracle.fingerprint(fits[1])


def test_limits_that_do_not_bind_change_nothing():
    rows = oracle.blobs(3000, 5, 4, spread=9)
    free, limited = km.cluster(rows, 4), km.cluster(rows, 4, min_size=10, max_size=2000)
    np.testing.assert_array_equal(limited.labels, free.labels)


def test_a_group_under_min_size_does_not_count_towards_k():
    rng = np.random.default_rng(0)
    places = np.repeat([[0, 0], [20, 0], [0, 20], [25, 25]], [400, 400, 400, 20], axis=0)
    rows = places + rng.normal(size=places.shape)
    assert km.cluster(rows).k == 4
    model = km.cluster(rows, min_size=100)
    assert model.k == 3 == max(model.k_scores, key=model.k_scores.get)
    assert km.cluster(rows, min_size=500).sizes.min() >= 500
    assert km.cluster(rows, max_size=200).sizes.max() <= 200


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"k": 3, "min_size": 40}, "3 x 40 = 120 rows, but the data has only 100"),
        ({"k": 3, "max_size": 33}, "3 x 33 = 99 rows, but the data has 100"),
        ({"k": range(4, 9), "min_size": 30}, "4 x 30 = 120"),
        ({"k": range(2, 5), "max_size": 10}, "4 x 10 = 40"),
        ({"min_size": 101}, "1 x 101 = 101"),
        ({"min_size": 34, "max_size": 40}, "3 x 34 = 102"),
        ({"init": [0, 1], "min_size": 51}, "2 x 51 = 102"),
        ({"k": 3, "min_size": 9, "max_size": 8}, "more than max_size"),
        ({"k": 3, "max_size": 0}, "max_size must be at least 1"),
    ],
)
def test_limits_that_cannot_be_met_show_the_arithmetic(options, words):
    with pytest.raises(ValueError, match=words):
        km.cluster(np.arange(100.0), **options)


def test_dask_is_refused():
    with pytest.raises(TypeError, match="a limit on sizes needs the rows in one process"):
        km.cluster(da.arange(100), 2, max_size=50)
