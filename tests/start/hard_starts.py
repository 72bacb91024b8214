"""Seeded problems on which a start from a sample can go wrong."""

import numpy as np

TROUBLES = ["far groups", "far groups and a wild row", "wild rows", "Pareto", "Cauchy", "weights"]


def hard_problem(trouble, n, k, seed):
    """Rows, and weights or None."""
    rng = np.random.default_rng([seed, TROUBLES.index(trouble)])
    d, n_rare = rng.choice([2, 4, 12]), max(2, k // 2 - 1)
    places = rng.normal(0, 10, (max(1, k - n_rare), d))
    rows, weights = places[rng.integers(len(places), size=n)] + rng.normal(size=(n, d)), None
    if trouble.startswith("far groups"):
        for group in rng.choice(n, (n_rare, 20), replace=False):
            rows[group] = rng.normal(0, 1000 / d**0.5, d) + rng.normal(size=(20, d))
    if "wild" in trouble:
        count = 1 if trouble.endswith("row") else n_rare
        sizes = 10 ** rng.uniform(3, 9, (count, 1))
        rows[rng.choice(n, count)] = sizes * rng.normal(size=(count, d))
    if trouble == "Pareto":
        rows = rng.pareto(rng.uniform(1.1, 3), (n, d))
    if trouble == "Cauchy":
        rows[:, : d // 2] = rng.standard_cauchy((n, d // 2))
    if trouble == "weights":
        weights = rng.pareto(rng.uniform(0.7, 2), n)
        rows[weights.argsort()[: n // 100]] *= 300  # light rows that matter by being far
    return rows, weights
