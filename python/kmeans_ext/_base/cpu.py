"""The build of the vector kernels that this process uses."""

import os
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

from .._kernels import runtime

__all__ = ["VARIANT", "vector_kernel", "assign", "centers", "measure", "merging", "seeding"]  # noqa: RUF022

_available = runtime.cpu_variants()
VARIANT = os.environ.get("KMEANS_EXT_CPU") or _available[-1]
if VARIANT not in _available:
    raise ImportError(f"KMEANS_EXT_CPU is {VARIANT!r}, but this CPU runs only {_available}")


def vector_kernel(name: str) -> ModuleType:
    suffix = "" if VARIANT == "baseline" else f"_{VARIANT}"
    return import_module(f".._kernels.{name}{suffix}", __package__)


if TYPE_CHECKING:
    from .._kernels import assign, centers, measure, merging, seeding
else:
    assign, centers, measure, merging, seeding = map(vector_kernel, __all__[2:])
