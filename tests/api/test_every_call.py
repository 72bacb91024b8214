"""Awkward shapes, dtypes, layouts and tables through every public call."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from scipy import sparse

import kmeans_ext as km
from kmeans_ext.sklearn import KMeans
from oracle import blobs
from problems import COLUMNS, ROWS

pytestmark = pytest.mark.filterwarnings("ignore:the data has too few distinct rows")


def as_table(rows):
    table = {f"n{j}": column.astype(float) for j, column in enumerate(rows.T[:5])}
    table["n0"][1::7] = np.nan
    table["text"] = [f"kind {value:.0f}" if value < 9 else None for value in rows[:, -1].tolist()]
    table["day"] = np.datetime64("2020-01-01") + rows[:, 0].astype(int).astype("m8[D]")
    return table


FORMS = {
    "plain": np.asarray,
    "fortran": np.asfortranarray,
    "reversed": lambda rows: rows[::-1],
    "swapped": lambda rows: rows.astype(rows.dtype.newbyteorder()),
    "repeated": lambda rows: np.broadcast_to(rows[0], rows.shape),
    "sparse": lambda rows: sparse.csr_array(np.where(rows > 2, rows, 0).astype(np.float32)),
    "table": as_table,
}


@st.composite
def inputs(draw, forms=tuple(FORMS)):
    n, d = draw(st.sampled_from(ROWS)), draw(st.sampled_from(COLUMNS))
    rows = np.abs(blobs(n, d, 4, seed=draw(st.integers(0, 99)))) + 1
    rows[0] = 5
    rows = rows.astype(draw(st.sampled_from(["u1", "i8", "f2", "f4", "f8"])))
    weights = draw(st.sampled_from([None, (np.arange(n) + 1) % 3, np.geomspace(1e-30, 1e30, n)]))
    return FORMS[draw(st.sampled_from(forms))](rows), n, weights


def check_methods(model, data, n, folder):
    labels, nearest = model.nearest(data)
    distances = model.distances(data)
    np.testing.assert_array_equal(model.labels, labels)
    np.testing.assert_array_equal(model.labels, model.predict(data))
    np.testing.assert_array_equal(distances[np.arange(n), labels], distances.min(axis=1))
    np.testing.assert_array_equal(nearest, distances.min(axis=1))
    assert model.sizes.sum() == n == len(model.outliers(data))
    assert str(model.sizes[0]) in str(model.summary(data)).replace(",", "")
    model.save(folder / "model.npz")
    np.testing.assert_array_equal(km.load(folder / "model.npz").distances(data), distances)


@given(
    case=inputs(),
    k=st.sampled_from([None, range(1, 6), 1, 2, 17, 40]),
    init=st.sampled_from(["auto", "k-means++", "random"]),
    metric=st.sampled_from(["euclidean", "cosine"]),
)
def test_cluster(tmp_path_factory, case, k, init, metric):
    data, n, weights = case
    metric = "euclidean" if isinstance(data, dict) else metric
    k = min(k, n) if isinstance(k, int) else k
    model = km.cluster(data, k, weights=weights, init=init, metric=metric)
    check_methods(model, data, n, tmp_path_factory.getbasetemp())
    if n in (1, 17):
        assert model.plot(data, Figure().subplots()).collections


@given(case=inputs(), threshold=st.sampled_from([0.5, 6, 1e3]))
def test_cluster_by_threshold(tmp_path_factory, case, threshold):
    data, n, _ = case
    encoder = km.Encoder() if isinstance(data, dict) else None
    model = km.cluster_by_threshold(data, threshold, encoder=encoder)
    check_methods(model, data, n, tmp_path_factory.getbasetemp())
    assert model.nearest(data)[1].max() < threshold


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@given(case=inputs(tuple(FORMS)[:-1]), k=st.sampled_from([1, 3, 17]))
def test_the_estimator(case, k):
    data, n, weights = case
    model = KMeans(min(k, n), random_state=0).fit(data, sample_weight=weights)
    np.testing.assert_array_equal(model.predict(data), model.labels_)
    assert model.transform(data).shape == (n, min(k, n))
    assert -model.score(data, sample_weight=weights) == pytest.approx(model.inertia_)
