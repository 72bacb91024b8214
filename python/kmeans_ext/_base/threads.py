"""How many threads a call uses."""

import math
import os
from contextlib import suppress
from functools import cache
from pathlib import Path

from .._kernels import pool, runtime
from .checks import as_count

CGROUPS, OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def thread_count(threads: int | None = None) -> int:
    """The checked thread count. None follows OpenMP's setting, within the process's CPU quota.

    As in scikit-learn, a number in OMP_NUM_THREADS overrules the quota.
    """
    if threads is not None:
        return min(as_count(threads, "threads"), pool.MAX_THREADS)
    named = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    asked = int(named) if named.isdecimal() else 0
    setting = runtime.openmp_threads() or asked or pool.MAX_THREADS
    return min(setting, pool.MAX_THREADS, setting if asked else usable_cpus())


def usable_cpus() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, cpu_quota())


@cache
def cpu_quota() -> int:
    """The tightest limit, in whole CPUs, on this process's control group and those above it."""
    groups, quotas = {Path()}, [pool.MAX_THREADS]
    with suppress(OSError):
        for line in OWN_CGROUPS.read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            if not controllers or "cpu" in controllers.split(","):
                own = Path(name.lstrip("/"))
                groups |= {own, *own.parents}
    for group in groups:
        version_1 = [CGROUPS / "cpu" / group / f"cpu.cfs_{part}_us" for part in ("quota", "period")]
        for files in [CGROUPS / group / "cpu.max"], version_1:
            with suppress(OSError, ValueError):  # no such file, or "max"
                quota, period = map(int, " ".join(file.read_text() for file in files).split())
                quotas += [math.ceil(quota / period)] * (quota > 0)
    return min(quotas)
