import gc
import os
import time

import dask
import dask.array as da
import numpy as np
import pytest
import sparse as pydata_sparse
from distributed import Client, LocalCluster
from scipy import sparse

import kmeans_ext as km
from kmeans_ext._rows.chunks import ChunkCache
from oracle import blobs
from processes import run_python

ROWS = blobs(20_000, 6, 8, spread=2)


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as running:
        yield running


@pytest.fixture
def client(cluster):
    with Client(cluster) as connected:
        connected.wait_for_workers(2)
        yield connected


def assert_same(model, expected):
    np.testing.assert_allclose(model.centers, expected.centers, rtol=1e-14)
    np.testing.assert_array_equal(model.labels.compute(), expected.labels)
    np.testing.assert_array_equal(model.sizes, expected.sizes)
    assert model.inertia == pytest.approx(expected.inertia, rel=1e-12)
    assert model.n_iter == expected.n_iter


def held_on_workers(client):
    def count(dask_worker):
        gc.collect()
        return len(dask_worker.data) + sum(type(item) is ChunkCache for item in gc.get_objects())

    deadline = time.monotonic() + 10
    while (held := sum(client.run(count).values())) and time.monotonic() < deadline:
        time.sleep(0.1)
    return held


@pytest.mark.parametrize(
    "chunks", [(7000, 6), (9000, 4), ((0, 1, 9999, 0, 10_000), (6,)), (500, 6)]
)
def test_any_chunks_give_the_result_in_memory(chunks):
    options = {"init": ROWS[:8], "max_iter": 6}
    assert_same(km.cluster(da.from_array(ROWS, chunks), **options), km.cluster(ROWS, **options))


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("init", ["auto", "random"])
def test_seeded_fits_with_weights_agree(init, metric):
    weights = np.random.default_rng(0).integers(0, 3, len(ROWS))
    options = {"init": init, "metric": metric, "max_iter": 5}
    model = km.cluster(
        da.from_array(ROWS, (7000, 6)), 8, weights=da.from_array(weights, 3000), **options
    )
    assert_same(model, km.cluster(ROWS, 8, weights=weights, **options))


def test_unknown_chunk_sizes():
    lazy, kept = da.from_array(ROWS, (7000, 6)), ROWS[:, 0] > 0
    filtered = lazy[lazy[:, 0] > 0]
    weights = np.linspace(1, 2, kept.sum())
    model = km.cluster(filtered, init=ROWS[:4], weights=weights)
    assert_same(model, km.cluster(ROWS[kept], init=ROWS[:4], weights=weights))
    assert np.isnan(filtered.shape[0]), "the user's array is left as it was"


def test_empty_clusters_take_rows_from_any_chunk():
    start = np.vstack([ROWS[:2], np.full((3, 6), 1e3)])
    options = {"init": start, "max_iter": 4}
    assert_same(km.cluster(da.from_array(ROWS, (7000, 6)), **options), km.cluster(ROWS, **options))


def test_sparse_chunks_and_one_column():
    rows = np.where(ROWS > 1, ROWS, 0)
    lazy = da.from_array(rows, (7000, 6)).map_blocks(sparse.csr_array)
    assert_same(km.cluster(lazy, 4), km.cluster(sparse.csr_array(rows), 4))
    assert_same(km.cluster(da.from_array(ROWS[:, 0], 7000), 3), km.cluster(ROWS[:, 0], 3))


def test_methods_are_lazy():
    model, lazy = km.cluster(ROWS, 5), da.from_array(ROWS, ((0, 500, 19_500), (4, 2)))
    found = model.predict(lazy), *model.nearest(lazy), model.distances(lazy)
    expected = model.predict(ROWS), *model.nearest(ROWS), model.distances(ROWS)
    for result, value in zip(found, expected, strict=True):
        assert isinstance(result, da.Array)
        assert (result.shape, result.dtype) == (value.shape, value.dtype)
        np.testing.assert_array_equal(result.compute(), value)
    with pytest.raises(ValueError, match="3 columns"):
        model.predict(lazy[:, :3])


