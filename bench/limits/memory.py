"""Peak memory of default fits against the promise, and growth at ten times each size. Linux only.

python -m bench.limits.memory
"""

import re
import time
from pathlib import Path

import numpy as np
from bench.timing import in_own_process
from bench.workloads import WORKLOADS, blobs, load

import kmeans_ext as km

CENTER_COPIES = 8
BASE = {"rows": 200_000, "columns": 20, "K": 50, "categories": 10_000}


def resident(field):
    return 1024 * int(re.search(field + r":\s+(\d+)", Path("/proc/self/status").read_text())[1])


def cost(data, k, **options):
    """Seconds, and the peak of resident bytes beyond the outputs."""
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before, started = resident("VmRSS"), time.perf_counter()
    model = km.cluster(data, k, **options)
    seconds = time.perf_counter() - started
    return seconds, resident("VmHWM") - before - model.labels.nbytes - model.centers.nbytes


def workload_peak(name):
    rows, start = load(name)
    allowed = rows.nbytes / 2 + 32 * len(rows) + CENTER_COPIES * start.nbytes + 64e6
    return cost(rows, len(start))[1], allowed


def scaled_cost(axis, factor):
    size, rng = {**BASE, axis: BASE[axis] * factor}, np.random.default_rng(0)
    data = blobs(rng, size["rows"], size["columns"], 30, 1)
    if axis == "categories":
        codes = rng.integers(size[axis], size=len(data)).astype(str)
        data = {"code": np.char.add("c", codes), **dict(enumerate(data.T[:4]))}
    return cost(data, size["K"], max_iter=20, tol=0)


if __name__ == "__main__":
    for name in WORKLOADS:
        peak, allowed = in_own_process(workload_peak, name)
        print(f"{name}: {peak / 1e6:.0f} MB, {peak / allowed:.0%} of the promise")
    for axis, size in BASE.items():
        small, large = (in_own_process(scaled_cost, axis, factor) for factor in (1, 10))
        print(
            f"{axis} {size:,} to {10 * size:,}: {small[0]:.2f} to {large[0]:.2f} s, "
            f"{small[1] / 1e6:.0f} to {large[1] / 1e6:.0f} MB"
        )
