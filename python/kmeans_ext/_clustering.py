"""The result of a fit."""

import copy
import os
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _storage
from ._base.arrays import Floats, Int64s
from ._base.checks import as_count
from ._report.plot import plot_clusters
from ._report.summary import Summary, summarize_clusters
from ._storage import Record
from ._tables import Encoder
from ._update import update

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# More sizes than this do not fit on a short line.
SHOWN_SIZES = 8


@dataclass(frozen=True, eq=False, repr=False)
class Clustering:
    """An immutable k-means result, as `cluster` returns it. It keeps no rows of the data.

    Methods that take `data` accept anything that `cluster` does, old rows or new. For Dask data,
    results with one entry a row are lazy.

    Attributes
    ----------
    labels
        Each row's cluster as int32; a lazy Dask array for Dask data, and None after `load`.

    Examples
    --------
    >>> model = km.cluster([1, 2, 3, 20, 22], 2)
    >>> model
    Clustering(k=2, sizes=[3, 2], inertia=4)
    >>> model.labels.tolist()
    [0, 0, 0, 1, 1]
    """

    _record: Record
    labels: Any = None

    def __post_init__(self) -> None:
        for value in self.labels, self.centers, self.sizes:
            if isinstance(value, np.ndarray):
                value.flags.writeable = False

    def __getstate__(self) -> dict[str, Any]:
        header, arrays = _storage.to_state(self._record)
        return {"header": header, "arrays": arrays, "labels": self.labels}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "header" in state:
            record = _storage.from_state(state["header"], state["arrays"])
        else:
            record = Record.from_first_pickle(state)
        vars(self).update(_record=record, labels=state["labels"])
        self.__post_init__()

    def __repr__(self) -> str:
        sizes = ", ".join(map(str, self.sizes[:SHOWN_SIZES])) + ", ..." * (self.k > SHOWN_SIZES)
        return f"Clustering(k={self.k}, sizes=[{sizes}], inertia={self.inertia:.6g})"

    @property
    def k(self) -> int:
        """The number of clusters."""
        return self._record.predictor.k

    @property
    def centers(self) -> Floats:
        """K x columns; unit vectors for the cosine, and in encoded units for a table."""
        return self._record.predictor.centers

    @property
    def sizes(self) -> Int64s:
        """The number of rows in each cluster."""
        return self._record.sizes

    @property
    def inertia(self) -> float:
        """The weighted sum of squared distances to the centres; for the cosine, of 1 - cosine."""
        return self._record.inertia

    @property
    def n_iter(self) -> int:
        """The number of iterations on all rows."""
        return self._record.n_iter

    @property
    def converged(self) -> bool:
        """Whether the iterations met the stopping rule before `max_iter`."""
        return self._record.converged

    @property
    def metric(self) -> str:
        """Either "euclidean" or "cosine"."""
        return "cosine" if self._record.predictor.cosine else "euclidean"

    @property
    def encoder(self) -> Encoder | None:
        """A copy of a table's fitted encoder, or None for points."""
        return copy.copy(self._record.predictor.encoder)

    @property
    def k_scores(self) -> Mapping[int, float] | None:
        """A copy of the score of each K tried, higher is better; None if K was given."""
        return copy.copy(self._record.k_scores)

    def predict(self, data: Any) -> Any:
        """Label each row with its nearest centre, the lowest number on a tie.

        Returns
        -------
        int32 array, one label a row

        Raises
        ------
        ValueError
            If the columns differ from the fit's, or a point is not finite.
        TypeError
            If a model of points is given a table.

        Examples
        --------
        >>> km.cluster([1, 2, 3, 20, 22], 2).predict([0, 30]).tolist()
        [0, 1]
        """
        return self._record.predictor.labels(data)

    def nearest(self, data: Any, n: int | None = None) -> tuple[Any, Any]:
        """Find each row's nearest centre or centres, and how far away they are.

        Parameters
        ----------
        n
            The number of centres for each row, at most K. Both results are then rows x n, with
            the nearest first and the lowest number on a tie.

        Returns
        -------
        labels : int32 array
        distances : float64 array
            Not squared; for the cosine, 1 - cosine.

        Raises
        ------
        ValueError, TypeError
            As for `predict`.

        Examples
        --------
        >>> labels, distances = km.cluster([1, 2, 3, 20, 22], 2).nearest([0, 30])
        >>> labels.tolist(), distances.tolist()
        ([0, 1], [2.0, 9.0])
        >>> km.cluster([1, 2, 3, 20, 22], 2).nearest([30], n=2)[1].tolist()
        [[9.0, 28.0]]
        """
        if n is not None and as_count(n, "n") > self.k:
            raise ValueError(f"n is {n:,}, but there are only {self.k:,} centres")
        return self._record.predictor.nearest(data, n and int(n))

    def distances(self, data: Any) -> Any:
        """Measure the distance from each row to each centre.

        Returns
        -------
        float64 array, rows x K
            Not squared; for the cosine, 1 - cosine.

        Raises
        ------
        ValueError, TypeError
            As for `predict`.

        Examples
        --------
        >>> km.cluster([1, 2, 3, 20, 22], 2).distances([0]).tolist()
        [[2.0, 21.0]]
        """
        return self._record.predictor.distances(data)

    def outliers(self, data: Any) -> Any:
        """Flag the rows that are unusually far from their centre, by its spread in the fit.

        Returns
        -------
        bool array, one flag a row

        Raises
        ------
        ValueError, TypeError
            As for `predict`.

        Examples
        --------
        >>> km.cluster(np.linspace(0, 1, 100), 1).outliers([0.5, 40]).tolist()
        [False, True]
        """
        return self._record.predictor.outliers(data, self._record.thresholds)

    def update(self, data: Any, weights: Any = None) -> "Clustering":
        """Take in one more batch of a stream. Memory does not grow with the number of batches.

        Clusters keep their numbers, though two may merge so that a centre can move to new ground.

        Returns
        -------
        Clustering
            A new one. Its `labels` are the batch's. Its `sizes` and `inertia` cover all rows seen,
            each in the cluster that it has been summed into.

        Raises
        ------
        ValueError, TypeError
            As for `predict`; and for weights that `cluster` would refuse.

        Examples
        --------
        >>> model = km.cluster([1, 2, 3, 4], 2).update([20, 22])
        >>> sorted(model.centers[:, 0].tolist()), sorted(model.sizes.tolist())
        ([2.5, 21.0], [2, 4])
        """
        return Clustering(*update(self._record, data, weights)[:2])

    def summary(
        self, data: Any, *, names: Iterable[Hashable] | None = None, top: int = 3
    ) -> Summary:
        """Describe each cluster of this data by its size and the traits that set it apart.

        Parameters
        ----------
        names
            For points, the columns' names, such as a vocabulary.
        top
            The most traits for a cluster.

        Returns
        -------
        Summary
            Print it, or show it in a notebook.

        Raises
        ------
        ValueError, TypeError
            As for `predict`; and if the data is empty or `names` does not fit it.

        Examples
        --------
        >>> pets = {"kind": ["cat"] * 3 + ["dog"] * 2}
        >>> km.cluster(pets, 2).summary(pets).traits[1][0].value
        'dog'
        """
        record = self._record
        return summarize_clusters(
            record.predictor, data, names, top, record.k_scores, record.n_iter, record.converged
        )

    def plot(self, data: Any, ax: "Axes | None" = None) -> "Axes":
        """Draw this data's clusters on `ax` or a new figure, beside any evidence for K.

        Returns
        -------
        matplotlib.axes.Axes
            The axes of the clusters.

        Raises
        ------
        ImportError
            Without matplotlib.
        ValueError, TypeError
            As for `predict`.

        Examples
        --------
        >>> rows = [[0, 0], [0, 1], [9, 9]]
        >>> km.cluster(rows, 2).plot(rows).get_title()
        'K = 2, 3 rows'
        """
        return plot_clusters(self._record.predictor, data, ax, self._record.k_scores)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write all but the labels to one .npz file, which `load` reads.

        Returns
        -------
        None

        Raises
        ------
        OSError
            If the file cannot be written. An old file then stays whole.

        Examples
        --------
        >>> km.cluster([1, 2, 3, 20, 22], 2).save("model.npz")
        """
        _storage.write_file(self._record, path)
