"""Each library at its best. A same-start run returns centres and labels."""

import os

import numpy as np

ITERATIONS = 25


def use_best_blas(variant=None):
    """For the processes started from here. Some bundled OpenBLAS builds do not know new CPUs."""
    from kmeans_ext._base.cpu import VARIANT

    os.environ.pop("OPENBLAS_L2_SIZE", None)
    if core := {"avx2": "Haswell", "avx512": "SkylakeX"}.get(variant or VARIANT):
        os.environ["OPENBLAS_CORETYPE"] = core


def ours(rows, start, weights=None):
    import kmeans_ext as km

    model = km.cluster(rows, init=start, weights=weights, max_iter=ITERATIONS, tol=0)
    return model.centers, model.labels


def fit_estimator(estimator, rows, start, weights=None, **options):
    model = estimator(len(start), init=start, n_init=1, max_iter=ITERATIONS, tol=0, **options)
    model.fit(rows, sample_weight=weights)
    return model.cluster_centers_, model.labels_


def estimator(rows, start):
    from kmeans_ext.sklearn import KMeans

    return fit_estimator(KMeans, rows, start)


def sklearn(rows, start, weights=None, algorithm="lloyd"):
    from sklearn.cluster import KMeans

    return fit_estimator(KMeans, rows, start, weights, algorithm=algorithm)


def elkan(rows, start):
    return sklearn(rows, start, algorithm="elkan")


def intelex(rows, start):
    from sklearnex.cluster import KMeans

    return fit_estimator(KMeans, rows, start)


def faiss(rows, start):
    from faiss import Kmeans

    rows = rows.astype(np.float32, copy=False)
    model = Kmeans(
        rows.shape[1],
        len(start),
        niter=ITERATIONS,
        min_points_per_centroid=1,
        max_points_per_centroid=10**9,
    )
    model.train(rows, init_centroids=start.astype(np.float32))
    return model.centroids, model.assign(rows)[1]


def superkmeans(rows, start):
    """It takes no start, and its labels are approximate."""
    from superkmeans import SuperKMeans

    model = SuperKMeans(
        len(start),
        rows.shape[1],
        hierarchical=False,
        iters=ITERATIONS,
        sampling_fraction=1.0,
        early_termination=False,
        max_points_per_cluster=10**6,
    )
    centers = model.train(rows)
    return centers, model.assign_training_points(rows, centers)


SAME_START = {
    run.__name__: run for run in (ours, estimator, sklearn, elkan, faiss, intelex, superkmeans)
}


def default_fit(library, rows, k, weights=None, seed=0):
    """The centres and labels of a fit with nothing tuned."""
    if library == "ours":
        import kmeans_ext as km

        model = km.cluster(rows, k, weights=weights, seed=seed)
        return model.centers, model.labels
    model = estimator_class(library)(k, random_state=seed).fit(rows, sample_weight=weights)
    return model.cluster_centers_, model.labels_


def estimator_class(library):
    if library == "estimator":
        from kmeans_ext.sklearn import KMeans
    else:
        from sklearn.cluster import KMeans
    return KMeans


def predictor(library, rows, start):
    if library == "ours":
        import kmeans_ext as km

        return km.cluster(rows, init=start, max_iter=2)
    return estimator_class(library)(len(start), init=start, n_init=1, max_iter=2).fit(rows)


def inertia(rows, centers, labels):
    """Measured in float64, the same way for every library."""
    gaps = (
        rows[i : i + 8192] - centers.astype(float)[labels[i : i + 8192]]
        for i in range(0, len(rows), 8192)
    )
    return float(sum((gap * gap).sum() for gap in gaps))
