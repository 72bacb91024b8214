"""Identifiers and free text are left out, and codes are categories."""

import numpy as np
import pandas as pd
import pytest

import kmeans_ext as km
from table_samples import customers, encode, kinds_of

TABLE, GROUPS = customers(200)
del TABLE["id"]
RNG = np.random.default_rng(0)
SHUFFLED = RNG.permutation(200)
LONG = 708_000_000 + RNG.choice(10**8, 200, replace=False)
POSTCODES = RNG.choice([2134, 10001, 10002, 60614, 94110], 200)
WORDS = ["the", "parcel", "came", "late", "but", "was", "well", "packed", "and", "cheap", "again"]
SENTENCES = [" ".join(RNG.choice(WORDS, RNG.integers(5, 12))) + "." for _ in range(200)]


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("Customer Number", range(1001, 1201)),
        ("Customer Number", SHUFFLED + 1001),
        ("Kunde", range(1001, 1201)),
        ("Unnamed: 0", SHUFFLED * 3),
        ("respondent", SHUFFLED + 1),
        ("CLIENTNUM", LONG),
        ("account_no", LONG),
        ("userid", LONG),
        ("Policy #", LONG),
        ("phone", LONG * 10),
        ("mobile", [f"+44{number}" for number in LONG]),
        ("host_id", RNG.choice(LONG // 977, 200) + SHUFFLED % 2),
        ("ID_cliente", LONG.astype(float)),
        ("Invoice", [f"{'C' * (row % 50 == 7)}{536365 + 3 * row}" for row in range(200)]),
        ("x", [f"{'C' * (row % 50 == 7)}{536365 + 3 * row}" for row in range(200)]),
        ("x", [f"192.168.{100 + row // 100}.{100 + row % 100}" for row in range(200)]),
    ],
)
def test_identifiers(name, cells):
    assert kinds_of({**TABLE, name: cells})[name] == "identifier"


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("Postal Code", POSTCODES),
        ("ZIP", [f"{code:05d}" for code in POSTCODES]),
        ("zipcode", np.where(SHUFFLED < 9, np.nan, POSTCODES)),
        (
            "zip_code",
            [f"{code}-{1234}" if row == 5 else code for row, code in enumerate(POSTCODES)],
        ),
        ("x", [f"{code:05d}" for code in POSTCODES]),
        ("store_id", SHUFFLED % 30),
        ("StoreNo", SHUFFLED % 30),
        ("status code", RNG.choice([200, 404, 500], 200)),
        ("x", [f"{'C' * (row % 50 == 7)}{536365 + row // 5}" for row in range(200)]),
    ],
)
def test_codes_are_categories(name, cells):
    assert kinds_of({**TABLE, name: cells})[name] == "category"


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("rank", range(1, 201)),
        ("Overall Position", range(1, 201)),
        ("x", SHUFFLED + 1),
        ("hour", SHUFFLED % 24),
        ("Jahr", range(1820, 2020)),
        ("education-num", SHUFFLED % 16),
        ("number_of_orders", SHUFFLED),
        ("NumWebPurchases", SHUFFLED % 9),
        ("lines of code", LONG),
        ("followers_num", SHUFFLED**2),
        ("phone", SHUFFLED % 3),
        ("phone_minutes", SHUFFLED * 7),
        ("account", SHUFFLED * 90),
        ("loan", 10_000 + SHUFFLED * 90),
        ("x", [f"{number:07d}" for number in SHUFFLED**2]),
        ("valid", SHUFFLED * 2 + 5),
        ("pipe ID", SHUFFLED / 7),
        ("population", LONG),
    ],
)
def test_quantities_stay_numbers(name, cells):
    assert kinds_of({**TABLE, name: cells})[name] == "number"


def test_a_row_for_each_hour_keeps_its_hours():
    assert kinds_of({"hour": range(24), "load": np.arange(24) % 12 / 3})["hour"] == "number"


def test_customer_numbers_change_nothing():
    np.testing.assert_array_equal(
        encode({"Customer Number": range(1001, 1201), **TABLE}), encode(TABLE)
    )


@pytest.mark.parametrize(
    "cells",
    [
        SENTENCES,
        [sentence.replace(" but", ", but") for sentence in SENTENCES],
        [sentence if row % 2 else "Good" for row, sentence in enumerate(SENTENCES)],
        [sentence if row % 4 == 0 else None for row, sentence in enumerate(SENTENCES)],
        ["".join(map(chr, RNG.integers(0x4E00, 0x4F00, 14))) for _ in range(200)],
    ],
)
def test_free_text_is_left_out_or_refused(cells):
    assert kinds_of({**TABLE, "review": cells})["review"] == "free text"
    for table in {"review": cells}, pd.DataFrame({"id": range(200), "review": cells}):
        with pytest.raises(ValueError, match=r"column 'review' is free text.*text-and-embeddings"):
            km.cluster(table, 3)


@pytest.mark.parametrize("n_rows", [6, 6000])
def test_a_list_of_sentences_is_refused_at_any_length(n_rows):
    with pytest.raises(ValueError, match="free text"):
        km.cluster([f"{SENTENCES[row % 200]} Order {row}." for row in range(n_rows)], 2)


def test_long_answers_that_repeat_are_categories():
    assert kinds_of({"answer": [SENTENCES[group] for group in GROUPS]}) == {"answer": "category"}
