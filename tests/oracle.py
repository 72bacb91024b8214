"""Plain NumPy k-means, with no bounds and no screen, to check the engine against."""

import math

import numpy as np


def unit(rows):
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    return rows / np.where(lengths > 0, lengths, 1)


def squared_distances(rows, centers, cosine=False):
    rows, centers = np.asarray(rows, np.float64), np.asarray(centers, np.float64)
    if cosine:
        rows, centers = unit(rows), unit(centers)
    squared = np.stack([((rows - center) ** 2).sum(axis=1) for center in centers], axis=1)
    if cosine:
        squared[~rows.any(axis=1)] = 2
    return squared


def mean(rows, weights):
    """Summed exactly, so that the oracle has no rounding habits of its own."""
    return np.array([math.fsum(column * weights) for column in rows.T]) / math.fsum(weights)


def lloyd(rows, centers, weights=None, max_iter=300, cosine=False):
    """The labels, centres and iteration count of Lloyd's method, run until no label changes."""
    dtype = np.float32 if np.can_cast(rows.dtype, np.float32) else np.float64
    rows, centers = np.asarray(rows, np.float64), np.array(centers, np.float64)
    weights = np.ones(len(rows)) if weights is None else np.asarray(weights, np.float64)
    if cosine:
        rows, weights = unit(rows), weights * rows.any(axis=1)
    previous, n_iter = None, 0
    while n_iter < max_iter:
        n_iter += 1
        squared = squared_distances(rows, centers, cosine)
        labels = squared.argmin(axis=1)
        owners = fill_empty_clusters(labels, squared.min(axis=1), weights, len(centers))
        for j in np.unique(owners[weights > 0]):
            center = mean(rows[owners == j], weights[owners == j])
            centers[j] = (unit(center[None])[0] if cosine else center).astype(dtype)
        if np.array_equal(labels, previous) and np.array_equal(labels, owners):
            break
        previous = labels if np.array_equal(labels, owners) else None
    return squared_distances(rows, centers, cosine).argmin(axis=1), centers.astype(dtype), n_iter


def fill_empty_clusters(labels, squared, weights, k):
    owners = labels.copy()
    members = np.bincount(labels[weights > 0], minlength=k)
    empty = list(np.flatnonzero(members == 0))
    for row in np.argsort(-squared, kind="stable") if empty else ():
        if empty and weights[row] > 0 and squared[row] > 0 and members[labels[row]] > 1:
            members[labels[row]] -= 1
            owners[row] = empty.pop(0)
    return owners


def blobs(n, d, k, spread=4.0, seed=0, dtype=np.float64):
    rng = np.random.default_rng(seed)
    places = rng.normal(0, spread, (k, d))
    return (places[rng.integers(k, size=n)] + rng.normal(size=(n, d))).astype(dtype)


def same_partition(a, b):
    a, b = np.asarray(a), np.asarray(b)
    return len(set(zip(a.tolist(), b.tolist(), strict=True))) == len(set(a)) == len(set(b))


def fingerprint(model):
    return model.centers.tobytes(), model.labels.tobytes(), model.inertia, model.n_iter
