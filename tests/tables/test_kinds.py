"""Places, tags, vectors and rating scales, and `kinds=`."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics.pairwise import haversine_distances

import kmeans_ext as km
from table_samples import (
    FORMS,
    assert_same_geometry,
    customers,
    encode,
    gaps,
    kinds_of,
    listeners,
    read,
    rewritten,
    variance_shares,
)

TABLE, GROUPS = listeners()
FITTED = km.Encoder().fit(TABLE)
POINTS = FITTED.transform(TABLE)


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_the_same_kinds(form):
    holed = {name: [None if row % 9 == at else cell for row, cell in enumerate(cells)]
             for at, (name, cells) in enumerate(TABLE.items())}  # fmt: skip
    table = FORMS[form](holed)
    assert list(kinds_of(table).values()) == [
        *("tags", "vector", "latitude", "longitude", "time of day", "ordered", "date", "category")
    ]
    np.testing.assert_array_equal(encode(table), encode(holed))
    for row in range(9):
        alone = FORMS[form]({name: cells[row : row + 1] for name, cells in holed.items()})
        np.testing.assert_array_equal(FITTED.transform(alone)[0], FITTED.transform(holed)[row])
    assert FITTED.transform({name: [] for name in TABLE}).shape == (0, FITTED.width)


def test_row_order_column_order_and_weights():
    frame = pd.DataFrame(TABLE).drop(columns="genres")  # among tags, row order breaks ties
    assert_same_geometry(encode(frame.iloc[::-1, ::-1])[::-1], encode(frame))
    weights = np.random.default_rng(1).integers(3, size=150)
    repeated = km.Encoder().fit(frame.loc[frame.index.repeat(weights)])
    assert_same_geometry(km.Encoder().fit_transform(frame, weights), repeated.transform(frame))


def towns(places, spread, names=("latitude", "longitude")):
    rng = np.random.default_rng(0)
    groups = rng.integers(len(places), size=400)
    latitudes, longitudes = rng.normal(np.array(places, float)[groups], spread).T
    return dict(zip(names, (latitudes, (longitudes + 180) % 360 - 180), strict=True)), groups


@pytest.mark.parametrize(
    "places",
    [
        [[45, 2 * step] for step in range(6)],
        [[-17, 180], [-17, 176], [-17, -176], [-21, 180]],
        [[89.5, 0], [80, 90], [80, -90], [70, 0]],
    ],
)
def test_towns_are_found_anywhere_on_the_globe(places):
    table, groups = towns(places, 0.1)
    assert adjusted_rand_score(groups, km.cluster(table, len(places)).labels) == 1


def test_distances_are_those_on_the_globe():
    table, _ = towns([[60, 179], [62, -175], [58, 170]], 1)
    arcs = haversine_distances(np.radians(np.column_stack(list(table.values()))))
    between = gaps(encode(table))
    np.testing.assert_allclose(between / between.max(), arcs / arcs.max(), atol=2e-3)


@pytest.mark.parametrize(
    "names",
    [("lat", "lng"), ("Lat", "Long"), ("pickup_latitude", "pickup_longitude"),
     ("LATITUDE (deg)", "LONGITUDE (deg)"), ("lat_1", "lon_1"), ("STARTLAT", "STARTLON"),
     ("startLat", "startLon")],
)  # fmt: skip
def test_names_of_places(names):
    table, _ = towns([[45, 0], [46, 3]], 0.1, names)
    assert kinds_of(dict(reversed(table.items()))) == {names[0]: "latitude", names[1]: "longitude"}


def test_what_is_no_place():
    table, _ = towns([[45, 0], [46, 3]], 0.1, ("lat", "lon"))
    for other, options in [
        ({"lat": table["lat"] * 1e6, "lon": table["lon"] * 1e6}, {}),
        ({"start_lat": table["lat"], "end_lon": table["lon"]}, {}),
        (table, {"scale": False}),
        (table, {"kinds": {"lat": "number"}}),
    ]:
        assert set(kinds_of(other, **options).values()) == {"number"}
    told = encode({"y": table["lat"], "x": table["lon"]}, kinds={"x": "longitude", "y": "latitude"})
    np.testing.assert_array_equal(told, encode(table))
    table["lat"][5] = 401
    with pytest.raises(ValueError, match="column 'lat', row 5: 401 is no latitude"):
        encode(table)


def test_a_few_wrong_places_do_not_shrink_a_city():
    table, groups = towns([[40.7, -74], [40.8, -73.9]], 0.01)
    table["latitude"][:3] = table["longitude"][:3] = 0
    table["fare"] = np.random.default_rng(1).normal(groups, 2)
    assert adjusted_rand_score(groups[3:], km.cluster(table, 3).labels[3:]) == 1


@pytest.mark.parametrize(
    "write",
    [",".join, ", ".join, "|".join, " ; ".join, list, tuple, set, np.array, str, json.dumps,
     lambda tags: ";".join(reversed(tags * 2)).upper() + ";"],
)  # fmt: skip
def test_tags_in_any_spelling(write):
    table = rewritten(TABLE, "genres", lambda cell: write(cell.split(";")))
    assert_same_geometry(encode(table), POINTS)
    assert adjusted_rand_score(GROUPS, km.cluster({"genres": table["genres"]}, 3).labels) == 1


def test_rows_that_share_tags_are_close():
    encoder = km.Encoder().fit({"genres": TABLE["genres"]})
    rows = ["jazz;soul", "soul;jazz;polka", "jazz;soul;funk", "jazz;rock", "pop;rock"]
    between = gaps(encoder.transform({"genres": rows}))[0]
    assert between[1] == 0 < between[2] < between[3] < between[4]


@pytest.mark.parametrize("write", [lambda items: ",".join(f"t{item}" for item in items), list])
def test_hundreds_of_tags(write):
    rng = np.random.default_rng(0)
    groups = rng.integers(5, size=1000)
    cells = [write(60 * group + rng.choice(60, rng.integers(4, 9))) for group in groups]
    model = km.cluster({"basket": cells}, 5)
    assert model.encoder.width <= 24
    assert adjusted_rand_score(groups, model.labels) > 0.95


@pytest.mark.parametrize(
    "cells",
    [
        ["Portland, OR", "Salem, OR", "Portland, ME", "Austin, TX"],
        ["Yes, always", "Yes, on request", "No, never"],
        ["$0 - $24,999", "$25,000 - $49,999", "$50,000 - $99,999"],
        ["[0, 10)", "[10, 20)", "[20, 30)"],
        ["[0-10]", "[10-20]", "[20-30]"],
        ["Oslo"] * 50 + ["Lima"] * 50 + ["Oslo, Lima"],
    ],
)
def test_a_comma_makes_no_tags(cells):
    assert read(cells * 3)[0].kind == "category"


@pytest.mark.parametrize(
    "column",
    [
        np.array(TABLE["taste"]),
        list(map(np.array, TABLE["taste"])),
        pl.Series(np.array(TABLE["taste"])),
        list(map(str, TABLE["taste"])),
        [str(np.array(vector)) for vector in TABLE["taste"]],
    ],
)
def test_vectors_in_any_form(column):
    np.testing.assert_array_equal(encode({**TABLE, "taste": column}), POINTS)


def test_a_vector_is_one_column_at_one_scale():
    rng = np.random.default_rng(0)
    groups = rng.integers(3, size=300)
    vectors = rng.normal(rng.normal(size=(3, 384))[groups], 2).astype(np.float32)
    table = {"embedding": list(vectors), "age": rng.normal(3 * (groups > 0))}
    model = km.cluster(table, 3)
    assert adjusted_rand_score(groups, model.labels) > 0.98
    between = gaps(model.encoder.transform(table)[:40, model.encoder.spans["embedding"]])
    np.testing.assert_allclose(
        between / between[0, 1], gaps(vectors[:40]) / gaps(vectors[:2])[0, 1], 1e-4
    )


def test_an_embedding_with_no_relation_counts_for_its_own_structure():
    rng = np.random.default_rng(0)
    table, _ = customers(300)
    topics = rng.normal(size=(300, 4)) @ rng.normal(size=(4, 32))
    assert variance_shares(table | {"embedding": topics})["embedding"] > 0.1


@pytest.mark.parametrize(
    ("cell", "problem"), [([1.5], "has 1 numbers"), ([np.inf] * 12, "is infinite")]
)
def test_an_odd_vector_is_named(cell, problem):
    table = {**TABLE, "taste": [*TABLE["taste"][:7], cell, *TABLE["taste"][8:]]}
    for use in encode, FITTED.transform:
        with pytest.raises(ValueError, match=f"column 'taste', row 7 {problem}"):
            use(table)


@pytest.mark.parametrize(
    "scale",
    [
        "Strongly disagree/Disagree/Neither agree nor disagree/Agree/Strongly agree",
        "Disagree strongly/Somewhat disagree/Slightly disagree/Slightly agree/Agree strongly",
        "Very dissatisfied/Dissatisfied/Neutral/Satisfied/Very satisfied",
        "very_unlikely/unlikely/likely/very_likely",
        "Not at all important/Slightly important/Moderately important/Important/Very important",
        "Not at all/Not very useful/Somewhat useful/Extremely useful",
        "No, not rude at all/Yes, somewhat rude/Yes, very rude",
        "Never/Rarely/Sometimes/Often/Always",
        "Never/Once in a while/About half the time/Usually/Always",
        "Never/Monthly/Weekly/Daily",
        "Terrible/Very poor/Poor/Fair/Good/Very good/Excellent",
        "Poor/Average/Excellent",
        "Very low/Low/Medium/High/Very high",
        "Low risk/Medium risk/High risk",
        "Much worse/Worse/About the same/Better/Much better",
        "Very difficult/Difficult/Neither easy nor difficult/Easy/Very easy",
        "Strongly oppose/Oppose/Support/Strongly support",
        "None/Mild/Moderate/Severe",
        "Definitely not/Probably not/Probably/Definitely",
        "XS/S/M/L/XL",
        "1 - Very poor/2/3/4/5 - Very good",
        "1 = Disagree/2 = Neutral/3 = Agree",
    ],
)
def test_rating_scales_keep_their_order(scale):
    levels = scale.split("/")
    cells = np.random.default_rng(0).choice([*levels, "Don't know"], 200)
    for column in cells, pd.Categorical(cells):
        coordinates = km.Encoder().fit({"x": column}).coordinates("x")
        assert list(coordinates) == levels
        assert (np.diff(np.ravel(list(coordinates.values()))) > 0).all()
    assert read(cells, categorical="x")[0].kind == "category"


@pytest.mark.parametrize(
    "cells",
    ["Yes/No/Not sure", "active/inactive/pending", "1 - Sales/2 - HR/3 - IT", "good/red/very good",
     "normal/fixed/reversible"],
)  # fmt: skip
def test_other_words_are_no_scale(cells):
    assert read(cells.split("/") * 5)[0].kind == "category"


def test_an_answer_that_the_fit_never_saw_takes_the_nearest_step():
    encoder = km.Encoder().fit({"x": ["Disagree", "Neutral", "Agree"] * 9})
    new, seen = ({"x": [f"{word} agree", f"{word} disagree"] * 20} for word in ("Strongly", ""))
    np.testing.assert_array_equal(encoder.transform(new), encoder.transform(seen))


def test_a_list_gives_any_order():
    metals = ["Bronze", "Silver", "Gold", "Platinum"]
    column, codes = read(["gold", "BRONZE", None, "unknown", "Silver"], kinds={"x": metals})
    assert (column.kind, codes.tolist()) == ("ordered", [2, 0, -1, -1, 1])
    assert (np.diff(column.coordinates[1:, 0]) > 0).all()
    with pytest.raises(ValueError, match="column 'x', row 1: 'Tin' is not in the column's list"):
        read(["gold", "Tin"], kinds={"x": metals})


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("zip", range(100, 130), "number"),
        ("x", [1, 2, 3] * 10, "category"),
        ("x", [0, 1] * 15, "Category"),
        ("x", ["a;b", "c;d", "e"] * 10, "tags"),
        ("x", [[1, 2], [3, 4], [1, 3]] * 10, "tags"),
        ("x", ["00:20", "14:10"] * 15, "duration"),
        ("x", [20190613, 20200101] * 15, "date"),
        ("x", ["a", "b"] * 15, "identifier"),
        ("x", ["a", "b"] * 15, "free text"),
    ],
)
def test_a_kinds_name_overrules_the_reading(name, cells, kind):
    table = {name: cells, "other": np.arange(30) / 7}
    assert kinds_of(table)[name] != kind.lower() == kinds_of(table, kinds={name: kind})[name]


def test_exact_categories_keep_their_case():
    assert read(["m", "M", "m"], kinds={"x": "exact category"})[1].tolist() == [0, 1, 0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kinds": ["gene"]}, "kinds must map"),
        ({"kinds": {"gene": "colour"}}, "must be one of 'bool', 'category'"),
        ({"kinds": {"gene": {"a", "b"}}}, "must be one of"),
        ({"kinds": {"gene": ["a", "a"]}}, "no blank or repeat"),
        ({"kinds": {"since": "%d/%Q"}}, "no format that strptime reads"),
        ({"kinds": {"town": "number"}}, "kinds names column 'town'"),
        ({"kinds": {"gene": "tags"}, "categorical": "gene"}, "two kinds"),
        ({"kinds": {"lat": "latitude"}}, "give both"),
        ({"kinds": {"gene": "ordered"}}, "order of column 'gene' is not known"),
        ({"kinds": {"gene": "number"}}, r"column 'gene', row \d+: .* is not a number"),
        ({"kinds": {"gene": "vector"}}, "is not a list of numbers"),
    ],
)
def test_bad_kinds(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        encode(TABLE, **options)


def test_printing_shows_the_reading():
    table = {**TABLE, "id": range(150), "lat": [None] * 30 + TABLE["lat"][30:]}
    table["coin"] = np.random.default_rng(1).choice(["heads", "tails"], 150)
    encoder = km.Encoder().fit(table)
    lines = {line.split()[0]: line.split()[1:] for line in str(encoder).splitlines()[2:]}
    assert lines["id"] == ["left", "out", "identifier"]
    assert lines["lat"][:2] == ["latitude", "20%"]
    assert lines["since"] == [
        "date",
        "0%",
        f"{variance_shares(table)['since']:.0%}",
        "day",
        "first",
    ]
    assert "unrelated" in lines["coin"]
    wide = km.Encoder().fit(np.random.default_rng(0).normal(size=(9, 60)))
    assert len(repr(wide).splitlines()) < 50 < len(str(wide).splitlines())
