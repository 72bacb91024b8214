"""The main call: input, points, start, iteration, result."""

import warnings
from typing import Any

import numpy as np

from . import _inputs
from ._clustering import Clustering
from ._concluding import conclude
from ._lloyd import lloyd
from ._opening import open_source
from ._progress import Progress
from ._starting import choose_k, choose_start
from ._tables import Encoder, is_table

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
    tol
        Stop when an iteration lowers inertia by less than this share. With 0, run until no
        label changes.
    seed
        An int or a generator makes the run repeatable; None makes each run differ.
    encoder
        For a table. An unfitted encoder is copied and fitted; a fitted one is used as it is.
    threads
        None follows OpenMP's setting. The result is the same for any number.
    progress
        None shows a bar for a long fit in a terminal or notebook, True always does, and False
        never does. A callable receives each `Step`.
    """
    max_iter, tol = _inputs.as_count(max_iter, "max_iter"), _inputs.as_tolerance(tol)
    cosine = _inputs.is_cosine(metric)
    _inputs.check_seed(seed)
    named = isinstance(init, str)
    if named and init not in ("auto", "k-means++", "random"):
        raise ValueError(f'init must be "auto", "k-means++", "random" or an array, not {init!r}')
    if not named and encoder is None and is_table(data):
        raise ValueError("init centres are in encoded units, so with a table pass an encoder too")
    with open_source(data, weights, cosine, encoder, threads, progress) as (source, encoder):
        k_scores = None
        if named and (k is None or isinstance(k, range)):
            centers, k_scores = choose_k(source, k, init, encoder, np.random.default_rng(seed))
        elif named:
            centers = choose_start(
                source, _inputs.as_k(k, source.n_rows), init, encoder, np.random.default_rng(seed)
            )
        else:
            centers = _inputs.as_start(init, source.n_columns, cosine)
            if _inputs.as_k(len(centers) if k is None else k, source.n_rows) != len(centers):
                raise ValueError(f"k is {k}, but init has {len(centers)} centres")
        fit = lloyd(source, centers, max_iter, tol)
        model = conclude(source, fit, encoder, threads, by_size=named, k_scores=k_scores)
    if model.k < len(centers):
        warnings.warn(
            f"the data has too few distinct rows for k={len(centers)}; found {model.k} clusters",
            stacklevel=2,
        )
    return model
