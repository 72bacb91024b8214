"""Take in batch after batch in bounded memory.

All rows seen are summed up in micro-clusters, somewhat more of them than K. A batch opens new ones
where its error is largest, and the cheapest pairs then merge. So new ground gathers rows until it
is worth a centre, even if it arrives a little at a time. The K centres are groups of them.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from .._base.arrays import Float64s, Int32s, Int64s
from .._rows.books import Books
from .._rows.local import LocalSource
from .._rows.nearest import nearest, own_distances
from .._rows.points import Points
from .._rows.source import Priority, Totals
from .lloyd import lloyd, move_centers
from .merging import Merges

# Spare micro-clusters: so many for each centre, if they are cheap, but within these limits.
SPARE_PER_CENTER, SPARE_VALUES, FEWEST_SPARE, MOST_SPARE = 16, 2**13, 16, 128
# A batch opens this many, and then twice as many each time that takes this share off its error.
FIRST_OPENED, OPENING_GAIN = 8, 0.1
REGROUPING_ITERATIONS = 10
# In a lead, a new row counts as this many old ones.
RECENCY = 3


class Groups(NamedTuple):
    """Groups of rows. Under the cosine, a weight is the length of the sum of their directions."""

    centers: Float64s
    weights: Float64s
    sizes: Int64s
    errors: Float64s  # weighted sums of squared distances
    # Where each group is heading: a mean in which recent rows count for more. New rows go by these,
    # since early rows were shared out among centres that were still far from their places.
    leads: Float64s


class Stream(NamedTuple):
    micro: Groups
    k: int  # wanted; there may be too few distinct rows so far
    reach: float  # a cluster's outlier threshold, in units of its rows' root mean square distance


def stream_from(
    centers: Float64s,
    weights: Any,
    sizes: Int64s,
    inertia: float,
    thresholds: Float64s,
    cosine: bool,
) -> Stream:
    """From a fit. Its error is shared out among the clusters as their thresholds suggest."""
    weights, error = np.array(weights, np.float64), inertia * (1 + cosine)
    claims = weights * (thresholds / (thresholds.max() or 1)) ** 2
    errors = error * (claims / (claims.sum() or 1))
    reach = thresholds.max() * math.sqrt(claims.sum()) / math.sqrt(error) if error else 0.0
    weights = np.maximum(weights - cosine * errors / 2, 0)
    return Stream(Groups(centers, weights, sizes, errors, centers), len(centers), float(reach))


def absorb(stream: Stream, centers: Float64s, batch: LocalSource) -> tuple[Stream, Groups]:
    """The stream once it has seen the batch, and its clusters, numbered as in `centers`."""
    rng = np.random.default_rng(int(stream.micro.sizes.sum()))
    spare = min(SPARE_PER_CENTER * stream.k, SPARE_VALUES // batch.n_columns, MOST_SPARE)
    most = stream.k + max(FEWEST_SPARE, spare)
    micro = add_rows(_opened(stream.micro, batch, most, rng), batch)
    micro = Groups._make(field[(micro.sizes > 0) | (micro.weights > 0)] for field in micro)
    merges = Merges(micro.centers, micro.weights, batch.threads)
    merges.down_to(most)
    kept = joined(micro, merges.groups(), batch)
    merges.down_to(min(stream.k, max(1, int(np.count_nonzero(micro.weights)))))
    clusters = joined(micro, merges.groups(), batch)
    if len(kept.centers) > 2 * len(clusters.centers):
        starts = [clusters.centers, centers][: 1 + (len(centers) == len(clusters.centers))]
        fits = (_regrouped(kept, start, batch) for start in starts)
        clusters = min(clusters, *fits, key=lambda groups: groups.errors.sum())
    return stream._replace(micro=kept), _numbered_like(clusters, centers, batch)


def _opened(micro: Groups, batch: LocalSource, most: int, rng: np.random.Generator) -> Groups:
    """With empty micro-clusters at rows of the batch that are drawn by their error."""
    centers, count = micro.leads, FIRST_OPENED
    batch.label(centers)
    error = batch.measure().errors.sum()
    while len(centers) < len(micro.centers) + most:
        drawn = batch.pick(count, Priority(int(rng.integers(2**63)), by_error=True)).indices
        if not len(drawn):
            break
        new = np.arange(len(centers), len(centers) + len(drawn), dtype=np.int32)
        centers = np.concatenate([centers, batch.points.read(drawn - batch.points.first_row)])
        batch.refill(centers, new)
        before, error, count = error, batch.measure().errors.sum(), 2 * count
        if not error < (1 - OPENING_GAIN) * before:
            break
    opened = centers[len(micro.centers) :]
    counts: list[Any] = [np.pad(field, (0, len(opened))) for field in micro[1:4]]
    return Groups._make([np.concatenate([micro.centers, opened]), *counts, centers])


def add_rows(groups: Groups, batch: LocalSource) -> Groups:
    """Each row joins its nearest group, whose centre moves to the mean of all that it has seen."""
    batch.label(groups.leads)
    books = Books(batch.points, len(groups.leads), batch.threads)
    books.count(batch.points, batch.labels)
    totals = books.close(batch.points)
    new = totals.sums[:, 0].copy()

    def mean_with(old: Float64s, factor: float) -> tuple[Float64s, Float64s]:
        totals.sums[:, 0, :-1] = new[:, :-1] + (groups.weights / factor)[:, None] * old
        totals.sums[:, 0, -1] = new[:, -1] + groups.weights / factor
        return _means(totals, old, batch)

    centers, weights = mean_with(groups.centers, 1)
    # All rows' errors about the leads, less what they lose by moving to the means.
    errors = (
        groups.errors
        + batch.measure().errors
        + groups.weights * _gaps(groups.centers, groups.leads)
    )
    errors = np.maximum(errors - weights * _gaps(centers, groups.leads), 0)
    leads = mean_with(groups.leads, RECENCY)[0]
    return Groups(centers, weights, groups.sizes + totals.sizes, errors, leads)


def _gaps(these: Float64s, those: Float64s) -> Float64s:
    differences = these - those
    squared: Float64s = np.einsum("ij,ij->i", differences, differences)
    return squared


def _means(totals: Totals, old: Float64s, like: LocalSource) -> tuple[Float64s, Float64s]:
    centers = move_centers(like, totals, old)[0]
    if like.cosine:
        return centers, np.einsum("ij,ij->i", totals.sums[:, 0, :-1], centers)
    return centers, totals.weights.copy()


def joined(groups: Groups, labels: Int32s, like: LocalSource) -> Groups:
    """The groups with one label become one. Every label must occur."""
    points, k = Points(groups.centers, groups.weights, like.cosine), int(labels.max()) + 1
    books, heaviest = Books(points, k, like.threads), np.empty(k, np.int64)
    books.count(points, labels)
    rising = groups.weights.argsort()
    heaviest[labels[rising]] = rising
    old = groups.centers[heaviest]
    centers, weights = _means(books.close(points), old, like)
    apart = own_distances(points, points.reference(centers, 1), 0, labels, like.threads)
    sizes = np.zeros(k, np.int64)
    np.add.at(sizes, labels, groups.sizes)
    errors = np.bincount(labels, groups.errors + groups.weights * apart).astype(np.float64)
    return Groups(centers, weights, sizes, errors, groups.leads[heaviest] - old + centers)


def _regrouped(micro: Groups, start: Float64s, like: LocalSource) -> Groups:
    source = LocalSource(Points(micro.centers, micro.weights, like.cosine), 1)
    if not lloyd(source, start, REGROUPING_ITERATIONS, 0).totals.sizes.all():
        return micro._replace(errors=np.full(1, np.inf))
    return joined(micro, source.labels, like)


def _numbered_like(clusters: Groups, old: Float64s, like: LocalSource) -> Groups:
    """Each old number goes to the nearest new centre that has no nearer one."""
    k = len(clusters.centers)
    points = Points(old[:k], cosine=like.cosine)
    heirs, gaps = nearest(points, points.reference(clusters.centers, 1), like.threads)
    by_gap = np.argsort(gaps, kind="stable")
    winners = by_gap[np.unique(heirs[by_gap], return_index=True)[1]]
    order = np.full(k, -1)
    order[winners] = heirs[winners]
    order[order < 0] = np.setdiff1d(np.arange(k), order)
    return Groups._make(field[order] for field in clusters)
