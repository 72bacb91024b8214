"""The Encoder's options and promises."""

import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kmeans_ext._tables import Encoder, fitting
from table_samples import assert_same_geometry, customers, encode, gaps, read_columns, rewritten

TABLE, GROUPS = customers()
FITTED = Encoder().fit(TABLE)
POINTS = FITTED.transform(TABLE)


def test_spans_tile_the_points():
    assert (POINTS.dtype, POINTS.flags.c_contiguous) == (np.float32, True)
    assert list(FITTED.spans) == list(TABLE)[1:]
    places = np.arange(POINTS.shape[1])
    np.testing.assert_array_equal(np.hstack([places[s] for s in FITTED.spans.values()]), places)
    row = TABLE["city"].index("Oslo")
    assert (POINTS[row, FITTED.spans["city"]] == FITTED.coordinates("city")["Oslo"]).all()


@pytest.mark.parametrize(
    "change", [(1000.0).__mul__, (1e-200).__mul__, (1e200).__mul__, (1e9).__add__]
)
def test_units_do_not_matter(change):
    assert_same_geometry(encode(rewritten(TABLE, "spend", change)), POINTS)


def test_names_and_column_order_do_not_matter():
    table = {**TABLE, "shop": [f"s{row * row % 53}" for row in range(120)]}
    renamed = rewritten(
        rewritten(table, "shop", lambda s: "t" + s[::-1]), "plan", lambda s: s[::-1]
    )
    assert_same_geometry(encode(dict(reversed(renamed.items()))), encode(table))


def test_row_order_does_not_matter():
    assert_same_geometry(encode({n: cells[::-1] for n, cells in TABLE.items()})[::-1], POINTS)


def test_new_rows_are_matched_by_name():
    table = {"extra": [[1]] * 120, **dict(reversed(TABLE.items()))}
    del table["id"]
    np.testing.assert_array_equal(FITTED.transform(table), POINTS)
    del table["plan"]
    with pytest.raises(ValueError, match="column 'plan'"):
        FITTED.transform(table)


def test_an_unseen_category_is_a_blank():
    unseen, blank = ({**TABLE, "city": [city] * 9 + TABLE["city"][9:]} for city in ("Lima", None))
    np.testing.assert_array_equal(FITTED.transform(unseen), FITTED.transform(blank))


@pytest.mark.parametrize("cells", [[1.0, 2.0, np.nan], ["1", "2.0", ""], pd.Categorical([1, 2, 9])])
def test_coded_categories_match_in_any_type(cells):
    encoder = Encoder(categorical=["x"]).fit({"x": [1, 2, 3, 1]})
    expected = encoder.transform({"x": [1, 2, None]})
    np.testing.assert_array_equal(encoder.transform({"x": cells}), expected)
    assert list(encoder.coordinates("x")) == [1, 2, 3]


@pytest.mark.parametrize(
    ("name", "cells", "reason"),
    [
        ("x", range(120), "identifier"),
        ("x", range(120, 0, -1), "identifier"),
        ("x", [None, *range(2, 121)], "identifier"),
        ("x", ["name 1", *(f"name {row}" for row in range(1, 120))], "identifier"),
        ("CustomerID", range(5000, 5360, 3), "identifier"),
        ("shop_id", [7, 8] * 60, None),
        ("paid", range(5000, 5360, 3), None),
        ("year", range(1990, 2110), None),
        ("x", [7] * 119 + [None], "constant"),
        ("x", ["a", " A"] * 60, "constant"),
        ("x", ["yes", None] * 60, None),
        ("x", [None] * 120, "all blank"),
        ("x", [""] * 120, "all blank"),
    ],
)
def test_what_is_left_out(name, cells, reason):
    encoder = Encoder().fit({**TABLE, name: cells})
    assert encoder.left_out.get(name) == reason
    assert (name in encoder.spans) == (reason is None)


def test_identifiers_stay_when_short_alone_or_asked_for():
    assert "id" in Encoder().fit({name: cells[:8] for name, cells in TABLE.items()}).spans
    assert "id" in Encoder(categorical="id").fit(TABLE).spans
    points = encode({"id": TABLE["id"], "same": [1] * 120})
    assert len(np.unique(points, axis=0)) == 120


