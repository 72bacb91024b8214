"""Generated tables, and the forms in which a table can arrive."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

from kmeans_ext._tables import Encoder
from kmeans_ext._tables.kinds import Coded

FORMS = {
    "dict": lambda columns: columns,
    "pandas": pd.DataFrame,
    "pandas-object": lambda columns: pd.DataFrame(columns, dtype=object),
    "pandas-nullable": lambda columns: pd.DataFrame(columns).convert_dtypes(),
    "pandas-arrow": lambda columns: pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.DataFrame,
    "polars-lazy": pl.LazyFrame,
    "arrow": pa.table,
    "arrow-chunks": lambda columns: pa.Table.from_batches(pa.table(columns).to_batches(7)),
    "arrow-batch": pa.record_batch,
    "records": lambda columns: pa.table(columns).to_pylist(),
}


def customers(n_rows=120, blanks=0.05, seed=0):
    """Three groups in columns of every kind, as lists with None for blanks; and the groups."""
    rng = np.random.default_rng(seed)
    groups = rng.integers(3, size=n_rows)

    def pick(*names):
        stray = rng.random(n_rows) < 0.1
        return np.array(names)[np.where(stray, rng.integers(3, size=n_rows), groups)]

    columns = {
        "city": pick("Zürich", "São Paulo", "Oslo"),
        "plan": pick("basic", "plus", "pro"),
        "member": pick(True, False, False),
        "visits": rng.poisson(5 + 20 * groups),
        "spend": rng.normal(800 + 900 * groups, 120).round(2),
        "joined": np.datetime64("2020-01-01")
        + (400 * groups + rng.integers(150, size=n_rows)).astype("m8[D]"),
        "stay": (600 + 3000 * groups + rng.integers(900, size=n_rows)).astype("m8[s]"),
    }
    table = {"id": [f"C{row:05d}" for row in range(n_rows)]}
    for name, values in columns.items():
        table[name] = [None if rng.random() < blanks else cell for cell in values.tolist()]
    return table, groups


def encode(table, **options):
    return Encoder(**options).fit_transform(table)


def gaps(points):
    points = np.asarray(points, float)
    return np.linalg.norm(points[:, None] - points, axis=2)


def assert_same_geometry(points, expected):
    np.testing.assert_allclose(gaps(points), gaps(expected), atol=1e-4)


def rewritten(table, name, write):
    return {**table, name: [None if cell is None else write(cell) for cell in table[name]]}


def read_columns(encoder, table):
    """Each used column with its numbers, or with positions in its labels and -1 for a blank."""
    pairs = zip(encoder._layout.columns, encoder._place(table, 1)[1], strict=True)
    return [
        (column, values - 1 if isinstance(column, Coded) else values) for column, values in pairs
    ]


def read(cells, name="x", **options):
    """The fitted column of a table of these cells alone, and what it read."""
    table = {name: cells}
    ((column, values),) = read_columns(Encoder(**options).fit(table), table)
    return column, values


def kinds_of(table, **options):
    """Each column's kind, or the reason that it was left out."""
    encoder = Encoder(**options).fit(table)
    parts = [part for column in encoder._layout.columns for part in column.shares_of_axes()]
    return {name: kind for name, kind, _ in parts} | encoder.left_out


def variance_shares(table, **options):
    encoder = Encoder(**options)
    variances = encoder.fit_transform(table).var(axis=0)
    return {name: variances[span].sum() / variances.sum() for name, span in encoder.spans.items()}


def listeners(n_rows=150, seed=0):
    """Three groups in columns of the kinds that `customers` lacks; and the groups."""
    rng = np.random.default_rng(seed)
    groups = rng.integers(3, size=n_rows)
    genres = np.array([["jazz", "soul", "funk", "blues"], ["rock", "metal", "punk", "grunge"],
                       ["pop", "dance", "house", "disco"]])  # fmt: skip
    minutes = (rng.normal(480 * groups, 40) % 1440).astype(int)
    answers = np.array(["Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"])
    table = {
        "genres": [";".join(rng.choice(genres[g], rng.integers(1, 4), False)) for g in groups],
        "taste": (np.eye(3, 12)[groups] + rng.normal(0, 0.1, (n_rows, 12))).round(3).tolist(),
        "lat": rng.normal(np.array([59.9, 48.9, -33.9])[groups], 0.05).round(4).tolist(),
        "lon": rng.normal(np.array([10.8, 2.4, 151.2])[groups], 0.05).round(4).tolist(),
        "at": [f"{minute // 60:02d}:{minute % 60:02d}" for minute in minutes],
        "happy": answers[np.clip(2 * groups + rng.integers(-1, 2, n_rows), 0, 4)].tolist(),
        "since": [f"{rng.integers(1, 29)}/{g + 1}/2{g}" for g in groups],
        "gene": np.array(["AA", "Aa", "aa"])[groups].tolist(),
    }
    return table, groups
