"""Signs that a file was saved or read in a way that would be clustered wrongly."""

import re
from collections.abc import Iterable

import numpy as np

from .cells import fold
from .reading import Categories, Numbers
from .sources import Floats
from .table import Table

_TOTAL = re.compile(r"(?:grand )?(?:totals?|sum)\b")


def refuse_unsplit(table: Table) -> None:
    """A CSV file read with the wrong separator is one column, whose name lists them all."""
    name = table.names[0]
    if len(table.names) > 1 or not isinstance(name, str):
        return
    for separator in ";\t|,":
        if separator not in name:
            continue
        _, cells = table.source(name).take(np.arange(min(table.n_rows, 10))).factorize()
        # Decimal commas split the rows elsewhere, so then only the name shows it.
        if (separator != "," and name.count(separator) > 1) or (
            cells and all(separator in str(cell) for cell in cells) and ", " not in name
        ):
            raise ValueError(
                f"the table's only column is {name!r}; "
                f"read the file again with {separator!r} as the separator"
            )


def refuse_total_row(table: Table, columns: Iterable[Numbers | Categories]) -> None:
    """A spreadsheet's last row may say "Total" and hold the sum of the rows above."""
    last = table.n_rows - 1
    try:
        _, cells = table.source(table.names[0]).take(np.array([last])).factorize()
    except TypeError:  # an ignored, nested column
        return
    if any(_TOTAL.match(fold(str(cell))) for cell in cells) and any(
        isinstance(column, Numbers) and _ends_in_its_sum(column.values) for column in columns
    ):
        raise ValueError(f"row {last} is the total of the rows above it; remove it")


def _ends_in_its_sum(values: Floats) -> bool:
    return len(values) > 3 and bool(np.isclose(values[-1], np.nansum(values[:-1]), rtol=1e-3))
