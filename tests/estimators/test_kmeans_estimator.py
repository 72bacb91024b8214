import os
import pickle
import re
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sklearn.cluster
from scipy import sparse
from sklearn.datasets import make_blobs
from sklearn.exceptions import ConvergenceWarning, NotFittedError

from kmeans_ext import cluster
from kmeans_ext.sklearn import KMeans

X, GROUPS = make_blobs(300, 4, centers=4, random_state=3)


def test_scikit_learns_own_tests_pass_in_place(tmp_path):
    theirs = Path(sklearn.cluster.__file__).parent / "tests" / "test_k_means.py"
    path = os.pathsep.join([str(Path(__file__).parent), os.environ.get("PYTHONPATH", "")])
    run = subprocess.run(
        [sys.executable, "-Bm", "pytest", "-q", "-pswap_kmeans", "-pno:cacheprovider", theirs],
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": path, "SKLEARN_RUN_FLOAT32_TESTS": "1"},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stdout[-5000:] + run.stderr[-2000:]
    assert int(re.search(r"(\d+) passed", run.stdout)[1]) > 100


def test_parameters_are_scikit_learns_but_for_tol():
    ours, theirs = KMeans().get_params(), sklearn.cluster.KMeans().get_params()
    assert ours | {"tol": theirs["tol"]} == theirs


@pytest.mark.parametrize("dtype", ["f8", "f4", "f2", "u1", "i2", "i8", ">f4", "O"])
@pytest.mark.parametrize("max_iter", [1, 3, 300])
def test_same_start_gives_scikit_learns_result(dtype, max_iter):
    rows = (np.random.default_rng(0).random((400, 3)) * 250).astype(dtype)
    options = {"init": rows[:6].astype(float) + 0.123, "tol": 0, "max_iter": max_iter}
    ours, theirs = KMeans(6, **options).fit(rows), sklearn.cluster.KMeans(6, **options).fit(rows)
    assert ours.n_iter_ == theirs.n_iter_
    np.testing.assert_array_equal(ours.labels_, theirs.labels_, strict=True)
    np.testing.assert_array_equal(ours.predict(rows), ours.labels_, strict=True)
    rtol = 1e-5 if dtype == "f4" else 1e-12
    assert ours.cluster_centers_.dtype == theirs.cluster_centers_.dtype
    assert ours.transform(rows).dtype == theirs.transform(rows).dtype
    np.testing.assert_allclose(ours.cluster_centers_, theirs.cluster_centers_, rtol=rtol)
    assert ours.score(rows, sample_weight=2) == pytest.approx(-2 * theirs.inertia_, rel=rtol)


def test_spare_centres_repeat_others_and_warn_once():
    rows = np.repeat([[0.0], [5.0], [9.0]], [20, 5, 3], axis=0)
    with pytest.warns(ConvergenceWarning) as caught:
        model = KMeans(5, n_init=3).fit(rows)
    assert [warning.filename for warning in caught] == [__file__]
    assert model.cluster_centers_.ravel().tolist() == [0, 5, 9, 0, 5]
    assert model.transform(rows).shape == (28, 5)
    np.testing.assert_array_equal(model.predict(rows), model.labels_)


def test_edited_and_replaced_centres_are_used():
    model = KMeans(4, random_state=0).fit(X)
    before = model.predict(X)
    model.cluster_centers_[:] = model.cluster_centers_[::-1].copy()
    model.labels_[:] = 3 - model.labels_
    np.testing.assert_array_equal(model.predict(X), model.labels_)
    model.cluster_centers_ = model.cluster_centers_[::-1]
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), before)
    model.cluster_centers_ = model.cluster_centers_[:, :2]
    with pytest.raises(ValueError, match="cluster_centers_ has shape"):
        model.predict(X)


def test_predict_refuses_what_scikit_learn_refuses():
    with pytest.raises(NotFittedError):
        KMeans().predict(X)
    model = KMeans(4).fit(X)
    for bad, message in [
        (X[:0], "0 sample"),
        (X[0], "Expected 2D"),
        (X[:, :3], "expecting 4 features"),
        (X[:1] * np.nan, "row 0, column 0 is NaN"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.predict(bad)
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        KMeans(4).fit(pd.DataFrame(X, columns=list("abcd"))).predict(X)


def test_malformed_sparse_rows_are_refused_before_any_conversion():
    rows = sparse.csc_array(X)
    rows.indices[5] = 10**6
    for init in ["k-means++", lambda rows, k, random_state: rows[:k]]:
        with pytest.raises(ValueError, match="malformed"):
            KMeans(4, init=init).fit(rows)


@pytest.mark.parametrize("dtype", ["f4", "u1"])
def test_rows_are_not_copied(dtype):
    rows = np.random.default_rng(0).integers(200, size=(40_000, 400), dtype="u1").astype(dtype)

    def peak(fit):
        tracemalloc.start()
        fit().predict(rows)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    engine = peak(lambda: cluster(rows, init=rows[:2], max_iter=1))
    assert peak(lambda: KMeans(2, init=rows[:2], max_iter=1).fit(rows)) < engine + rows.nbytes / 4


def test_default_search_finds_every_blob_of_a_grid():
    grid = 10.0 * np.indices((6, 6)).reshape(2, -1).T
    rows, _ = make_blobs(1800, centers=grid, random_state=0)
    for seed in range(3):
        found = KMeans(36, random_state=seed).fit(rows).predict(grid)
        assert len(set(found)) == 36


@pytest.mark.parametrize("n_init", ["auto", 3])
def test_auto_finds_k(n_init):
    model = KMeans("auto", n_init=n_init, random_state=0).fit(X)
    assert model.n_clusters_ == len(model.cluster_centers_) == 4
    assert max(model.k_scores_, key=model.k_scores_.get) == 4
    assert len(model.get_feature_names_out()) == 4
    assert model.n_clusters == "auto"
    with pytest.raises(ValueError, match="needs init="):
        KMeans("auto", init=X[:4]).fit(X)
