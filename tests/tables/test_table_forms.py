"""Every container and dtype of the same table gives the same points."""

import copy
import subprocess
import sys
from datetime import UTC, datetime, time, timedelta
from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from scipy.sparse import dok_array

from kmeans_ext._tables import Encoder, is_table
from table_samples import FORMS, assert_same_geometry, customers, encode, read_columns

TABLE, _ = customers()
FITTED = Encoder().fit(TABLE)
POINTS = FITTED.transform(TABLE)


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_points(form):
    table = FORMS[form](TABLE)
    encoder = Encoder()
    np.testing.assert_array_equal(encoder.fit_transform(table), POINTS)
    np.testing.assert_array_equal(FITTED.transform(table), POINTS)
    assert encoder.left_out == {"id": "identifier"}
    kinds = [column.kind for column, _ in read_columns(encoder, table)]
    assert kinds == ["category", "category", "bool", "number", "number", "date", "duration"]


@pytest.mark.parametrize("form", FORMS)
def test_a_row_alone_gives_the_same_point(form):
    for row in range(12):
        alone = FORMS[form]({name: cells[row : row + 1] for name, cells in TABLE.items()})
        np.testing.assert_array_equal(FITTED.transform(alone), POINTS[row : row + 1])


@pytest.mark.parametrize("form", ["pandas", "pandas-arrow", "polars", "arrow"])
def test_no_rows(form):
    empty = FORMS[form](TABLE)[:0]
    assert FITTED.transform(empty).shape == (0, FITTED.width)
    with pytest.raises(ValueError, match="no rows"):
        Encoder().fit(empty)


def test_arrays_of_objects_and_strings():
    objects = np.array(list(TABLE.values()), object).T
    structured = np.rec.fromarrays(objects.T, names=list(TABLE))
    for table in (objects, objects.astype(str)[:, 3:], objects.tolist(), structured):
        expected = POINTS if len(table[0]) == len(TABLE) else encode(objects[:, 3:])
        if isinstance(table, np.ndarray) and table.dtype.kind == "U":
            table = np.where(table == "None", "", table)
        np.testing.assert_array_equal(encode(table), expected)


WORDS = ["b", "a", None, "c", "a", "b", "a"]
COUNTS = [2, 1, None, 7, 1, 2, 1]
MOMENTS = [None if n is None else datetime(2024, 3, 30, 1) + timedelta(hours=9 * n) for n in COUNTS]
AWARE = [moment and moment.replace(tzinfo=UTC) for moment in MOMENTS]
SPANS = [n and timedelta(hours=n) for n in COUNTS]
TIMES = [n and time(n) for n in COUNTS]
DECIMALS = [n and Decimal(n) for n in COUNTS]


