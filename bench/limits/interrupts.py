"""The longest time for which each kind of call keeps Python from handling Ctrl-C.

python -m bench.limits.interrupts
"""

import signal
import time

import numpy as np
import pandas as pd
from bench.speed.sources import documents
from bench.workloads import blobs

import kmeans_ext as km

WATCHED_SECONDS = 6


def longest_deafness(call):
    heard = [time.perf_counter()]

    def listen(*_):
        heard.append(time.perf_counter())
        if heard[-1] - heard[0] > WATCHED_SECONDS:
            signal.setitimer(signal.ITIMER_REAL, 0)
            raise KeyboardInterrupt

    signal.signal(signal.SIGALRM, listen)
    signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
    try:
        call()
    except KeyboardInterrupt:
        pass
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
    return np.diff([*heard, time.perf_counter()]).max()


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    wide, tall = rng.random((150_000, 1500), np.float32), rng.random((30_000_000, 4), np.float32)
    many, text = blobs(rng, 200_000, 16, 2000, 9), documents()
    model = km.cluster(wide[:4096], init=wide[:4096], max_iter=1)
    words = np.array([f"word {i}" for i in range(200_000)], object)
    table = pd.DataFrame(
        {"text": words[rng.integers(len(words), size=10**7)], "x": tall[: 10**7, 0]}
    )
    for name, call in {
        "seeding": lambda: km.cluster(wide, 4096),
        "searching": lambda: km.cluster(wide[:5000], 2000),
        "iterating, wide": lambda: km.cluster(wide, init=wide[:4096]),
        "iterating, tall": lambda: km.cluster(tall, 50),
        "Fortran order": lambda: km.cluster(wide.T, 8),
        "finding K": lambda: km.cluster(many),
        "threshold": lambda: km.cluster_by_threshold(many, 2.0),
        "sparse": lambda: km.cluster(text, 1000),
        "table": lambda: km.cluster(table, 8),
        "predict": lambda: model.predict(wide),
        "distances": lambda: model.distances(wide[:30_000]),
    }.items():
        print(f"{name}: {longest_deafness(call):.2f} s", flush=True)
