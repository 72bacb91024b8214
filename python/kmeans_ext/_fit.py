"""The one fit: open the data, start, refine, finish."""

import math
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Any, NamedTuple

import numpy as np

from ._base.arrays import Float64s
from ._base.progress import Progress, Reporter
from ._base.threads import thread_count
from ._choose_k import Choice, find_k
from ._clustering import Clustering
from ._outliers.thresholds import learn_thresholds, mark_stray_clusters
from ._predictor import Predictor
from ._refine.limits import Limits
from ._refine.lloyd import Refined, without_empty_clusters
from ._refine.stream import stream_from
from ._rows import inputs
from ._rows.dask import as_pieces
from ._rows.local import LocalSource
from ._rows.piecewise import PiecewiseSource
from ._rows.points import SMALLEST_VALUE, Points
from ._rows.source import RowSource
from ._start import choose_start
from ._storage import Record
from ._tables import Encoded, Encoder, encode, is_table, unwrap

# Rows of each cluster whose distances the last pass keeps.
KEPT_DISTANCES = 256
# A group with this share of min_size is made up to it with its neighbours' rows.
LEAST_GROUP_SHARE = 0.5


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
    keeps_k: bool = True  # whether a stream should go back to this K, if distinct rows ran out


Starter = Callable[[RowSource, Encoded | None], Start]
Refiner = Callable[[RowSource, Float64s], Refined]


def fit(data: Any, start: Starter, refine: Refiner, settings: Settings) -> tuple[Clustering, int]:
    """The result, and the K that it started with. That is larger if distinct rows ran out."""
    with _opened(data, settings) as (source, table):
        begun = start(source, table)
        refined = refine(source, begun.centers)
        encoder = table.encoder if table else None
        return _finish(begun, refined, encoder, settings.threads), len(begun.centers)


def starter(
    k: Any, init: Any, seed: Any, limits: Limits | None = None, *, final: bool = False
) -> Starter:
    """The start that the `k`, `init` and `seed` of `cluster` ask for.

    It is `final` if no iterations follow.
    """

    def from_centers(source: RowSource, _: Encoded | None) -> Start:
        centers = inputs.as_start(init, source.n_columns, source.cosine)
        if inputs.as_k(len(centers) if k is None else k, source.n_rows) != len(centers):
            raise ValueError(f"k is {k}, but init has {len(centers)} centres")
        return Start(_rounded(centers, source) if final else centers, by_size=False)

    def by_name(source: RowSource, table: Encoded | None) -> Start:
        rng, count, centers, scores = np.random.default_rng(seed), k, None, None
        if k is None or isinstance(k, range):
            choice = _choose_k(source, k, rng, table, limits)
            count, scores = choice.k, choice.scores
            # One column has a better start of its own: the optimum.
            centers = choice.centers if init == "auto" and source.n_columns > 1 else None
        # Rows that cancel out have a mean of zero, which the cosine cannot start from.
        if centers is None or (source.cosine and not centers.any(axis=1).all()):
            count = inputs.as_k(count, source.n_rows)
            if limits:
                limits.check(count, source.n_rows)
            centers = choose_start(
                source, count, init, rng, table=bool(table and table.columns), final=final
            )
        if final and limits:
            centers = _rounded(centers, source)
        elif final:
            centers = without_empty_clusters(source, _rounded(centers, source))
        return Start(centers, k_scores=scores)

    return by_name if isinstance(init, str) else from_centers


def _choose_k(
    source: RowSource,
    k: range | None,
    rng: np.random.Generator,
    table: Encoded | None,
    limits: Limits | None,
) -> Choice:
    """Under limits, a group that is far too small to be a cluster does not count towards K."""
    columns = table.columns if table else None
    if limits is None:
        return find_k(source, k, rng, columns)
    allowed = limits.narrowed(k, source.n_rows)
    choice = find_k(source, allowed, rng, columns)
    if choice.centers is None:
        return choice
    enough = source.label(choice.centers).sizes >= LEAST_GROUP_SHARE * limits.least
    fewer = range(allowed.start, int(enough.sum()) + 1, allowed.step)
    if enough.all() or not fewer:
        return choice
    if fewer[-1] == enough.sum():
        scores = {count: score for count, score in choice.scores.items() if count in fewer}
        if max(scores, key=scores.__getitem__, default=0) == fewer[-1]:
            return Choice(fewer[-1], choice.centers[enough], scores)
    return find_k(source, fewer, rng, columns)


def _rounded(centers: Float64s, source: RowSource) -> Float64s:
    """As the result holds them, since labels must come from those. Unchanged ones stay the same."""
    rounded = centers.astype(source.dtype).astype(np.float64)
    return centers if np.array_equal(rounded, centers) else rounded


@contextmanager
def _opened(data: Any, settings: Settings) -> Iterator[tuple[RowSource, Encoded | None]]:
    """The data as a row source, and what its encoding found if it is a table."""
    weights, cosine, encoder, threads, progress, dtype = settings
    n_threads = thread_count(threads)
    with closing(Reporter(progress)) as reporter:
        if (pieces := as_pieces(data)) is not None:
            # Pieces that run side by side get one thread each, unless the user asks for more.
            n_threads = 1 if pieces.side_by_side and threads is None else n_threads
            with closing(pieces):
                yield PiecewiseSource(pieces, None, weights, cosine, n_threads, reporter), None
            return
        data, table = unwrap(data) if encoder is None else data, None
        if encoder is not None or is_table(data):
            table = encode(data, weights, encoder, threads, cosine)
            data, weights = table.points, table.weights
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
    start: Start, refined: Refined, encoder: Encoder | None, threads: int | None
) -> Clustering:
    """Drop clusters that cannot be filled, number the rest, and make the last pass."""
    source, centers, totals = refined.source, refined.centers, refined.totals
    order = np.arange(len(centers))
    if refined.exhausted or (start.by_size and not refined.n_iter):
        order = np.flatnonzero(totals.members)
    if totals.sizes[order].sum() < source.n_rows:  # rows without weight lose their centre
        centers, order = centers[order], np.arange(len(order))
        totals = source.label(centers)
    if start.by_size:
        order = order[np.argsort(-totals.sizes[order], kind="stable")]
    if len(order) < len(centers) or (order[1:] < order[:-1]).any():
        centers, totals = source.renumber(order), source.totals
    measure = source.measure(KEPT_DISTANCES / np.maximum(totals.sizes, 1))
    inertia = float(measure.errors.sum())
    if not inertia < math.inf:
        source.refuse_values()
    if inertia < SMALLEST_VALUE**2 * totals.weights.sum():
        _refuse_tiny_values(source, centers)
    thresholds = learn_thresholds(measure.labels, measure.squared, measure.weights, len(centers))
    predictor = Predictor(centers.astype(source.dtype), source.cosine, encoder, threads)
    inertia /= 1 + source.cosine
    stream = None  # it can be made from the rest, unless rows have weights or K was cut short
    if source.weighted or (len(centers) < len(start.centers) and start.keeps_k):
        stream = stream_from(
            centers, totals.weights, totals.sizes, inertia, thresholds, source.cosine
        )
        stream = stream._replace(k=len(start.centers if start.keeps_k else centers))
    record = Record(
        predictor,
        sizes=totals.sizes,
        inertia=inertia,
        n_iter=refined.n_iter,
        converged=refined.converged,
        k_scores=start.k_scores,
        thresholds=mark_stray_clusters(thresholds, Points(centers), totals, source.threads),
        stream=stream,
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
