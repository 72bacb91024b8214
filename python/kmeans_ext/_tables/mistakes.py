"""Signs that a file was saved or read in a way that would be clustered wrongly."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cache
from itertools import islice

import numpy as np

from .._base.arrays import Float64s
from .frames import Source, Table
from .kinds import Line, Reading
from .text.dates import split_date
from .text.numerals import parse_numeral
from .text.spelling import PLACEHOLDERS, fold, label_of
from .text.times import parse_duration

# A misplaced header is looked for in the first rows, and told from data by the rows after them.
HEADER_ROWS, HEAD_ROWS = 12, 100
# It takes this many rows to tell that a word stands out among numbers or dates, or categories.
FEWEST_VALUE_ROWS, FEWEST_CATEGORY_ROWS = 5, 20
# The rest may be further headings, or a footer.
VALUE_SHARE = 0.7

_TOTAL = re.compile(r"(?:grand )?(?:totals?|sum)\b")
# What pandas, Polars and PyArrow call a column for which the first line has no name.
_UNNAMED = re.compile(r"(?:Unnamed: [0-9]+|_duplicated_[0-9]+)?")


def refuse_unsplit(table: Table) -> None:
    """A CSV file read with the wrong separator is one column, whose name lists them all."""
    name = table.names[0]
    if len(table.names) > 1 or not isinstance(name, str):
        return
    for separator in ";\t|,":
        if separator not in name:
            continue
        cells = list(filter(None, _head(table.source(name))))
        # Decimal commas split the rows elsewhere, so then only the name shows it.
        if (separator != "," and name.count(separator) > 1) or (
            cells and all(separator in cell for cell in cells[:10]) and ", " not in name
        ):
            raise ValueError(
                f"the table's only column is {name!r}; "
                f"read the file again with {separator!r} as the separator"
            )


def refuse_misplaced_header(table: Table, names: Sequence[Hashable]) -> None:
    """A title above the header puts that among the rows. So does a second line of headings."""
    index = table.index_sources()
    n_unnamed = sum(isinstance(n, str) and bool(_UNNAMED.fullmatch(n)) for n in table.names)
    # A header among the rows turns every column into text.
    titled = bool(index or 2 * n_unnamed >= len(table.names)) and (
        table.source(names[-1]).storage == "cells"
    )
    index = index if titled else []

    @cache
    def head(at: int) -> list[str]:
        return _head(index[at] if at < len(index) else table.source(names[at - len(index)]))

    for row in range(min(HEADER_ROWS if titled else 1, table.n_rows - 2)):
        if not _is_heading(head, len(index) + len(names), row, titled):
            continue
        filled = (repr(cell) for at in range(len(index) + len(names)) if (cell := head(at)[row]))
        cells = ", ".join(islice(filled, 3))
        if titled:
            raise ValueError(
                f"the table's header is {table.names[0]!r}, but its real header seems to be row "
                f"{row} ({cells}, ...); read the file again, and skip the lines above the header"
            )
        raise ValueError(
            f"row 0 ({cells}, ...) seems to be a header or a row of units, not data; remove it"
        )


def _is_heading(head: Callable[[int], list[str]], n_columns: int, row: int, titled: bool) -> bool:
    """Whether no cell of a row looks like data, and some stand out from the cells below them."""
    n_filled = n_odd = 0
    for cells in map(head, range(n_columns)):
        if not cells[row]:
            continue
        below = Counter(filter(None, cells[row + 1 :]))
        if _is_value(cells[row]):
            if not titled:  # a header may have years
                return False
        elif cells[row] in below:
            return False
        elif sum(map(_is_value, below.elements())) > VALUE_SHARE * below.total():
            n_odd += titled or below.total() >= FEWEST_VALUE_ROWS
        elif below.total() >= FEWEST_CATEGORY_ROWS and 4 * len(below) < below.total():
            n_odd += sum(count == 1 for count in below.values()) <= titled  # a closing code fence
        n_filled += 1
    if titled:
        return n_odd > 0 and 2 * n_filled > n_columns
    return n_odd > 1 or n_odd == n_filled == 1 < n_columns - 1


def _is_value(text: str) -> bool:
    return any(parse(text) is not None for parse in (parse_numeral, split_date, parse_duration))


def _head(source: Source) -> list[str]:
    """The first cells as folded text, with "" for a blank. A list counts as a number."""
    rows = np.arange(min(len(source), HEAD_ROWS))
    if source.storage == "lists":
        return ["0"] * len(rows)
    codes, cells = source.take(rows).factorize()
    texts = {code: fold(str(label_of(cells[code - 1]))) for code in set(codes.tolist()) - {0}}
    return [texts[c] if texts.get(c, "") not in PLACEHOLDERS else "" for c in codes.tolist()]


def refuse_total_row(table: Table, readings: Iterable[Reading]) -> None:
    """A spreadsheet's last row may say "Total" and hold the sum of the rows above."""
    last = table.n_rows - 1
    try:
        _, cells = table.source(table.names[0]).take(np.array([last])).factorize()
    except TypeError:  # lists, or an ignored, nested column
        return
    if any(_TOTAL.match(fold(str(cell))) for cell in cells) and any(
        isinstance(column, Line) and _ends_in_its_sum(values) for column, values in readings
    ):
        raise ValueError(f"row {last} is the total of the rows above it; remove it")


def _ends_in_its_sum(values: Float64s) -> bool:
    return len(values) > 3 and bool(np.isclose(values[-1], np.nansum(values[:-1]), rtol=1e-3))
