"""Partitions of a sketch at many values of K, made by splitting and merging clusters."""

from bisect import bisect_left
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from .._base import cpu
from .._base.arrays import Float64s, Int64s
from .._base.progress import SILENT, Reporter
from .._outliers.thresholds import flag_outliers
from .scores import FOR_CATEGORIES, FULL_VALLEY, MOST_PEAK_COST, PEAK, PEAK_COST, Level, Recipe
from .sketch import Sketch

if TYPE_CHECKING:
    from .._kernels.partition import Partition
else:
    Partition = cpu.vector_kernel("partition").Partition

# Up to this K every value is tried, with more iterations, since most answers lie there.
SMALL_K = 14
ITERATIONS, SMALL_K_ITERATIONS = 2, 8
NEIGHBORS = 3  # as in partition.pyx
# A cluster of fewer rows, this many typical distances from every other centre, is stray rows.
FEW_ROWS, STRAY_DISTANCE = 4, 10
# A cluster whose weakest valley is below this z-score is a piece of a larger one.
NO_VALLEY = 0.5
# A valley multiplies a merge's cost by e^z, up to this z.
DEEPEST_VALLEY = 9
# One cell in this many is probed for finer clusters of these sizes. Their silhouette must beat the
# cells' by the gain; in a structureless cloud it is lower.
PROBE_STRIDE, PROBE_CELLS, PROBE_GAIN = 16, (20, 10, 5), 0.1
# A range with up to this many values has each of them tried.
SHORT_RANGE = 64
# Products in one kernel call, at worst: a fraction of a second.
CALL_WORK = 1 << 28


@dataclass(frozen=True)
class Borders:
    """Pairs of neighbouring clusters, and what merging them would cost."""

    pairs: Int64s
    costs: Float64s  # the rise in inertia
    valleys: Float64s
    n_unfenced: int


