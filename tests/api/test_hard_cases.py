"""Small inputs that other libraries get wrong."""

from functools import partial

import ml_dtypes
import numpy as np
import pytest

import kmeans_ext as km
import oracle
from oracle import same_partition

SEEDS = range(10)


def groups(places, size, noise, dtype=np.float64, seed=0):
    places = np.asarray(places, np.float64).reshape(len(places), -1)
    truth = np.repeat(np.arange(len(places)), size)
    rows = np.random.default_rng(seed).normal(places[truth], noise)
    return rows.astype(dtype), truth


@pytest.mark.parametrize(
    ("places", "noise", "dtype"),
    [
        ([[48.85, 122.35], [48.87, 122.37]], 0.002, np.float32),
        ([1.7e9, 1.7e9 + 10], 0.5, np.float64),
        ([[0, 0], [1e20, 1e20]], 1e19, np.float32),
        ([-3e38, 3e38], 1e36, np.float32),
        ([0, 1e-40], 1e-42, np.float32),
        ([0, 1e140], 1e138, np.float64),
        ([0, 1e-130], 1e-132, np.float64),
    ],
)
def test_two_groups_at_any_offset_and_scale(places, noise, dtype):
    rows, truth = groups(places, 200, noise, dtype)
    model = km.cluster(rows, 2)
    assert same_partition(model.labels, truth)
    np.testing.assert_array_equal(model.predict(rows), model.labels)
    assert 0 < model.inertia < np.inf


@pytest.mark.parametrize("columns", [1, 300])
def test_centring_is_not_enough(columns):
    places = np.repeat([[-10000], [-9999], [10000], [10001]], columns, axis=1)
    rows, truth = groups(places, 100, 0.05, np.float32)
    np.testing.assert_array_equal(km.cluster(rows, init=places).labels, truth)


def test_long_sums():
    rows, truth = groups([0, 200], 3_000_000, 1, np.float32)
    means = [rows[truth == j].mean(dtype=np.float64) for j in range(2)]
    np.testing.assert_allclose(np.sort(km.cluster(rows, 2).centers[:, 0]), means, rtol=2e-7)


@pytest.mark.parametrize("giants", [[1e30], [1e60, 1e30, 1e15]])
def test_giants_that_pass_through_a_cluster_leave_no_trace(giants):
    rows = np.concatenate([giants, np.random.default_rng(0).random(1000)])[:, None]
    start = -np.arange(len(giants) + 1.0)[:, None] * 1e3
    model = km.cluster(rows, init=start, tol=0)
    labels, centers, _ = oracle.lloyd(rows, start)
    np.testing.assert_array_equal(model.labels, labels)
    np.testing.assert_allclose(model.centers, centers, rtol=5e-16)


def test_empty_clusters():
    model = km.cluster([1, 17, 15, 19], init=[1, 25, 12, 35])
    assert model.sizes.tolist() == [1, 1, 1, 1]
    assert model.inertia == 0


def test_a_wide_column_does_not_stop_the_fit_early():
    rows = np.random.default_rng(0).normal(size=(3000, 3))
    rows[:1500, 0] += 1000
    assert km.cluster(rows, 12).inertia < 1.01 * km.cluster(rows, 12, tol=0).inertia


def test_a_far_start_does_not_stop_the_fit_early():
    rows = oracle.blobs(2000, 2, 1)
    start = rows[:6] + 1e9
    assert km.cluster(rows, init=start).inertia < 1.01 * km.cluster(rows, init=start, tol=0).inertia


