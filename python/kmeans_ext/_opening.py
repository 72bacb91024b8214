"""Turn the data of a call into a row source."""

import copy
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from . import _inputs
from ._dask import DaskSource
from ._local import LocalSource
from ._progress import Progress, Reporter
from ._source import RowSource
from ._tables import Encoder, is_table
from ._threads import thread_count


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
            heaviest = points.weights.max()
            _inputs.check_heaviest(heaviest)
            if heaviest == 1 == points.weights.min():  # so that the random draws match too
                points.weights = None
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
