"""The promises to be repeatable and a good guest."""

import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import sparse

import kmeans_ext as km
from kmeans_ext._kernels import runtime
from oracle import blobs, fingerprint
from processes import run_python


@pytest.mark.parametrize(
    ("rows", "k", "options"),
    [
        (blobs(60_000, 3, 30, dtype=np.float32).round(), 40, {}),
        (blobs(20_000, 70, 30, spread=0.5), 50, {"weights": np.linspace(0, 1, 20_000)}),
        (blobs(9000, 40, 30), 20, {"metric": "cosine"}),
        (sparse.csr_array(np.maximum(blobs(5000, 300, 30) - 6, 0)), 20, {}),
        (blobs(20_000, 5, 6), None, {}),
    ],
)
def test_any_thread_count_gives_the_same_bits(rows, k, options):
    results = {
        fingerprint(km.cluster(rows, k, threads=n, max_iter=9, **options)) for n in (1, 2, 7)
    }
    assert len(results) == 1


def test_all_cpu_variants_give_the_same_bits_from_one_start():
    code = """if True:
        import hashlib, kmeans_ext as km, oracle
        for d, k, dtype in [(3, 50, "f4"), (21, 9, "f8"), (100, 70, "f4"), (45, 40, "f8")]:
            rows = oracle.blobs(5000, d, 9, dtype=dtype)
            model = km.cluster(rows, init=rows[:k], weights=rows[:, 0] ** 2)
            print(hashlib.sha256(model.labels.tobytes() + model.centers.tobytes()).hexdigest())
    """
    outputs = {run_python(code, KMEANS_EXT_CPU=variant) for variant in runtime.cpu_variants()}
    assert len(outputs) == 1


@pytest.mark.parametrize("variant", runtime.cpu_variants()[:-1])
def test_the_other_cpu_variants_follow_the_oracle(variant):
    code = """if True:
        import warnings, conftest, kmeans_ext._base.cpu
        from engine import test_assign
        warnings.simplefilter("ignore")
        test_assign.test_follows_plain_lloyd()
        test_assign.test_bounds_really_bound()
        test_assign.test_result_agrees_with_its_own_centers()
        print(kmeans_ext._base.cpu.assign.Assigner.__module__)
    """
    module = run_python(code, KMEANS_EXT_CPU=variant).strip()
    assert module.endswith("assign" if variant == "baseline" else variant)


def test_an_unknown_cpu_variant_is_refused():
    with pytest.raises(AssertionError, match="KMEANS_EXT_CPU is 'mmx'"):
        run_python("import kmeans_ext", KMEANS_EXT_CPU="mmx")


def test_importing_loads_nothing_heavy_and_a_fit_prints_nothing():
    code = """if True:
        import sys, kmeans_ext as km
        km.cluster([[0, 1], [2, 3], [9, 9]], 2)
        heavy = "scipy pandas polars pyarrow narwhals sklearn dask matplotlib tqdm".split()
        assert not set(heavy) & set(sys.modules)
    """
    assert run_python(code) == ""


def test_a_forked_child_can_fit():
    code = """if True:
        import multiprocessing, kmeans_ext as km, oracle
        def fit(_=None):
            return km.cluster(oracle.blobs(50_000, 8, 9), 9, threads=2).inertia
        before = fit()
        with multiprocessing.get_context("fork").Pool(2) as pool:
            assert pool.map_async(fit, range(2)).get(120) == [before, before]
        assert fit() == before
    """
    run_python(code)


def test_concurrent_fits_and_predictions():
    rows = blobs(20_000, 20, 9)
    model = km.cluster(rows, 60, max_iter=5)

    def work(_):
        return fingerprint(km.cluster(rows, 60, max_iter=5)), model.predict(rows).tobytes()

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(work, range(8))) == {(fingerprint(model), model.labels.tobytes())}


@pytest.fixture
def ctrl_c_enabled():
    """A shell starts background jobs with the signal ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.usefixtures("ctrl_c_enabled")
@pytest.mark.parametrize("phase", ["seeding", "iterating", "predicting", "distances"])
@pytest.mark.parametrize("fill", [None, 1e20])
def test_ctrl_c_stops_a_long_call(phase, fill):
    # Each call is minutes of work. The timer's thread only runs if the GIL is released.
    row_count, k = 3_000_000, 8192
    base = np.random.default_rng(0).random(row_count + 512, np.float32)
    if fill:
        base[::3000] = fill
    rows = np.lib.stride_tricks.sliding_window_view(base, 512)
    model = km.cluster(rows[:k], init=rows[:k], max_iter=1) if phase[0] in "pd" else None
    call = {
        "seeding": lambda: km.cluster(rows, k),
        "iterating": lambda: km.cluster(rows, init=rows[:k]),
        "predicting": lambda: model.predict(rows),
        "distances": lambda: model.distances(rows[:50_000]),
    }[phase]
    timer = threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT))
    timer.start()
    started = time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        call()
    assert time.monotonic() - started < 0.5 + 3, "the promise is a second; load may add to it"
