"""Cells as people type and save them give the clean result, or an error that names the cause."""

import io
import unicodedata

import numpy as np
import pandas as pd
import polars as pl
import pytest

from kmeans_ext._tables import Encoder
from table_samples import assert_same_geometry, customers, encode, kinds_of, read, rewritten

TABLE, _ = customers()
POINTS = encode(TABLE)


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
    ("others", "is_category"),
    [
        (["EMEA", "APAC"], True),
        (["LATAM", "EUR", "Other"], True),
        (["MALE", "FEMALE"], False),
        (["YES", "NO"], False),
        (["M", "F"], False),
        (["Gentoo", "Adelie"], False),
    ],
)
def test_na_is_a_category_among_acronyms(others, is_category):
    assert ("NA" in read(["NA", *others] * 5)[0].vocabulary.labels) == is_category


@pytest.mark.parametrize(
    "spellings",
    [["AA", "Aa", "aa"], ["Tt", "tt"], ["AaBb", "aabb", "AABb"], ["AAA", "Aaa", "B"], ["aB", "Ab"]],
)
def test_letter_case_that_matters_is_kept(spellings):
    encoder = Encoder().fit({"x": spellings * 10})
    assert list(encoder.coordinates("x")) == spellings
    assert len(np.unique(encoder.transform({"x": spellings}), axis=0)) == len(spellings)


@pytest.mark.parametrize(
    "spellings",
    [["NY", "ny", "Ny"], ["PhD", "PHD", "phd"], ["Yes", "YES"], ["AA", "aa"], ["m", "M"]],
)
def test_letter_case_that_is_typing_is_not(spellings):
    assert len(read([*spellings, "other"] * 10)[0].vocabulary.labels) == 2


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
        (["950 €", "1.200 €", "12.500 €"], [950, 1200, 12500]),
        (["1.234 €", "12.567 €"], [1234, 12567]),
        (["R$ 999", "R$ 1.234"], [999, 1234]),
        (["950", "1.200", "12.345"], [950, 1200, 12345]),
        (["800 km", "1.200 km"], [800, 1200]),
        (["$1.459", "$1.529"], [1.459, 1.529]),
        (["0.950 kg", "1.200 kg"], [0.95, 1.2]),
        (["5 kg", "7 KG", "9 Kg"], [5, 7, 9]),
        (["5 mW", "7 mW"], [5, 7]),
        (["5m", "7m"], [5, 7]),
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
        ["2009-10", "2010-11", "2011-12", "2012-13"],
        ["6 months", "1 year"],
        ["1 day", "1 week", "2 weeks", "1 month"],
        ["192.168.100.108", "192.168.100.109", "172.168.200.110"],
        ["192.168.100.108", "192.168.100.109", "10.0.0.1"],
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


@pytest.mark.parametrize(
    "cells",
    [["5 mW", "7 MW"], ["5 MW", "5 mW"], ["8 Mb", "8 MB"], ["2mV", "3MV"], ["950 km", "1.234 km"]],
)
def test_numbers_with_two_meanings_are_refused(cells):
    with pytest.raises(ValueError, match="column 'x', row 1"):
        read(cells * 3)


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


WORDS = {name: TABLE[name] for name in ("city", "plan")}


@pytest.mark.parametrize("columns", [TABLE, WORDS, {"a": TABLE["spend"], "b": TABLE["visits"]}])
@pytest.mark.parametrize(
    "wrap",
    [
        "Customers\n{text}",
        "```csv\n{text}```\n",
        "# Exported: 2020-10-14{commas}\n# Source: shop\n{text}",
        "Customers{commas}\n{commas}\n{text}",
    ],
)
def test_a_line_above_the_header_is_refused(columns, wrap):
    text = wrap.format(
        text=pd.DataFrame(columns).to_csv(index=False), commas="," * (len(columns) - 1)
    )
    for read_csv in [pd.read_csv, pl.read_csv] if "commas" in wrap else [pd.read_csv]:
        with pytest.raises(ValueError, match=r"header is '(Customers|```csv|# Exp).*real header"):
            encode(read_csv(io.StringIO(text)))


def test_a_header_or_units_among_the_rows_are_refused():
    rows = [["age", "stars"], *([str(20 + row), str(row % 5)] for row in range(30))]
    for table in rows, pd.DataFrame([["years", "out of five"], *rows[1:]], columns=rows[0]):
        with pytest.raises(ValueError, match=r"row 0 .* a header or a row of units"):
            encode(table)


def test_an_index_of_names_is_no_header():
    frame = pd.DataFrame(TABLE).set_index("id").rename_axis(None)[["spend", "plan", "city"]]
    assert kinds_of(frame) == {"spend": "number", "plan": "category", "city": "category"}
    assert kinds_of(frame[["city"]]) == {"city": "category"}


def test_new_rows_match_headers_despite_case_and_spaces():
    table = {f" {name.upper()}": cells for name, cells in TABLE.items()}
    np.testing.assert_array_equal(Encoder().fit(TABLE).transform(table), POINTS)
