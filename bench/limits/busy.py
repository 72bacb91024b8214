"""Default fits with twice as many busy processes as cores, beside the same fits on one thread.

python -m bench.limits.busy
"""

import os
import subprocess
import sys
import time

import numpy as np
from bench.workloads import blobs

import kmeans_ext as km

SHAPES = [(20_000, 16, 20), (200_000, 16, 50), (1_000_000, 4, 30), (50_000, 128, 1000)]
REPEATS = 21


def seconds(rows, k, threads):
    started = time.perf_counter()
    km.cluster(rows, k, threads=threads)
    return time.perf_counter() - started


if __name__ == "__main__":
    spin = [sys.executable, "-c", "while True: pass"]
    others = [subprocess.Popen(spin) for _ in range(2 * os.cpu_count())]
    try:
        for n, d, k in SHAPES:
            rows = blobs(np.random.default_rng(0), n, d, k, 1).astype(np.float32)
            times = [[seconds(rows, k, threads) for threads in (1, None)] for _ in range(REPEATS)]
            one, default = np.mean(times, axis=0)
            print(f"{n:,} x {d}, K={k}: {default:.3g} s, {default / one:.2f}× one thread's time")
    finally:
        for process in others:
            process.kill()