class Ladder:
    """Holds the current centres, and the best level seen at each K."""

    def __init__(self, sketch: Sketch, recipe: Recipe, allowed: range, reporter: Reporter) -> None:
        self.sketch, self.allowed, self.reporter = sketch, allowed, reporter
        self.recipe = recipe
        self.levels: dict[int, Level] = {}
        self.settle(sketch.rows[:1])

    def settle(self, centers: Float64s) -> None:
        """Move to a nearby k-means partition."""
        iterations = ITERATIONS if len(centers) > SMALL_K else SMALL_K_ITERATIONS
        self.centers, self.labels = self.sketch.refine(centers, iterations)
        self.partition = Partition(
            self.sketch.rows, self.sketch.weights, self.labels, self.centers, self.sketch.threads
        )
        self._borders: Borders | None = None

    def grow(self, target: int, *, drop_strays: bool = False) -> None:
        """Split clusters, half of them at a time, until there are `target` or none will split."""
        while (k := len(self.centers)) < target:
            worst = np.argsort(-self.partition.errors, kind="stable")[
                : min(target - k, (k + 1) // 2)
            ]
            halves = np.empty((len(worst), 2, self.centers.shape[1]))
            self.partition.split(worst, halves)
            divided = (halves[:, 0] != halves[:, 1]).any(1)
            centers = self.centers.copy()
            centers[worst] = halves[:, 0]
            self.settle(np.concatenate([centers, halves[divided, 1]]))
            if len(self.centers) <= k:
                break
            if drop_strays:
                self._drop_strays()

    def _drop_strays(self) -> None:
        """Set aside tiny remote clusters, which would otherwise outlive every merge."""
        tiny = np.bincount(self.labels) < FEW_ROWS
        if not tiny.any() or 2 * tiny[self.labels].sum() > len(self.labels):
            return
        gaps = np.zeros(len(tiny))
        gaps[tiny] = self.partition.nearest_gaps(np.flatnonzero(tiny))
        threshold = STRAY_DISTANCE * self.partition.typical_distance()
        stray = flag_outliers(gaps, np.zeros(len(tiny), np.int32), np.array([threshold]))
        if threshold > 0 and stray.any():
            self.sketch.set_aside(stray[self.labels], self.labels)
            self.settle(self.centers[~stray])

    def hides_finer_clusters(self, level: Level) -> bool:
        """Whether some of the current cells fit far better when cut into much smaller ones."""
        # Cells that adjoin, since scattered ones would have a high silhouette for that alone.
        fullest = self.centers[self.partition.masses.argmax()]
        nearest = np.linalg.norm(self.centers - fullest, axis=1).argsort(kind="stable")
        part = self.sketch.part(np.isin(self.labels, nearest[: 1 + level.k // PROBE_STRIDE]))
        probe = Ladder(part, FOR_CATEGORIES, self.allowed, SILENT)  # a recipe with no valley tests
        for size in PROBE_CELLS:
            probe.grow(len(part.rows) // size)
            if probe.record().silhouette > level.silhouette + PROBE_GAIN:
                return True
        return False

    def record(self) -> Level:
        """Measure the current partition, and keep it if it is the best at its K."""
        level = self._measure()
        self.reporter.report("finding K", len(self.levels))
        old = self.levels.get(level.k)
        if old is None:
            self.levels[level.k] = level
        elif level.k > 1:
            self.levels[level.k] = self._better(old, level)
        return level

    def _better(self, old: Level, new: Level) -> Level:
        if not self.recipe.valleys:
            return min(old, new, key=lambda level: level.inertia)
        return max(old, new, key=lambda level: level.merit(self.recipe))

    def _measure(self) -> Level:
        k, partition = len(self.centers), self.partition
        inertia, masses = float(partition.errors.sum()), partition.masses
        if k == 1:
            return Level(self.centers, inertia)
        step = max(1, CALL_WORK // self.sketch.rows.size)
        silhouettes, gaps = np.empty(k), np.empty((k, NEIGHBORS))
        neighbors = np.empty((k, NEIGHBORS), np.int32)
        for start in range(0, k, step):
            partition.survey(start, min(start + step, k), silhouettes, neighbors, gaps)
        own, rank = np.nonzero(neighbors >= 0)
        other = neighbors[own, rank]
        _, first = np.unique(np.minimum(own, other) * k + np.maximum(own, other), return_index=True)
        own, rank, other = own[first], rank[first], other[first]
        pairs = np.stack([own, other], axis=1)
        valleys = np.zeros(len(pairs))
        for start in range(0, len(pairs) if self.recipe.valleys else 0, step):
            part = slice(start, start + step)
            partition.valleys(pairs[part], self.recipe.dip_share, valleys[part])
        weakest = np.full(k, np.inf)
        np.minimum.at(weakest, pairs.ravel(), valleys.repeat(2))
        costs = gaps[own, rank] / (1 / masses[own] + 1 / masses[other])
        self._borders = Borders(pairs, costs, valleys, int(np.count_nonzero(weakest < NO_VALLEY)))
        return Level(
            self.centers,
            inertia,
            float((silhouettes * masses).sum() / masses.sum()),
            float(weakest.clip(0, FULL_VALLEY).sum() / (k * FULL_VALLEY)),
            float(((PEAK - weakest) * PEAK_COST).clip(0, MOST_PEAK_COST).sum() / k),
            float(weakest.min()),
        )

    def prune(self, target: int, *, spare_valleys: bool) -> None:
        """Merge neighbours, cheapest first, down to `target`, recording the levels on the way."""
        best_k, best_merit = 0, -np.inf
        level = self.record() if self._borders is None else self.levels[len(self.centers)]
        while level.k > target and self._borders is not None:
            if (merit := level.merit(self.recipe)) > best_merit:
                best_k, best_merit = level.k, merit
            # Hurry through pieces of clusters, and once well past the best K. Some pieces have a
            # shallow valley by chance, so the first pass hurries through weak fences too.
            hurry = max(
                self._borders.n_unfenced // 2,
                int(level.k * (1 - level.fenced) / 4) if spare_valleys else 0,
                min(best_k - level.k, level.k // 2),
            )
            self._merge(
                self._borders, level.k - self._next_k(level.k, hurry, target), spare_valleys
            )
            level = self.record()

    def _next_k(self, k: int, hurry: int, target: int) -> int:
        lowest = min(k - 1, max(k - hurry, SMALL_K, target))
        on_the_way = self.allowed[bisect_left(self.allowed, lowest) : bisect_left(self.allowed, k)]
        if not on_the_way:
            return lowest
        return on_the_way[-1] if len(self.allowed) <= SHORT_RANGE else on_the_way[0]

    def _merge(self, borders: Borders, count: int, spare_valleys: bool) -> None:
        costs = borders.costs
        if spare_valleys:
            costs = costs * np.exp(borders.valleys.clip(0, DEEPEST_VALLEY))
        touched: set[int] = set()
        chosen = []
        for a, b in borders.pairs[np.argsort(costs, kind="stable")[:count]].tolist():
            if a not in touched and b not in touched:
                touched |= {a, b}
                chosen.append((a, b))
        kept, merged = np.array(chosen).T
        centers, masses = self.centers.copy(), self.partition.masses
        pull = masses[merged] / (masses[kept] + masses[merged])
        centers[kept] += pull[:, None] * (centers[merged] - centers[kept])
        self.settle(np.delete(centers, merged, axis=0))
