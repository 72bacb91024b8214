"""Turn a finished fit into a result."""

import math
from dataclasses import replace

import numpy as np

from ._arrays import Float64s
from ._clustering import Clustering
from ._dask import DaskSource
from ._fences import learn_fences
from ._lloyd import Fit
from ._local import LocalSource
from ._points import SMALLEST_VALUE
from ._source import RowSource
from ._tables import Encoder

# Rows of each cluster whose distances the last pass keeps.
KEPT_DISTANCES = 256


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
