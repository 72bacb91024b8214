"""The result of a fit."""

import os
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _inputs, _nearest
from ._arrays import Float64s, Floats, Int64s
from ._dask import map_rows, whole_rows
from ._fences import outlying_rows
from ._points import Points, Reference
from ._tables import Encoder, is_table
from ._threads import thread_count

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from ._summary import Summary

# More sizes than this do not fit on a short line.
SHOWN_SIZES = 8


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Clustering:
    """An immutable k-means result. It keeps no rows of the data.

    Attributes
    ----------
    labels
        Each row's cluster as int32; a lazy Dask array for Dask data, and None after `load`.
    centers
        K x columns; for a table, in encoded units.
    sizes
        The number of rows in each cluster.
    inertia
        The weighted sum of squared distances; for the cosine, of 1 - cosine.
    n_iter, converged
        The iterations made, and whether they met the stopping rule before `max_iter`.
    metric
        "euclidean" or "cosine".
    encoder
        The fitted encoder of a table, or None for points.
    k_scores
        The score of each K tried, higher is better; None if K was given.
    """

    labels: Any
    centers: Floats
    sizes: Int64s
    inertia: float
    n_iter: int
    converged: bool
    metric: str
    encoder: Encoder | None
    k_scores: Mapping[int, float] | None
    _fences: Float64s  # each cluster's outlier threshold, as a Euclidean distance
    _threads: int | None = None

    def __post_init__(self) -> None:
        for value in vars(self).values():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        for name, value in state.items():  # unpickled arrays can be unaligned
            aligned = np.require(value, requirements="A") if type(value) is np.ndarray else value
            vars(self)[name] = aligned
        self.__post_init__()

    def __repr__(self) -> str:
        sizes = ", ".join(map(str, self.sizes[:SHOWN_SIZES])) + ", ..." * (self.k > SHOWN_SIZES)
        return f"Clustering(k={self.k}, sizes=[{sizes}], inertia={self.inertia:.6g})"

    @property
    def k(self) -> int:
        """The number of clusters."""
        return len(self.centers)

    def predict(self, data: Any) -> Any:
        """Each row's label as int32: its nearest centre, the lowest number on a tie.

        Like the other methods that take rows, it is lazy for a Dask array.
        """
        return self._by_rows(_nearest.nearest_labels, data, np.int32)

    def nearest(self, data: Any) -> tuple[Any, Any]:
        """Each row's label, and its distance to that centre."""
        if not _inputs.is_dask(data):
            return _nearest.nearest_as_shown(*self._prepare(data))
        pairs = self._by_rows(
            lambda *job: np.column_stack(_nearest.nearest_as_shown(*job)), data, np.float64, 2
        )
        return pairs[:, 0].astype(np.int32), pairs[:, 1]

    def distances(self, data: Any) -> Any:
        """Rows x K distances, not squared; for the cosine, 1 - cosine."""
        function = partial(_nearest.all_distances, squared=False)
        return self._by_rows(function, data, np.float64, self.k)

    def outliers(self, data: Any) -> Any:
        """A mask of rows unusually far from their centre, by its cluster's spread in the fit."""
        return self._by_rows(partial(outlying_rows, fences=self._fences), data, np.bool_)

    def summary(
        self, data: Any, *, names: Iterable[Hashable] | None = None, top: int = 3
    ) -> "Summary":
        """Each cluster's size in this data, and the `top` traits that set it apart most.

        For points, `names` gives the columns' names, such as a vocabulary.
        """
        from ._summary import summarize_clusters

        return summarize_clusters(self, data, names, top)

    def plot(self, data: Any, ax: "Axes | None" = None) -> "Axes":
        """Draw this data's clusters on `ax` or a new figure, beside any evidence for K."""
        from ._plot import plot_clusters

        return plot_clusters(self, data, ax)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write all but the labels to one .npz file. If that fails, an old file stays whole."""
        from . import _storage

        _storage.save(self, path)

    def _by_rows(
        self, function: Callable[[Points, Reference, int], Any], data: Any, dtype: Any, *width: int
    ) -> Any:
        """Call a function on the data, or lazily on each chunk of it."""
        if not _inputs.is_dask(data):
            return function(*self._prepare(data))
        light = replace(self, labels=None, _threads=self._threads or 1)
        light._points(np.empty((0, *whole_rows(data).shape[1:]), data.dtype))  # fail early
        return map_rows(
            lambda rows, first_row: function(*light._prepare(rows, first_row)), data, dtype, *width
        )

    def _points(self, data: Any, first_row: int = 0) -> Points:
        """New data as points in the units of the centres."""
        if self.encoder is not None:
            data = self.encoder.transform(data, threads=self._threads)
        elif type(data) is not np.ndarray and is_table(data):
            raise TypeError("this model was fitted on points, so pass an array, not a table")
        points = _inputs.as_points(data, None, self.metric == "cosine", first_row)
        if points.n_columns != self.centers.shape[1]:
            hint = "; pass one row as [row]" if np.ndim(data) == 1 else ""
            raise ValueError(
                f"the data has {points.n_columns} columns, "
                f"but the model was fitted on {self.centers.shape[1]}{hint}"
            )
        return points

    def _prepare(self, data: Any, first_row: int = 0) -> tuple[Points, Reference, int]:
        points, threads = self._points(data, first_row), thread_count(self._threads)
        if points.sparse not in self._references:
            centers = np.ascontiguousarray(self.centers, np.float64)
            self._references[points.sparse] = points.reference(centers, threads)
        return points, self._references[points.sparse], threads

    @cached_property
    def _references(self) -> dict[bool, Reference]:
        """The centres for dense and for sparse rows, kept so that one row is quick to label."""
        return {}


def load(path: str | os.PathLike[str]) -> Clustering:
    """Read what `Clustering.save` wrote; ValueError for a damaged, foreign or newer file."""
    from . import _storage

    return _storage.load(path)
