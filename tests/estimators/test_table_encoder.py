import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import clone
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from kmeans_ext import Encoder
from kmeans_ext.sklearn import KMeans, TableEncoder
from table_samples import customers, listeners

TABLE, GROUPS = customers(240)


@pytest.mark.parametrize("form", [pd.DataFrame, pl.DataFrame, pa.table])
def test_gives_the_encoders_points(form):
    options = {"ignore": ["stay"], "categorical": ["visits"], "dims": 2}
    options["kinds"] = {"plan": ["basic", "plus", "pro"]}
    expected = Encoder(**options).fit_transform(TABLE)
    encoder = clone(TableEncoder(**options))
    np.testing.assert_array_equal(encoder.fit_transform(form(TABLE)), expected)
    np.testing.assert_array_equal(encoder.transform(form(TABLE)), expected)


def test_an_array_after_a_frame_goes_by_position():
    frame = pd.DataFrame(TABLE)
    encoder = TableEncoder().fit(frame)
    with pytest.warns(UserWarning, match="valid feature names"):
        np.testing.assert_array_equal(encoder.transform(frame.to_numpy()), encoder.transform(frame))


def test_masked_cells_are_blanks():
    values = np.random.default_rng(0).normal(size=(50, 2))
    masked = np.ma.masked_greater(values, 1)
    np.testing.assert_array_equal(
        TableEncoder().fit_transform(masked), TableEncoder().fit_transform(masked.filled(np.nan))
    )


def test_output_names_are_distinct_and_follow_the_spans():
    frame = pd.DataFrame(TABLE).rename(columns={"spend": "city_0"}).set_index(np.arange(240) + 7)
    encoder = TableEncoder().set_output(transform="pandas")
    points = encoder.fit_transform(frame)
    assert points.columns.is_unique
    assert points.index.equals(frame.index)
    assert list(points.columns[encoder.encoder_.spans["city_0"]]) == ["city_0"]
    assert "id" not in points


@pytest.mark.parametrize("output", ["pandas", "polars"])
def test_a_lazy_frame_and_every_kind_as_a_frame(output):
    table = listeners()[0]
    encoder = TableEncoder().set_output(transform=output)
    points = encoder.fit_transform(pl.LazyFrame(table))
    np.testing.assert_array_equal(points.to_numpy(), Encoder().fit_transform(table))
    assert {"lat", "lon_1", "at_0", "happy"} < set(encoder.transform(pl.LazyFrame(table)).columns)


def test_grid_search_over_a_pipeline():
    pipeline = make_pipeline(TableEncoder(), KMeans(random_state=0)).set_output(transform="pandas")
    grid = {"kmeans__n_clusters": [2, 3, 6], "tableencoder__dims": [1, None]}
    search = GridSearchCV(pipeline, grid, scoring="adjusted_rand_score", cv=2, error_score="raise")
    search.fit(pd.DataFrame(TABLE), GROUPS)
    assert search.best_params_["kmeans__n_clusters"] == 3
    assert adjusted_rand_score(GROUPS, search.predict(pd.DataFrame(TABLE))) > 0.95
