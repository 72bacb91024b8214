"""`cluster` with no K, or with a range."""

import numpy as np
import pytest
import scipy.sparse as sp

import kmeans_ext as km


def blobs(sizes, columns=2, gap=10.0, seed=0):
    """Unit blobs on distinct nodes of a cubic grid."""
    rng = np.random.default_rng(seed)
    axes = min(columns, 3)
    side = int(np.ceil(len(sizes) ** (1 / axes))) + 1
    nodes = np.unravel_index(rng.choice(side**axes, len(sizes), replace=False), [side] * axes)
    centers = gap * np.transpose(nodes) @ np.linalg.qr(rng.normal(size=(columns, axes)))[0].T
    truth = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    return centers[truth] + rng.normal(size=(len(truth), columns)), truth


def latent_table(k, n_rows, seed, n_columns=10, loyalty=0.8):
    """Each group has a favourite category in each column."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(k, size=n_rows)
    table = {}
    for column in range(n_columns):
        favourite, other = rng.integers(6, size=k)[truth], rng.integers(6, size=n_rows)
        table[f"c{column}"] = np.array(list("uvwxyz"))[
            np.where(rng.random(n_rows) < loyalty, favourite, other)
        ]
    return table, truth


def same_partition(first, second):
    return len(set(zip(first, second, strict=True))) == len(set(first)) == len(set(second))


@pytest.mark.parametrize(
    ("sizes", "columns"),
    [
        ([100] * 2, 1),
        ([200] * 5, 2),
        ([30] * 40, 2),
        ([6] * 30, 3),
        ([3000, 1000, 100, 30], 10),
        ([80] * 7, 200),
        ([20] * 400, 3),
    ],
)
def test_finds_separate_groups(sizes, columns):
    rows, truth = blobs(sizes, columns, gap=14)
    model = km.cluster(rows)
    assert same_partition(model.labels, truth)
    assert max(model.k_scores, key=model.k_scores.get) == model.k
    assert {1, model.k - 1} <= set(model.k_scores)


def test_finds_many_clusters_that_look_like_one_cloud_at_first():
    rng = np.random.default_rng(0)
    centers = rng.normal(0, 5, (900, 16))
    assert km.cluster(centers.repeat(12, axis=0) + rng.normal(size=(10_800, 16))).k == 900


CLOUDS = {
    "bell": lambda rng: rng.normal(size=(1500, 2)),
    "wide bell": lambda rng: rng.normal(size=(300, 100)),
    "large bell": lambda rng: rng.normal(size=(30_000, 12)),
    "stretched": lambda rng: rng.normal(size=(1000, 4)) @ rng.normal(size=(4, 4)),
    "heavy tails": lambda rng: rng.normal(size=(1000, 3)) / rng.chisquare(4, (1000, 1)) ** 0.5,
    "cube": lambda rng: rng.random((1000, 3)),
    "skewed columns": lambda rng: rng.exponential(size=(1000, 3)),
    "whole numbers": lambda rng: rng.normal(0, 1.5, (3000, 2)).round(),
    "coin flips": lambda rng: rng.integers(2, size=(2000, 8)),
    "copied rows": lambda rng: rng.normal(size=(400, 2)).repeat(10, axis=0),
    "one wild row": lambda rng: np.vstack([rng.normal(size=(500, 2)), [1e9, 0]]),
}


@pytest.mark.parametrize("kind", CLOUDS)
def test_one_cloud_is_one_cluster(kind):
    model = km.cluster(CLOUDS[kind](np.random.default_rng(0)))
    assert model.k == 1 == max(model.k_scores, key=model.k_scores.get)


def test_groups_that_touch_are_found_without_a_valley():
    rng = np.random.default_rng(0)
    lopsided = np.vstack([rng.normal(0, 1, (400, 10)), rng.normal(1.7, 1.6, (200, 10))])
    assert km.cluster(lopsided).k == 2
    for columns in (4, 100):
        blend = rng.normal(size=(3000, columns))
        blend[::2] += 2.6 / np.sqrt(columns)
        assert km.cluster(blend).k == 2


def test_ends_in_a_converged_fit_on_all_rows():
    rows, _ = blobs([5000] * 4, gap=5)
    model = km.cluster(rows, tol=0)
    assert model.converged
    means = [rows[model.labels == label].mean(0) for label in range(4)]
    np.testing.assert_allclose(model.centers, means, atol=1e-12)


@pytest.mark.parametrize("columns", [2, 50])
def test_row_order_scale_and_place_change_nothing(columns):
    rng = np.random.default_rng(1)
    rows = blobs([60] * 9, columns, gap=3.5)[0].round(1)  # so close that K is in doubt
    model, order = km.cluster(rows), rng.permutation(len(rows))
    shuffled = km.cluster(rows[order])
    assert shuffled.k_scores == pytest.approx(model.k_scores)
    assert same_partition(shuffled.labels, model.labels[order])
    for changed in (rows * 1e-100, rows * 1e100, rows + 1e6):
        assert same_partition(km.cluster(changed).labels, model.labels)


@pytest.mark.parametrize("shape", [(20_000, 3), (1100, 70)])
def test_threads_change_nothing(shape):
    rows, _ = blobs([shape[0] // 10] * 10, shape[1], gap=4)
    first, *others = (km.cluster(rows, threads=threads) for threads in (1, 2, 3))
    for other in others:
        assert other.k_scores == first.k_scores
        assert np.array_equal(other.centers, first.centers)


@pytest.mark.parametrize(
    ("rows", "k"),
    [
        ([[3.0, 4.0]], 1),
        ([[3.0, 4.0]] * 50, 1),
        ([0.0, 1.0], 1),
        ([[1, 2], [1, 4], [1, 0], [10, 2], [10, 4], [10, 0]], 2),
        ([1, 2, 3, 101, 102, 103, 201, 202, 203], 3),
        (np.repeat([0, 1, 2], 100), 3),
        (np.repeat([[0, 0], [5, 1], [2, 9]], [290, 5, 5], axis=0), 3),
        (np.random.default_rng(0).normal(size=(20, 4)).repeat(50, axis=0), 20),
        (np.c_[np.repeat([0, 1000], 200), np.random.default_rng(0).normal(size=400)], 2),
        (np.c_[blobs([100] * 3)[0], np.full(300, 7.0)], 3),
        (blobs([500] * 4, gap=8)[0].round().astype(np.int8), 4),
    ],
)
def test_tiny_repeated_and_rounded_inputs(rows, k):
    model = km.cluster(rows)
    assert model.k == k == max(model.k_scores, key=model.k_scores.get)


@pytest.mark.parametrize("seed", range(60))
def test_any_small_input_gets_an_allowed_k_with_the_top_score(seed):
    rng = np.random.default_rng(seed)
    shape = rng.integers(1, 60), rng.choice([1, 2, 5, 40])
    units = 10.0 ** rng.integers(-3, 3, shape[1])
    rows = units * rng.integers(rng.choice([2, 5, 1000]), size=shape)
    weights = rng.choice([0, 1e-9, 1, 50], shape[0]) + (np.arange(shape[0]) == 0)
    weights = weights if seed % 2 else None
    n_distinct = len(np.unique(rows if weights is None else rows[weights > 0], axis=0))
    k = range(rng.integers(1, n_distinct + 1), 90, rng.integers(1, 4)) if seed % 3 else None
    model = km.cluster(rows, k, weights=weights)
    assert model.k == max(model.k_scores, key=model.k_scores.get)
    assert k is None or set(model.k_scores) <= set(k)
    assert np.isfinite(list(model.k_scores.values())).all()


def test_weights():
    rng = np.random.default_rng(0)
    rows, truth = blobs([150] * 4)
    assert km.cluster(rows, weights=truth != 0).k == 3
    counts = rng.integers(1, 6, len(rows))
    repeated = km.cluster(rows.repeat(counts, axis=0))
    for scale in (1, 1e-30, 1e30):
        model = km.cluster(rows, weights=scale * counts)
        np.testing.assert_allclose(np.sort(model.centers, 0), np.sort(repeated.centers, 0))
    assert km.cluster(rng.normal(size=(1000, 2)), weights=rng.lognormal(size=1000)).k == 1


def test_a_histogram_is_clustered_by_its_weights():
    places = np.arange(100.0)
    density = sum(np.exp(-(((places - peak) / 5) ** 2) / 2) for peak in (20, 50, 80))
    assert km.cluster(places, weights=density).k == 3


@pytest.mark.parametrize(
    ("k", "expected"),
    [(range(2, 10), 6), (range(9, 1, -1), 6), (range(3, 40, 3), 6), (range(1, 10**9), 6),
     (range(1, 2), 1), (range(25, 26), 25), (range(200, 201), 200)],
)  # fmt: skip
def test_a_range_bounds_the_choice(k, expected):
    model = km.cluster(blobs([50] * 6)[0], k)
    assert model.k == expected
    assert all(tried in k for tried in model.k_scores)
    assert len(k) > 64 or set(model.k_scores) == set(k)


def test_a_range_without_one_splits_a_single_cloud():
    assert km.cluster(CLOUDS["bell"](np.random.default_rng(0)), range(2, 6)).k in range(2, 6)


@pytest.mark.parametrize("k", [range(0), range(5), range(-2, 3), range(11, 20)])
def test_a_range_that_cannot_be_met_is_refused(k):
    with pytest.raises(ValueError, match="k is"):
        km.cluster(np.arange(10.0), k)


def test_a_range_above_the_distinct_rows_warns():
    with pytest.warns(UserWarning, match="too few distinct rows"):
        assert km.cluster(np.repeat([0.0, 1.0], 10), range(4, 8)).k == 2


@pytest.mark.parametrize("n_rows", [100, 50_000])
def test_a_bad_value_is_named_by_its_row_in_the_data(n_rows):
    rows = np.random.default_rng(0).normal(size=(n_rows, 2))
    rows[n_rows // 2 + 1 :: 2, 1] = np.nan
    with pytest.raises(ValueError, match=f"row {n_rows // 2 + 1}, column 1 is NaN"):
        km.cluster(rows)


@pytest.mark.parametrize("k", [1, 5])
def test_finds_a_rare_group_that_the_sample_misses(k):
    rows, _ = blobs([300_000 // k] * k, 4)
    rows[:40] = np.random.default_rng(0).normal(40, 1, (40, 4))
    model = km.cluster(rows)
    assert (model.k, model.sizes[-1]) == (k + 1, 40)


@pytest.mark.parametrize("size", [200, 20_000])
def test_a_wild_row_does_not_take_a_real_clusters_centre(size):
    rows, truth = blobs([size] * 3)
    model = km.cluster(np.vstack([rows, [1e9, 1e9]]))
    assert same_partition(model.labels[:-1], truth)
    assert max(model.k_scores, key=model.k_scores.get) == model.k


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_sparse_topics(metric):
    rng = np.random.default_rng(0)
    truth = rng.integers(6, size=900)
    own = truth[:, None] * 100 + rng.integers(100, size=(900, 20))
    words = np.hstack([own, rng.integers(20_000, size=(900, 20))])
    rows = sp.csr_array((np.ones(words.size), (np.arange(900).repeat(40), words.ravel())))
    assert same_partition(km.cluster(rows, metric=metric).labels, truth)


def test_the_cosine_sees_only_directions():
    rng = np.random.default_rng(0)
    truth = rng.integers(4, size=600)
    rows = (np.eye(4)[truth] + rng.normal(0, 0.08, (600, 4))) * rng.lognormal(0, 2, (600, 1))
    model = km.cluster(np.vstack([rows, np.zeros((100, 4))]), metric="cosine")
    assert model.k == 4
    assert same_partition(model.labels[:600], truth)


@pytest.mark.parametrize("k", [2, 4, 9])
def test_groups_in_a_table_of_categories(k):
    assert km.cluster(latent_table(k, 150 * k, seed=k)[0]).k == k


@pytest.mark.parametrize("n_rows", [60, 500, 20_000])
@pytest.mark.parametrize("seed", range(3))
def test_independent_columns_are_one_cluster(n_rows, seed):
    rng = np.random.default_rng(seed)
    table = latent_table(1, n_rows, seed, n_columns=4, loyalty=0.3)[0] | {
        "flag": rng.random(n_rows) < 0.3,
        "shop": np.char.add("s", rng.zipf(1.5, n_rows).astype(str)),
        "age": rng.integers(18, 80, n_rows),
        "visits": rng.poisson(3, n_rows),
        "spend": rng.lognormal(size=n_rows),
    }
    assert km.cluster(table).k == 1


def test_a_number_with_groups_of_its_own_among_independent_columns():
    rows, truth = blobs([200] * 2, 1, gap=12)
    table = {"size": rows[:, 0], "colour": np.random.default_rng(0).choice(list("rgbyk"), 400)}
    assert same_partition(km.cluster(table).labels, truth)


def test_a_table_of_one_column_of_categories():
    assert km.cluster({"colour": ["red", "green", "blue"] * 30}).k == 3


def test_column_order_and_category_names_change_nothing():
    table, _ = latent_table(5, 400, seed=0, loyalty=0.45)
    names = dict(zip("uvwxyz", "fedcba", strict=True))
    changed = {name: [names[cell] for cell in table[name]] for name in reversed(table)}
    assert same_partition(km.cluster(table).labels, km.cluster(changed).labels)


@pytest.mark.parametrize("columns", [1, 3])
def test_evenly_spread_numbers_in_a_table_are_one_cluster(columns):
    rows = np.random.default_rng(0).random((columns, 5000))
    assert km.cluster(dict(enumerate(rows))).k == 1


def test_dask_and_mapped_rows(tmp_path):
    da = pytest.importorskip("dask.array")
    rows, _ = blobs([8000] * 4, 3)
    rows[:20] += 60
    np.save(tmp_path / "rows.npy", rows)
    expected = km.cluster(rows)
    for data in (np.load(tmp_path / "rows.npy", mmap_mode="r"), da.from_array(rows, (9000, 3))):
        model = km.cluster(data)
        assert model.k_scores == expected.k_scores
        assert np.array_equal(np.asarray(model.labels), expected.labels)
        assert np.array_equal(np.asarray(model.outliers(data)), expected.outliers(rows))
