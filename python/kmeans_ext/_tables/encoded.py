"""A table made ready for a fit: its points, and its columns as the K search reads them."""

import copy
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._base.arrays import Floats, Int64s
from .._base.threads import thread_count
from .._rows.inputs import as_weights
from .encoder import Encoder
from .frames import Table
from .inputs import number_sources
from .kinds import Reading
from .selection import empty_rows, without_rows


class ColumnView(NamedTuple):
    """Some rows of one column that is in use."""

    kind: str
    span: slice  # its axes among the points'
    # Categories of any kind are int32 codes, with 0 for a blank. Every other kind has one float
    # a row, NaN for a blank: its value if it has one axis, else its leading axis.
    cells: NDArray[Any]
    # Near 0 if it says nothing about the others and has no groups of its own; else up to 1.
    relevance: float = 1.0


class Encoded(NamedTuple):
    points: Floats
    encoder: Encoder
    # For rising row numbers. None if the table stands for an array, and is to be fitted as one.
    columns: Callable[[Int64s], list[ColumnView]] | None
    weights: Any = None  # the user's, with none left on empty rows


def encode(
    data: Any, weights: Any, encoder: Encoder | None, threads: int | None, cosine: bool = False
) -> Encoded:
    """An unfitted encoder is copied and fitted; a fitted one is used as it is."""
    if encoder is not None and not isinstance(encoder, Encoder):
        raise TypeError(f"encoder must be an Encoder, not {type(encoder).__name__}")
    # The result keeps its own copy, so that fitting the user's again cannot change it.
    own = Encoder() if encoder is None else copy.copy(encoder)
    table, n_threads = Table(data), thread_count(threads)
    if own.fitted:
        values = own._layout.read(table, n_threads)
    elif cosine and encoder is None and (sources := number_sources(table)):
        # Scaling or centring the columns would change the angles between the rows.
        values = own._fit_as_array(sources, weights)
    else:
        values = own._fit_and_read(table, weights, n_threads)
    layout, _, findings = own._state
    readings = list(map(Reading, layout.columns, values))
    relevance = findings.relevance if findings else np.ones(len(readings))

    def columns(rows: Int64s) -> list[ColumnView]:
        return [
            ColumnView(column.kind, span, column.line(cells[rows]), float(share))
            for (column, cells), span, share in zip(readings, layout.slices, relevance, strict=True)
        ]

    if (empty := empty_rows(readings)) is not None:
        weights = without_rows(
            None if weights is None else as_weights(weights, table.n_rows), empty
        )
    points = layout.write(values, table.n_rows, n_threads)
    return Encoded(points, own, None if layout.array_dtype else columns, weights)
