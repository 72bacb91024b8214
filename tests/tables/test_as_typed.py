"""Cells as people type and save them give the clean result, or an error that names the cause."""

import io
import unicodedata

import numpy as np
import pandas as pd
import polars as pl
import pytest

from kmeans_ext._tables import Encoder
from table_samples import assert_same_geometry, customers, encode, read_columns, rewritten

TABLE, _ = customers()
POINTS = encode(TABLE)


def read(cells):
    ((column, values),) = read_columns(Encoder().fit({"x": cells}), {"x": cells})
    return column, values


def european(number):
    return f"{number:,.2f}".translate(str.maketrans(",.", ".,"))


@pytest.mark.parametrize(
    "write",
    [
        str.upper,
        lambda text: f" {text}\t",
        lambda text: text.replace(" ", "\xa0 ") + "\u200b",
        lambda text: unicodedata.normalize("NFD", text),
        str.encode,
        "{}.".format,
        "{}\0".format,
    ],
)
def test_spellings_of_a_category_are_one(write):
    cities = [write(c) if c and row % 3 == 0 else c for row, c in enumerate(TABLE["city"])]
    encoder = Encoder()
    np.testing.assert_array_equal(encoder.fit_transform({**TABLE, "city": cities}), POINTS)
    assert set(encoder.coordinates("city")) == {"Zürich", "São Paulo", "Oslo"}


@pytest.mark.parametrize("blank", ["", "  ", np.nan, pd.NA, pd.NaT, "?", "N/A", "NA", "NULL"])
def test_every_blank_is_missing(blank):
    table = {name: [blank if c is None else c for c in cells] for name, cells in TABLE.items()}
    np.testing.assert_array_equal(encode(table), POINTS)


def test_words_that_can_be_categories_are():
    assert read(["NA", "EU", "AS", "NA"])[0].vocabulary.labels == ("NA", "EU", "AS")
    assert read(["none", "mild", "none"])[0].vocabulary.labels == ("none", "mild")


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("spend", str),
        ("spend", "{:,.2f}".format),
        ("spend", "$ {:,.2f}".format),
        ("spend", "{:.6E}".format),
        ("spend", "{:+} kg".format),
        ("spend", "{}%".format),
        ("spend", european),
        ("spend", lambda number: european(number).replace(".", "\u202f") + "\xa0€"),
        ("spend", lambda number: "CHF " + f"{number:,}".replace(",", "'")),
        ("visits", "{:03d}".format),
        ("member", lambda truth: str(truth).upper()),
        ("joined", str),
        ("joined", "{}T00:00:00Z".format),
        ("joined", "{} 05:30:00.000+05:30".format),
        ("joined", "{} 00:00:00 UTC".format),
        ("stay", str),
        ("stay", lambda span: str(pd.Timedelta(span))),
    ],
)
def test_values_left_as_text(name, write):
    np.testing.assert_array_equal(encode(rewritten(TABLE, name, write)), POINTS)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,234", "950", "-", "12,000"], [1234, 950, np.nan, 12000]),
        (["1,234", "2,5"], [1.234, 2.5]),
        (["1.234", "2.000,5"], [1234, 2000.5]),
        (["1.234", "2.5", "3.25"], [1.234, 2.5, 3.25]),
        (["0,125", "1,500"], [0.125, 1.5]),
        (["12,34,567", "1"], [1234567, 1]),
        (["(5.00)", "\u22123", "-$2", "$-1", "4-", ".5"], [-5, -3, -2, -1, -4, 0.5]),
        (["1 day", "3 days"], [1, 3]),
        ([1.5, "2", "#DIV/0!"], [1.5, 2, np.nan]),
    ],
)
def test_numerals(cells, values):
    np.testing.assert_array_equal(read(cells)[1], values)


@pytest.mark.parametrize(
    "cells",
    [
        ["2", "3", "4", "5more"],
        ["2", "4", "more"],
        ["1st", "2nd", "3rd"],
        ["10-19", "20-29", "30+"],
        ["1.2.10", "1.3.11", "2.0.1"],
        ["12A", "12B", "14C"],
        ["May", "June"],
        ["6 months", "1 year"],
    ],
)
def test_codes_with_digits_are_categories(cells):
    assert read(cells * 3)[0].vocabulary.labels == tuple(cells)


@pytest.mark.parametrize("odd", ["twelve", "<5", "5k", "12%", "1.2.3", "inf", np.inf, 1e308])
def test_an_odd_cell_among_numbers_is_named(odd):
    table = {**TABLE, "spend": [*TABLE["spend"][:7], odd, *TABLE["spend"][8:]]}
    with pytest.raises(ValueError, match="column 'spend', row 7"):
        encode(table)
    with pytest.raises(ValueError, match="column 'spend', row 7"):
        Encoder().fit(TABLE).transform(table)


def test_two_currencies_are_refused():
    with pytest.raises(ValueError, match="row 1: '€2' has another unit"):
        read(["$1", "€2", "$3"])


def test_new_rows_use_the_fitted_decimal_mark():
    def new_value(fitted_cells):
        return Encoder(scale=False).fit({"x": fitted_cells}).transform({"x": ["1,250"]})[0, 0]

    assert new_value(["1,5", "2,5"]) == 1.25
    assert new_value(["1,000.5", "2.5"]) == 1250
    with pytest.raises(ValueError, match="decimal comma or a thousands comma"):
        new_value([1, 5])


def test_long_columns_of_distinct_dates_or_numbers_are_no_identifiers():
    moments = np.datetime64("2020-01-01T00:00:00") + np.arange(6000) * 977
    table = {"at": moments.astype(str), "x": (np.arange(6000) / 7).astype(str)}
    table["id"] = np.char.add("user", table["x"])
    assert Encoder().fit(table).left_out == {"id": "identifier"}


@pytest.mark.parametrize("read_csv", [pd.read_csv, pl.read_csv])
def test_a_saved_file_with_empty_rows(read_csv):
    text = pd.DataFrame(TABLE).to_csv() + ",,,,,,,,\n" * 40
    encoder = Encoder()
    assert_same_geometry(encoder.fit_transform(read_csv(io.StringIO(text)))[:-40], POINTS)
    assert list(encoder.left_out.values()) == ["identifier", "identifier"]


def test_a_total_row_is_refused():
    table = {"shop": ["a", "b", "c", "Total"], "sales": [1.5, 2, 4, 7.5]}
    with pytest.raises(ValueError, match="row 3 is the total"):
        encode(table)
    assert len(encode({**table, "sales": [1.5, 2, 4, 3]})) == 4


@pytest.mark.parametrize("decimal", ".,")
def test_the_wrong_separator_is_refused(decimal):
    frame = pd.DataFrame(TABLE).dropna()
    with pytest.raises(ValueError, match="';' as the separator"):
        encode(pd.read_csv(io.StringIO(frame.to_csv(sep=";", decimal=decimal))))


def test_new_rows_match_headers_despite_case_and_spaces():
    table = {f" {name.upper()}": cells for name, cells in TABLE.items()}
    np.testing.assert_array_equal(Encoder().fit(TABLE).transform(table), POINTS)
