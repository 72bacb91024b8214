"""The promise to be lean."""

import gc
import os
import sys
import tracemalloc

import numpy as np
import pytest

import kmeans_ext as km
from oracle import blobs
from processes import run_python

CENTER_COPIES = 8
PEAK_OF_A_FIT = r"""
import re
import numpy as np
from scipy import sparse
import kmeans_ext as km

def resident(field):
    return 1024 * int(re.search(field + r":\s+(\d+)", open("/proc/self/status").read())[1])

def words(n, d, length):
    columns = np.sort(rng.integers(d // length, size=(n, length)) * length + np.arange(length))
    return sparse.csr_array((rng.random(n * length), columns.ravel(), length * np.arange(n + 1)))

rng = np.random.default_rng(0)
rows = {rows}
open("/proc/self/clear_refs", "w").write("5")
before = resident("VmRSS")
model = km.cluster(rows, {k}, max_iter=2, threads=16, metric={metric!r})
peak = resident("VmHWM") - before - model.labels.nbytes - model.centers.nbytes
size = rows.data.nbytes + rows.indices.nbytes if sparse.issparse(rows) else rows.nbytes
print(peak, size, *rows.shape)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
@pytest.mark.skipif("ASAN_OPTIONS" in os.environ, reason="the sanitizer keeps freed memory")
@pytest.mark.parametrize(
    ("rows", "k", "metric"),
    [
        ("rng.random((3_000_000, 1), np.float32)", 20, "euclidean"),
        ("rng.random((400_000, 64), np.float32)", 600, "euclidean"),
        ("rng.random((20_000, 1000), np.float32)", 2000, "euclidean"),
        ("rng.integers(256, size=(300, 100_000), dtype=np.uint8)", 3, "euclidean"),
        ("rng.integers(256, size=(300, 60_000), dtype=np.uint8)", 8, "cosine"),
        ("words(20_000, 2**20, 32)", 5, "euclidean"),
        ("words(20_000, 2**20, 32)", 2, "cosine"),
    ],
)
def test_a_fit_is_lean(rows, k, metric):
    """Resident memory, which also counts what `malloc` has not given back."""
    code = PEAK_OF_A_FIT.format(rows=rows, k=k, metric=metric)
    peak, size, n, d = map(int, run_python(code).split())
    assert peak < size / 2 + 32 * n + CENTER_COPIES * 8 * k * d + 64e6


def test_many_fits_leak_nothing():
    rows = blobs(60, 3, 3)
    spoilt = np.where(rows > 5, np.nan, rows)

    def held_after(count):
        for _ in range(count):
            km.cluster(rows, 3, init="k-means++").nearest(rows)
            with pytest.raises(ValueError, match="NaN"):
                km.cluster(spoilt, init=rows[:3])
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    settled, later = held_after(200), held_after(2000)
    tracemalloc.stop()
    assert later - settled < 2000 * 16
