"""Read a table for fitting, and leave out the columns that cannot tell rows apart."""

import re
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from .mistakes import refuse_total_row, refuse_unsplit
from .options import Options
from .reading import Categories, Numbers, is_distinct_text, read_column
from .sources import Floats
from .table import Table

# Every pair of columns is compared, in memory and time that grow with the square of this.
MAX_COLUMNS = 4096
# In a shorter table, distinct text or the numbers 1, 2, 3, ... may well be data.
MIN_IDENTIFIER_ROWS = 20
# Names and addresses repeat now and then, and are identifiers all the same.
IDENTIFIER_SHARE = 0.95
# Below this a column is read faster than a thread starts.
MIN_THREADED_ROWS = 50_000

IGNORED, BLANK, CONSTANT, IDENTIFIER = "ignored", "all blank", "constant", "identifier"

_ID_NAME = re.compile(r"(?i:(?:^|[\W_])id$|^id[\W_])|[a-z]I[dD]$")

Item = TypeVar("Item")
Result = TypeVar("Result")


def map_columns(
    job: Callable[[Item], Result], items: Sequence[Item], n_rows: int, threads: int
) -> list[Result]:
    """Run a job for each column; NumPy and the frame libraries release the GIL in theirs."""
    if threads == 1 or n_rows < MIN_THREADED_ROWS:
        return [job(item) for item in items]
    pool = ThreadPoolExecutor(threads)
    try:
        return list(pool.map(job, items))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


@dataclass(frozen=True)
class Selection:
    kept: dict[Hashable, Numbers | Categories]
    left_out: dict[Hashable, str]
    row_weights: Floats  # 0 for empty rows
    column_weights: dict[Hashable, float]


def select_columns(table: Table, weights: Floats, options: Options, threads: int) -> Selection:
    categorical = {table.find(name, "categorical names") for name in options.categorical}
    column_weights = {
        table.find(name, "column_weights names"): weight
        for name, weight in options.column_weights.items()
    }
    ignored = {table.find(name, "ignore names") for name in options.ignore}
    ignored |= {name for name, weight in column_weights.items() if weight == 0}
    names = [name for name in table.names if name not in ignored]
    if not names:
        raise ValueError("the table has no columns to use" + ": all are ignored" * bool(ignored))
    if len(names) > MAX_COLUMNS:
        raise ValueError(
            f"the table has {len(names):,} columns; the limit is {MAX_COLUMNS:,}, so ignore some "
            "or, if all are numbers, cluster them as an array"
        )
    if not categorical:
        refuse_unsplit(table)

    def read(name: Hashable) -> Numbers | Categories:
        return read_column(table.source(name), weights, name in categorical)

    def read_unless_identifier(name: Hashable) -> Numbers | Categories | None:
        if name in categorical or name in column_weights:  # the user vouches for it
            return read(name)
        source = table.source(name)
        if is_distinct_text(source, weights):
            return None
        column = read_column(source, weights, categorical=False)
        # Rows without weight leave holes in a row number, so it is also tested with them.
        numbered = source.storage == "number" and not weights.all()
        if _is_identifier(name, column) or (numbered and _numbers_rows(name, source.numbers())):
            return None
        return column

    found = map_columns(read_unless_identifier, names, table.n_rows, threads)
    columns = {name: column for name, column in zip(names, found, strict=True) if column}
    refuse_total_row(table, columns.values())
    reasons, counted = _uninformative(columns, weights)
    if len(reasons) == len(columns):  # identifiers are all there is to go by
        columns = {name: columns.get(name) or read(name) for name in names}
        reasons, counted = _uninformative(columns, weights)
    kept = {name: column for name, column in columns.items() if name not in reasons}
    left_out = {
        name: IGNORED if name in ignored else reasons.get(name, IDENTIFIER)
        for name in table.names
        if name not in kept
    }
    return Selection(kept, left_out, counted, column_weights)


def _is_identifier(name: Hashable, column: Numbers | Categories) -> bool:
    if isinstance(column, Numbers):
        return column.spelling.kind == "number" and _numbers_rows(name, column.values)
    if column.kind != "category" or len(column.labels) < MIN_IDENTIFIER_ROWS:
        return False
    return bool(len(column.labels) >= IDENTIFIER_SHARE * np.count_nonzero(column.codes))


def _numbers_rows(name: Hashable, values: Floats) -> bool:
    """Whether distinct whole numbers count the rows from 0 or 1, or are named as an ID."""
    # The first rows rule out nearly every column.
    for part in (values[:1000], values):
        filled = np.sort(part[~np.isnan(part)])
        if (filled != np.rint(filled)).any() or (filled[1:] == filled[:-1]).any():
            return False
    if len(filled) < MIN_IDENTIFIER_ROWS:
        return False
    # Blank cells may stand for up to half of the numbers.
    counts = filled[0] >= 0 and filled[-1] <= min(len(values) - (filled[0] == 0), 2 * len(filled))
    return bool(counts or _ID_NAME.search(str(name).strip()))


def _uninformative(
    columns: dict[Hashable, Numbers | Categories], weights: Floats
) -> tuple[dict[Hashable, str], Floats]:
    """The blank and constant columns, and the weights with none left on empty rows."""
    empty = np.ones(len(weights), bool)
    for column in columns.values():
        empty &= column.blank()
        if not empty.any():
            break
    # Where columns only say "yes" or nothing, an empty row says "no" to all.
    if all(isinstance(c, Categories) and len(c.labels) < 2 for c in columns.values()):
        empty[:] = False
    counted = np.where(empty, 0, weights) if empty.any() else weights
    rows = slice(None) if counted.all() else counted > 0
    reasons = {}
    for name, column in columns.items():
        values = column.values[rows] if isinstance(column, Numbers) else column.codes[rows]
        if isinstance(column, Categories) and column.kind == "ordered":
            values = np.where(values > 0, values, np.nan)
        if column.blank().all():
            reasons[name] = BLANK
        elif np.fmin.reduce(values) == np.fmax.reduce(values):
            reasons[name] = CONSTANT
    return reasons, counted
