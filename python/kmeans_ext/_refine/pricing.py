"""The cheapest labels that meet limits on the clusters' sizes.

Each cluster has a price, and each row takes the cluster of the least weighted squared distance plus
price. Prices are found over each row's few cheapest clusters. By duality they also bound how much
cheaper any labels could be, and the candidates widen until that is next to nothing.
"""

import numpy as np

from .._base.arrays import Float64s, Int32s, Int64s
from .._base.progress import Reporter
from .._kernels.transport import Transport
from .._rows.books import group_rows
from .._rows.nearest import nearest_few, own_distances
from .._rows.points import Points, Reference

# The labels cost at most this share more than the best.
TOLERANCE = 5e-5
ROUNDING = 2.0**-50
# Candidates for each row: at first, and in all unless that leaves fewer.
FIRST_WIDTH, MOST_CANDIDATES = 3, 2**22
MOST_ROUNDS = 100
CALL_STEPS = 2**25


class Pricer:
    """Keeps the prices from one set of centres to the next. The last price is the sink's."""

    def __init__(self, threads: int, reporter: Reporter) -> None:
        self._threads, self._reporter = threads, reporter
        self._prices, self._width = np.zeros(0), FIRST_WIDTH

    def assign(
        self, points: Points, reference: Reference, least: int, most: int, known: Int32s | None
    ) -> Int32s:
        """`known` labels meet the limits. They are returned unless others cost less."""
        self._points, self._reference, k = points, reference, len(reference.values)
        if len(self._prices) != k + 1:
            self._prices = np.zeros(k + 1)
        widest = min(k, max(FIRST_WIDTH, MOST_CANDIDATES // points.n_rows))
        labels, safe = known, None
        for _ in range(MOST_ROUNDS):
            self._width = min(self._width, widest)
            candidates, costs, floors = self._candidates(safe)
            prices = self._prices.copy()
            if (choices := self._solve(candidates, costs, prices, least, most)) is None:
                labels = _equal_sizes(candidates[:, 0], k) if labels is None else labels
            else:
                chosen = np.arange(0, costs.size, costs.shape[1]) + choices
                labels, paid = candidates.take(chosen), costs.take(chosen)
                rise, self._prices = (prices - self._prices)[:-1].min(), prices - prices[-1]
                charged = prices.take(labels)
                overpaid = np.maximum(paid + charged - rise - floors, 0).sum()
                if overpaid <= TOLERANCE * paid.sum() + ROUNDING * np.abs(charged).sum():
                    break
            safe, self._width = labels, self._width + (self._width + 1) // 2
        assert labels is not None
        if known is None:
            return labels
        moved = np.flatnonzero(labels != known)
        old, new = (self._costs(moved, each[moved]).sum() for each in (known, labels))
        return labels if new < old * (1 - 1e-12) else known

    def _costs(self, rows: Int64s, labels: Int32s) -> Float64s:
        costs = own_distances(self._points, self._reference, rows, labels, self._threads)
        return costs if self._points.weights is None else costs * self._points.weights[rows]

    def _candidates(self, safe: Int32s | None) -> tuple[Int32s, Float64s, Float64s]:
        """Each row's cheapest clusters, their costs, and the least cost + price of any other.

        With `safe` labels among the candidates, the limits can surely be met.
        """
        points, prices, width = self._points, self._prices[:-1], self._width
        priced = self._reference.with_prices(prices - prices.min())
        candidates, costs = nearest_few(points, priced, self._threads, width)
        if points.cosine:  # a row with no direction is equally far from all
            for start, stop in points.ranges():
                zero = points.have_direction(start, stop) == 0
                candidates[start:stop][zero] = prices.argsort(kind="stable")[:width]
        if points.weights is not None:
            costs *= points.weights[:, None]
        floors = (
            costs[:, -1] + prices.take(candidates[:, -1]) + (np.inf if width == len(prices) else 0)
        )
        if safe is not None:
            candidates = np.column_stack([candidates, safe])
            costs = np.column_stack([costs, self._costs(np.arange(len(safe)), safe)])
        return candidates, costs, floors

    def _solve(
        self, candidates: Int32s, costs: Float64s, prices: Float64s, least: int, most: int
    ) -> Int32s | None:
        """Each row's place among its candidates; None if they leave no way. It changes `prices`."""
        by_cluster, sizes = group_rows(candidates[:, 0], len(prices) - 1)
        choices = np.zeros(len(costs), np.int32)
        transport = Transport(candidates, costs, choices, by_cluster, sizes, prices, least, most)
        while (state := transport.balance(CALL_STEPS)) == "going":
            self._reporter.pulse()
        return choices if state == "done" else None


def _equal_sizes(nearest: Int32s, k: int) -> Int32s:
    """They meet any limits that can be met. Most rows keep their cluster."""
    n, (order, sizes) = len(nearest), group_rows(nearest, k)
    wanted = np.diff(np.arange(k + 1) * n // k)
    ranks = np.arange(n) - np.repeat(sizes.cumsum() - sizes, sizes)
    labels = nearest.copy()
    spare = order[ranks >= np.repeat(wanted, sizes)]
    labels[spare] = np.repeat(np.arange(k), np.maximum(wanted - sizes, 0))
    return labels
