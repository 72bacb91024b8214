"""Random shapes beside scikit-learn, from the same start and with defaults.

python -m bench.speed.sweep --seed 1
"""

import argparse
from functools import partial
from statistics import geometric_mean

import numpy as np
from bench import libraries
from bench.timing import best_seconds, in_own_process
from bench.workloads import distinct_rows

# Shapes are drawn again if they need more than this, to keep scikit-learn's part to minutes.
MOST_VALUES, MOST_PRODUCTS = 5e7, 4e9


def shapes(seed, count):
    rng = np.random.default_rng(seed)
    while count:
        n, d, k = np.exp(rng.uniform(np.log([100, 1, 2]), np.log([2e6, 1501, 4097]))).astype(int)
        if k <= n // 2 and n * d <= MOST_VALUES and n * (d + 16) * k <= MOST_PRODUCTS:
            count -= 1
            yield int(n), int(d), int(k), str(rng.choice(["f4", "f8"])), *(rng.random(2) < 0.4)


def make(seed, n, d, k, dtype, weighted, ordered):
    rng = np.random.default_rng([seed, n, d, k])
    places = rng.normal(0, rng.choice([0, 1, 3, 10]), (max(1, int(k * rng.uniform(0.3, 2))), d))
    groups = rng.integers(len(places), size=n)
    rows = (places[np.sort(groups) if ordered else groups] + rng.normal(size=(n, d))).astype(dtype)
    return rows, distinct_rows(rows, k, rng), rng.uniform(0.2, 3, n) if weighted else None


def time_all(library, seed, count):
    times = []
    for shape in shapes(seed, count):
        rows, start, weights = make(seed, *shape)
        libraries.default_fit(library, rows[:100], 2)
        calls = (
            partial(libraries.SAME_START[library], rows, start, weights),
            partial(libraries.default_fit, library, rows, len(start), weights),
            partial(libraries.predictor(library, rows, start).predict, rows),
        )
        times.append([best_seconds(call, 0.15) for call in calls])
    return np.array(times)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=40)
    options = parser.parse_args()
    libraries.use_best_blas()
    ours, theirs = (
        in_own_process(time_all, library, options.seed, options.count)
        for library in ("ours", "sklearn")
    )
    print("     rows  cols     K dtype weights sorted  same start  defaults   predict")
    for shape, ratios in zip(shapes(options.seed, options.count), theirs / ours, strict=True):
        print(
            "{:9} {:5} {:5} {:>5} {!s:>7} {!s:>6} ".format(*shape), *map("{:8.1f}×".format, ratios)
        )
    for name, merge in ("least", min), ("geometric mean", geometric_mean):
        print(f"{name:>43}", *(f"{merge(column):8.1f}×" for column in (theirs / ours).T))
