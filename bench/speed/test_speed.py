"""pytest-benchmark runs of one library. `ratios.py` runs them all and compares."""

import pytest
from bench import libraries
from bench.workloads import WORKLOADS, load
from threadpoolctl import threadpool_info


@pytest.fixture(scope="module", params=WORKLOADS)
def workload(request):
    return load(request.param)


@pytest.fixture
def library(request):
    return request.config.getoption("--library")


def timed(benchmark, library, workload, call, *arguments):
    """A peer's fit of many seconds is timed once: its noise is small, and the suite stays short."""
    rows, start = workload
    if library not in ("ours", "estimator") and rows.size * len(start) > 3 * 10**9:
        return benchmark.pedantic(call, arguments)
    return benchmark(call, *arguments)


def test_same_start(benchmark, library, workload):
    rows, start = workload
    if library == "superkmeans" and rows.shape[1] < 48:
        pytest.skip("SuperKMeans needs many columns")
    fit = libraries.SAME_START[library]
    fit(rows[:5000], start[:5])  # imports and thread pools
    result = timed(benchmark, library, workload, fit, rows, start)
    benchmark.extra_info["inertia"] = libraries.inertia(rows, *result)
    benchmark.extra_info["pools"] = [
        f"{pool['prefix']} {pool.get('architecture', '')} x{pool['num_threads']}"
        for pool in threadpool_info()
    ]


def test_defaults(benchmark, library, workload):
    rows, start = workload
    libraries.default_fit(library, rows[:5000], 5)
    result = timed(benchmark, library, workload, libraries.default_fit, library, rows, len(start))
    benchmark.extra_info["inertia"] = libraries.inertia(rows, *result)


def test_predict(benchmark, library, workload):
    benchmark(libraries.predictor(library, *workload).predict, workload[0])


def test_one_row(benchmark, library, workload):
    benchmark(libraries.predictor(library, *workload).predict, workload[0][:1])


def test_distances(benchmark, library, workload):
    model = libraries.predictor(library, *workload)
    benchmark(model.distances if library == "ours" else model.transform, workload[0])
