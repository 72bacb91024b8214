"""Sparse, cosine, memory-mapped and Dask fits beside their nearest peers.

python -m bench.speed.sources [sparse] [dense] [dask]
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from bench import libraries
from bench.timing import best_seconds, in_own_process
from bench.workloads import blobs, distinct_rows

import kmeans_ext as km

SAME_START = {"max_iter": libraries.ITERATIONS, "tol": 0}


def documents(n=100_000, d=50_000, topics=100, words=135):
    """TF-IDF rows of about 100 entries: Zipf words, half of them from the row's topic."""
    from scipy import sparse
    from sklearn.feature_extraction.text import TfidfTransformer

    rng = np.random.default_rng(0)
    ranks = (d ** rng.random((n, words))).astype(int) - 1
    shifts = rng.integers(d, size=topics)[rng.integers(topics, size=(n, 1))]
    columns = ((ranks + shifts * (rng.random(ranks.shape) < 0.5)) % d).astype(np.int32)
    starts = np.arange(n + 1, dtype=np.int32) * words
    counts = sparse.csr_matrix((np.ones(columns.size), columns.ravel(), starts), (n, d))
    counts.sum_duplicates()
    return TfidfTransformer().fit_transform(counts)


def time_sparse(library):
    rows = documents()
    start = rows[:100].toarray()
    model = libraries.predictor(library, rows, start)
    calls = {
        "same start": partial(libraries.SAME_START[library], rows, start),
        "predict": partial(model.predict, rows),
        "distances": partial(model.distances if library == "ours" else model.transform, rows),
    }
    return {name: best_seconds(call) for name, call in calls.items()}


def time_dense(library):
    """scikit-learn has no cosine, so it gets unit rows; it converts the others itself."""
    rng = np.random.default_rng(0)
    rows = blobs(rng, 300_000, 64, 80, 0.5).astype(np.float32)
    forms = {"uint8": (20 * rows + 128).astype(np.uint8), "Fortran": np.asfortranarray(rows)}
    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder, "rows.npy"), rows)
        forms["memory-mapped"] = np.load(Path(folder, "rows.npy"), mmap_mode="r")
        fit = libraries.SAME_START[library]
        times = {
            name: best_seconds(partial(fit, form, np.array(form[:100], float)))
            for name, form in forms.items()
        }
    unit = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    cosine = partial(km.cluster, rows, init=rows[:100], metric="cosine", **SAME_START)
    times["cosine"] = best_seconds(cosine if library == "ours" else partial(fit, unit, unit[:100]))
    return times


def time_dask(library):
    import dask.array
    from distributed import Client, wait

    rng = np.random.default_rng(0)
    rows = blobs(rng, 10_000_000, 16, 100, 1)
    start = distinct_rows(rows, 100, rng)

    def ours(data, **options):
        labels = km.cluster(data, 100, **options).labels
        return labels if library == "memory" else wait(labels.persist())

    def theirs(data, **options):
        from dask_ml.cluster import KMeans

        return wait(KMeans(100, random_state=0, **options).fit(data).labels_.persist())

    def time_fits(data):
        fit, cut_short = (theirs, {"max_iter": 5}) if library == "dask-ml" else (ours, {})
        return {
            "same start": best_seconds(partial(fit, data, init=start, **SAME_START), 8),
            # dask-ml's default fit is cut short, which is in its favour.
            "defaults": best_seconds(partial(fit, data, **cut_short), 8),
        }

    if library == "memory":
        return time_fits(rows)
    with Client(n_workers=2, threads_per_worker=1, dashboard_address=None) as client:
        parts = client.scatter(np.split(rows, 10))
        shape = len(rows) // 10, rows.shape[1]
        return time_fits(
            dask.array.concatenate([dask.array.from_delayed(part, shape, float) for part in parts])
        )


CASES = {
    "sparse": (time_sparse, ["sklearn"]),
    "dense": (time_dense, ["sklearn"]),
    "dask": (time_dask, ["memory", "dask-ml"]),
}

if __name__ == "__main__":
    libraries.use_best_blas()
    for case in sys.argv[1:] or CASES:
        timer, peers = CASES[case]
        own = in_own_process(timer, "ours")
        for peer in peers:
            for name, seconds in in_own_process(timer, peer).items():
                ratio = seconds / own[name]
                print(f"{case}, {name}: {own[name]:.3g} s; {peer} takes {ratio:.2f}×", flush=True)