def test_a_lost_cache_changes_nothing(monkeypatch):
    lazy, options = da.from_array(ROWS, (7000, 6)), {"init": ROWS[:8], "max_iter": 6}
    expected = km.cluster(lazy, **options)
    monkeypatch.setattr(ChunkCache, "source", property(lambda _: None, lambda *_: None), False)
    np.testing.assert_array_equal(km.cluster(lazy, **options).centers, expected.centers)


def test_a_fit_on_workers_leaves_only_what_the_user_persisted(client):
    lazy = da.from_array(ROWS, (5000, 6)).persist()
    model = km.cluster(lazy, 8)
    assert_same(model, km.cluster(ROWS, 8))
    assert lazy.sum().compute() == pytest.approx(ROWS.sum())
    del lazy, model
    assert held_on_workers(client) == 0


def test_a_killed_worker_changes_nothing(client):
    lazy, options = da.from_array(ROWS, (2500, 6)), {"init": ROWS[:12], "max_iter": 8, "tol": 0}
    killed = []

    def kill_a_worker(step):
        if step.done == 3:
            killed.append(min(client.run(os.getpid).values()))
            os.kill(killed[0], 9)

    model = km.cluster(lazy, progress=kill_a_worker, **options)
    assert killed
    with dask.config.set(scheduler="synchronous"):
        np.testing.assert_array_equal(model.centers, km.cluster(lazy, **options).centers)
    assert_same(model, km.cluster(ROWS, **options))


@pytest.mark.parametrize("init", ["auto", ROWS[:3]])
def test_a_nan_is_named_and_nothing_stays_on_the_workers(client, init):
    rows = ROWS.copy()
    rows[12_345, 2] = np.nan
    with pytest.raises(ValueError, match="row 12345, column 2 is NaN") as kept_traceback:
        km.cluster(da.from_array(rows, (5000, 6)), 3, init=init)
    assert held_on_workers(client) == 0
    assert kept_traceback.tb is not None


def test_an_interrupted_fit_leaves_nothing_on_the_workers(client):
    def interrupt(step):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt) as kept_traceback:
        km.cluster(da.from_array(ROWS, (5000, 6)), init=ROWS[:8], progress=interrupt)
    assert held_on_workers(client) == 0
    assert kept_traceback.tb is not None


def test_chunks_of_the_sparse_package():
    rows = np.where(ROWS > 1, ROWS, 0)
    lazy = da.from_array(rows, (7000, 6)).map_blocks(pydata_sparse.COO)
    assert_same(km.cluster(lazy, 4), km.cluster(sparse.csr_array(rows), 4))


FIT_ON_DASK = """if True:
    import dask.array as da, kmeans_ext as km, numpy as np, oracle
    rows = oracle.blobs(3000, 4, 3)
    lazy, expected = da.from_array(rows, (1000, 2)) + 0, km.cluster(rows, 3)
    model = km.cluster(lazy, 3, weights=np.ones(3000))
    np.testing.assert_allclose(model.centers, expected.centers)
    assert (model.labels.compute() == expected.labels).all()
    assert (model.nearest(lazy, 2)[0].compute() == expected.nearest(rows, 2)[0]).all()
"""


def test_query_planning():
    run_python(FIT_ON_DASK, DASK_ARRAY__QUERY_PLANNING="True")


def test_the_processes_scheduler_starts_its_workers_once(tmp_path):
    def note_process(chunk):
        (tmp_path / str(os.getpid())).touch()
        return chunk

    lazy = da.from_array(ROWS[:3000], (1000, 6)).map_blocks(note_process, meta=ROWS[:0])
    with dask.config.set(scheduler="processes", num_workers=2):
        model = km.cluster(lazy, init=ROWS[:8], max_iter=5)
    assert 1 <= len(list(tmp_path.iterdir())) <= 2
    assert_same(model, km.cluster(ROWS[:3000], init=ROWS[:8], max_iter=5))
