"""Centres, a metric and an encoder: all that it takes to label rows, eagerly or lazily."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ._base.arrays import Float64s, Floats
from ._base.threads import thread_count
from ._outliers.thresholds import outlying_rows
from ._rows import inputs, nearest
from ._rows.dask import as_pieces
from ._rows.points import Points, Reference
from ._tables import Encoder, is_table, unwrap
from ._tables.frames import Table
from ._tables.inputs import number_sources


class Predictor:
    """Each method takes any data that `cluster` does, and is lazy for a Dask array."""

    def __init__(
        self,
        centers: Floats,
        cosine: bool = False,
        encoder: Encoder | None = None,
        threads: int | None = None,
    ) -> None:
        self.centers, self.cosine, self.encoder, self.threads = centers, cosine, encoder, threads
        # The centres for dense and for sparse rows, kept so that one row is quick to label.
        self._references: dict[bool, Reference] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Predictor, (self.centers, self.cosine, self.encoder, self.threads)

    @property
    def k(self) -> int:
        return len(self.centers)

    def of_points(self) -> "Predictor":
        """The predictor for rows that are already encoded."""
        return Predictor(self.centers, self.cosine, None, self.threads)

    def for_chunks(self) -> "Predictor":
        """Dask runs chunks side by side, so each gets one thread unless the fit asked for more."""
        return Predictor(self.centers, self.cosine, self.encoder, self.threads or 1)

    def labels(self, data: Any) -> Any:
        return self._by_rows(nearest.nearest_labels, data, np.int32)

    def nearest(self, data: Any, n: int | None = None) -> tuple[Any, Any]:
        def find(points: Points, reference: Reference, threads: int) -> tuple[Any, Any]:
            job = points, reference, threads
            labels, squared = nearest.nearest(*job) if n is None else nearest.nearest_few(*job, n)
            return labels, nearest.as_shown(squared, points.cosine)

        if as_pieces(data) is None:
            return find(*self.prepare(data))
        width = 2 * (n or 1)
        both = self._by_rows(lambda *job: np.column_stack(find(*job)), data, np.float64, width)
        labels, distances = (both[:, 0], both[:, 1]) if n is None else (both[:, :n], both[:, n:])
        return labels.astype(np.int32), distances

    def squared_errors(self, data: Any) -> Any:
        """Each row's squared distance to its nearest centre."""
        return self._by_rows(lambda *job: nearest.nearest(*job)[1], data, np.float64)

    def distances(self, data: Any, dtype: Any = np.float64) -> Any:
        function = partial(nearest.all_distances, squared=False, dtype=dtype)
        return self._by_rows(function, data, dtype, self.k)

    def outliers(self, data: Any, thresholds: Float64s) -> Any:
        return self._by_rows(partial(outlying_rows, thresholds=thresholds), data, np.bool_)

    def prepare(self, data: Any, first_row: int = 0) -> tuple[Points, Reference, int]:
        """The data as points, the centres as the kernels take them, and the thread count."""
        points, threads = self.points(data, first_row), thread_count(self.threads)
        if points.sparse not in self._references:
            centers = np.ascontiguousarray(self.centers, np.float64)
            self._references[points.sparse] = points.reference(centers, threads)
        return points, self._references[points.sparse], threads

    def points(self, data: Any, first_row: int = 0) -> Points:
        """New data as points in the units of the centres."""
        if self.encoder is not None and self.encoder._takes(data):
            data = self.encoder.transform(data, threads=self.threads)
        else:
            data = unwrap(data)
            if type(data) is not np.ndarray and is_table(data):
                data = self._table_as_array(data)
        points = inputs.as_points(data, None, self.cosine, first_row)
        if points.n_columns != self.centers.shape[1]:
            hint = "; pass one row as [row]" if np.ndim(data) == 1 else ""
            raise ValueError(
                f"the data has {points.n_columns} columns, "
                f"but the model was fitted on {self.centers.shape[1]}{hint}"
            )
        return points

    def _table_as_array(self, data: Any) -> Floats:
        """Only the cosine leaves a table's numbers as they are."""
        sources = number_sources(Table(data)) if self.cosine else None
        if sources is None:
            raise TypeError("this model was fitted on points, so pass an array, not a table")
        return np.column_stack([source.array() for source in sources])

    def _by_rows(
        self, function: Callable[[Points, Reference, int], Any], data: Any, dtype: Any, *width: int
    ) -> Any:
        """Call a function on the data, or on each piece of it."""
        pieces = as_pieces(data)
        if pieces is None:
            return function(*self.prepare(data))
        light = self.for_chunks() if pieces.side_by_side else self
        light.points(pieces.empty())  # fail early
        return pieces.map_rows(
            lambda rows, first_row: function(*light.prepare(rows, first_row)), dtype, *width
        )