@pytest.mark.parametrize(
    ("plain", "column"),
    [
        (WORDS, pd.Series(WORDS, dtype=pd.CategoricalDtype(["z", "c", "b", "a"]))),
        (WORDS, pd.Categorical(WORDS)),
        (WORDS, pl.Series(WORDS, dtype=pl.Categorical)),
        (WORDS, pl.Series(WORDS).cast(pl.Binary)),
        (WORDS, pl.Series(WORDS, dtype=pl.Object)),
        (WORDS, pa.array(WORDS).dictionary_encode()),
        (
            WORDS,
            pa.chunked_array([pa.array(w).dictionary_encode() for w in (WORDS[:2], WORDS[2:])]),
        ),
        (WORDS, pa.array(WORDS, pa.string_view())),
        (WORDS, pa.array(WORDS).dictionary_encode().to_pandas(types_mapper=pd.ArrowDtype)),
        (WORDS, np.ma.masked_equal([word or "x" for word in WORDS], "x")),
        (WORDS, pc.run_end_encode(pa.array(WORDS))),
        (WORDS, pa.array(WORDS).dictionary_encode(null_encoding="encode")),
        (
            WORDS,
            pa.chunked_array(
                [
                    pa.array(w).dictionary_encode(null_encoding="encode")
                    for w in (WORDS[:3], WORDS[3:])
                ]
            ),
        ),
        (COUNTS, pc.run_end_encode(pa.array(COUNTS))),
        (COUNTS, DECIMALS),
        (COUNTS, pd.Series(DECIMALS)),
        (COUNTS, pl.Series(DECIMALS)),
        (COUNTS, pa.array(DECIMALS)),
        (COUNTS, pd.Series(COUNTS, dtype="UInt8")),
        (COUNTS, pd.Series(COUNTS, dtype="Sparse[float]")),
        (COUNTS, np.array(COUNTS, ">f2")),
        (COUNTS, pa.array(np.array(COUNTS, "f2"))),
        (COUNTS, np.ma.masked_equal([n or 0 for n in COUNTS], 0)),
        (COUNTS, [n or pd.NA for n in COUNTS]),
        (MOMENTS, AWARE),
        (MOMENTS, np.array(MOMENTS, "M8[h]")),
        (MOMENTS, list(np.array(MOMENTS, "M8[ns]"))),
        (MOMENTS, pd.Series(AWARE).dt.tz_convert("Europe/Oslo").dt.as_unit("ns")),
        (MOMENTS, pd.Series(MOMENTS).dt.to_period("h")),
        (MOMENTS, pl.Series(AWARE).dt.convert_time_zone("Asia/Tokyo").dt.cast_time_unit("ms")),
        (MOMENTS, pa.array(AWARE, pa.timestamp("s", "America/Lima"))),
        (SPANS, np.array(SPANS, "m8[m]")),
        (TIMES, pl.Series(TIMES)),
        (TIMES, pa.array(TIMES)),
        (TIMES, pd.Series(TIMES)),
    ],
)
def test_dtypes(plain, column):
    encoder = Encoder().fit({"x": plain})
    expected = encoder.transform({"x": plain})
    np.testing.assert_array_equal(encoder.transform({"x": column}), expected)
    np.testing.assert_array_equal(encode({"x": column}), expected)
    assert_same_geometry(encode({"x": column}, categorical="x"), encode({"x": WORDS}))


UUIDS = [n and UUID(int=n << 70) for n in COUNTS]
NEWER_ARROW_TYPES = {
    "uuid": (UUIDS, lambda: pa.array([u and u.bytes for u in UUIDS], pa.uuid())),
    "json_": (WORDS, lambda: pa.array([w and f'{{"a": "{w}"}}' for w in WORDS], pa.json_())),
    "bool8": (
        [n and n > 1 for n in COUNTS],
        lambda: pa.array([n and n - 1 for n in COUNTS], pa.bool8()),
    ),
    "decimal32": (COUNTS, lambda: pa.array(DECIMALS, pa.decimal32(5, 2))),
    "decimal64": (COUNTS, lambda: pa.array(DECIMALS, pa.decimal64(12, 2))),
}


@pytest.mark.parametrize("name", [name for name in NEWER_ARROW_TYPES if hasattr(pa, name)])
def test_newer_arrow_types(name):
    plain, make = NEWER_ARROW_TYPES[name]
    table = pa.table({"x": make()})
    for form in (
        table,
        table.to_pandas(types_mapper=pd.ArrowDtype),
        pa.concat_tables([table[:3], table[3:]]),
    ):
        np.testing.assert_array_equal(encode(form), encode({"x": plain}))
        assert_same_geometry(encode(form, categorical="x"), encode({"x": plain}, categorical="x"))


def test_dictionary_chunks_whose_union_outgrows_their_indices():
    words = [[f"w{row % 100 + 90 * chunk}" for row in range(300)] for chunk in range(3)]
    kind = pa.dictionary(pa.int8(), pa.string())
    column = pa.chunked_array([pa.array(chunk).dictionary_encode().cast(kind) for chunk in words])
    np.testing.assert_array_equal(encode({"x": column}), encode({"x": np.concatenate(words)}))


def test_a_polars_categorical_has_no_order():
    column = pl.Series(WORDS, dtype=pl.Categorical)
    assert [column.kind for column, _ in read_columns(Encoder().fit(column), column)] == [
        "category"
    ]


