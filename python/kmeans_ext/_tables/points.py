"""Read a table's fitted columns, and write its rows as points."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from .._base.arrays import Floats
from .._kernels.writing import write_points
from .blanks import Prototypes
from .cells import Cells
from .frames import Table
from .kinds import Coded, Column, Line, Values
from .threads import map_columns

# Few enough cells to stay in cache between NumPy's steps, and enough to share among threads.
BLOCK_CELLS = 2**19
# In a wide table, shorter blocks would spend their time in Python.
MIN_BLOCK_ROWS = 4096
# Fewer rows are written faster than threads start.
MIN_THREADED_ROWS = 1024


class Layout:
    """Where each column goes in a point. Without prototypes, blanks are written as NaN.

    An `array_dtype` says that the table stands for an array of that type, column for column.
    """

    def __init__(
        self, columns: Sequence[Column], prototypes: Prototypes | None, array_dtype: Any = None
    ) -> None:
        self.columns, self.prototypes, self.array_dtype = tuple(columns), prototypes, array_dtype
        self.names = [name for column in columns for name in column.names]
        self.slices: list[slice] = []
        self.spans: dict[Hashable, slice] = {}
        place = 0
        for column in columns:
            self.slices.append(slice(place, place + column.width))
            for name, _, width in column.shares_of_axes():
                self.spans[name] = slice(place, place + width)
                place += width
        self.width = max(place, 1)
        unscaled = any(isinstance(column, Line) and column.curve is None for column in columns)
        self.dtype = np.dtype(array_dtype or (np.float64 if unscaled else np.float32))

        # The kernel writes the narrow columns, which NumPy would scatter over the rows slowly.
        tables = {at: c.table() for at, c in enumerate(columns) if isinstance(c, Coded)}
        self._coded = list(tables)
        self._lined = [at for at, column in enumerate(columns) if isinstance(column, Line)]
        self._wide = sorted(set(range(len(columns))).difference(self._coded, self._lined))
        self._coordinates = np.concatenate([np.zeros(0, np.float32), *tables.values()], axis=None)
        starts = np.cumsum([0, *(table.size for table in tables.values())])
        layout = [
            (start, columns[at].width, self.slices[at].start)
            for at, start in zip(tables, starts, strict=False)
        ]
        self._layout = np.array(layout, np.int64).reshape(-1, 3)
        self._places = np.array([self.slices[at].start for at in self._lined], np.int64)

    def read(self, table: Table, threads: int) -> list[Values]:
        def read(column: Column) -> Values:
            names = (table.find(name, "the encoder needs") for name in column.names)
            return column.read(*(Cells(table.source(name)) for name in names))

        return map_columns(read, self.columns, table.n_rows, threads)

    def write(self, values: Sequence[Values], n_rows: int, threads: int) -> Floats:
        """Points from what each column has read."""
        points = np.zeros((n_rows, self.width), self.dtype)
        step = max(BLOCK_CELLS // max(len(self.columns), 1), MIN_BLOCK_ROWS)
        step = MIN_BLOCK_ROWS if self._wide else step
        for start in range(0, n_rows, step):
            rows = slice(start, start + step)
            block = points[rows]
            codes = np.empty((len(self._coded), len(block)), np.int32)
            numbers = np.empty((len(self._lined), len(block)), self.dtype)
            for row, at in enumerate(self._coded):
                codes[row] = values[at][rows]
            for row, at in enumerate(self._lined):
                numbers[row] = self.columns[at].place(values[at][rows])[:, 0]
            for at in self._wide:
                block[:, self.slices[at]] = self.columns[at].place(values[at][rows])
            team = threads if len(block) >= MIN_THREADED_ROWS else 1
            write_points(codes, self._coordinates, self._layout, numbers, self._places, block, team)
            if self.prototypes and (self._wide or not codes.all() or np.isnan(numbers).any()):
                self.prototypes.filler(block).fill(team)
        return points
