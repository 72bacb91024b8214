"""Write the rows of read columns as points."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._kernels import writing as kernel
from .blanks import Prototypes
from .columns import CategoryColumn, Column, NumberColumn

# Few enough cells to stay in cache between NumPy's steps, and enough to share among threads.
BLOCK_CELLS = 2**19
# In a wide table, shorter blocks would spend their time in Python.
MIN_BLOCK_ROWS = 4096
# Fewer rows are written faster than threads start.
MIN_THREADED_ROWS = 1024


class Layout:
    """Where each column goes in a point."""

    def __init__(
        self, columns: Sequence[Column], prototypes: Prototypes | None, relevance: Any = None
    ) -> None:
        """Without prototypes, blanks are written as NaN."""
        self.columns, self.prototypes = tuple(columns), prototypes
        self.relevance = np.ones(len(columns)) if relevance is None else relevance
        self.spans: dict[Hashable, slice] = {}
        self._coded: list[int] = []
        self._numeric: list[tuple[int, NumberColumn]] = []
        tables, layout, places = [np.zeros(0, np.float32)], [], []
        place = table_start = 0
        for at, column in enumerate(columns):
            self.spans[column.name] = slice(place, place + column.width)
            if isinstance(column, CategoryColumn):
                self._coded.append(at)
                tables.append(column.coordinates.flatten())
                if len(column.labels) > 1:
                    tables[-1][: column.width] = np.nan
                layout.append((table_start, column.width, place))
                table_start += column.coordinates.size
            else:
                self._numeric.append((at, column))
                places.append(place)
            place += column.width
        self.width = max(place, 1)
        self._coordinates = np.concatenate(tables)
        self._layout = np.array(layout, np.int64).reshape(-1, 3)
        self._places = np.array(places, np.int64)
        unscaled = any(column.curve is None for _, column in self._numeric)
        self._dtype = np.dtype(np.float64 if unscaled else np.float32)

    def write(
        self, values: Sequence[NDArray[Any]], n_rows: int, threads: int
    ) -> NDArray[np.floating]:
        """Points from what each column has read."""
        points = np.zeros((n_rows, self.width), self._dtype)
        step = max(BLOCK_CELLS // max(len(self.columns), 1), MIN_BLOCK_ROWS)
        for start in range(0, n_rows, step):
            rows = slice(start, start + step)
            block = points[rows]
            codes = np.empty((len(self._coded), len(block)), np.int32)
            numbers = np.empty((len(self._numeric), len(block)), self._dtype)
            for row, at in enumerate(self._coded):
                codes[row] = values[at][rows]
            for row, (at, column) in enumerate(self._numeric):
                numbers[row] = column.place(values[at][rows])
            team = threads if len(block) >= MIN_THREADED_ROWS else 1
            kernel.write_points(
                codes, self._coordinates, self._layout, numbers, self._places, block, team
            )
            if self.prototypes and not (codes.all() and np.isfinite(numbers).all()):
                self.prototypes.filler(block).fill(team)
        return points


def with_fixed_blanks(columns: Sequence[Column]) -> Layout:
    """The layout of 0.1.0, in which each column has one place for its blanks."""
    places = [c.coordinates[0] if isinstance(c, CategoryColumn) else [c.blank] for c in columns]
    return Layout(columns, Prototypes.at(np.concatenate(places or [[0]], dtype=np.float64)))
