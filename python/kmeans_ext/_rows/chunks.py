"""The tasks that run beside one piece of the data.

A task's result depends only on its piece and on the centres that it is given. The cache saves
work when it is there, and is rebuilt when it is not.
"""

import threading
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._base.arrays import Float64s, Int32s, Int64s
from .inputs import as_points
from .local import LocalSource
from .points import Points
from .source import Totals


class Assignment(NamedTuple):
    """Centres, under a name that is new for each pass."""

    name: str
    centers: Float64s


class Settings(NamedTuple):
    first_row: int
    cosine: bool
    threads: int
    budget: int  # bytes for bounds


class ChunkCache:
    """A piece's labels and bounds, without its rows. A copy of it arrives empty."""

    def __init__(self, settings: Settings, _rows: object = None) -> None:
        # Depending on the rows makes Dask build the cache on the worker that has them.
        self.settings = settings
        self.lock = threading.Lock()
        self.source: LocalSource | None = None
        self.assigned: str | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return ChunkCache, (self.settings,)

    def __sizeof__(self) -> int:
        return self.settings.budget


class Request(NamedTuple):
    """Call `action(source, *arguments)` on labels by `before`, which leaves them by `after`."""

    action: Callable[..., Any]
    arguments: tuple[Any, ...]
    before: Assignment | None
    after: str | None


def serve(request: Request, cache: ChunkCache, rows: Any, weights: Any) -> Any:
    settings = cache.settings
    request = _aligned(request)
    points = as_points(rows, weights, settings.cosine, settings.first_row)
    with cache.lock:
        source, assigned = cache.source, cache.assigned
        cache.source = None  # so that a failure leaves nothing half done
        if source is None:
            source, assigned = LocalSource(points, settings.threads, budget=settings.budget), None
        source.points = points
        if request.before is not None and assigned != request.before.name:
            assigned = request.before.name
            source.assign(request.before.centers, fresh=True)
        result = request.action(source, *request.arguments)
        source.shrink()
        del source.points  # the rows are not ours to keep
        cache.source, cache.assigned = source, request.after or assigned
        return result


def _aligned(value: Any) -> Any:
    """Arrays can arrive unaligned, as views of a message."""
    if isinstance(value, tuple):
        parts = map(_aligned, value)
        return type(value)(*parts) if hasattr(value, "_fields") else tuple(parts)
    return np.require(value, requirements="A") if isinstance(value, np.ndarray) else value


def assign(source: LocalSource, centers: Float64s, fresh: bool, gain: bool, passes: int) -> Totals:
    totals = source.assign(centers, fresh=fresh, gain=gain, passes=passes)
    return totals._replace(sums=totals.sums.copy())


def label(source: LocalSource, centers: Float64s) -> Totals:
    return source.label(centers)


def renumber(source: LocalSource, order: Int64s) -> Totals:
    source.renumber(order)
    return source.totals


def totals_if(source: LocalSource, rows: Int64s, clusters: Int32s) -> Totals:
    rows = rows - source.points.first_row
    here = (rows >= 0) & (rows < source.n_rows)
    return source.totals_if(rows[here], clusters[here])


def take(source: LocalSource, indices: Int64s) -> Points:
    first = source.points.first_row
    start, stop = np.searchsorted(indices, [first, first + source.n_rows])
    return source.take(indices[start:stop] - first)


def heaviest(source: LocalSource) -> float:
    assert source.points.weights is not None
    return float(source.points.weights.max())
