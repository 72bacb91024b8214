"""`cluster_by_threshold` against the published algorithm in plain NumPy."""

import numpy as np
import pytest
import scipy.sparse as sp

import kmeans_ext as km
from oracle import same_partition


def published(data, threshold):
    """The centres that the algorithm keeps, in the order of their making."""
    rows = data.astype(np.float64)

    def distances(centers):
        return np.linalg.norm(rows[:, None] - np.array(centers), axis=2)

    def mean(chosen, otherwise=None):
        return rows[chosen].mean(0).astype(data.dtype) if chosen.any() else otherwise

    seeds = rows[[rows.sum(1).argmin(), rows.sum(1).argmax()]]
    labels, to_seed = distances(seeds).argmin(1), distances(seeds).min(1)
    d = to_seed[to_seed > 0].min() if threshold == "published" else threshold
    centers = [mean(labels == j, seeds[j]) for j in (0, 1)]
    inside = distances(centers)[np.arange(len(rows)), labels] < d
    centers = [mean((labels == j) & inside, centers[j]) for j in (0, 1)]
    left = distances(centers).min(1) >= d
    while left.any():
        center = mean(left)
        if not (distances([center])[left] < d).any():
            center = rows[left.argmax()]
        centers.append(center)
        left &= distances([center])[:, 0] >= d
    return np.array(centers)[np.unique(distances(centers).argmin(1))]


def in_order(centers):
    return centers[np.lexsort(centers.T)]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("threshold", [0.3, 1.5, 4, 100, "published"])
@pytest.mark.parametrize("columns", [1, 2, 9])
def test_follows_the_reference(columns, threshold, dtype):
    rng = np.random.default_rng(columns)
    rows = (rng.normal(size=(250, columns)) + 5 * rng.integers(3, size=(250, 1))).astype(dtype)
    model = km.cluster_by_threshold(rows, threshold)
    expected = published(rows, threshold)
    np.testing.assert_allclose(in_order(model.centers), in_order(expected), rtol=1e-6)
    labels, distances = model.nearest(rows)
    assert np.array_equal(labels, model.labels)
    assert model.inertia == pytest.approx(np.sum(distances**2))
    assert model.sizes.min() > 0
    assert (np.diff(model.sizes) <= 0).all()
    assert threshold == "published" or distances.max() < threshold


def test_a_row_exactly_at_the_threshold_is_an_outlier():
    rows = np.array([0.0, 2, 100, 102])
    assert km.cluster_by_threshold(rows, 1).k == 4
    assert km.cluster_by_threshold(rows, 1.001).k == 2


def test_rows_end_within_the_threshold_of_rounded_centres():
    rows = (1e4 + np.random.default_rng(0).normal(0, 0.01, (2000, 2))).astype(np.float32)
    assert km.cluster_by_threshold(rows, 0.002).nearest(rows)[1].max() < 0.002


@pytest.mark.parametrize("threshold", [1e-300, 1, "published"])
def test_equal_rows_share_a_cluster(threshold):
    assert km.cluster_by_threshold([[0.1, 0.2]], threshold).k == 1
    assert km.cluster_by_threshold([[0.1, 0.2]] * 9, threshold).k == 1
    assert km.cluster_by_threshold([[0.1, 5.0], [5.0, 0.1]] * 9, threshold).k == 2


def test_sparse_rows_match_dense_ones():
    rng = np.random.default_rng(0)
    rows = rng.random((200, 12)) * (rng.random((200, 12)) < 0.3)
    dense, sparse = (km.cluster_by_threshold(data, 0.7) for data in (rows, sp.csr_array(rows)))
    np.testing.assert_allclose(sparse.centers, dense.centers, atol=1e-12)


def test_many_clusters_report_progress_and_can_be_stopped():
    rows = np.random.default_rng(0).random((30_000, 2))
    model = km.cluster_by_threshold(rows, 0.003)
    assert model.k > 15_000
    assert model.nearest(rows)[1].max() < 0.003

    def stop(step):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        km.cluster_by_threshold(rows, 0.003, progress=stop)


def test_tables():
    rng = np.random.default_rng(0)
    table = {"colour": rng.choice(list("rgb"), 90), "size": rng.normal(size=90)}
    model = km.cluster_by_threshold(table, "published", encoder=km.Encoder(dims=1))
    assert model.k == len(published(model.encoder.transform(table), "published"))
    assert km.cluster_by_threshold(table, 1, encoder=km.Encoder()).nearest(table)[1].max() < 1
    with pytest.raises(ValueError, match="pass an encoder"):
        km.cluster_by_threshold(table, 1)


@pytest.mark.parametrize("threshold", [0, -1, np.nan, np.inf, "auto", "1", None, True, [1]])
def test_other_thresholds_are_refused(threshold):
    with pytest.raises((TypeError, ValueError), match="must be a positive number"):
        km.cluster_by_threshold([1.0, 2.0], threshold)


def test_a_bad_value_is_named():
    with pytest.raises(ValueError, match="row 1, column 0 is NaN"):
        km.cluster_by_threshold([1.0, np.nan, 2.0], 1)


def near_duplicates():
    rng = np.random.default_rng(0)
    truth = rng.permutation(np.repeat(np.arange(700), rng.integers(1, 4, 700)))
    return rng.normal(size=(700, 48))[truth] + rng.normal(0, 0.02, (len(truth), 48)), truth


def test_many_wide_rows_follow_the_reference():
    rows = near_duplicates()[0].astype(np.float32)
    centers = km.cluster_by_threshold(rows, 1.0).centers
    np.testing.assert_allclose(in_order(centers), in_order(published(rows, 1.0)), atol=1e-6)


@pytest.mark.parametrize("form", [np.float32, np.float64, sp.csr_array])
def test_the_cosine_finds_near_duplicates_of_any_length(form):
    rows, truth = near_duplicates()
    rows *= np.random.default_rng(1).lognormal(0, 3, (len(rows), 1))
    data = form(np.vstack([rows, np.zeros((2, 48))]))
    model = km.cluster_by_threshold(data, 0.01, metric="cosine")
    assert same_partition(model.labels[:-2], truth)
    assert model.nearest(data)[1][:-2].max() < 0.01