@pytest.mark.parametrize("init", ["auto", "k-means++", "random"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_duplicates(init, dtype):
    rows = np.repeat([[0.1, 0.7], [0.3, 5.1], [9.9, 1.3]], [290, 5, 5], axis=0).astype(dtype)
    for seed in SEEDS:
        assert km.cluster(rows, 3, init=init, seed=seed).inertia == 0
        with pytest.warns(UserWarning, match="found 3 clusters") as caught:
            model = km.cluster(rows, 5, init=init, seed=seed)
        assert (len(caught), model.k, model.inertia) == (1, 3, 0)
        assert model.sizes.tolist() == [290, 5, 5]


def test_zero_weight():
    model = km.cluster([0, 1, 10, 11, 500], init=[5, -900], weights=[1, 1, 1, 1, 0])
    assert sorted(model.centers[:, 0]) == [0.5, 10.5]


@pytest.mark.parametrize("init", ["auto", "k-means++", "random"])
def test_fewer_weighted_rows_than_clusters(init):
    with pytest.warns(UserWarning, match="found 2 clusters"):
        model = km.cluster([0.1, 1, 10, 11, 500], 4, weights=[0.3, 0, 0.7, 0, 0], init=init)
    assert sorted(model.centers[:, 0]) == [0.1, 10]


def test_integer_weights_act_as_repeats():
    rows, weights = oracle.blobs(500, 3, 4), np.random.default_rng(0).integers(1, 9, 500)
    weighted = km.cluster(rows, init=rows[:6], weights=weights)
    repeated = km.cluster(np.repeat(rows, weights, axis=0), init=rows[:6])
    np.testing.assert_array_equal(weighted.centers, repeated.centers)
    assert weighted.inertia == pytest.approx(repeated.inertia)


@pytest.mark.parametrize("seed", range(20))
def test_poor_optimum(seed):
    rows, truth = groups(10 * np.indices((6, 6)).reshape(2, -1).T, 50, 1, seed=seed)
    assert same_partition(km.cluster(rows, 36, seed=seed).labels, truth)


@pytest.mark.parametrize("init", ["auto", "k-means++"])
@pytest.mark.parametrize(("n", "rare"), [(20_000, 20), (200_000, 30)])
def test_rare_group(init, n, rare):
    rows = np.random.default_rng(0).normal(size=(n, 4))
    rows[:rare] += 300
    for seed in SEEDS:
        assert km.cluster(rows, 2, init=init, seed=seed).sizes.tolist() == [n - rare, rare]


@pytest.mark.parametrize(("fitted", "given"), [("f4", "f8"), ("f8", "f4")])
def test_predict_in_another_precision(fitted, given):
    rows = oracle.blobs(20_000, 5, 4)
    model = km.cluster(rows.astype(fitted), 4)
    expected = oracle.squared_distances(rows.astype(given), model.centers).argmin(axis=1)
    np.testing.assert_array_equal(model.predict(rows.astype(given)), expected)


def read_only(rows):
    rows = rows.copy()
    rows.flags.writeable = False
    return rows


def unaligned(rows):
    return np.frombuffer(b"x" + rows.tobytes(), rows.dtype, offset=1).reshape(rows.shape)


LAYOUTS = {
    "fortran": np.asfortranarray,
    "strided": lambda rows: np.repeat(np.repeat(rows, 2, axis=0), 3, axis=1)[::2, ::3],
    "sliced": lambda rows: np.hstack([rows, rows])[:, : rows.shape[1]],
    "reversed": lambda rows: rows[::-1].copy()[::-1],
    "read-only": read_only,
    "unaligned": unaligned,
    "swapped": lambda rows: rows.astype(rows.dtype.newbyteorder()),
    "unmasked": np.ma.array,
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", [*"?bBhHiIqQefdg"])
def test_layouts_and_dtypes_equal_a_clean_copy(layout, dtype):
    rows = np.abs(oracle.blobs(600, 11, 5, spread=9)) - 3 * (dtype in "bhiqefdg")
    rows = (rows > 5 if dtype == "?" else rows).astype(dtype)
    clean = rows.astype(np.float32 if np.can_cast(dtype, np.float32) else np.float64)
    expected, model = km.cluster(clean, 5), km.cluster(LAYOUTS[layout](rows), 5)
    assert model.centers.dtype == clean.dtype
    np.testing.assert_array_equal(model.centers, expected.centers)
    np.testing.assert_array_equal(model.labels, expected.labels)


def test_every_finite_float16_is_read_exactly():
    values = np.arange(2**16, dtype=np.uint16).view(np.float16)
    values = values[np.isfinite(values)]
    distances = km.cluster([-1e5], 1).distances(values)[:, 0]
    np.testing.assert_array_equal(distances, values.astype(np.float64) + 1e5)


def test_lists():
    rows = oracle.blobs(100, 3, 3)
    np.testing.assert_array_equal(km.cluster(rows.tolist(), 3).centers, km.cluster(rows, 3).centers)


@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (-np.inf, "infinite")])
@pytest.mark.parametrize("shape", [(9, 3), (40_000, 3), (3000, 200)])
@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_values_that_are_not_finite(value, word, shape, dtype, metric):
    rows = oracle.blobs(*shape, 3, dtype=dtype)
    start = rows[:8].copy()
    model = km.cluster(rows, init=start, metric=metric, max_iter=1)
    weights = np.ones(len(rows))
    rows[8, 2], weights[8] = value, 0
    calls = [model.predict, model.nearest, model.distances] + [
        partial(km.cluster, k=8, init=init, metric=metric, weights=given)
        for init in ("auto", "k-means++", "random", start)
        for given in (None, weights)
    ]
    for call in calls:
        with pytest.raises(ValueError, match=f"row 8, column 2 is {word}"):
            call(rows)


def test_a_masked_value():
    rows = np.ma.array(oracle.blobs(50, 3, 2))
    rows[12, 1] = np.ma.masked
    with pytest.raises(ValueError, match="row 12, column 1 is masked"):
        km.cluster(rows, 2)


@pytest.mark.parametrize(("scale", "word"), [(1e200, "too large"), (1e-200, "too small")])
def test_values_whose_squares_float64_cannot_hold(scale, word):
    with pytest.raises(ValueError, match=word):
        km.cluster(oracle.blobs(300, 3, 2) * scale, 2)


def test_one_value_whose_square_float64_cannot_hold():
    rows = oracle.blobs(300, 3, 2)
    rows[77, 1] = 1e200
    for seed in SEEDS:
        with pytest.raises(ValueError, match=r"row 77, column 1 is 1e\+200, too large"):
            km.cluster(rows, 2, seed=seed)


@pytest.mark.parametrize("name", ["bfloat16", "float8_e4m3fn", "float8_e5m2", "int4"])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_narrow_floats_are_points(name, metric):
    rows = (oracle.blobs(3000, 20, 4, spread=1) * np.geomspace(2, 0.1, 20)).astype(
        getattr(ml_dtypes, name)
    )
    model, expected = (km.cluster(data, 4, metric=metric) for data in (rows, rows.astype("f4")))
    assert model.encoder is None
    assert oracle.fingerprint(model) == oracle.fingerprint(expected)
    if name != "int4":
        rows[17, 3] = np.nan
        with pytest.raises(ValueError, match="row 17, column 3 is NaN"):
            model.predict(rows)
