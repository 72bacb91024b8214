"""Label all rows of any data, and keep a sample that stands for every cluster."""

from contextlib import closing
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._base.arrays import Float64s, Int32s, Int64s
from .._predictor import Predictor
from .._rows.dask import as_pieces
from .._rows.nearest import nearest_labels
from .._rows.pieces import Pieces
from .._rows.points import Points, stack_points

# A sample holds about this many values at most: 64 MB.
SAMPLE_CELLS = 2**23
# However wide the rows or many the clusters, each cluster keeps about this many rows.
FEWEST_ROWS = 24
# This share of the sample is split evenly among the clusters, so that rare ones are seen.
EVEN_SHARE = 0.25


class Labelled(NamedTuple):
    """Exact cluster sizes, and a sample of the rows in their own order."""

    sizes: Int64s
    rows: Int64s
    labels: Int32s
    values: Any  # float64, dense or CSR, in the centres' units; unit vectors for the cosine


def label_and_sample(predictor: Predictor, data: Any, most_rows: int) -> Labelled:
    if (pieces := as_pieces(data)) is None:
        sizes, rows, labels, kept = _sample_local(predictor, data, most_rows)
    else:
        with closing(pieces):
            sizes, rows, labels, kept = _sample_pieces(predictor, pieces, most_rows)
    values = _read_sparse(kept) if kept.sparse else kept.read(np.arange(kept.n_rows))
    return Labelled(sizes, rows, labels, values)


def _sample_local(
    predictor: Predictor, data: Any, most_rows: int
) -> tuple[Int64s, Int64s, Int32s, Points]:
    points, labels = _label(predictor, data, 0)
    sizes = _count(labels, predictor.k)
    return sizes, *_draw(points, labels, _chances(sizes, points.mean_row, most_rows))


def _sample_pieces(
    predictor: Predictor, pieces: Pieces, most_rows: int
) -> tuple[Int64s, Int64s, Int32s, Points]:
    """Two passes, so that neither the rows nor their labels ever gather in one place."""
    light, starts = predictor.for_chunks() if pieces.side_by_side else predictor, pieces.starts()

    def on_blocks(task: Any, **arguments: Any) -> Any:
        jobs = list(zip(pieces.blocks, starts, strict=True))
        return zip(*pieces.run(partial(task, light, **arguments), jobs), strict=True)

    counts, widths = on_blocks(_count_block)
    starts = np.cumsum([0, *map(np.sum, counts[:-1])]).tolist()  # Dask may not have known them
    sizes = np.sum(counts, axis=0)
    rows, labels, parts = on_blocks(_draw_block, chances=_chances(sizes, max(widths), most_rows))
    return sizes, np.concatenate(rows), np.concatenate(labels), stack_points(parts)


def _count_block(predictor: Predictor, block: Any, first_row: int) -> tuple[Int64s, int]:
    points, labels = _label(predictor, block, first_row)
    return _count(labels, predictor.k), points.mean_row


def _draw_block(
    predictor: Predictor, block: Any, first_row: int, chances: Float64s
) -> tuple[Int64s, Int32s, Points]:
    return _draw(*_label(predictor, block, first_row), chances)


def _label(predictor: Predictor, data: Any, first_row: int) -> tuple[Points, Int32s]:
    points, reference, threads = predictor.prepare(data, first_row)
    return points, nearest_labels(points, reference, threads)


def _count(labels: Int32s, k: int) -> Int64s:
    sizes = np.zeros(k, np.int64)
    np.add.at(sizes, labels, 1)  # bincount would first copy the labels to int64
    return sizes


def _chances(sizes: Int64s, row_cells: int, most_rows: int) -> Float64s:
    """The chance that a row of each cluster is kept."""
    if not sizes.any():
        raise ValueError("the data has no rows")
    budget = min(most_rows, SAMPLE_CELLS / row_cells)
    floor = max(FEWEST_ROWS, EVEN_SHARE * budget / len(sizes))
    chances: Float64s = np.maximum(budget / sizes.sum(), floor / np.maximum(sizes, 1))
    return chances


def _draw(points: Points, labels: Int32s, chances: Float64s) -> tuple[Int64s, Int32s, Points]:
    # One draw a row from one stream, so the sample does not depend on how rows are chunked.
    rng = np.random.Generator(np.random.PCG64(0).advance(points.first_row))
    parts = [
        start + np.flatnonzero(rng.random(stop - start) < chances[labels[start:stop]])
        for start, stop in points.ranges()
    ]
    kept = np.concatenate([np.zeros(0, np.int64), *parts])
    return points.first_row + kept, labels[kept], points.take(kept)


def _read_sparse(points: Points) -> Any:
    values = points.values.astype(np.float64)
    values.eliminate_zeros()
    if points.cosine:
        counts = np.diff(values.indptr)
        lengths = np.hypot.reduceat(np.abs(values.data), values.indptr[:-1][counts > 0])
        values.data /= np.repeat(lengths, counts[counts > 0])
    return values
