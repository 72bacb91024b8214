"""The rows that the search works on: a sample made narrow, dense, ordered and free of scale."""

from copy import copy
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .._base.arrays import Float64s, Int32s, Int64s
from .._refine.lloyd import lloyd
from .._rows import nearest
from .._rows.local import LocalSource
from .._rows.points import Points
from . import lattice
from .projection import Projector

# Wider rows are projected to this many columns. A thousand clusters stay apart in them.
WIDTH = 32
# The origin is the median of this many rows, so that one wild row cannot be it.
ORIGIN_ROWS = 9
# This few rows cannot show that their values are rounded, or fill a test's counts.
FEW_ROWS = 32
# With fewer values in the sketch, waking threads costs more than they save.
THREADED_VALUES = 1 << 15


class Distinct:
    """A sample's distinct rows that have weight, in an order that its own order cannot change."""

    def __init__(self, points: Points, rng: np.random.Generator, threads: int) -> None:
        self.points, self.threads = points, threads
        probes = points.read(np.linspace(0, points.n_rows - 1, ORIGIN_ROWS).astype(np.int64))
        origin = (
            np.zeros(points.n_columns) if points.cosine else np.sort(probes, 0)[ORIGIN_ROWS // 2]
        )
        self.projector = Projector(points, origin, threads)
        keys = self.projector.times(rng.normal(size=(points.n_columns, 1)))[:, 0]
        weights = np.ones(points.n_rows) if points.weights is None else points.weights
        live = np.flatnonzero((weights > 0) & ((keys != 0) | (not points.cosine)))
        if not len(live):  # only zero rows under the cosine
            live = np.flatnonzero(weights > 0)
        _, first, groups = np.unique(keys[live], return_index=True, return_inverse=True)
        counts, masses = np.bincount(groups), np.bincount(groups, weights[live]).astype(np.float64)
        self.mean = self.projector.means(live[first], np.zeros(len(first), np.int32), masses)
        # Distance from the mean also survives reordered columns and renamed categories.
        reference = points.reference(self.mean, threads)
        spreads = nearest.all_distances(points, reference, threads, squared=True)[live[first], 0]
        order = np.argsort(spreads, kind="stable")
        self.indices, self.counts, self.weights = live[first][order], counts[order], masses[order]

    def __len__(self) -> int:
        return len(self.indices)


@dataclass(frozen=True)
class Strays:
    """A few rows far from all others."""

    center: Float64s
    owners: Int64s
    weights: Float64s


class Sketch:
    """Row i stands for sample row `owners[i]`, and the weights average 1."""

    def __init__(
        self,
        distinct: Distinct,
        most_rows: int,
        rng: np.random.Generator,
        *,
        categorical: bool = False,
        columns: Int64s | None = None,
    ) -> None:
        """With `columns`, the search sees only those."""
        self.distinct, self.categorical, self.threads = distinct, categorical, distinct.threads
        self.strays: list[Strays] = []
        projector, weights = distinct.projector, distinct.weights / distinct.weights.max()
        narrow = columns is not None or distinct.points.n_columns <= WIDTH
        if columns is not None:
            rows = np.concatenate(list(projector.blocks(distinct.indices, columns)))
        elif narrow:
            rows = distinct.points.read(distinct.indices)
        else:
            start = rng.normal(size=(len(distinct), WIDTH))
            rows = projector.principal(distinct.indices, weights, start)
        rows -= rows[0].copy()
        rows /= np.abs(rows).max() or 1

        rounded = narrow and not categorical
        repeated = distinct.counts.max() > 1 or weights.min() < 1
        self.crowded = bool(rounded and repeated and lattice.is_crowded(rows, rng))
        copies = distinct.counts if categorical else np.ones(len(rows), np.intp)
        if self.crowded:
            unit = max((weights / distinct.counts).min(), weights.sum() / most_rows)
            copies = np.maximum(np.rint(weights / unit), 1).astype(np.intp)
        self.rows, self.owners = rows.repeat(copies, axis=0), distinct.indices.repeat(copies)
        if rounded and len(self.rows) > FEW_ROWS:
            lattice.spread_out(self.rows, rng)
        self.weights = np.maximum((weights / copies).repeat(copies), 1e-100)
        self.weights /= self.weights.mean()
        if self.rows.size < THREADED_VALUES:
            self.threads = 1
        self._open()

    def _open(self) -> None:
        uniform = self.weights.min() == self.weights.max()
        self._source = LocalSource(
            Points(self.rows, None if uniform else self.weights), self.threads
        )

    def refine(self, centers: Float64s, iterations: int) -> tuple[Float64s, Int32s]:
        """Centres after some of Lloyd's iterations, none of them empty, and each row's label."""
        fit = lloyd(self._source, centers, iterations, 0)
        centers, labels, used = fit.centers, self._source.labels, fit.totals.sizes > 0
        if used.all():
            return centers, labels.copy()
        return centers[used], (np.cumsum(used, dtype=np.int32) - 1)[labels]

    def principal(self, width: int, rng: np.random.Generator) -> Float64s:
        """The rows on their leading axes."""
        projector = Projector(Points(self.rows), self.rows[0], self.threads)
        start = rng.normal(size=(len(self.rows), min(width, self.rows.shape[1])))
        return projector.principal(np.arange(len(self.rows)), self.weights, start)

    def set_aside(self, stray: NDArray[np.bool_], labels: Int32s) -> None:
        for label in np.unique(labels[stray]):
            group = labels == label
            self.strays.append(
                Strays(self.rows[group].mean(0), self.owners[group], self.weights[group])
            )
        self._keep(~stray)

    def part(self, kept: NDArray[np.bool_]) -> "Sketch":
        """A sketch of some of the rows."""
        part = copy(self)
        part._keep(kept)
        return part

    def _keep(self, kept: NDArray[np.bool_]) -> None:
        self.rows, self.owners, self.weights = (
            self.rows[kept],
            self.owners[kept],
            self.weights[kept],
        )
        self._open()

    def lift(self, centers: Float64s, *, with_strays: bool) -> Float64s:
        """The same clusters' centres in the data's own columns.

        A fit on all rows cannot set strays aside. With `with_strays`, those that would drag a
        centre half way to its neighbour get a centre of their own, which saves that cluster.
        """
        centers, labels = self.refine(centers, 0)
        masses = np.bincount(labels, self.weights)
        parts = [(self.owners, labels, self.weights)]
        for strays in self.strays if with_strays and len(centers) > 1 else []:
            distances = np.linalg.norm(centers - strays.center, axis=1)
            host, mass = distances.argmin(), strays.weights.sum()
            gap = np.sort(np.linalg.norm(centers - centers[host], axis=1))[1]
            if distances[host] * mass / (mass + masses[host]) > gap / 2:
                label = np.full(len(strays.owners), len(centers) + len(parts) - 1, np.int32)
                parts.append((strays.owners, label, strays.weights))
        owners, labels, weights = (np.concatenate(part) for part in zip(*parts, strict=True))
        return self.distinct.projector.means(owners, labels, weights)
