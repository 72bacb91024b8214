"""`Clustering.outliers`."""

import pickle

import numpy as np
import pytest

import kmeans_ext as km
from oracle import blobs


@pytest.mark.parametrize("columns", [1, 2, 16, 100])
def test_flags_planted_rows_and_hardly_any_others(columns):
    rows = np.random.default_rng(0).normal(size=(6000, columns))
    rows[::2, 0] += 1000
    rows[:120, -1] += 25
    flags = km.cluster(rows, 2).outliers(rows)
    assert flags.dtype == bool
    assert flags[:120].all()
    assert flags[120:].mean() < 0.002


def test_each_cluster_has_its_own_threshold():
    rng = np.random.default_rng(0)
    rows = np.vstack([rng.normal(0, 0.1, (500, 2)), rng.normal(100, 5, (500, 2))])
    model = km.cluster(rows, 2)
    new = [[0, 0.2], [0, 2], [100, 102], [100, 150]]
    assert model.outliers(new).tolist() == [False, True, False, True]
    assert pickle.loads(pickle.dumps(model)).outliers(new).tolist() == [False, True, False, True]


def test_rows_with_no_weight_teach_nothing():
    rng = np.random.default_rng(0)
    rows = np.vstack([rng.normal(0, 1, (100, 2)), rng.normal(30, 1, (150, 2))])
    ignored = np.arange(250) >= 100
    assert np.array_equal(km.cluster(rows, 1, weights=~ignored).outliers(rows), ignored)


def test_equal_rows_are_no_outliers_but_any_other_row_is():
    rows = np.repeat([[0.1, 0.7], [5.3, 1.9]], 50, axis=0)
    model = km.cluster(rows, 2)
    assert not model.outliers(rows).any()
    assert model.outliers(rows + 0.01).all()
    assert not km.cluster(rows, 1).outliers(rows).any()


@pytest.mark.parametrize("n_wild", [1, 3])
@pytest.mark.parametrize("k", [4, 5, None])
def test_wild_rows_are_flagged_although_they_have_a_cluster(k, n_wild):
    rows = blobs(900, 3, 3, spread=20)
    rows[:n_wild] += 1e5
    flags = km.cluster(rows, k).outliers(rows)
    assert flags[:n_wild].all()
    assert flags[n_wild:].mean() < 0.01


def test_small_clusters_are_no_outliers_among_their_like():
    rows = blobs(60, 2, 20, spread=1000)
    assert not km.cluster(rows, 20).outliers(rows).any()


def test_one_heavy_row_is_a_cluster_and_borrows_the_common_threshold():
    rows = np.append(np.random.default_rng(0).normal(size=200), 1000)
    model = km.cluster(rows, 2, weights=np.append(np.ones(200), 50))
    assert model.outliers([1001.0, 1050.0]).tolist() == [False, True]


def test_cosine():
    rng = np.random.default_rng(0)
    model = km.cluster(rng.normal([1, 0, 0], 0.02, (300, 3)), 1, metric="cosine")
    assert model.outliers([[50, 0.5, 0], [1, 0.5, 0]]).tolist() == [False, True]
