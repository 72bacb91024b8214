"""A column counts by what it says about the others, or by groups of its own."""

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

import kmeans_ext as km
from kmeans_ext._tables import encode, relations
from table_samples import variance_shares

NOISE = {
    "coin": lambda rng, n: rng.choice(["heads", "tails"], n),
    "bit": lambda rng, n: rng.integers(2, size=n),
    "die": lambda rng, n: rng.integers(6, size=n),
    "normal": lambda rng, n: rng.normal(size=n),
    "shop": lambda rng, n: rng.integers(40, size=n).astype(str).astype(object) + " street",
    "clock": lambda rng, n: [
        f"{minute // 60}:{minute % 60:02d}" for minute in rng.integers(1440, size=n)
    ],
    "embedding": lambda rng, n: rng.normal(size=(n, 64)),
}


def shoppers(n_rows=250):
    """Five groups in the shape of an X, so that income and score are uncorrelated."""
    rng = np.random.default_rng(0)
    centers = np.array([[25, 20, 45], [25, 80, 25], [55, 50, 42], [85, 20, 41], [85, 80, 33]])
    rows = rng.normal(centers[rng.integers(5, size=n_rows)], [8, 9, 9]).round()
    return dict(zip(["income", "score", "age"], rows.T, strict=True))


@pytest.mark.parametrize("noise", NOISE)
def test_an_unrelated_column_changes_no_segment(noise):
    table = shoppers()
    expected = km.cluster(table, 5).labels
    for seed in range(1, 4):
        noisy = table | {"noise": NOISE[noise](np.random.default_rng(seed), 250)}
        assert variance_shares(noisy)["noise"] < 0.02
        assert adjusted_rand_score(expected, km.cluster(noisy, 5).labels) > 0.97


def test_a_coin_does_not_change_k():
    table = shoppers()
    noisy = table | {"coin": NOISE["coin"](np.random.default_rng(1), 250)}
    assert km.cluster(noisy).k == km.cluster(table).k


def test_a_weight_vouches_for_an_unrelated_column():
    table = shoppers() | {"coin": NOISE["coin"](np.random.default_rng(1), 250)}
    labels = km.cluster(table, 2, encoder=km.Encoder(column_weights={"coin": 10})).labels
    assert adjusted_rand_score(table["coin"], labels) == 1


@pytest.mark.parametrize(
    "relation", [np.square, lambda x: np.cos(6 * x), lambda x: np.abs(x) > 0.5]
)
def test_a_curved_relation_counts_like_a_straight_one(relation):
    x, u, z, *noise = np.random.default_rng(0).uniform(-1, 1, (5, 1000))
    y = relation(x) if relation(x).dtype == bool else relation(x) + noise[0] / 8
    shares = variance_shares({"x": x, "y": y, "u": u, "v": u + noise[1] / 4, "z": z})
    assert 0.4 < shares["x"] / shares["u"] < 2.5
    assert shares["z"] < 0.01


@pytest.mark.parametrize("shares", [[0.5, 0.5], [0.93, 0.07], [1 / 12] * 12])
def test_groups_of_its_own_earn_a_column_its_weight(shares):
    rng = np.random.default_rng(1)
    own = rng.normal(20 * rng.choice(len(shares), 500, p=shares))
    assert variance_shares(shoppers(500) | {"own": own})["own"] > 0.07


def test_with_no_relation_all_columns_count_alike():
    for seed in range(5):
        shares = variance_shares(dict(enumerate(np.random.default_rng(seed).normal(size=(6, 400)))))
        assert max(shares.values()) < 2 * min(shares.values())


@pytest.mark.parametrize("rate", [0.7, 2, 6])
def test_rounding_earns_no_weight(rate):
    rng = np.random.default_rng(0)
    size = rng.lognormal(0, 1, 4000)
    orders = 1 + rng.poisson(rate * size)
    table = {"spend": size * rng.lognormal(5, 0.5, 4000), "days": rng.exponential(90 / size)}
    whole, jittered = (
        variance_shares(table | {"orders": cells})["orders"]
        for cells in (orders, orders + rng.uniform(-0.5, 0.5, 4000))
    )
    assert whole == pytest.approx(jittered, abs=0.05)


def test_a_few_telling_columns_among_hundreds():
    rng = np.random.default_rng(0)
    groups, rows = rng.integers(3, size=400), rng.normal(size=(300, 400))
    rows[50::50] += 2 * groups
    assert adjusted_rand_score(groups, km.cluster(dict(enumerate(rows)), 3).labels) > 0.85


def test_pairs_of_columns_grow_no_faster_than_the_table(monkeypatch):
    cells = []

    class Counting:
        def __init__(self, sample, _, measures):
            cells.append(len(sample.weights) * measures[0].size)
            self.compare = lambda *_: None

    monkeypatch.setattr(relations, "Comparer", Counting)
    for n_columns in 100, 1000:
        km.Encoder().fit(np.random.default_rng(0).integers(9, size=(2000, n_columns)))
    assert cells[1] < 10 * cells[0]


def test_the_k_search_sees_what_the_fit_read():
    table = shoppers() | {"coin": NOISE["coin"](np.random.default_rng(1), 250)}
    table["age"][3] = np.nan
    encoded, expected = encode(table, None, None, None), table["age"][[1, 3]]
    table.clear()
    *_, age, coin = encoded.columns(np.array([1, 3]))
    np.testing.assert_array_equal(age.cells, expected)
    assert (age.kind, age.span, age.relevance) == ("number", slice(2, 3), 1)
    assert (coin.kind, coin.cells.dtype, coin.relevance < 0.05) == ("category", np.int32, True)
