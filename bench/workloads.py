"""The benchmark data sets. Fashion-MNIST comes from Debian's dataset-fashion-mnist."""

import gzip
import os
from functools import lru_cache
from pathlib import Path

import numpy as np

FASHION = Path(os.environ.get("FASHION_MNIST", "/usr/share/datasets/fashion-mnist"))


def blobs(rng, n, d, count, spread):
    return rng.normal(0, spread, (count, d))[rng.integers(count, size=n)] + rng.normal(size=(n, d))


def photo():
    from sklearn.datasets import load_sample_image

    return load_sample_image("china.jpg").astype(np.float32) / 255


def patches(_):
    return np.lib.stride_tricks.sliding_window_view(photo(), (4, 4, 3)).reshape(-1, 48)


def fashion(_):
    pixels = gzip.decompress((FASHION / "train-images-idx3-ubyte.gz").read_bytes())
    return np.frombuffer(pixels, np.uint8, offset=16).reshape(-1, 784).astype(np.float32) / 255


def embeddings(rng):
    rows = blobs(rng, 100_000, 384, 300, 1) / np.sqrt(np.arange(1, 385))
    rows = rows @ np.linalg.qr(rng.normal(size=(384, 384)))[0]
    return (rows / np.linalg.norm(rows, axis=1, keepdims=True)).astype(np.float32)


WORKLOADS = {
    "small": (lambda rng: blobs(rng, 1000, 8, 5, 2), 5),
    "points": (lambda rng: blobs(rng, 1_000_000, 2, 100, 20), 100),
    "pixels": (lambda _: photo().reshape(-1, 3), 64),
    "codebook": (lambda rng: rng.standard_normal((65_536, 8), np.float32), 256),
    "table": (lambda rng: blobs(rng, 1_000_000, 16, 20, 1), 10),
    "uniform": (lambda rng: rng.random((200_000, 32), np.float32), 64),
    "patches": (patches, 256),
    "fashion10": (fashion, 10),
    "fashion256": (fashion, 256),
    "embed": (embeddings, 1024),
}


def distinct_rows(rows, k, rng):
    drawn = rows[rng.choice(len(rows), min(len(rows), 4 * k), replace=False)]
    return drawn[np.sort(np.unique(drawn, axis=0, return_index=True)[1])[:k]]


@lru_cache(1)
def load(name):
    """The rows, and K distinct ones to start from."""
    make, k = WORKLOADS[name]
    rng = np.random.default_rng(0)
    rows = np.ascontiguousarray(make(rng))
    return rows, distinct_rows(rows, k, rng)
