"""The main call: input, points, start, iteration, result."""

import copy
import math
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from . import _inputs
from ._arrays import Float64s
from ._clustering import Clustering
from ._dask import DaskSource
from ._fences import learn_fences
from ._lloyd import Fit, lloyd
from ._local import LocalSource
from ._optimum import Search
from ._points import SMALLEST_VALUE
from ._progress import Progress, Reporter
from ._search import find_k
from ._seeding import PlusPlus, random_rows, summarize
from ._source import RowSource
from ._tables import Encoder, is_table
from ._threads import thread_count

DEFAULT_TOL = 2e-5
# Categories put rows on a lattice, which has many more local optima than other points have.
TABLE_THOROUGHNESS = 5
# Rows of each cluster whose distances the last pass keeps.
KEPT_DISTANCES = 256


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


@contextmanager
def open_source(
    data: Any,
    weights: Any,
    cosine: bool,
    encoder: Encoder | None,
    threads: int | None,
    progress: Progress,
) -> Iterator[tuple[RowSource, Encoder | None]]:
    """The data as a row source, with the fitted encoder if it is a table."""
    n_threads = thread_count(threads)
    with closing(Reporter(progress)) as reporter:
        if encoder is not None or is_table(data):
            data, encoder = _encode(data, weights, encoder, threads)
        if _inputs.is_dask(data):
            with closing(DaskSource(cosine, threads and n_threads, reporter)) as source:
                source.open(data, weights)
                yield source, None
            return
        points = _inputs.as_points(data, weights, cosine)
        if points.n_rows == 0:
            raise ValueError("the data has no rows")
        if points.weights is not None:
            _inputs.check_heaviest(points.weights.max())
        yield LocalSource(points, n_threads, reporter), encoder


def _encode(
    table: Any, weights: Any, encoder: Encoder | None, threads: int | None
) -> tuple[Any, Encoder]:
    if encoder is not None and not isinstance(encoder, Encoder):
        raise TypeError(f"encoder must be an Encoder, not {type(encoder).__name__}")
    # The result keeps its own copy, so that fitting the user's again cannot change it.
    encoder = Encoder() if encoder is None else copy.deepcopy(encoder)
    if encoder.fitted:
        return encoder.transform(table, threads=threads), encoder
    return encoder.fit_transform(table, weights, threads=threads), encoder


def choose_start(
    source: RowSource, k: int, init: str, encoder: Encoder | None, rng: np.random.Generator
) -> Float64s:
    source.reporter.report("seeding", 0)
    if init == "random":
        return random_rows(source, k, rng)
    summary = summarize(source, k, rng)
    if init == "k-means++":
        return PlusPlus(summary, k).centers(rng)
    thoroughness = 1 if encoder is None else TABLE_THOROUGHNESS
    return Search(summary, k, rng, source.reporter).centers(thoroughness)


def choose_k(
    source: RowSource, k: range | None, init: str, encoder: Encoder | None, rng: np.random.Generator
) -> tuple[Float64s, dict[int, float]]:
    """Starting centres for the best K, and the score of each K tried."""
    choice = find_k(source, k, rng, None if encoder is None else list(encoder.spans.values()))
    if choice.centers is None or init != "auto":
        return choose_start(source, choice.k, init, encoder, rng), choice.scores
    return choice.centers, choice.scores


def conclude(
    source: RowSource,
    fit: Fit,
    encoder: Encoder | None,
    threads: int | None,
    *,
    by_size: bool,
    k_scores: dict[int, float] | None = None,
) -> Clustering:
    """Drop clusters that cannot be filled, number the rest, and make the last pass."""
    centers, totals = fit.centers, fit.totals
    if fit.exhausted:
        centers = centers[totals.members > 0]
        totals = source.assign(centers)
    if by_size and (totals.sizes[1:] > totals.sizes[:-1]).any():
        order = np.argsort(-totals.sizes, kind="stable")
        source.renumber(order)
        centers = centers[order]
        totals = source.assign(centers)  # ties go to the lowest of the new numbers
    measure = source.measure(KEPT_DISTANCES / np.maximum(totals.sizes, 1))
    inertia = float(measure.errors.sum())
    if not inertia < math.inf:
        source.refuse_values()
    if inertia < SMALLEST_VALUE**2 * totals.weights.sum():
        _refuse_tiny_values(source, centers)
    model = Clustering(
        labels=source.labels if isinstance(source, LocalSource) else None,
        centers=centers.astype(source.dtype),
        sizes=totals.sizes,
        inertia=inertia / 2 if source.cosine else inertia,
        n_iter=fit.n_iter,
        converged=fit.converged,
        metric="cosine" if source.cosine else "euclidean",
        encoder=encoder,
        k_scores=k_scores,
        _fences=learn_fences(measure.labels, measure.squared, measure.weights, len(centers)),
        _threads=threads,
    )
    if isinstance(source, DaskSource):
        return replace(model, labels=model.predict(source.array))
    return model


def _refuse_tiny_values(source: RowSource, centers: Float64s) -> None:
    """An inertia of 0 is either a perfect fit, or squares that have vanished."""
    largest = max(np.abs(centers).max(), np.abs(source.read(np.zeros(1, np.int64))).max())
    if 0 < largest < SMALLEST_VALUE:
        raise ValueError(
            f"the values, near {largest:.1g}, are too small to square in float64; "
            f"rescale the data to above {SMALLEST_VALUE:g}"
        )
