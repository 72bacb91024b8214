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
