"""Time calls in fresh processes, so that no library's idle threads disturb another's."""

import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context


def best_seconds(call, at_least=0.3):
    """The best of as many runs as fit in `at_least` seconds."""
    times = []
    while sum(times) < at_least:
        started = time.perf_counter()
        call()
        times.append(time.perf_counter() - started)
    return min(times)


def in_own_process(function, *arguments):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()