SIZES = ["small", "medium", "large", "huge"]
ORDERED = pd.Categorical.from_codes([2, 0, 3, 3, 1, 0, -1], SIZES, ordered=True)


@pytest.mark.parametrize(
    "column", [ORDERED, pa.array(ORDERED), pl.Series(pa.array(ORDERED)).cast(pl.Enum(SIZES))]
)
def test_an_ordered_category_keeps_its_order(column):
    coordinates = Encoder().fit({"size": column}).coordinates("size")
    assert list(coordinates) == SIZES
    assert (np.diff(np.ravel(list(coordinates.values()))) > 0).all()


@pytest.mark.parametrize("make", [pd.Series, pl.Series, pa.array, list])
def test_long_codes_stay_apart(make):
    codes = [2**60, 2**60 + 1, 2**60]
    assert list(Encoder(categorical="x").fit({"x": make(codes)}).coordinates("x")) == codes[:2]
    assert np.isfinite(encode({"x": make([2**60 + 1, 5, 7])})).all()


def test_a_category_first_met_late_in_a_polars_column():
    table = pl.DataFrame({"x": ["a", "b"] * 10_000 + ["late"]})
    assert list(Encoder().fit(table).coordinates("x")) == ["a", "b", "late"]


@pytest.mark.parametrize("form", ["dict", "pandas", "polars", "arrow"])
@pytest.mark.parametrize("cell", [[["a"], ["b"]], [{"a": 1}], {"a": 1}])
def test_a_nested_column_is_named_unless_ignored(form, cell):
    table = FORMS[form]({"x": [1.5, 2.5], "tags": [cell, cell]})
    with pytest.raises(TypeError, match="'tags' is nested"):
        encode(table)
    assert encode(table, ignore=["tags"]).shape == (2, 1)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "2 columns are named 'a'"),
        (pa.table([[1], [2]], names=["a", "a"]), "2 columns are named 'a'"),
        ({"a": [1, 2], "b": [1]}, "column 'b' has 1 rows"),
        ({"a": "red"}, "column 'a' is a str"),
        ({"a": np.array([1j, 2])}, "column 'a' is complex"),
        ([["a", 1], ["b"]], "row 1 has 1 cells"),
        (np.full((2, 2, 2), "a"), "shape"),
        ("customers.csv", "cannot read a str"),
        ({"a;b": ["1;x", "2;y"]}, "';' as the separator"),
    ],
)
def test_malformed_tables(table, message):
    with pytest.raises((TypeError, ValueError), match=message):
        encode(table)


def test_the_table_is_not_changed():
    frame = pd.DataFrame(TABLE)
    before = copy.deepcopy(frame)
    Encoder(scale=False).fit_transform(frame, np.arange(len(frame)) % 3)
    pd.testing.assert_frame_equal(frame, before)


def test_is_table():
    class Subclass(pd.DataFrame):
        pass

    tables = [Subclass({"a": [1]}), pl.LazyFrame({"a": [1]}), pa.table({"a": [1]}), {"a": [1]}]
    tables += [["a"], [[1, "a"]], [1, None], [{"a": 1}], np.array(["a"]), np.zeros(1, "i,f")]
    tables += [
        pd.Series(["a"]),
        pd.Series([1], dtype="category"),
        pl.Series(["a"]),
        pa.array(["a"]),
    ]
    points = [np.zeros((2, 2)), [1, 2], [[1.0], [2.0]], [[1], [2, 3]], [], None, "text"]
    points += [pd.Series([1.0]), pl.Series([1]), pa.array([1.0]), pd.Index([1]), dok_array((2, 2))]
    assert [data for data in tables if not is_table(data)] == []
    assert [data for data in points if is_table(data)] == []


def test_numpy_input_imports_no_frame_library():
    script = (
        "import sys, numpy; from kmeans_ext._tables import Encoder, is_table;"
        "is_table(numpy.zeros(3)); is_table([1]); Encoder().fit({'a': ['x', 'y']});"
        "print(*{'narwhals', 'pandas', 'polars', 'pyarrow', 'scipy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script]).strip() == b""
