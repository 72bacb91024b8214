"""`Clustering.update`, and the estimator on it."""

import pickle

import dask.array as da
import numpy as np
import pytest
from scipy import sparse

import kmeans_ext as km
import oracle
from kmeans_ext.sklearn import MiniBatchKMeans


def groups(k, size, d, seed=0):
    """Sorted by group."""
    rng = np.random.default_rng(seed)
    truth = np.repeat(np.arange(k), size)
    places = (
        12 * rng.permutation(np.eye(max(k, d)))[:k, :d]
        if d >= k
        else 12 * np.c_[divmod(np.arange(k), 3)]
    )
    return places[truth] + rng.normal(size=(len(truth), places.shape[1])), truth


def streamed(rows, k, batch, form=np.asarray, **options):
    model = km.cluster(form(rows[:batch]), k, **options)
    for start in range(batch, len(rows), batch):
        model = model.update(form(rows[start : start + batch]))
    return model


@pytest.mark.parametrize(
    ("k", "size", "d", "batch"),
    [(5, 1000, 2, 250), (9, 4000, 2, 100), (40, 60, 50, 700), (6, 300, 20, 64)],
)
@pytest.mark.parametrize("shuffled", [False, True])
def test_a_stream_ends_with_the_right_clusters(k, size, d, batch, shuffled):
    rows, truth = groups(k, size, d)
    order = np.random.default_rng(0).permutation(len(rows)) if shuffled else slice(None)
    model = streamed(rows[order], k, batch)
    assert oracle.same_partition(model.predict(rows), truth)
    assert model.sizes.tolist() == [size] * k
    whole = km.cluster(rows, init=model.centers)
    np.testing.assert_allclose(model.centers, whole.centers, atol=1e-9)
    assert model.inertia == pytest.approx(whole.inertia)
    assert model.outliers(rows).mean() < 0.01
    assert model.outliers(rows + 6 * (np.arange(rows.shape[1]) < 9)).mean() > 0.9


@pytest.mark.parametrize("form", [np.float32, sparse.csr_array])
def test_the_cosine(form):
    rows, truth = groups(5, 400, 12)
    model = streamed(rows, 5, 200, form, metric="cosine")
    assert oracle.same_partition(model.predict(form(rows)), truth)
    assert model.inertia == pytest.approx(km.cluster(rows, 5, metric="cosine").inertia, rel=1e-3)


def test_clusters_keep_their_numbers_and_the_old_model_is_unchanged():
    rows = oracle.blobs(3000, 4, 6, spread=20)
    first = km.cluster(rows[:500], 6)
    centers, model = first.centers.copy(), first.update(rows[500:])
    np.testing.assert_array_equal(model.labels, first.predict(rows[500:]))
    np.testing.assert_array_equal(model.labels, model.predict(rows[500:]))
    np.testing.assert_array_equal(first.centers, centers)


def test_weights_act_as_repeats():
    rows, weights = oracle.blobs(900, 3, 3, spread=30), np.arange(900) % 4
    model = km.cluster(rows[:300], 3, weights=weights[:300]).update(rows[300:], weights[300:])
    whole = km.cluster(rows, init=model.centers, weights=weights)
    np.testing.assert_allclose(model.centers, whole.centers)
    assert model.inertia == pytest.approx(whole.inertia)


def test_it_goes_on_after_saving_in_bounded_memory(tmp_path):
    rows, path, sizes = oracle.blobs(12_000, 3, 9), tmp_path / "model.npz", []
    kept = saved = km.cluster(rows[:300], 4)
    for batch in np.split(rows[300:], 39):
        saved.save(path)
        sizes.append(path.stat().st_size)
        kept, saved = kept.update(batch), pickle.loads(pickle.dumps(km.load(path))).update(batch)
    assert oracle.fingerprint(saved) == oracle.fingerprint(kept)
    assert max(sizes[20:]) < max(sizes[:20]) + 50


def test_k_grows_back_once_there_are_enough_distinct_rows():
    with pytest.warns(UserWarning, match="too few distinct rows"):
        model = km.cluster([5, 5, 5], 3)
    assert model.update([5, 9]).k == 2
    assert sorted(model.update([5, 9]).update([20]).centers[:, 0]) == [5, 9, 20]


def test_empty_weightless_and_bad_batches():
    model = km.cluster(oracle.blobs(100, 2, 3), 3)
    np.testing.assert_array_equal(model.update(np.zeros((0, 2))).centers, model.centers)
    np.testing.assert_allclose(model.update([[900, 900]], [0]).centers, model.centers)
    with pytest.raises(ValueError, match="row 1, column 0 is NaN"):
        model.update([[0, 0], [np.nan, 0]])
    with pytest.raises(ValueError, match="3 columns"):
        model.update([[0, 0, 0]])


def test_a_dask_array_is_taken_in_chunk_by_chunk():
    rows, truth = groups(4, 500, 2)
    model = km.cluster(rows[:100], 4).update(da.from_array(rows[100:], (300, 2)))
    assert oracle.same_partition(model.labels.compute(), truth[100:])


def test_partial_fit_follows_a_sorted_stream_through_a_pickle():
    (rows, truth), estimator = groups(6, 400, 2), MiniBatchKMeans(6, random_state=0)
    for batch in np.split(rows, 12):
        estimator = pickle.loads(pickle.dumps(estimator.partial_fit(batch)))
    assert oracle.same_partition(estimator.predict(rows), truth)
    assert (estimator.n_steps_, estimator.inertia_) == (12, pytest.approx(-estimator.score(batch)))


def test_partial_fit_goes_on_from_centres_that_were_set():
    estimator = MiniBatchKMeans(2, random_state=0).partial_fit([[0.0], [1], [2]])
    estimator.cluster_centers_ = np.array([[50.0], [10]])
    assert estimator.partial_fit([[11.0], [52]]).cluster_centers_[:, 0].tolist() == [52, 11]
