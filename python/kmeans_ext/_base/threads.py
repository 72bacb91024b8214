"""How many threads a call uses, and keeping them safe across a fork."""

import os
from numbers import Integral

from .._kernels import runtime

# Each thread has its own scratch space, and OpenMP aborts the process if it cannot start one.
MAX_THREADS = 256

os.register_at_fork(before=runtime.release_threads)


def thread_count(threads: int | None = None) -> int:
    """The checked thread count; None follows OpenMP's setting."""
    if threads is None:
        threads = runtime.default_threads()
    elif isinstance(threads, bool) or not isinstance(threads, Integral):
        raise TypeError(f"threads must be a whole number or None, not {threads!r}")
    elif threads < 1:
        raise ValueError(f"threads must be at least 1, not {threads}")
    return min(int(threads), MAX_THREADS) if runtime.has_openmp() else 1
