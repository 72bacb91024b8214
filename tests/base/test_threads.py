"""The thread count, and the pool under pressure."""

import os
import sys

import pytest
from threadpoolctl import threadpool_limits

from kmeans_ext._base import threads
from kmeans_ext._kernels import runtime
from processes import run_python

linux = pytest.mark.skipif(
    sys.platform != "linux" or "ASAN_OPTIONS" in os.environ,
    reason="it reads /proc, and caps memory",
)
FIT = """if True:
    import os, kmeans_ext as km, oracle
    rows = oracle.blobs(30_000, 8, 9)
    def n_threads():
        return len(os.listdir("/proc/self/task"))
"""


@pytest.fixture
def cgroups(tmp_path, monkeypatch):
    def write(own, files):
        for name, text in {"own": own, **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        threads.cpu_quota.cache_clear()

    monkeypatch.setattr(threads, "CGROUPS", tmp_path)
    monkeypatch.setattr(threads, "OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(runtime, "openmp_threads", lambda: 64)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    yield write
    threads.cpu_quota.cache_clear()


@pytest.mark.parametrize(
    ("own", "files", "expected"),
    [
        ("0::/\n", {"cpu.max": "250000 100000\n"}, 3),
        ("0::/\n", {"cpu.max": "max 100000\n"}, 64),
        ("0::/a/b\n", {"a/cpu.max": "50000 100000\n", "a/b/cpu.max": "800000 100000\n"}, 1),
        (
            "4:cpu,cpuacct:/docker/1\n",
            {"cpu/cpu.cfs_quota_us": "200000\n", "cpu/cpu.cfs_period_us": "100000\n"},
            2,
        ),
        ("4:cpu:/\n", {"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 64),
    ],
)
def test_the_default_keeps_to_the_cpu_quota(cgroups, monkeypatch, own, files, expected):
    cgroups(own, files)
    assert (threads.thread_count(), threads.thread_count(9)) == (expected, 9)
    monkeypatch.setenv("OMP_NUM_THREADS", "64")
    assert threads.thread_count() == 64


@pytest.mark.skipif(not runtime.openmp_threads(), reason="built without OpenMP")
def test_threadpoolctl_sets_the_default():
    with threadpool_limits(1, "openmp"):
        assert threads.thread_count() == 1


@linux
@pytest.mark.parametrize("setting", ["1", "3"])
def test_omp_num_threads_sets_the_number_of_threads(setting):
    code = "    before = n_threads(); km.cluster(rows, 40); print(1 + n_threads() - before)"
    assert run_python(FIT + code, OMP_NUM_THREADS=setting).strip() == setting


@linux
def test_a_fit_does_not_wait_for_threads_that_get_no_core():
    """With idle priority on the caller's own core, a helper runs only when the caller sleeps."""
    code = """
    import resource
    expected = km.cluster(rows, 40, threads=2).inertia
    for thread in map(int, os.listdir("/proc/self/task")):
        os.sched_setaffinity(thread, {min(os.sched_getaffinity(0))})
        if thread != os.getpid():
            os.sched_setscheduler(thread, os.SCHED_IDLE, os.sched_param(0))
    before, steps = resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw, []
    assert km.cluster(rows, 40, threads=2, progress=steps.append).inertia == expected
    print(resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw - before < len(steps))
    """
    assert run_python(FIT + code).strip() == "True"


@linux
def test_threads_that_cannot_start_are_done_without():
    code = """
    import resource
    expected = [km.cluster(rows, k, threads=1).inertia for k in (9, 300)]
    size = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (size + 12 * 2**20,) * 2)
    for k, inertia in zip((9, 300), expected):
        try:
            assert km.cluster(rows, k, threads=4).inertia == inertia
        except MemoryError:
            pass
    print("alive")
    """
    assert run_python(FIT + code).strip() == "alive"


@linux
def test_a_fork_needs_nothing_of_python_or_openmp():
    code = """
    km.cluster(rows, 40, threads=3)
    if (child := os.fork()) == 0:
        os._exit(km.cluster(rows, 40, threads=3).k)
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    """
    without_hook = (
        "import os, random, logging, concurrent.futures.thread; del os.register_at_fork\n"
    )
    assert run_python(without_hook + FIT + code).strip() == "40"
    # Old copies of libgomp, as PyTorch may load first, lack the newer calls.
    with open(runtime.__file__, "rb") as library:
        assert b"omp_pause" not in library.read()