@pytest.mark.parametrize("table", [{"a": ["x"], "b": [1.5]}, {"a": ["x"] * 3}, {"a": [None] * 2}])
def test_with_nothing_to_go_by_all_rows_are_one_point(table):
    np.testing.assert_array_equal(encode(table), np.zeros((len(table["a"]), 1)))


def test_dims_limits_each_category_column():
    encoder = Encoder(dims=1).fit(TABLE)
    assert encoder.width == len(encoder.spans)
    assert encoder.coordinates("city")["Oslo"] == FITTED.coordinates("city")["Oslo"][0]


def test_unscaled_numbers_are_exact():
    spend = np.array(TABLE["spend"], float)
    encoder = Encoder(scale=False)
    placed = encoder.fit_transform(TABLE)[:, encoder.spans["spend"].start]
    np.testing.assert_array_equal(placed[~np.isnan(spend)], spend[~np.isnan(spend)])
    assert np.abs(placed - (800 + 900 * GROUPS))[np.isnan(spend)].max() < 300


def test_column_weights_multiply_coordinates():
    expected = POINTS.copy()
    expected[:, FITTED.spans["city"]] *= 2
    expected[:, FITTED.spans["spend"]] /= 4
    weighted = encode(TABLE, column_weights={"city": 2, "spend": 0.25})
    np.testing.assert_array_equal(weighted, expected)


