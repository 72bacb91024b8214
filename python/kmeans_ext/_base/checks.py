"""Plain arguments, checked."""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np


def as_count(value: Any, name: str, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    if int(value) < least:
        raise ValueError(f"{name} must be at least {least}, not {value}")
    return int(value)


def as_tolerance(tol: Any) -> float:
    if isinstance(tol, bool) or not isinstance(tol, Real):
        raise TypeError(f"tol must be a number, not {tol!r}")
    if not 0 <= float(tol) < math.inf:
        raise ValueError(f"tol must be finite and at least 0, not {tol}")
    return float(tol)


def is_cosine(metric: Any) -> bool:
    if not isinstance(metric, str) or metric not in ("euclidean", "cosine"):
        raise ValueError(f'metric must be "euclidean" or "cosine", not {metric!r}')
    return metric == "cosine"


def check_seed(seed: Any) -> None:
    if seed is None or (isinstance(seed, Integral) and int(seed) >= 0):
        return
    if isinstance(seed, Integral):
        raise ValueError(f"seed must not be negative, but is {seed}")
    if not isinstance(seed, np.random.Generator):
        raise TypeError(f"seed must be an int, None or a numpy.random.Generator, not {seed!r}")
