"""Many centres at a cost that grows as their square root: split the rows, and then each part."""

import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np

from .._base.arrays import Float64s, Int32s, Int64s
from .._refine.lloyd import lloyd
from .._rows.books import group_rows
from .._rows.local import LocalSource
from .._rows.nearest import nearest_labels
from .._rows.points import Points, stack_points
from .samples import SCRATCH_CENTERS, affordable_rows, draw_sample, sample_budget
from .seeding import PlusPlus

# The start need only be rough, since rows go on to move between neighbouring clusters.
ITERATIONS, SEEDING_TRIALS = 3, 3
SEEDING_ROWS, FITTED_ROWS = 12, 128  # for each centre
# However far its rows spread, a part gets at most this many times its share by size.
MOST_SHARE = 4
CENTER_COPIES = 8  # that a fit holds


def split_hierarchically(
    source: LocalSource, k: int, rng: np.random.Generator
) -> tuple[Float64s, Int32s]:
    """K centres, and for each row a near one."""
    n_parts = math.isqrt(k - 1) + 1
    sample = draw_sample(source, min(FITTED_ROWS * n_parts, affordable_rows(source, k)), rng)
    totals = source.label(_rough_fit(sample, n_parts, rng))
    del sample
    shares = _allot(k, totals.members, totals.weights, source.measure().errors)
    by_part = np.split(group_rows(source.labels, n_parts)[0], totals.sizes.cumsum()[:-1])
    firsts, labels = shares.cumsum() - shares, np.zeros(source.n_rows, np.int32)
    centers, rngs = np.empty((k, source.n_columns)), rng.spawn(n_parts)
    most_rows = affordable_rows(source, k) // 4  # a part is also sampled and packed

    def split(part: int) -> None:
        rows, count, first = by_part[part], int(shares[part]), firsts[part]
        if count:
            limit = max(count, most_rows)
            found, labels[rows] = _split_part(source, rows, count, limit, rngs[part])
            centers[first : first + count] = found
            labels[rows] += first

    # What a thread has once used stays with its allocator.
    held = 3 * min(most_rows, max(map(len, by_part))) * source.row_bytes
    held += 8 * (CENTER_COPIES * shares.max() + 2 * SCRATCH_CENTERS) * source.n_columns
    fitting = max(2, sample_budget(source) // held)
    pool = ThreadPoolExecutor(min(source.threads, fitting))
    try:
        jobs = range(n_parts)
        results: Iterator[None] = map(split, jobs)
        with suppress(RuntimeError):  # no thread can be started
            results = pool.map(split, jobs) if source.threads > 1 else results
        for part, _ in enumerate(results):
            source.reporter.report("seeding", int(firsts[part] + shares[part]), k)
    finally:
        pool.shutdown(cancel_futures=True)
    centers[shares.sum() :] = centers[0]  # too few rows: repeats start empty
    return centers, labels


def _split_part(
    source: LocalSource, rows: Int64s, k: int, limit: int, rng: np.random.Generator
) -> tuple[Float64s, Int32s]:
    def hold(points: Points) -> LocalSource:
        return LocalSource(points, 1, dtype=source.dtype)

    if len(rows) <= limit:
        part = hold(source.take(rows))
        return _rough_fit(part, k, rng), part.labels
    pieces = np.array_split(rows, math.ceil(len(rows) / limit))
    count = math.ceil(limit / len(pieces))
    sample = stack_points([hold(source.take(piece)).sample(count, rng) for piece in pieces])
    centers = _rough_fit(hold(sample), k, rng)
    reference = sample.reference(centers, 1)
    return centers, np.concatenate([nearest_labels(source.take(p), reference, 1) for p in pieces])


def _rough_fit(source: LocalSource, k: int, rng: np.random.Generator) -> Float64s:
    seeds = PlusPlus(draw_sample(source, SEEDING_ROWS * k, rng), k, SEEDING_TRIALS).centers(rng)
    return lloyd(source, seeds, ITERATIONS, 0, "seeding").centers


def _allot(k: int, rows: Int64s, weights: Float64s, errors: Float64s) -> Int64s:
    """Each part's number of centres: by weight times spread, at least one, and at most its rows."""
    spreads = np.sqrt(np.divide(errors, weights, np.zeros(len(rows)), where=weights > 0))
    claims = weights * np.minimum(spreads, MOST_SHARE * np.median(spreads[rows > 0])) + 1e-300
    shares = np.minimum(rows, 1)
    while (left := min(k, rows.sum()) - shares.sum()) > 0:
        running = np.where(shares < rows, claims, 0).cumsum()
        edges = np.rint(left * (running / running[-1]))
        shares = np.minimum(shares + np.diff(edges, prepend=0).astype(np.int64), rows)
    return shares
