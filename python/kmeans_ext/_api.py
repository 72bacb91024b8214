"""The public functions: their documentation, and the checks of their arguments."""

import os
import warnings
from functools import partial
from typing import Any, Literal

import numpy as np

from ._base import checks
from ._base.progress import Progress
from ._clustering import Clustering
from ._fit import Refiner, Settings, Start, fit, starter
from ._outliers import covering
from ._refine.limits import Limits, lloyd_within
from ._refine.lloyd import lloyd
from ._rows.dask import at_hand
from ._rows.source import RowSource
from ._storage import read_file
from ._tables import Encoder, is_scaled

# Stopping here leaves the inertia within about 0.1% of a run to the end.
DEFAULT_TOL = 2e-5


def cluster(
    data: Any,
    k: int | range | None = None,
    *,
    weights: Any = None,
    metric: str = "euclidean",
    init: Any = "auto",
    max_iter: int = 300,
    tol: float = DEFAULT_TOL,
    min_size: int | None = None,
    max_size: int | None = None,
    seed: int | np.random.Generator | None = 0,
    encoder: Encoder | None = None,
    threads: int | None = None,
    progress: Progress = None,
) -> Clustering:
    """Cluster points or a table by exact k-means.

    Parameters
    ----------
    data
        Points: a numeric array (1-D is one column), a SciPy sparse matrix or a Dask array.
        Or a table: a pandas, Polars or PyArrow frame, a dict of columns, or an array of strings
        or objects. A table always goes through an `Encoder`.
    k
        The number of clusters, a range to choose it within, or None to choose freely.
    weights
        One non-negative number a row.
    metric
        "euclidean", or "cosine" for spherical k-means.
    init
        "auto" seeds by greedy k-means++ and searches for a better optimum. "k-means++" and
        "random" make one plain run, and so does an array of centres, which keeps its numbering.
        Otherwise clusters are numbered by falling size.
    max_iter
        The most iterations. Each assigns and then updates; a last assignment always follows.
        0 is the quick fit: the start alone, with exact labels and inertia.
    tol
        Stop when an iteration lowers inertia by less than this share. With 0, run until no
        label changes.
    min_size, max_size
        Limits on each cluster's number of rows. `labels` then meet them, while `predict` still
        gives the nearest centre.
    seed
        An int or a generator makes the run repeatable; None makes each run differ.
    encoder
        For a table. An unfitted encoder is copied and fitted; a fitted one is used as it is.
    threads
        None follows OpenMP's setting. The result is the same for any number.
    progress
        None shows a bar for a long fit in a terminal or notebook, True always does, and False
        never does. A callable receives each `Step`.

    Returns
    -------
    Clustering
        The labels and centres, with methods for new rows.

    Raises
    ------
    ValueError
        For a value that cannot be clustered, which the message names, or an argument out of range.
    TypeError
        For data or an argument of the wrong type.

    Examples
    --------
    >>> km.cluster([[0, 0], [0, 1], [9, 9]], 2).labels.tolist()
    [0, 0, 1]
    >>> km.cluster([1, 2, 3, 101, 102, 103, 201, 202, 203]).k
    3
    """
    max_iter, tol = checks.as_count(max_iter, "max_iter", 0), checks.as_tolerance(tol)
    cosine = checks.is_cosine(metric)
    checks.check_seed(seed)
    named = isinstance(init, str)
    if named and init not in ("auto", "k-means++", "random"):
        raise ValueError(f'init must be "auto", "k-means++", "random" or an array, not {init!r}')
    if not named and encoder is None and is_scaled(data, cosine):
        raise ValueError("init centres are in encoded units, so with a table pass an encoder too")
    refine: Refiner = partial(lloyd, max_iter=max_iter, tol=tol)
    if limits := Limits.of(min_size, max_size):
        data = at_hand(data, "a limit on sizes")
        refine = partial(lloyd_within, limits=limits, max_iter=max_iter, tol=tol, on_samples=named)
    settings = Settings(weights, cosine, encoder, threads, progress)
    model, wanted = fit(data, starter(k, init, seed, limits, final=max_iter == 0), refine, settings)
    if model.k < wanted:
        warnings.warn(
            f"the data has too few distinct rows for k={wanted}; found {model.k} clusters",
            stacklevel=2,
        )
    return model


def cluster_by_threshold(
    data: Any,
    threshold: float | Literal["published"],
    *,
    metric: str = "euclidean",
    encoder: Encoder | None = None,
    threads: int | None = None,
    progress: Progress = None,
) -> Clustering:
    """Make as many clusters as it takes for every row to lie within `threshold` of its centre.

    Parameters
    ----------
    data
        Points or a table, as for `cluster`, but not a Dask array.
    threshold
        A positive distance, or 1 - cosine for that metric. For a table it is in encoded units,
        so pass `encoder` too.
        "published" takes the paper's own: the least non-zero distance from a row to its seed.
        On real data that gives far too many clusters; `cluster(data)` finds K.
    metric, encoder, threads, progress
        As for `cluster`.

    Returns
    -------
    Clustering

    Raises
    ------
    ValueError, TypeError
        As for `cluster`; and for a threshold that is not a positive number.

    Examples
    --------
    >>> km.cluster_by_threshold([0, 1, 10, 11, 30], 2).sizes.tolist()
    [2, 2, 1]
    """
    distance, cosine = covering.as_distance(threshold), checks.is_cosine(metric)
    if distance is not None and encoder is None and is_scaled(data, cosine):
        raise ValueError("a threshold is in encoded units, so with a table pass an encoder too")
    data = at_hand(data, "cluster_by_threshold")

    def start(source: RowSource, _: object) -> Start:
        return Start(covering.cover(source.local(), distance), keeps_k=False)

    settings = Settings(None, cosine, encoder, threads, progress)
    return fit(data, start, covering.keep_centers, settings)[0]


def load(path: str | os.PathLike[str]) -> Clustering:
    """Read a model that `Clustering.save` wrote. No code in the file is run.

    Returns
    -------
    Clustering
        Its `labels` is None.

    Raises
    ------
    ValueError
        If the file is damaged, is no model, or comes from a newer release.
    OSError
        If it cannot be read.

    Examples
    --------
    >>> km.cluster([1, 2, 3, 20, 22], 2).save("model.npz")
    >>> km.load("model.npz").predict([19]).tolist()
    [1]
    """
    return Clustering(read_file(path))
