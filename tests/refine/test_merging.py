import numpy as np
import pytest

from kmeans_ext._base.cpu import merging
from oracle import squared_distances


@pytest.mark.parametrize("columns", [1, 9])
def test_each_merge_is_the_cheapest(columns):
    rng = np.random.default_rng(columns)
    centers, weights = rng.normal(size=(40, columns)), rng.uniform(1, 9, 40)
    merger = merging.Merger(centers, weights)
    merger.link(0, 40, 2)
    while (weights > 0).sum() > 1:
        live = np.flatnonzero(weights)
        inverse = 1 / weights[live]
        costs = squared_distances(centers[live], centers[live]) / (inverse + inverse[:, None])
        np.fill_diagonal(costs, np.inf)
        pair = live[list(np.unravel_index(costs.argmin(), costs.shape))]
        mean = np.average(centers[pair], axis=0, weights=weights[pair])
        merger.merge()
        (kept,) = pair[weights[pair] > 0]
        np.testing.assert_allclose(centers[kept], mean)
