"""Work on a table's columns side by side."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

# Below this a column is read faster than a thread starts.
MIN_THREADED_ROWS = 50_000

Item = TypeVar("Item")
Result = TypeVar("Result")


def map_columns(
    job: Callable[[Item], Result], items: Sequence[Item], n_rows: int, threads: int
) -> list[Result]:
    """Run a job for each column; NumPy and the frame libraries release the GIL in theirs."""
    if threads == 1 or n_rows < MIN_THREADED_ROWS:
        return [job(item) for item in items]
    pool = ThreadPoolExecutor(threads)
    try:
        return list(pool.map(job, items))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