def test_ignored_columns_have_no_say():
    expected = encode({name: cells for name, cells in TABLE.items() if name != "city"})
    for encoder in (Encoder(ignore="city"), Encoder(column_weights={"city": 0})):
        np.testing.assert_array_equal(encoder.fit_transform(TABLE), expected)
        assert encoder.left_out["city"] == "ignored"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"categorical": ["town"]}, "categorical names column 'town'"),
        ({"ignore": ["town"]}, "ignore names column 'town'"),
        ({"column_weights": {"town": 1}}, "column_weights names column 'town'"),
        ({"column_weights": {"city": -1}}, "weight of column 'city'"),
        ({"column_weights": {"city": np.nan}}, "weight of column 'city'"),
        ({"column_weights": [1]}, "must map"),
        ({"ignore": list(TABLE)}, "all are ignored"),
        ({"dims": 0}, "at least 1"),
        ({"dims": 1.5}, "whole number"),
        ({"scale": "no"}, "True or False"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        encode(TABLE, **options)


@pytest.mark.parametrize(
    ("column", "message"), [("spend", "holds numbers"), ("id", "identifier"), ("town", "no column")]
)
def test_coordinates_of_other_columns(column, message):
    with pytest.raises(ValueError, match=message):
        FITTED.coordinates(column)


def test_an_unfitted_encoder_says_so():
    assert not Encoder().fitted
    assert repr(Encoder(dims=2)) == "Encoder(dims=2)"
    with pytest.raises(ValueError, match="not fitted"):
        Encoder().transform(TABLE)


def test_integer_weights_act_like_repeated_rows():
    frame = pd.DataFrame(TABLE).drop(columns="id")
    weights = np.random.default_rng(0).integers(4, size=120)
    repeated = Encoder().fit(frame.loc[frame.index.repeat(weights)])
    assert_same_geometry(Encoder().fit_transform(frame, weights), repeated.transform(frame))


def test_rows_without_weight_have_no_say():
    odd = {"city": "Lima", "spend": "oops", "visits": 1e12}
    table = {name: [*cells, odd.get(name, cells[0])] for name, cells in TABLE.items()}
    encoder = Encoder().fit(table, [1] * 120 + [0])
    assert_same_geometry(encoder.transform(TABLE), POINTS)
    assert "Lima" not in encoder.coordinates("city")


def test_weights_may_be_shares():
    assert_same_geometry(Encoder().fit_transform(TABLE, np.full(120, 1 / 120)), POINTS)


@pytest.mark.parametrize("weights", [[1], [-1] * 120, [np.nan] * 120, [np.inf] * 120, [0] * 120])
def test_bad_weights(weights):
    with pytest.raises(ValueError, match="weight"):
        Encoder().fit(TABLE, weights)


def test_read_gives_the_users_own_values():
    read = {column.name: (column, values) for column, values in read_columns(FITTED, TABLE)}
    city, codes = read["city"]
    assert [city.vocabulary.labels[code] if code >= 0 else None for code in codes] == TABLE["city"]
    np.testing.assert_array_equal(read["spend"][1], np.array(TABLE["spend"], float))
    for name in ("joined", "stay"):
        column, values = read[name]
        filled = values[~np.isnan(values)]
        assert list(map(column.format, filled)) == [str(cell) for cell in TABLE[name] if cell]
    shown = [read["spend"][0].format(value) for value in (0.123456, 1999.2, 1234567.8)]
    assert shown == ["0.1235", "1999", "1,234,568"]


def test_a_pickle_works_and_holds_no_rows():
    saved = pickle.dumps(FITTED)
    np.testing.assert_array_equal(pickle.loads(saved).transform(TABLE), POINTS)
    assert b"C000" not in saved
    short, long = (len(pickle.dumps(Encoder().fit(customers(n)[0]))) for n in (1000, 5000))
    assert long < 1.05 * short


def long_table(n_rows, n_shops):
    rng = np.random.default_rng(0)
    shops = rng.permutation(n_rows) % n_shops
    x = rng.normal(shops % 3)
    return pd.DataFrame({"shop": pd.Categorical(shops), "x": x, "y": x**2, "sign": x > 0})


def test_threads_change_nothing():
    table = long_table(60_000, 50)
    expected = Encoder().fit_transform(table, threads=1)
    for threads in (2, 7):
        encoder = Encoder()
        np.testing.assert_array_equal(encoder.fit_transform(table, threads=threads), expected)
    with ThreadPoolExecutor(4) as pool:
        for points in pool.map(encoder.transform, [table] * 4):
            np.testing.assert_array_equal(points, expected)


@pytest.mark.parametrize("weights", [None, np.arange(40_000) % 5])
def test_a_sample_stands_for_a_long_table(monkeypatch, weights):
    table = long_table(40_000, 6).assign(rare=[1.0] + [0.0] * 39_999).iloc[::-1]
    expected = gaps(Encoder().fit_transform(table, weights)[:100])
    monkeypatch.setattr(fitting, "ENOUGH_ROWS", 10_000)
    sampled = gaps(Encoder().fit_transform(table, weights)[:100])
    assert np.abs(sampled - expected).mean() < 0.05 * expected.mean()


def test_many_categories_take_linear_memory_and_stay_apart():
    table, encoder = long_table(200_000, 100_000), Encoder()
    tracemalloc.start()
    points = encoder.fit_transform(table)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 150e6
    assert points.shape[1] <= 15
    assert len({row.tobytes() for row in encoder.coordinates("shop").values()}) == 100_000


def test_limits_are_refused(monkeypatch):
    with pytest.raises(ValueError, match="rows; the limit is"):
        encode({"x": np.broadcast_to(0.0, 2**31)})
    monkeypatch.setattr("kmeans_ext._tables.cells.MAX_CATEGORIES", 2)
    with pytest.raises(ValueError, match="column 'city' has 3 categories; the limit is 2"):
        encode({"city": ["a", "b", "c"]})


COLUMNS = [
    st.floats(-1e290, 1e290),
    st.integers(-3, 3),
    st.booleans(),
    st.text("abAB é", max_size=2),
    st.dates(),
    st.timedeltas(),
    st.times(),
    st.lists(st.sampled_from("abc"), max_size=3),
    st.lists(st.floats(-1e290, 1e290), min_size=2, max_size=2),
    st.sampled_from(["low", "medium", "high", "don't know"]),
]


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.data())
def test_any_small_table_gives_finite_repeatable_points(data):
    n_rows = data.draw(st.integers(1, 20))

    def column(cells):
        return data.draw(st.lists(cells, min_size=n_rows, max_size=n_rows))

    kinds = data.draw(st.lists(st.sampled_from(COLUMNS), min_size=1, max_size=4))
    table = {name: column(kind | st.none()) for name, kind in enumerate(kinds)}
    weights = [1, *column(st.sampled_from([0, 1e-200, 0.5, 1, 3, 1e100]))[1:]]
    encoder = Encoder().fit(table, weights)
    counted = {
        name: [c for c, w in zip(cells, weights, strict=True) if w] for name, cells in table.items()
    }
    points = encoder.transform(counted)
    assert np.isfinite(points).all()
    np.testing.assert_array_equal(
        Encoder.from_state(*encoder.to_state()).transform(counted), points
    )
    np.testing.assert_array_equal(encode(table), Encoder().fit(table).transform(table))
