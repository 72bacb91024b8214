"""New rows: one alone, or a batch that is coded differently."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import kmeans_ext as km
from table_samples import customers, listeners, rewritten

TABLE = customers(300)[0] | listeners(300)[0]
MODEL = km.cluster(TABLE, 3)


@pytest.mark.parametrize(
    "row_of",
    [
        lambda frame, row: frame.iloc[row],
        lambda frame, row: frame.iloc[row].to_dict(),
        lambda frame, row: list(frame.itertuples())[row],
        lambda frame, row: frame.to_records()[row],
        lambda frame, row: pl.DataFrame(TABLE).row(row, named=True),
    ],
)
def test_one_row_gets_its_label(row_of):
    frame = pd.DataFrame(TABLE)
    for row in range(8):
        assert MODEL.predict(row_of(frame, row)).tolist() == [MODEL.labels[row]]


@pytest.mark.parametrize("columns", [["spend", "visits"], ["spend"], ["city"]])
def test_one_row_of_a_narrow_frame(columns):
    frame = pd.DataFrame(TABLE)[columns]
    model = km.cluster(frame, 3)
    assert model.predict(frame.iloc[5]).tolist() == [model.labels[5]]
    assert model.summary(frame.iloc[5]).sizes[model.labels[5]] == 1
    if len(columns) == 1:
        np.testing.assert_array_equal(model.predict(frame[columns[0]]), model.labels)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("member", lambda truth: "Y" if truth else "N"),
        ("plan", lambda plan: plan.replace("pro", "premium")),
        ("happy", len),
        ("genres", lambda cell: cell.replace(";", "/")),
    ],
)
def test_a_recoded_column_is_refused(name, write):
    with pytest.raises(ValueError, match=f"column '{name}' has values that the fit never saw"):
        MODEL.predict(rewritten(TABLE, name, write))


def test_a_few_new_values_stay_blanks():
    for n_rows, n_new in (1, 1), (5, 5), (300, 30):
        rows = {name: cells[:n_rows] for name, cells in TABLE.items()}
        new, blank = (
            rows | {"city": [city] * n_new + rows["city"][n_new:]} for city in ("Lima", None)
        )
        np.testing.assert_array_equal(MODEL.distances(new), MODEL.distances(blank))


def test_a_long_tail_of_categories_is_expected_to_go_on():
    rng = np.random.default_rng(0)
    old, new = ({"shop": np.char.add("s", rng.zipf(1.15, 400).astype(str))} for _ in range(2))
    assert np.isin(new["shop"], old["shop"]).mean() < 0.7
    assert len(km.cluster(old, 3).predict(new)) == 400


def test_categories_of_rows_without_weight_are_expected():
    table = {"x": ["a", "b"] * 20 + ["c"] * 60, "y": np.arange(100) % 2}
    model = km.cluster(table, 2, weights=[1] * 40 + [0] * 60)
    np.testing.assert_array_equal(model.predict(table), model.labels)
