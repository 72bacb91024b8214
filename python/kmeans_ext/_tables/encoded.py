"""A table made ready for a fit: its points, and its columns as the K search reads them."""

import copy
from collections.abc import Callable
from typing import Any, NamedTuple

from numpy.typing import NDArray

from .._base.arrays import Floats, Int64s
from .._base.threads import thread_count
from .encoder import Encoder
from .table import Table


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
    columns: Callable[[Int64s], list[ColumnView]]  # for rising row numbers


def encode(data: Any, weights: Any, encoder: Encoder | None, threads: int | None) -> Encoded:
    """An unfitted encoder is copied and fitted; a fitted one is used as it is."""
    if encoder is not None and not isinstance(encoder, Encoder):
        raise TypeError(f"encoder must be an Encoder, not {type(encoder).__name__}")
    # The result keeps its own copy, so that fitting the user's again cannot change it.
    own = Encoder() if encoder is None else copy.copy(encoder)
    if own.fitted:
        points = own.transform(data, threads=threads)
    else:
        points = own.fit_transform(data, weights, threads=threads)

    def columns(rows: Int64s) -> list[ColumnView]:
        layout, read = own._fitted_layout(), own._read(Table(data), thread_count(threads))
        return [
            ColumnView(column.kind, layout.spans[column.name], cells[rows], float(relevance))
            for column, cells, relevance in zip(layout.columns, read, layout.relevance, strict=True)
        ]

    return Encoded(points, own, columns)
