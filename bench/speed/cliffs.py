"""Raw business columns, fill values and far-apart groups, beside scikit-learn and clean data.

python -m bench.speed.cliffs
"""

import warnings
from functools import partial

import numpy as np
from bench import libraries
from bench.timing import best_seconds, in_own_process
from bench.workloads import blobs, distinct_rows, photo

N, D, K = 100_000, 32, 100


def filled(rows, rng, value, share, columns=slice(None)):
    rows[rng.random(len(rows)) < share, columns] = value
    return rows


def one_wild_row(rows, _):
    rows[0] = 1e20
    return rows


def with_postcodes(rows, rng):
    rows[:, 0] = rng.choice([10115, 20095, 80331], len(rows))
    return rows


def plain_background(*_):
    picture = photo()
    picture[:, 200:] = 1
    return np.lib.stride_tricks.sliding_window_view(picture, (4, 4, 3)).reshape(-1, 48)


CLIFFS = {
    "clean": lambda rows, _: rows,
    "blobs 1,000 deviations apart": lambda rows, rng: blobs(rng, *rows.shape, 20, 1000 / 8),
    "three postcodes": with_postcodes,
    "40% of a column at 999999": partial(filled, value=999_999, share=0.4, columns=0),
    "10% of a column at 1e20": partial(filled, value=1e20, share=0.1, columns=0),
    "10% of rows at 1e20": partial(filled, value=1e20, share=0.1),
    "10% of rows at -3.4e38": partial(filled, value=-3.4e38, share=0.1),
    "one row at 1e20": one_wild_row,
    "patches with a plain background": plain_background,
}


def time_all(library, dtype):
    warnings.simplefilter("ignore")  # scikit-learn's sums overflow
    times = []
    for spoil in CLIFFS.values():
        rng = np.random.default_rng(0)
        rows = spoil(blobs(rng, N, D, 60, 1), rng).astype(dtype)
        start = distinct_rows(rows, K, rng) if len(rows) == N else rows[: 600 * K : 600] + 0
        calls = (
            partial(libraries.SAME_START[library], rows, start),
            partial(libraries.default_fit, library, rows, K),
            partial(libraries.predictor(library, rows, start).predict, rows),
        )
        times.append([best_seconds(call) for call in calls])
    return np.array(times)


if __name__ == "__main__":
    libraries.use_best_blas()
    for dtype in "float32", "float64":
        ours, theirs = (in_own_process(time_all, name, dtype) for name in ("ours", "sklearn"))
        print(f"\n{dtype}: times faster than scikit-learn (our time over that on clean data)\n")
        print("| Input | Same start | Default fit | `predict` |\n|---|--:|--:|--:|")
        for name, ratios, costs in zip(CLIFFS, theirs / ours, ours / ours[0], strict=True):
            print(f"| {name} |", " | ".join(map("{:.1f}× ({:.1f})".format, ratios, costs)), "|")
