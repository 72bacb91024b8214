"""A fitted model that has seen one more batch."""

from contextlib import closing
from typing import Any, NamedTuple

import numpy as np

from ._base.arrays import Float64s
from ._base.threads import thread_count
from ._outliers.thresholds import learn_thresholds, mark_stray_clusters, widen_small_clusters
from ._predictor import Predictor
from ._refine.stream import Groups, Stream, absorb, stream_from
from ._rows.dask import as_pieces
from ._rows.inputs import as_weights
from ._rows.local import LocalSource
from ._rows.points import Points
from ._rows.source import Totals
from ._storage import Record

# The batch's rows that the outlier threshold is learnt from.
THRESHOLD_ROWS = 2048


class Updated(NamedTuple):
    record: Record
    labels: Any  # of the batch
    inertia: float  # of the batch, if it came in one piece


def update(record: Record, data: Any, weights: Any) -> Updated:
    pieces = as_pieces(data)
    if pieces is None:
        return _after_batch(record, data, weights, 0)
    weights, first_row = None if weights is None else np.asarray(weights), 0
    with closing(pieces):
        for block in pieces.blocks:
            piece = pieces.read(block)
            last = first_row + piece.shape[0]
            some = None if weights is None else weights[first_row:last]
            record, first_row = _after_batch(record, piece, some, first_row).record, last
    if weights is not None:
        as_weights(weights, first_row)
    return Updated(record, record.predictor.labels(pieces), np.nan)


def _after_batch(record: Record, data: Any, weights: Any, first_row: int) -> Updated:
    old = record.predictor
    points = old.points(data, first_row)
    points.weights = None if weights is None else as_weights(weights, points.n_rows, first_row)
    if not points.n_rows:
        return Updated(record, np.zeros(0, np.int32), 0.0)
    centers = old.centers.astype(np.float64)
    stream = record.stream or stream_from(
        centers, record.sizes, record.sizes, record.inertia, record.thresholds, old.cosine
    )
    batch = LocalSource(points, thread_count(old.threads), dtype=np.float64)
    stream, clusters = absorb(stream, centers, batch)
    predictor = Predictor(
        clusters.centers.astype(old.centers.dtype), old.cosine, old.encoder, old.threads
    )
    batch.label(predictor.centers.astype(np.float64))
    measure = batch.measure(np.full(predictor.k, THRESHOLD_ROWS / points.n_rows))
    if not clusters.errors.sum() + measure.errors.sum() < np.inf:
        batch.refuse_values()
    spreads = np.sqrt(clusters.errors / np.maximum(clusters.weights, np.finfo(float).tiny))
    stream = stream._replace(reach=_reach(stream, batch, spreads[measure.labels], measure))
    share = 0.5 if old.cosine else 1.0
    record = record._replace(
        predictor=predictor,
        sizes=clusters.sizes,
        inertia=share * float(clusters.errors.sum()),
        thresholds=_thresholds(stream.reach * spreads, clusters, batch.threads),
        stream=stream,
        k_scores=record.k_scores if predictor.k == old.k else None,
    )
    return Updated(record, batch.labels, share * float(measure.errors.sum()))


def _reach(stream: Stream, batch: LocalSource, spreads: Float64s, measure: Any) -> float:
    """The outlier test on the batch, in units of each cluster's spread, blended with the past."""
    told = (spreads > 0) & (measure.weights > 0)
    if not told.any():
        return stream.reach
    scaled = measure.squared[told] / spreads[told] ** 2
    labels = np.zeros(len(scaled), np.int32)
    learnt = learn_thresholds(labels, scaled, measure.weights[told], 1)[0]
    share = min(1.0, batch.n_rows / stream.micro.sizes.sum()) if stream.reach else 1.0
    return float(stream.reach + share * (learnt - stream.reach))


def _thresholds(own: Float64s, clusters: Groups, threads: int) -> Float64s:
    totals = Totals.of_weights(clusters.weights, clusters.sizes, clusters.sizes)
    widened = widen_small_clusters(own, totals)
    return mark_stray_clusters(widened, Points(clusters.centers), totals, threads)
