"""HDF5 and Zarr arrays and lists of mapped shards are read in pieces."""

import tracemalloc

import h5py
import numpy as np
import pytest
import zarr

import kmeans_ext as km
from kmeans_ext._rows import pieces
from oracle import blobs

ROWS = blobs(30_000, 8, 6, spread=2, dtype=np.float32)


def shards(rows, folder):
    for number, part in enumerate(np.split(rows, [1, 1, len(rows) // 3])):
        np.save(folder / f"{number}.npy", part)
    return [np.load(folder / f"{number}.npy", mmap_mode="r") for number in range(4)]


def hdf5(rows, folder):
    return h5py.File(folder / "rows.h5", "w").create_dataset("rows", data=rows)


def in_zarr(rows, folder):
    return zarr.create_array(folder / "rows.zarr", data=rows, chunks=(len(rows) // 9, 5))


@pytest.fixture(params=[shards, hdf5, in_zarr])
def store(request, tmp_path, monkeypatch):
    monkeypatch.setattr(pieces, "PIECE_BYTES", 2**18)
    return lambda rows: request.param(rows, tmp_path)


def test_the_result_is_that_of_the_array(store):
    stored, weights = store(ROWS), np.arange(len(ROWS)) % 3
    for options in {"k": 6}, {"init": ROWS[:9], "weights": weights}, {"k": 5, "max_iter": 0}:
        model, expected = km.cluster(stored, **options), km.cluster(ROWS, **options)
        np.testing.assert_array_equal(model.centers, expected.centers)
        np.testing.assert_array_equal(model.labels, expected.labels)
        assert model.n_iter == expected.n_iter
        assert model.inertia == pytest.approx(expected.inertia, rel=1e-12)
    for method in "predict", "distances", "outliers", "nearest":
        np.testing.assert_array_equal(getattr(model, method)(stored), getattr(model, method)(ROWS))
    np.testing.assert_array_equal(model.nearest(stored, 3), model.nearest(ROWS, 3))
    assert model.summary(stored) == model.summary(ROWS)


def test_a_bad_value_is_named_by_its_row_in_the_whole(store):
    rows = ROWS.copy()
    rows[23_456, 7] = np.nan
    with pytest.raises(ValueError, match="row 23456, column 7 is NaN"):
        km.cluster(store(rows), 3)


def test_the_rows_are_never_loaded_whole(store):
    rows = np.tile(ROWS[:20_000], (3, 16))
    stored = store(rows)
    tracemalloc.start()
    km.cluster(stored, init=rows[:3], max_iter=1).predict(stored)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.75 * rows.nbytes


def test_shards_must_have_the_same_columns(tmp_path):
    parts = shards(ROWS, tmp_path)
    with pytest.raises(ValueError, match=r"shard 1 has shape \(20000, 7\)"):
        km.cluster([parts[2], parts[3][:, :7]], 2)
