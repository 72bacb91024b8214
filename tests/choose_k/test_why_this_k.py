import numpy as np

import kmeans_ext as km
from report.test_summary import shifted


def test_why_this_k_names_the_runners_up():
    rows = shifted()
    model = km.cluster(rows, range(1, 5))
    best, second = sorted(model.k_scores.values(), reverse=True)[:2]
    words = str(model.summary(rows))
    assert f"{best:.2f}, the best of 4 tried" in words
    assert f"({second:.2f})" in words
    noise = np.random.default_rng(0).normal(size=(500, 3))
    assert "found no clear groups" in str(km.cluster(noise).summary(noise))
