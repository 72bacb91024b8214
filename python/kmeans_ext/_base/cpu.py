"""The build of the vector kernels that this process uses."""

import os
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

from .._kernels import runtime

_available = runtime.cpu_variants()
VARIANT = os.environ.get("KMEANS_EXT_CPU") or _available[-1]
if VARIANT not in _available:
    raise ImportError(f"KMEANS_EXT_CPU is {VARIANT!r}, but this CPU runs only {_available}")


def vector_kernel(name: str) -> ModuleType:
    suffix = "" if VARIANT == "baseline" else f"_{VARIANT}"
    return import_module(f".._kernels.{name}{suffix}", __package__)


__all__ = [
    "assign",
    "frames",
    "hartigan",
    "heads",
    "measure",
    "merging",
    "neighbors",
    "ranges",
    "seeding",
    "sorting",
    "sums",
]
if TYPE_CHECKING:
    from .._kernels import (
        assign,
        frames,
        hartigan,
        heads,
        measure,
        merging,
        neighbors,
        ranges,
        seeding,
        sorting,
        sums,
    )
else:
    globals().update({name: vector_kernel(name) for name in __all__})
