"""Points that come in a table's clothes."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import kmeans_ext as km
from kmeans_ext._tables import is_table, unwrap
from table_samples import FORMS

RNG = np.random.default_rng(0)
ROWS = (RNG.normal(RNG.normal(size=(4, 6))[np.arange(200) % 4], 0.2) * [1, 1, 9, 1, 50, 1]).astype(
    "f4"
)
FLAT = pa.array(ROWS.ravel())

# These hold the numbers end to end, so they need no copy.
SHARED = {
    "arrow list": pa.ListArray.from_arrays(np.arange(0, 1201, 6, dtype="i4"), FLAT),
    "arrow large list": pa.LargeListArray.from_arrays(np.arange(0, 1201, 6), FLAT),
    "arrow fixed": pa.FixedSizeListArray.from_arrays(FLAT, 6),
    "arrow tensor": pa.FixedShapeTensorArray.from_numpy_ndarray(ROWS.reshape(200, 2, 3)),
    "arrow table": pa.table({"v": pa.FixedSizeListArray.from_arrays(FLAT, 6)}),
    "pandas arrow": pd.Series(
        pd.arrays.ArrowExtensionArray(pa.FixedSizeListArray.from_arrays(FLAT, 6))
    ),
    "polars array": pl.Series(ROWS),
    "polars list": pl.Series(pa.LargeListArray.from_arrays(np.arange(0, 1201, 6), FLAT)),
    "polars frame": pl.DataFrame({"v": ROWS}),
    "polars lazy": pl.LazyFrame({"v": ROWS}),
    "dict": {"v": ROWS},
}
COPIED = {
    "pandas": pd.Series(list(ROWS)),
    "pandas frame": pd.DataFrame({"v": list(ROWS)}),
    "objects": pd.Series(list(ROWS)).to_numpy(),
    "arrow chunks": pa.chunked_array([SHARED["arrow list"][:70], SHARED["arrow list"][70:]]),
    "arrow view": pa.array(list(ROWS), pa.list_view(pa.float32())),
    "records": [{"v": row} for row in ROWS],
}


@pytest.mark.parametrize("form", SHARED | COPIED)
def test_a_lone_column_of_vectors_is_points(form):
    data, expected = (SHARED | COPIED)[form], km.cluster(ROWS, 4)
    model = km.cluster(data, 4)
    assert model.encoder is None
    np.testing.assert_array_equal(model.centers, expected.centers, strict=True)
    np.testing.assert_array_equal(expected.predict(data), expected.labels)
    assert expected.summary(data) == expected.summary(ROWS)
    assert km.cluster(data, init=ROWS[:4]).k == 4
    assert np.shares_memory(unwrap(data), ROWS) == (form in SHARED)


@pytest.mark.parametrize("make", [pd.Series, pl.Series, pa.array])
def test_a_missing_or_short_vector_is_named(make):
    for cell, problem in (None, "has no vector"), ([1.5], "has 1 numbers"):
        with pytest.raises(ValueError, match=f"row 2 {problem}"):
            km.cluster(make([[0.5, 1.0], [2.0, 3.0], cell]), 2)
    with pytest.raises(ValueError, match="row 2, column 1 is NaN"):
        km.cluster(make([[0.5, 1.0], [2.0, 3.0], [1.0, None]]), 2)
    assert km.cluster(make([[0, 1], [2, 3], [2, 4]]), 2).encoder is None
    assert km.cluster(make([["a"], ["a", "b"], ["c"]]), 2).encoder is not None


NUMBERS = dict(zip("abcdef", ROWS.T, strict=True)) | {"same": np.ones(200, "f4")}
NUMBERS["id"] = np.arange(200, dtype="f4")
ARRAY = np.column_stack(list(NUMBERS.values()))


@pytest.mark.parametrize("form", ["dict", "pandas", "polars", "arrow"])
@pytest.mark.parametrize("dtype", ["f4", "f8", "i8"])
def test_the_cosine_takes_a_frame_as_its_array(form, dtype, tmp_path):
    columns, rows = (
        {name: cells.astype(dtype) for name, cells in NUMBERS.items()},
        ARRAY.astype(dtype),
    )
    frame = FORMS[form](columns)
    model, expected = (
        km.cluster(data, 4, metric="cosine", init="k-means++") for data in (frame, rows)
    )
    np.testing.assert_array_equal(model.centers, expected.centers, strict=True)
    model.save(tmp_path / "model.npz")
    for each in model, km.load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(model)):
        for data in frame, rows, FORMS[form](dict(reversed(columns.items()))):
            np.testing.assert_array_equal(each.distances(data), expected.distances(rows))
    np.testing.assert_array_equal(expected.predict(frame), expected.labels)


def test_the_cosine_on_a_frame_finds_k_names_its_columns_and_allows_blanks():
    frame = pd.DataFrame(ROWS, columns=list("abcdef")).assign(f=ROWS[:, 5] > 0)
    model, expected = (km.cluster(data, metric="cosine") for data in (frame, frame.to_numpy("f4")))
    assert model.k_scores == expected.k_scores
    assert model.predict(frame.iloc[3]).tolist() == [model.labels[3]]
    for data in frame, frame.to_numpy("f4"):
        assert {traits[0].column for traits in model.summary(data).traits} <= set("abcdef")
    assert (model.predict(frame.assign(a=np.nan)) == model.labels).mean() > 0.95


def test_an_encoder_or_a_column_of_text_scales_a_frame_for_the_cosine():
    for data, encoder in (NUMBERS, km.Encoder()), (NUMBERS | {"text": ["a", "b"] * 100}, None):
        assert "same" in km.cluster(data, 4, metric="cosine", encoder=encoder).encoder.left_out


@pytest.mark.parametrize(
    "names",
    [["a.npy", "b.npy"], (Path("a.npy"), Path("b")), np.array(["x/1.NPZ", "x/2.npz"]),
     ["a.csv.gz", "b.parquet"], "rows.npy", Path("rows.csv")],
)  # fmt: skip
def test_file_names_are_refused(names):
    for use in km.cluster, km.cluster(ROWS, 2).predict:
        with pytest.raises(TypeError, match=r"file names.*numpy\.load"):
            use(names)


def test_other_text_with_a_point_is_no_file_name():
    assert km.cluster(["example.com", "example.org", "example.com"], 2).k == 2


@pytest.mark.parametrize("name", ["bfloat16", "float8_e4m3fn", "float8_e5m2"])
def test_narrow_floats_are_numbers(name):
    rows = ROWS.astype(getattr(pytest.importorskip("ml_dtypes"), name))
    assert not any(map(is_table, [rows, rows[:, 0], list(rows), pd.Series(list(rows))]))
    narrow, wide = ({"a": cells[:, 0], "v": cells[:, 1:3]} for cells in (rows, rows.astype("f4")))
    np.testing.assert_array_equal(*map(km.Encoder().fit_transform, (narrow, wide)))
