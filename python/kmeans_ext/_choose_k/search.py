"""The search as a whole: which rows it sees, how far it grows, and which K it returns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from .._base.arrays import Float64s, Int64s
from .._base.progress import Reporter
from .._rows.inputs import as_k
from .._rows.points import Points
from .._rows.source import RowSource
from .._tables import ColumnView
from . import samples, structure
from .ladder import SHORT_RANGE, SMALL_K, Ladder
from .lattice import FEW_VALUES
from .scores import (
    FOR_CATEGORIES,
    FOR_INDEPENDENT_COLUMNS,
    FOR_POINTS,
    LEAD,
    Level,
    Recipe,
    score_levels,
)
from .sketch import FEW_ROWS, Distinct, Sketch

# The first ceiling on the number of cells, and its growth while the data asks for more.
FIRST_CELLS, CATEGORY_CELLS, CELL_GROWTH = 160, 40, 3
# Rows sampled for a cell; those that a cell usually needs; and the fewest it can have.
SAMPLE_PER_CELL, USUAL_CELL, LEAST_CELL = 60, 24, 3
# An answer above this share of the cells may be cut short by them.
NEAR_CEILING = 0.85
# A level is evidence of clusters once its fences have this mean strength.
FENCED = 0.5
# At the ceiling, where cells are large, this much is already well above chance.
PARTLY_FENCED = 0.3
# A fall in that strength that chance does not explain.
WEAKER = 0.2
# A few valleys reach that by chance, so to be proof on their own they need this / K^1.5 more.
CHANCE_FENCE = 1.15
# The second pass covers this many values of K on each side of the best, at least.
SECOND_LOOK = 4
ANY_K = range(1, 1 << 62)


@dataclass(frozen=True)
class Choice:
    """`centers` is None if no partition into an allowed number of clusters was found."""

    k: int
    centers: Float64s | None
    scores: dict[int, float]


def find_k(
    source: RowSource,
    allowed: range | None,
    rng: np.random.Generator,
    columns: Callable[[Int64s], list[ColumnView]] | None = None,
) -> Choice:
    """Choose K within `allowed`. `columns` reads some rows of a table's columns."""
    spans = None if columns is None else [view.span for view in columns(np.zeros(0, np.int64))]
    source.reporter.report("finding K", 0)
    search = Search(
        _as_allowed(allowed, source.n_rows), spans, rng, source.threads, source.reporter
    )
    most_rows = samples.most_rows(source)
    cells = max(FIRST_CELLS, search.least_cells)
    while True:
        count = max(min(cells * SAMPLE_PER_CELL, most_rows), search.least_cells)
        sample = samples.draw(source, count, rng)
        more_rows = count < min(source.n_rows, most_rows)
        if choice := search.run(sample, cells, more_rows):
            break
        cells = int(cells * CELL_GROWTH)
    if count < source.n_rows and choice.centers is not None:
        wider = samples.with_far_rows(source, sample, choice.centers)
        if wider is not None:
            return search.run(wider, cells, more_rows=False) or choice
    return choice


def _as_allowed(k: range | None, n_rows: int) -> range:
    """The values of `k` that the rows can fill, rising."""
    if k is None:
        return ANY_K
    rising = k if k.step > 0 else k[::-1]
    if not rising or rising[0] < 1:
        raise ValueError(f"k is {k}, but a range must have values, all of them at least 1")
    least = as_k(rising[0], n_rows)
    return range(least, min(rising[-1], n_rows) + 1, rising.step)


