"""Hypothesis strategies for small problems, shaped around the tile and block edges."""

from typing import NamedTuple

import numpy as np
from hypothesis import strategies as st

from oracle import blobs

ROWS = [1, 2, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 65, 127, 128, 129, 300, 700, 2047, 2049]
COLUMNS = [1, 2, 3, 4, 5, 7, 8, 9, 12, 15, 16, 17, 31, 32, 33, 65, 130, 193]
CENTERS = [1, 2, 3, 4, 5, 8, 15, 16, 17, 33, 48, 70, 257, 290]
TROUBLES = ["none", "ties", "far", "two scales", "outliers", "fill values", "filled rows"]


class Problem(NamedTuple):
    rows: np.ndarray
    start: np.ndarray
    weights: np.ndarray | None


@st.composite
def problems(draw):
    n, d = draw(st.sampled_from(ROWS[::-1])), draw(st.sampled_from(COLUMNS))
    k = min(n, draw(st.sampled_from(CENTERS)))
    seed = draw(st.integers(0, 2**16))
    rng = np.random.default_rng(seed)
    rows = blobs(n, d, draw(st.sampled_from([1, 3, 20])), seed=seed)
    trouble = draw(st.sampled_from(TROUBLES))
    if trouble == "ties":
        rows = rows.round()
    elif trouble == "far":
        rows += 1e4
    elif trouble == "two scales":
        rows[::2] += 1e4
    elif trouble == "outliers":
        rows[rng.integers(n, size=2)] *= [[1e5], [1e19]]
    elif trouble == "fill values":
        rows[rng.random(n) < 0.4, 0] = 999_999
    elif trouble == "filled rows":
        rows[rng.random(n) < 0.1] = -1e20
    rows = (rows * 2.0 ** draw(st.sampled_from([0, -60, 40]))).astype(
        draw(st.sampled_from([np.float32, np.float64]))
    )
    weights = None
    if draw(st.booleans()):
        weights = rng.choice([0, 0.25, 1, 2], n)
        weights[0] = 1
    return Problem(rows, rows[rng.choice(n, k, replace=False)], weights)
