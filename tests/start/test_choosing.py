"""The default start beside scikit-learn's, on problems that mislead a sample."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.cluster import KMeans

import kmeans_ext as km
import oracle
from start.hard_starts import TROUBLES, hard_problem


def peer_inertia(rows, k, weights):
    """The median of three scikit-learn runs, measured without cancellation."""
    fits = (KMeans(k, random_state=seed).fit(rows, sample_weight=weights) for seed in range(3))
    errors = (((rows - fit.cluster_centers_[fit.labels_]) ** 2).sum(axis=1) for fit in fits)
    return np.median([each.sum() if weights is None else each @ weights for each in errors])


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(("n", "k"), [(20_000, 3), (100_000, 9), (30_000, 30), (4000, 260)])
@pytest.mark.parametrize("trouble", TROUBLES)
def test_inertia_is_within_a_percent_of_scikit_learns(trouble, n, k):
    rows, weights = hard_problem(trouble, n, k, seed=100 + k)
    assert km.cluster(rows, k, weights=weights).inertia <= 1.01 * peer_inertia(rows, k, weights)


@pytest.mark.parametrize("max_iter", [0, 300])
@pytest.mark.parametrize("wild", [False, True])
@pytest.mark.parametrize(("n", "seed"), [(200_000, 0), (200_000, 1), (200_000, 2), (10**6, 3)])
def test_small_far_groups_are_always_found(n, seed, wild, max_iter):
    rng = np.random.default_rng(seed)
    rows = oracle.blobs(n, 4, 5, spread=10, seed=seed)
    for group in rng.choice(n - 1, (4, 20), replace=False):
        rows[group] = rng.normal(0, 500, 4) + rng.normal(size=(20, 4))
    rows[-1] += 1e7 * wild
    model = km.cluster(rows, 9 + wild, seed=seed, max_iter=max_iter)
    assert model.sizes[5:].tolist() == [20] * 4 + [1] * wild


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_many_separate_groups_each_get_one_centre(form, metric):
    rng = np.random.default_rng(0)
    truth = rng.permutation(np.repeat(np.arange(600), rng.integers(3, 30, 600)))
    rows = rng.normal(0, 20, (600, 24))[truth] + rng.normal(size=(len(truth), 24))
    assert oracle.same_partition(km.cluster(form(rows), 600, metric=metric).labels, truth)


def test_a_large_k_keeps_far_groups_that_its_sample_misses():
    rows = np.random.default_rng(0).normal(size=(400_000, 3))
    rows[:30] += np.repeat(np.diag([2000, 3000, 4000]), 10, axis=0)
    model = km.cluster(rows, 300, max_iter=0)
    assert model.nearest(rows[:30])[1].max() < 10


def test_a_large_k_beats_plain_runs_where_clusters_have_few_rows():
    rows = oracle.blobs(6000, 64, 40, spread=0.5, dtype=np.float32)
    fits = [km.cluster(rows, 400, threads=threads) for threads in (1, 3)]
    assert oracle.fingerprint(fits[0]) == oracle.fingerprint(fits[1])
    assert fits[0].inertia < 0.98 * km.cluster(rows, 400, init="k-means++").inertia


@pytest.mark.parametrize("trouble", ["repeats", "zero rows", "no weight", "one heap", "k is n"])
def test_a_large_k_on_awkward_rows(trouble):
    rows, options, k = oracle.blobs(900, 5, 3), {}, 300
    if trouble == "repeats":
        rows = rows[np.arange(900) % 320]
    elif trouble == "zero rows":
        rows[::2], options = 0, {"metric": "cosine"}
    elif trouble == "no weight":
        options = {"weights": np.arange(900) % 2}
    elif trouble == "one heap":
        rows[:600] = 0
    else:
        k = 900
    for max_iter in 0, 300:
        model = km.cluster(rows, k, max_iter=max_iter, **options)
        assert model.k == k
        assert model.sizes.min() > 0
        np.testing.assert_array_equal(model.labels, model.predict(rows))


def test_a_large_k_reports_its_progress_and_can_be_stopped():
    def stop(step):
        if step.phase == "seeding" and step.done > 150:
            raise InterruptedError(step.total)

    with pytest.raises(InterruptedError, match="300"):
        km.cluster(oracle.blobs(3000, 4, 1), 300, progress=stop)


@pytest.mark.parametrize("init", ["auto", "k-means++", "random"])
@pytest.mark.parametrize("k", [7, 300])
def test_the_quick_fit_is_the_start_with_exact_labels(k, init):
    rows = oracle.blobs(20_000, 6, 5, dtype=np.float32).round()
    model = km.cluster(rows, k, init=init, max_iter=0)
    squared = oracle.squared_distances(rows, model.centers)
    assert (model.k, model.n_iter) == (k, 0)
    np.testing.assert_array_equal(model.labels, squared.argmin(axis=1))
    assert model.inertia == pytest.approx(squared.min(axis=1).sum(), rel=1e-12)
    assert model.sizes.min() > 0


def test_with_no_iterations_given_centres_stay_as_they_are():
    model = km.cluster([0.0, 1, 10], init=[9, 0.5, 77], max_iter=0)
    assert model.centers[:, 0].tolist() == [9, 0.5, 77]
    assert (model.labels.tolist(), model.sizes.tolist(), model.inertia) == (
        [1, 1, 0],
        [1, 2, 0],
        1.5,
    )
