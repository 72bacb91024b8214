"""Long jobs beside their usual tools, each with its own shortcuts on. Labels are included.

python -m bench.speed.jobs [NAME ...]

The sentences are real embeddings; bench/sentences.py says how they are made.
"""

import sys
from functools import partial

import numpy as np
from bench import libraries, sentences
from bench.timing import best_seconds, in_own_process
from bench.workloads import blobs, photo

NEAR_DUPLICATE = 0.3  # a Euclidean distance between unit vectors
STREAM_ROWS = 4096


def ours(rows, k, **options):
    import kmeans_ext as km

    model = km.cluster(rows, k, **options)
    return model.centers, model.labels


quick = partial(ours, max_iter=0)


def superkmeans(rows, k):
    from superkmeans import SuperKMeans

    model = SuperKMeans(k, rows.shape[1])
    centers = model.train(rows)
    return centers, model.assign_training_points(rows, centers)


def faiss(rows, k):
    from faiss import Kmeans

    model = Kmeans(rows.shape[1], k)
    model.train(rows)
    return model.centroids, model.assign(rows)[1]


def our_nearest(rows, centers, n):
    import kmeans_ext as km

    model = km.cluster(centers, init=centers, max_iter=0)
    return lambda: (centers, model.predict(rows) if n == 1 else model.nearest(rows, n)[0][:, 0])


def faiss_nearest(rows, centers, n):
    from faiss import knn

    return lambda: (centers, knn(rows, centers, n)[1][:, 0])


def our_duplicates(rows, _):
    import kmeans_ext as km

    km.cluster_by_threshold(rows, NEAR_DUPLICATE)


def faiss_duplicates(rows, _):
    from faiss import IndexFlatL2

    index = IndexFlatL2(rows.shape[1])
    index.add(rows)
    index.range_search(rows, NEAR_DUPLICATE**2)


def our_equal_sizes(rows, k):
    return ours(rows, k, min_size=len(rows) // k, max_size=-(-len(rows) // k))


def constrained(rows, k):
    from k_means_constrained import KMeansConstrained

    size = len(rows) // k
    model = KMeansConstrained(k, size_min=size, size_max=size, n_init=1, random_state=0).fit(rows)
    return model.cluster_centers_, model.labels_


def our_stream(rows, k):
    import kmeans_ext as km

    model = km.cluster(rows[:STREAM_ROWS], k)
    for start in range(STREAM_ROWS, len(rows), STREAM_ROWS):
        model = model.update(rows[start : start + STREAM_ROWS])
    return model.centers, None


def minibatch(rows, k):
    from sklearn.cluster import MiniBatchKMeans

    model = MiniBatchKMeans(k, random_state=0)
    for start in range(0, len(rows), STREAM_ROWS):
        model.partial_fit(rows[start : start + STREAM_ROWS])
    return model.cluster_centers_, None


def ckwrap(rows, k):
    from ckwrap import ckmeans

    result = ckmeans(rows[:, 0], k)
    return result.centers[:, None], result.labels


def generated(n, d, count, spread, dtype=np.float32):
    return blobs(np.random.default_rng(0), n, d, count, spread).astype(dtype)


DATA = {
    "sentences": sentences.load,
    "20,000 sentences": lambda: sentences.load()[:20_000],
    "slices": lambda: sentences.load()[:, :8].copy(),
    "2M x 64": partial(generated, 2_000_000, 64, 100, 0.3),
    "photo": lambda: photo().reshape(-1, 3),
    "12,000 x 40": partial(generated, 12_000, 40, 60, 0.6, np.float64),
    "1M x 16": partial(generated, 1_000_000, 16, 60, 1),
    "one column": partial(generated, 200_000, 1, 20, 8, np.float64),
}
# The data, K, and then our call and the peer's.
JOBS = {
    "index": ("sentences", 4096, ours, superkmeans),
    "index-quick": ("sentences", 4096, quick, superkmeans),
    "large-index": ("sentences", 16_384, ours, superkmeans),
    "large-index-quick": ("sentences", 16_384, quick, superkmeans),
    "quick-20": ("sentences", 20, quick, faiss),
    "quick-100": ("sentences", 100, quick, faiss),
    "quick-500": ("sentences", 500, quick, faiss),
    "quick-blobs": ("2M x 64", 100, quick, faiss),
    "quick-slices": ("slices", 256, quick, faiss),
    "quick-photo": ("photo", 64, quick, faiss),
    "default-blobs": ("2M x 64", 100, ours, faiss),
    "predict": ("sentences", 4096, partial(our_nearest, n=1), partial(faiss_nearest, n=1)),
    "nearest-8": ("sentences", 4096, partial(our_nearest, n=8), partial(faiss_nearest, n=8)),
    "near-duplicates": ("20,000 sentences", None, our_duplicates, faiss_duplicates),
    "equal-sizes": ("12,000 x 40", 60, our_equal_sizes, constrained),
    "equal-sizes-million": ("1M x 16", 60, our_equal_sizes, ours),
    "stream": ("sentences", 300, our_stream, minibatch),
    "one-column": ("one column", 64, ours, ckwrap),
}


def trained_centers(data, k):
    return quick(DATA[data](), k)[0]


def run(name, side, centers):
    data, k, *calls = JOBS[name]
    rows, results = DATA[data](), []
    call = partial(calls[side], rows, k) if centers is None else calls[side](rows, centers)
    seconds = best_seconds(lambda: results.append(call()), 3)
    if results[-1] is None:
        return seconds, np.nan
    centers, labels = results[-1]
    if labels is None:
        labels = our_nearest(rows, centers, 1)()[1]
    return seconds, libraries.inertia(rows, centers, labels)


def name_of(call):
    return getattr(call, "func", call).__name__


if __name__ == "__main__":
    libraries.use_best_blas()
    print("| Job | Data | K | Peer | Ours, s | Theirs, s | Ratio | Our inertia |")
    print("|---|---|--:|---|--:|--:|--:|--:|")
    for name in sys.argv[1:] or JOBS:
        data, k, own, peer = JOBS[name]
        centers = (
            in_own_process(trained_centers, data, k) if name_of(own) == "our_nearest" else None
        )
        (seconds, inertia), (theirs, their_inertia) = (
            in_own_process(run, name, side, centers) for side in (0, 1)
        )
        print(
            f"| {name} | {data} | {k or ''} | {name_of(peer)} | {seconds:.3g} | {theirs:.3g} "
            f"| {theirs / seconds:.1f}× | {inertia / their_inertia - 1:+.2%} |",
            flush=True,
        )
