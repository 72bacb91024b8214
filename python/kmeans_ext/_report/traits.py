"""Find what sets each cluster apart.

A trait is a condition on one column. Its strength is the share of the cluster's rows that meet
it, less the share of all other rows that do, so traits of every kind of column compare.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._base.arrays import Float64s, Int64s
from .._tables.kinds import Coded, Column, Line, Number, Reading, Values
from .sample import Labelled

# A range leaves out this share of the cluster's values at each end.
TAIL = 0.05
# A weaker trait says too little to be worth a line.
WEAKEST = 0.05
# Of ranges that are equally exclusive, the one farthest from the overall median comes first.
REMOTENESS_BONUS = 0.02
# A trait names this many categories at most, each at least this share as strong as the first.
MOST_CATEGORIES, LESSER_CATEGORY = 3, 0.3


class Trait(NamedTuple):
    """A condition on one column that many of a cluster's rows meet, and few other rows do.

    Examples
    --------
    >>> pets = {"kind": ["cat"] * 3 + ["dog"] * 2}
    >>> km.cluster(pets, 2).summary(pets).traits[0][0][:4]
    ('kind', 'cat', 1.0, 0.0)
    """

    column: Hashable
    """Its name; for a place, the names of the latitude and the longitude."""
    value: str
    """The condition in the user's units and category names."""
    inside: float
    """The share of the cluster's rows that meet it."""
    elsewhere: float
    """The share of all other rows that meet it."""
    low: float | None = None
    """With `median` and `high`, a range; dates, durations and times of day are in seconds."""
    median: float | None = None
    high: float | None = None


class Finding(NamedTuple):
    """One candidate trait for each cluster. Only the strongest are ever put into words."""

    strengths: Float64s
    describe: Callable[[int], Trait]


class Groups:
    """The sampled rows, cluster by cluster. Clusters with no rows are not among the groups."""

    def __init__(self, sample: Labelled) -> None:
        self.order = np.argsort(sample.labels, kind="stable")
        self.clusters, self.starts, self.counts = np.unique(
            sample.labels[self.order], return_index=True, return_counts=True
        )
        self.sizes = sample.sizes[self.clusters]
        self.slices = list(map(slice, self.starts, self.starts + self.counts))
        self.weights = self.spread(self.sizes / self.counts)  # the rows that each one stands for

    def spread(self, values: NDArray[Any]) -> NDArray[Any]:
        """Each group's value, for each of its rows."""
        return np.repeat(values, self.counts)

    def count(self, mask: NDArray[np.bool_]) -> Int64s:
        counts: Int64s = np.add.reduceat(mask, self.starts, dtype=np.int64)
        return counts

    def elsewhere(self, inside: Any, total: Any, group: Any = slice(None)) -> Any:
        """The share of other rows that meet a condition which `total` of all rows meet."""
        sizes = self.sizes[group]
        return np.clip((total - inside * sizes) / (self.sizes.sum() - sizes), 0, 1)


def find_traits(
    sample: Labelled, table: Sequence[Reading] | None, names: Sequence[Hashable], top: int
) -> list[tuple[Trait, ...]]:
    """Each cluster's strongest traits. `table` holds all rows, or is None for points."""
    traits: list[tuple[Trait, ...]] = [()] * len(sample.sizes)
    groups = Groups(sample)
    if len(groups.clusters) < 2:
        return traits
    if table is None:
        findings = list(_in_points(groups, sample.values, names, top))
    else:
        findings = list(_in_table(groups, table, sample.rows[groups.order]))
    if findings:
        strengths = np.array([finding.strengths for finding in findings]).T
        for group, cluster in enumerate(groups.clusters):
            best = np.argsort(-strengths[group], kind="stable")[:top]
            strong = best[strengths[group, best] >= WEAKEST]
            traits[cluster] = tuple(findings[at].describe(group) for at in strong)
    return traits


def _in_table(groups: Groups, table: Sequence[Reading], rows: Int64s) -> Iterator[Finding]:
    for column, cells in table:
        values = cells[rows]
        if isinstance(column, Coded):
            yield _categories(groups, column, values)
            continue
        blank = column.blank(values)
        if not blank.all():
            yield (
                _range(groups, column, values)
                if isinstance(column, Line)
                else _conditions(groups, column, values, rows)
            )
        if blank.any():
            yield _blanks(groups, column.name, blank)


def _conditions(groups: Groups, column: Column, values: Values, rows: Int64s) -> Finding:
    """For a kind that describes its own values."""
    traits = []
    for group, own in enumerate(groups.slices):
        condition = column.condition(values, own, rows)
        if condition is None:
            traits.append(Trait(column.name, "", 0, 0))
            continue
        inside = float(condition.met[own].mean())
        others = float(groups.elsewhere(inside, groups.weights[condition.met].sum(), group))
        traits.append(Trait(column.name, condition.words, inside, others, *condition.ends))
    return _finding_of(traits)


def _finding_of(traits: list[Trait]) -> Finding:
    return Finding(np.array([t.inside - t.elsewhere for t in traits]), traits.__getitem__)


