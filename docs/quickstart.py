"""A first look at kmeans-ext. It needs no extras."""

import numpy as np

import kmeans_ext as km

rng = np.random.default_rng(0)
group = rng.integers(4, size=200_000)
points = rng.normal(0, 6, (4, 8))[group] + rng.normal(size=(len(group), 8))

print("K given:", km.cluster(points, 8))
print("K found:", km.cluster(points))

kind = rng.integers(3, size=900)
customers = {
    "customer_id": np.arange(1, 901),
    "plan": np.array(["free", "team", "enterprise"])[kind],
    "seats": np.array([1, 8, 90])[kind] + rng.poisson(np.array([0.2, 3, 20])[kind]),
    "joined": np.datetime64("2024-01-01")
    - (400 * kind + rng.integers(300, size=900)).astype("m8[D]"),
}
model = km.cluster(customers)
print(model.summary(customers))
