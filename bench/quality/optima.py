"""Default fits at the true K, beside scikit-learn's best of ten.

python -m bench.quality.optima --data DIR

DIR holds .npz files of rows X and labels y (-1 is noise)
"""

import argparse
import time
from pathlib import Path

import numpy as np
from sklearn.cluster import KMeans

import kmeans_ext as km

SEEDS = range(5)

if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--data", type=Path, required=True)
    files = [np.load(path) for path in sorted(parser.parse_args().data.glob("*.npz"))]
    problems = [(file["X"].astype(float), len(set(file["y"]) - {-1})) for file in files]
    inertias = []
    for name, fit in {
        "ours": lambda rows, k, seed: km.cluster(rows, k, seed=seed).inertia,
        "best of ten": lambda rows, k, seed: (
            KMeans(k, n_init=10, random_state=seed).fit(rows).inertia_
        ),
    }.items():
        started = time.perf_counter()
        inertias.append(np.array([fit(*problem, seed) for problem in problems for seed in SEEDS]))
        print(f"{name}: {time.perf_counter() - started:.2f} s")
    excess = inertias[0] / inertias[1] - 1
    print(f"our inertia: {excess.mean():+.3%} on average, {excess.max():+.3%} at worst")