def _in_points(
    groups: Groups, values: Any, names: Sequence[Hashable], top: int
) -> Iterator[Finding]:
    columns = np.arange(values.shape[1])
    if not isinstance(values, np.ndarray):
        # A column that most rows fill is a measurement, and is no larger when dense.
        filled = np.bincount(values.indices, minlength=len(columns)) > values.shape[0] / 2
        yield from _entries(groups, values[groups.order], ~filled, names, top)
        columns = columns[filled]
        values = values[:, columns].toarray()
    for at, column in enumerate(columns.tolist()):
        yield _range(groups, Number((names[column],)), values[groups.order, at])


def _range(groups: Groups, column: Line, values: Float64s) -> Finding:
    """The range of most of each cluster's values. It sorts `values` within each group."""
    for rows in groups.slices:
        values[rows].sort()  # blanks go last
    n_filled = groups.count(~np.isnan(values))
    last = np.maximum(n_filled - 1, 0)
    tail = (TAIL * n_filled).astype(np.int64)
    low, median, high = (values[groups.starts + at] for at in (tail, last // 2, last - tail))
    within = (values >= groups.spread(low)) & (values <= groups.spread(high))
    inside = groups.count(within) / groups.counts

    order = values.argsort()[: n_filled.sum()]
    rising, below = values[order], np.append(0, groups.weights[order].cumsum())

    def elsewhere(margin: Any) -> Any:
        stop, start = rising.searchsorted(high + margin, "right"), rising.searchsorted(low - margin)
        near = (values >= groups.spread(low - margin)) & (values <= groups.spread(high + margin))
        return groups.elsewhere(groups.count(near) / groups.counts, below[stop] - below[start])

    # A few rows span a narrow range in every column by chance, so theirs is judged as if wider.
    cut = int(TAIL * len(rising))
    margin = (rising[-1 - cut] - rising[cut]) / (2 * groups.counts)
    distance = np.abs(median - rising[below[1:].searchsorted(below[-1] / 2)])
    remoteness = distance / np.maximum(distance + (high - low) + margin, np.finfo(float).tiny)
    strengths = inside - elsewhere(margin) + REMOTENESS_BONUS * np.nan_to_num(remoteness)
    others = elsewhere(0)

    def describe(group: int) -> Trait:
        ends = float(low[group]), float(median[group]), float(high[group])
        words = column.format_range(*ends)
        return Trait(column.name, words, float(inside[group]), float(others[group]), *ends)

    return Finding(strengths, describe)


def _blanks(groups: Groups, name: Hashable, blank: NDArray[np.bool_]) -> Finding:
    inside = groups.count(blank) / groups.counts
    others = groups.elsewhere(inside, groups.weights[blank].sum())
    return Finding(
        inside - others, lambda at: Trait(name, "(blank)", float(inside[at]), float(others[at]))
    )


class Leaders(NamedTuple):
    """The codes that are most over-represented in one group, strongest first."""

    codes: Int64s
    inside: Float64s
    elsewhere: Float64s


def _leaders(groups: Groups, group: int, held: Any, totals: Any, count: int) -> Leaders:
    """`held` lists the codes in the group's rows, and `totals` counts all rows with each code."""
    codes, counts = np.unique(held, return_counts=True)
    inside = counts / groups.counts[group]
    others = groups.elsewhere(inside, totals[codes], group)
    best = np.argsort(others - inside, kind="stable")[:count]
    return Leaders(codes[best], inside[best], others[best])


def _categories(groups: Groups, column: Coded, codes: NDArray[Any]) -> Finding:
    totals = np.bincount(codes, groups.weights)
    traits = []
    for group, rows in enumerate(groups.slices):
        found, inside, others = _leaders(groups, group, codes[rows], totals, MOST_CATEGORIES)
        named = inside - others >= LESSER_CATEGORY * (inside[0] - others[0])
        words = " or ".join(column.format(c) if c else "(blank)" for c in found[named])
        shares = (min(1.0, float(share[named].sum())) for share in (inside, others))
        traits.append(Trait(column.name, words, next(shares), next(shares)))
    return _finding_of(traits)


def _entries(
    groups: Groups, values: Any, wanted: NDArray[np.bool_], names: Sequence[Hashable], top: int
) -> Iterator[Finding]:
    """The sparse columns that each cluster fills most: its first, its second, and so on."""
    totals = np.bincount(values.indices, np.repeat(groups.weights, np.diff(values.indptr)))
    leaders = []
    for group, rows in enumerate(groups.slices):
        held = values.indices[values.indptr[rows.start] : values.indptr[rows.stop]]
        leaders.append(_leaders(groups, group, held[wanted[held]], totals, top))

    def ranked(rank: int) -> Finding:
        def describe(group: int) -> Trait:
            column, inside, others = (field[rank].item() for field in leaders[group])
            return Trait(names[column], "present", inside, others)

        gaps = [(one.inside - one.elsewhere)[rank : rank + 1].sum() for one in leaders]
        return Finding(np.array(gaps), describe)

    return map(ranked, range(max(len(one.codes) for one in leaders)))
