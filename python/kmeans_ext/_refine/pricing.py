"""The cheapest labels that meet limits on the clusters' sizes.

Each cluster has a price, and each row takes the cluster of the least weighted squared distance plus
price. Prices are found over each row's few cheapest clusters. By duality they also bound how much
cheaper any labels could be, and the candidates widen until that is next to nothing.
"""

import numpy as np

from .._base.arrays import Float64s, Int32s
from .._base.progress import Reporter
from .._kernels.transport import Transport
from .._rows.nearest import nearest_few, own_distances
from .._rows.points import Points, Reference

# The labels cost at most this share more than the best.
TOLERANCE = 5e-5
# Candidates for each row: at first, and in all unless that leaves fewer.
FIRST_WIDTH, MOST_CANDIDATES = 3, 2**22
# At first only the rows nearest a border may move: this many, and so many for each that must.
FEWEST_MOVABLE, MOVABLE_PER_MOVE = 4096, 8
MOST_ROUNDS = 100
CALL_STEPS = 2**25


class Pricer:
    """Keeps the prices from one set of centres to the next. The last price is the sink's."""

    def __init__(
        self,
        points: Points,
        least: int,
        most: int,
        prices: Float64s,
        threads: int,
        reporter: Reporter,
    ) -> None:
        self._points, self._least, self._most = points, least, most
        self._threads, self._reporter, self.prices = threads, reporter, prices
        self._width = FIRST_WIDTH

    def assign(self, reference: Reference, known: Int32s | None) -> Int32s:
        """`known` labels meet the limits. They are returned unless others cost less."""
        n, k = self._points.n_rows, len(reference.values)
        if len(self.prices) != k + 1:
            self.prices = np.zeros(k + 1)
        widest, safe, spread = min(k, max(FIRST_WIDTH, MOST_CANDIDATES // n)), None, 1
        labels = known
        for _ in range(MOST_ROUNDS):
            candidates, costs, floors = self._candidates(reference, min(self._width, widest))
            prices = self.prices.copy()
            found = self._solve(reference, candidates, costs, prices, safe, spread)
            if found is not None:
                labels, paid, open_floors = found
                rise, self.prices = (prices - self.prices)[:-1].min(), prices - prices[-1]
                priced = paid + prices[labels]
                overpaid = np.maximum(priced - rise - np.minimum(floors, open_floors), 0).sum()
                if overpaid <= TOLERANCE * paid.sum() + 2.0**-50 * np.abs(prices[labels]).sum():
                    break
                self._width = min(self._width + (self._width + 1) // 2, widest)
            elif safe is None and spread > 1:
                labels = self._any_labels(candidates[:, 0], k) if labels is None else labels
            safe, spread = labels if found is not None or spread > 1 else None, 8 * spread
        assert labels is not None
        if known is not None:
            moved = np.flatnonzero(labels != known)
            old, new = (
                self._costs(reference, moved, each[moved]).sum() for each in (known, labels)
            )
            return labels if new < old * (1 - 1e-12) else known
        return labels

    def _costs(self, reference: Reference, rows: np.ndarray, labels: Int32s) -> Float64s:
        costs = own_distances(self._points, reference, rows, labels, self._threads)
        return costs if self._points.weights is None else costs * self._points.weights[rows]

    def _candidates(self, reference: Reference, width: int) -> tuple[Int32s, Float64s, Float64s]:
        """Each row's cheapest clusters, their costs, and the least cost + price of any other."""
        points, prices = self._points, self.prices[:-1]
        priced = reference.with_prices(prices - prices.min())
        candidates, costs = nearest_few(points, priced, self._threads, width)
        if points.cosine:  # a row with no direction is equally far from all
            for start, stop in points.ranges():
                zero = points.have_direction(start, stop) == 0
                candidates[start:stop][zero] = prices.argsort(kind="stable")[:width]
        if points.weights is not None:
            costs *= points.weights[:, None]
        floors = costs[:, -1] + prices[candidates[:, -1]]
        return candidates, costs, floors + (np.inf if width == len(prices) else 0)

    def _solve(
        self,
        reference: Reference,
        candidates: Int32s,
        costs: Float64s,
        prices: Float64s,
        safe: Int32s | None,
        spread: int,
    ) -> tuple[Int32s, Float64s, Float64s] | None:
        """Labels, their costs, and for rows that could not move, the next least cost + price.

        It changes `prices`. With `safe` labels among the candidates, the limits can be met; without
        them it may return None.
        """
        n, k = len(candidates), len(prices) - 1
        labels, paid = candidates[:, 0].copy(), costs[:, 0].copy()
        sizes = np.bincount(labels, minlength=k)
        quotas = np.clip(sizes, self._least, self._most)
        quotas[prices[:-1] > prices[-1]], quotas[prices[:-1] < prices[-1]] = self._most, self._least
        count = spread * (FEWEST_MOVABLE + MOVABLE_PER_MOVE * np.abs(sizes - quotas).sum())
        seconds, movable = np.full(n, np.inf), np.ones(n, bool)
        if count < n and k > 1:
            seconds = costs[:, 1] + prices[candidates[:, 1]]
            gaps = seconds - paid - prices[labels]
            movable = gaps <= np.partition(gaps, count)[count]
        rows = np.flatnonzero(movable if safe is None else movable | (safe != labels))
        seconds[rows], candidates, costs = np.inf, candidates[rows], costs[rows]
        if safe is not None:
            candidates = np.column_stack([candidates, safe[rows]])
            costs = np.column_stack([costs, self._costs(reference, rows, safe[rows])])
        choices = np.zeros(len(rows), np.int32)
        transport = Transport(candidates, costs, choices, sizes, prices, self._least, self._most)
        while (state := transport.balance(CALL_STEPS)) == "going":
            self._reporter.pulse()
        if state == "stuck":
            return None
        chosen = np.arange(len(rows)), choices
        labels[rows], paid[rows] = candidates[chosen], costs[chosen]
        return labels, paid, seconds

    def _any_labels(self, nearest: Int32s, k: int) -> Int32s:
        """Equal sizes, which meet any limits that can be met. Most rows keep their cluster."""
        n, order = len(nearest), np.argsort(nearest, kind="stable")
        sizes, wanted = np.bincount(nearest, minlength=k), np.diff(np.arange(k + 1) * n // k)
        ranks = np.arange(n) - np.repeat(sizes.cumsum() - sizes, sizes)
        labels = nearest.copy()
        labels[order[ranks >= np.repeat(wanted, sizes)]] = np.repeat(
            np.arange(k), np.maximum(wanted - sizes, 0)
        )
        return labels
