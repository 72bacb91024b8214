"""The one fit: open the data, start, refine, finish."""

import math
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Any, NamedTuple

import numpy as np

from ._base.arrays import Float64s
from ._base.progress import Progress, Reporter
from ._base.threads import thread_count
from ._choose_k import find_k
from ._clustering import Clustering
from ._outliers.thresholds import learn_thresholds
from ._predictor import Predictor
from ._refine.lloyd import Refined
from ._rows import inputs
from ._rows.dask import DaskSource
from ._rows.local import LocalSource
from ._rows.points import SMALLEST_VALUE
from ._rows.source import RowSource
from ._start import choose_start
from ._storage import Record
from ._tables import Encoded, Encoder, encode, is_table, unwrap

# Rows of each cluster whose distances the last pass keeps.
KEPT_DISTANCES = 256


class Settings(NamedTuple):
    """How to read the data, and how to run."""

    weights: Any = None
    cosine: bool = False
    encoder: Encoder | None = None
    threads: int | None = None
    progress: Progress = None
    dtype: Any = None  # of the centres; None takes the narrowest that holds the data


class Start(NamedTuple):
    centers: Float64s
    by_size: bool = True  # whether clusters are numbered by falling size in the end
    k_scores: dict[int, float] | None = None


Starter = Callable[[RowSource, Encoded | None], Start]
Refiner = Callable[[RowSource, Float64s], Refined]


def fit(data: Any, start: Starter, refine: Refiner, settings: Settings) -> tuple[Clustering, int]:
    """The result, and the K that it started with. That is larger if distinct rows ran out."""
    with _opened(data, settings) as (source, table):
        begun = start(source, table)
        refined = refine(source, begun.centers)
        encoder = table.encoder if table else None
        return _finish(source, begun, refined, encoder, settings.threads), len(begun.centers)


def starter(k: Any, init: Any, seed: Any) -> Starter:
    """The start that the `k`, `init` and `seed` of `cluster` ask for."""

    def from_centers(source: RowSource, _: Encoded | None) -> Start:
        centers = inputs.as_start(init, source.n_columns, source.cosine)
        if inputs.as_k(len(centers) if k is None else k, source.n_rows) != len(centers):
            raise ValueError(f"k is {k}, but init has {len(centers)} centres")
        return Start(centers, by_size=False)

    def by_name(source: RowSource, table: Encoded | None) -> Start:
        rng, count, scores = np.random.default_rng(seed), k, None
        if k is None or isinstance(k, range):
            choice = find_k(source, k, rng, table.columns if table else None)
            count, centers, scores = choice.k, choice.centers, choice.scores
            # Rows that cancel out have a mean of zero, which the cosine cannot start from.
            usable = centers is not None and (not source.cosine or centers.any(axis=1).all())
            if init == "auto" and centers is not None and usable:
                return Start(centers, k_scores=scores)
        count = inputs.as_k(count, source.n_rows)
        centers = choose_start(source, count, init, rng, table=table is not None)
        return Start(centers, k_scores=scores)

    return by_name if isinstance(init, str) else from_centers


@contextmanager
def _opened(data: Any, settings: Settings) -> Iterator[tuple[RowSource, Encoded | None]]:
    """The data as a row source, and what its encoding found if it is a table."""
    weights, cosine, encoder, threads, progress, dtype = settings
    n_threads = thread_count(threads)
    with closing(Reporter(progress)) as reporter:
        data, table = unwrap(data) if encoder is None else data, None
        if encoder is not None or is_table(data):
            table = encode(data, weights, encoder, threads, cosine)
            data, weights = table.points, table.weights
        if inputs.is_dask(data):
            with closing(DaskSource(cosine, threads and n_threads, reporter)) as source:
                source.open(data, weights)
                yield source, None
            return
        points = inputs.as_points(data, weights, cosine)
        if points.n_rows == 0:
            raise ValueError("the data has no rows")
        if points.weights is not None:
            heaviest = points.weights.max()
            inputs.check_heaviest(heaviest)
            if heaviest == 1 == points.weights.min():  # so that the random draws match too
                points.weights = None
        yield LocalSource(points, n_threads, reporter, dtype=dtype), table


def _finish(
    source: RowSource, start: Start, refined: Refined, encoder: Encoder | None, threads: int | None
) -> Clustering:
    """Drop clusters that cannot be filled, number the rest, and make the last pass."""
    centers, totals = refined.centers, refined.totals
    if refined.exhausted:
        centers = centers[totals.members > 0]
        totals = source.assign(centers)
    if start.by_size and (totals.sizes[1:] > totals.sizes[:-1]).any():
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
    predictor = Predictor(centers.astype(source.dtype), source.cosine, encoder, threads)
    record = Record(
        predictor,
        sizes=totals.sizes,
        inertia=inertia / 2 if source.cosine else inertia,
        n_iter=refined.n_iter,
        converged=refined.converged,
        k_scores=start.k_scores,
        thresholds=learn_thresholds(measure.labels, measure.squared, measure.weights, len(centers)),
    )
    return Clustering(record, source.final_labels(predictor.labels))


def _refuse_tiny_values(source: RowSource, centers: Float64s) -> None:
    """An inertia of 0 is either a perfect fit, or squares that have vanished."""
    largest = max(np.abs(centers).max(), np.abs(source.read(np.zeros(1, np.int64))).max())
    if 0 < largest < SMALLEST_VALUE:
        raise ValueError(
            f"the values, near {largest:.1g}, are too small to square in float64; "
            f"rescale the data to above {SMALLEST_VALUE:g}"
        )