class Search:
    """Searches one sample at a time."""

    def __init__(
        self,
        allowed: range,
        spans: Sequence[slice] | None,
        rng: np.random.Generator,
        threads: int,
        reporter: Reporter,
    ) -> None:
        self.allowed, self.spans, self.rng, self.threads = allowed, spans, rng, threads
        self.reporter = reporter
        self.fenced = 0.0  # of the finest cells so far
        needed = allowed[-1] if len(allowed) <= SHORT_RANGE else allowed[0]
        self.least_cells = needed + SECOND_LOOK

    def run(self, sample: Points, cells: int, more_rows: bool) -> Choice | None:
        """The choice, or None if `cells` are too few and a larger sample is to be had."""
        distinct = Distinct(sample, self.rng, self.threads)
        if len(distinct) <= self.allowed[0]:
            return self._every_row(distinct)
        recipe, columns = FOR_POINTS, None
        if self.spans:
            table = structure.Columns(distinct, self.spans)
            if 1 in self.allowed and table.independent():
                # Only a continuous column can still have clusters of its own.
                recipe, columns = FOR_INDEPENDENT_COLUMNS, table.continuous_columns()
                if not len(columns):
                    return Choice(1, distinct.mean, {1: 0.0})
            elif any(table.categorical):
                recipe = FOR_CATEGORIES
        structured = categorical = recipe is FOR_CATEGORIES
        sketch = Sketch(
            distinct, cells * SAMPLE_PER_CELL, self.rng, categorical=categorical, columns=columns
        )
        if columns is None and len(distinct) in self.allowed and _are_repeats(distinct, sketch):
            return self._every_row(distinct)

        ladder = self._climb(sketch, recipe, CATEGORY_CELLS if categorical else cells, more_rows)
        if ladder is None:
            return None
        scores = self._scores(ladder)
        if 1 in self.allowed:
            structured = structured or self._has_structure(ladder, independent=columns is not None)
        if scores and (structured or 1 not in self.allowed):
            self._look_again(ladder, max(scores, key=scores.__getitem__))
            scores = self._scores(ladder)
        if 1 in self.allowed:
            best = max(scores.values(), default=0.0)
            scores = {1: min(0.0, best - LEAD) if structured else best + LEAD} | scores
        if not scores:
            return Choice(self.allowed[0], None, {self.allowed[0]: 0.0})
        k = max(scores, key=scores.__getitem__)
        if k == 1:
            return Choice(1, distinct.mean, scores)
        centers = sketch.lift(ladder.levels[k].centers, with_strays=self.allowed is ANY_K)
        if len(centers) != k:
            scores[len(centers)] = scores[k] + LEAD
        return Choice(len(centers), centers, dict(sorted(scores.items())))

    def _every_row(self, distinct: Distinct) -> Choice:
        """A centre on each distinct row, which is a perfect fit."""
        k = max(len(distinct), self.allowed[0])
        centers = distinct.points.read(distinct.indices) if k == len(distinct) else None
        return Choice(k, centers, {k: 1.0})

    def _climb(
        self, sketch: Sketch, recipe: Recipe, ceiling: int, more_rows: bool
    ) -> Ladder | None:
        """Grow far too many cells and merge them down to one; None to ask for more rows."""
        n_rows = len(sketch.rows)
        least = min(self.least_cells, n_rows)
        most = max(n_rows // LEAST_CELL, min(SMALL_K, n_rows // 2), least)
        cells = min(most, max(min(ceiling, n_rows // USUAL_CELL), SMALL_K, least))
        while True:
            ladder = Ladder(sketch, recipe, self.allowed, self.reporter)
            ladder.grow(cells, drop_strays=True)
            top = ladder.record()
            may_grow = top.k >= cells * NEAR_CEILING and cells < min(most, self.allowed[-1])
            # Fences weaken once clusters are cut in pieces, so the cells are then enough.
            weakening, self.fenced = top.fenced < self.fenced - WEAKER, top.fenced
            if weakening or not (
                may_grow and _are_too_coarse(ladder, top, at_ceiling=cells >= ceiling)
            ):
                ladder.prune(1, spare_valleys=True)
                scores = self._scores(ladder)
                if not may_grow or max(scores, key=scores.__getitem__, default=0) <= (
                    NEAR_CEILING * cells
                ):
                    return ladder
            cells = min(most, int(cells * CELL_GROWTH))
            if more_rows and not sketch.categorical and cells * SAMPLE_PER_CELL > 2 * n_rows:
                return None

    def _scores(self, ladder: Ladder) -> dict[int, float]:
        scores = score_levels(ladder.levels, ladder.recipe)
        most = len(ladder.sketch.distinct)
        return {k: score for k, score in scores.items() if k in self.allowed and k <= most}

    def _look_again(self, ladder: Ladder, k: int) -> None:
        """Pass the best K once more, merging by inertia alone: this mends poor optima near it."""
        above = min((other for other in ladder.levels if other > k), default=k)
        below = max(other for other in ladder.levels if other < k)
        ladder.settle(ladder.levels[k].centers)
        ladder.grow(min(max(above, k + SECOND_LOOK), max(ladder.levels)))
        ladder.prune(max(2, min(below, k - SECOND_LOOK)), spare_valleys=False)

    def _has_structure(self, ladder: Ladder, *, independent: bool) -> bool:
        """Clear valleys prove clusters. Lesser signs do so only if the columns are dependent."""
        sketch, levels = ladder.sketch, ladder.levels.values()
        # A few rows could never clear the full margin.
        margin = CHANCE_FENCE * min(1, len(sketch.rows) / FEW_ROWS)
        if any(level.fenced >= FENCED + margin / level.k**1.5 for level in levels):
            return True
        faint_valleys = any(level.fenced >= FENCED for level in levels)
        return not independent and structure.is_blend(sketch, faint_valleys, self.rng)


def _are_too_coarse(ladder: Ladder, top: Level, *, at_ceiling: bool) -> bool:
    """Whether the cells are whole clusters, or several, and not yet pieces."""
    if top.fenced >= FENCED:
        return True
    if ladder.sketch.categorical or not at_ceiling:
        return False
    return top.fenced >= PARTLY_FENCED or ladder.hides_finer_clusters(top)


def _are_repeats(distinct: Distinct, sketch: Sketch) -> bool:
    """Whether the rows are a few points, each repeated, and not a rounded cloud."""
    repeats = distinct.counts
    if len(distinct) <= FEW_VALUES:
        repeats = np.maximum(repeats, distinct.weights)
    elif sketch.crowded or sketch.categorical:
        return False
    return bool(np.median(repeats) >= max(LEAST_CELL, len(distinct) / 2))
