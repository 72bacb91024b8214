import os
import sys

import numpy as np
import pytest

import kmeans_ext as km
from kmeans_ext._rows import leaves
from kmeans_ext._rows.inputs import as_points
from kmeans_ext._rows.local import LocalSource
from oracle import blobs, fingerprint
from processes import run_python

slow = pytest.mark.skipif(not os.environ.get("KMEANS_EXT_SLOW"), reason="set KMEANS_EXT_SLOW=1")
capped = pytest.mark.skipif(
    sys.platform != "linux" or "asan" in os.environ.get("LD_PRELOAD", ""),
    reason="needs a working RLIMIT_DATA",
)


def mapped(rows, path):
    np.save(path / "rows.npy", rows)
    return np.load(path / "rows.npy", mmap_mode="r")


@pytest.mark.parametrize("dtype", ["u1", ">i2", "f2", "f4", ">f8"])
@pytest.mark.parametrize("order", "CF")
def test_a_file_is_read_in_place_and_gives_the_result_in_memory(tmp_path, dtype, order):
    rows = np.asarray(5 * blobs(20_000, 7, 5) + 120, dtype, order)
    file = mapped(rows, tmp_path)
    assert np.shares_memory(as_points(file).values, file)
    for k in 5, None:
        model = km.cluster(file, k)
        assert fingerprint(model) == fingerprint(km.cluster(rows, k))
    np.testing.assert_array_equal(model.predict(file), model.labels)


def test_bounds_keep_to_their_budget(tmp_path, monkeypatch):
    monkeypatch.setattr(leaves, "MAPPED_BYTES", 50_000)
    rows = blobs(20_000, 7, 5)
    file = mapped(rows, tmp_path)
    assert leaves.leaves_budget(as_points(file[::2])) == 50_000
    assert fingerprint(km.cluster(file, 9)) == fingerprint(km.cluster(rows, 9))


def test_rows_whose_bounds_hold_are_not_read():
    rows = blobs(5000, 4, 3, spread=100)
    centers = km.cluster(rows, 3).centers
    source = LocalSource(as_points(rows), threads=1)
    source.assign(centers)
    rows[:] = np.nan  # reading any row would now raise
    assert source.assign(centers + 0.1).n_moved == 0


CAP = """if True:
    import resource, numpy as np, kmeans_ext as km
    resource.setrlimit(resource.RLIMIT_DATA, (10**9, 10**9))
"""


@capped
def test_memory_that_cannot_be_had_is_a_memory_error():
    code = """
    rows = np.lib.stride_tricks.sliding_window_view(np.arange(1e6), 4096)
    calls = [
        lambda: km.cluster(np.broadcast_to(1.0, (10**9, 1)), 2),
        lambda: km.cluster(rows, 500_000),
        lambda: km.cluster(rows[:, :1], 4000, init="random", max_iter=1).distances(rows[:, :1]),
    ]
    for call in calls:
        try:
            call()
        except MemoryError:
            print("refused")
    print(km.cluster([0, 1, 5], 2).k)
    """
    assert run_python(CAP + code, OPENBLAS_NUM_THREADS="1").split() == ["refused"] * 3 + ["2"]


@slow
@capped
def test_a_4_gb_file_clusters_under_a_1_gb_cap(tmp_path):
    rows = blobs(500_000, 16, 6, spread=9, dtype=np.float32)
    with open(tmp_path / "rows", "wb") as file:
        for _ in range(128):
            rows.tofile(file)
    code = f"""
    rows = np.memmap({str(tmp_path / "rows")!r}, np.float32, "r").reshape(-1, 16)
    for k in 6, None:
        print(*km.cluster(rows, k).sizes // 128)
    """
    expected = " ".join(map(str, km.cluster(rows, 6).sizes))
    assert run_python(CAP + code).splitlines() == [expected, expected]


@slow
@pytest.mark.parametrize("columns", [64, 1])
def test_more_than_2_to_the_31_elements(tmp_path, columns):
    n = 2**31 // columns + 1000
    rows = np.memmap(tmp_path / "rows", np.uint8, "w+", shape=(n, columns))
    rows[-500:], rows[-1] = 200, 210
    model = km.cluster(rows, 2)
    assert model.sizes.tolist() == [n - 500, 500]
    assert model.labels[-500:].all()
    np.testing.assert_allclose(model.centers[:, -1], [0, 200.02], rtol=1e-6)
