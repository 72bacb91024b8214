import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import kmeans_ext as km
import oracle


def thinned(n, d, k, seed=0, dtype=np.float64):
    rows = oracle.blobs(n, d, k, seed=seed, dtype=dtype)
    rows[:, 1:] *= rows[:, 1:] > 3
    return rows


@given(
    n=st.sampled_from([17, 33, 700, 2049]),
    d=st.sampled_from([2, 9, 40, 200]),
    k=st.sampled_from([1, 3, 16, 17, 40]),
    dtype=st.sampled_from(["f4", "f8"]),
    form=st.sampled_from([np.asarray, sparse.csr_array]),
    cosine=st.booleans(),
    seed=st.integers(0, 99),
)
def test_follows_plain_lloyd(n, d, k, dtype, form, cosine, seed):
    rows = thinned(n, d, 5, seed, dtype)
    if cosine:  # rows on one axis would tie exactly
        rows[:, 1] += np.random.default_rng(seed).random(n)
    start, weights = rows[: min(k, n // 2)].copy(), np.arange(n) % 3 + 0.5
    rows[-2] = 0
    metric = "cosine" if cosine else "euclidean"
    model = km.cluster(form(rows), init=start, weights=weights, metric=metric, max_iter=5, tol=0)
    labels, centers, _ = oracle.lloyd(rows, start, weights, 5, cosine)
    np.testing.assert_array_equal(model.labels, labels)
    np.testing.assert_array_equal(model.predict(form(rows)), labels)
    np.testing.assert_allclose(model.centers, centers, atol=1e-6 if dtype == "f4" else 1e-13)
    squared = oracle.squared_distances(rows, model.centers, cosine) / (1 + cosine)
    assert model.inertia == pytest.approx(weights @ squared.min(axis=1), abs=1e-9)
    shown = model.distances(form(rows))
    np.testing.assert_allclose(shown if cosine else shown**2, squared, rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "lil", "dok", "bsr", "wide", "repeats"])
@pytest.mark.parametrize("dtype", ["f4", "i8"])
def test_sparse_formats_equal_a_clean_copy(form, dtype):
    clean = sparse.csr_array(thinned(200, 20, 4).astype(dtype))
    given = sparse.csr_matrix(clean, copy=True)
    if form == "wide":
        given.indices, given.indptr = given.indices.astype("i8"), given.indptr.astype("i8")
    elif form == "repeats":
        halves = np.column_stack([2 * given.data, -given.data]).ravel()
        given = sparse.csr_matrix((halves, given.indices.repeat(2), 2 * given.indptr), given.shape)
    else:
        given = given.asformat(form)
    entries = given.nnz
    np.testing.assert_array_equal(km.cluster(given, 4).centers, km.cluster(clean, 4).centers)
    assert given.nnz == entries


@pytest.mark.parametrize("form", ["csr", "csc"])
@pytest.mark.parametrize(
    ("name", "at", "value"),
    [("indices", 3, 10**6), ("indices", 3, -1), ("indptr", 2, 10**6), ("indptr", -1, 10**6)],
)
def test_malformed_sparse_matrices_are_refused(form, name, at, value):
    matrix = sparse.csr_array(thinned(50, 20, 4)).asformat(form)
    assert matrix.has_canonical_format
    getattr(matrix, name)[at] = value
    with pytest.raises(ValueError, match="malformed"):
        km.cluster(matrix, 2)


@pytest.mark.parametrize("value", [-1, 10**6])
def test_malformed_coordinates_are_refused(value):
    entries, lists = sparse.coo_array(np.eye(5)), sparse.lil_array(np.eye(5))
    entries.row[2] = lists.rows[2][0] = value
    for matrix in entries, lists:
        with pytest.raises(ValueError, match="malformed"):
            km.cluster(matrix, 2)


def test_opposite_rows_still_have_a_unit_center():
    centers = km.cluster([[1, 0], [-1, 0], [0, 0]], range(1, 2), metric="cosine").centers
    assert np.linalg.norm(centers) == 1


def test_a_sparse_nan_is_named():
    rows = thinned(500, 20, 4)
    rows[301, 7] = np.nan
    with pytest.raises(ValueError, match="row 301, column 7 is NaN"):
        km.cluster(sparse.csr_array(rows), 3)


def test_sparse_rows_are_never_densified():
    rng = np.random.default_rng(0)
    n, d = 30_000, 100_000
    matrix = sparse.csr_array(
        (rng.random(5 * n), rng.integers(d, size=5 * n), np.arange(n + 1) * 5)
    )
    tracemalloc.start()
    model = km.cluster(matrix, 3, metric="cosine")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert model.sizes.sum() == n
    assert peak < 100e6


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_zero_row_is_at_cosine_distance_one_and_moves_no_center(form):
    rows = oracle.blobs(100, 5, 3)
    padded = np.vstack([rows, np.zeros((400, 5))])
    plain, model = (km.cluster(form(data), 3, metric="cosine") for data in (rows, padded))
    assert oracle.same_partition(model.labels[:100], plain.labels)
    assert model.inertia == pytest.approx(plain.inertia + 400)
    assert (model.labels[100:] == 0).all()
    assert (model.distances(form(padded))[100:] == 1).all()


def test_the_cosine_ignores_length():
    rows = oracle.blobs(300, 5, 3)
    lengths = 2.0 ** np.random.default_rng(0).integers(-900, 900, (300, 1))
    plain, model = (km.cluster(data, 3, metric="cosine") for data in (rows, rows * lengths))
    np.testing.assert_array_equal(model.labels, plain.labels)
    np.testing.assert_allclose(np.linalg.norm(model.centers, axis=1), 1)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_the_cosine_on_repeated_rows_finds_each_once(form, dtype):
    rows = np.tile(oracle.blobs(10, 20, 10, dtype=dtype), (40, 1))
    with pytest.warns(UserWarning, match="found 10 clusters") as caught:
        model = km.cluster(form(rows), 15, metric="cosine")
    assert (len(caught), model.sizes.tolist()) == (1, [40] * 10)
    assert model.n_iter < 10


@pytest.mark.parametrize("offsets", [[1e8], [1.7e9], [1.7e9, -3e8], [1e20]])
@pytest.mark.parametrize("filled", [1, 0.4])
def test_sparse_rows_with_an_offset_equal_their_dense_copy(offsets, filled):
    rows = thinned(2000, 30, 5)
    rows[: int(filled * len(rows)), : len(offsets)] += offsets
    matrix, start = sparse.csr_array(rows), rows[:: len(rows) // 6]
    dense, model = (km.cluster(data, init=start, tol=0) for data in (rows, matrix))
    np.testing.assert_array_equal(model.labels, dense.labels)
    assert model.inertia == pytest.approx(dense.inertia, rel=1e-9)
    np.testing.assert_allclose(model.distances(matrix), dense.distances(rows), rtol=1e-9)
    assert km.cluster(matrix, 7).inertia == pytest.approx(km.cluster(rows, 7).inertia, rel=0.02)
