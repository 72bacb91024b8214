"""The build of the vector kernels that this process uses."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

from .._kernels import runtime

__all__ = ["VARIANT", "assign", "centers", "measure", "merging", "partition", "seeding"]

_available = runtime.cpu_variants()
VARIANT = os.environ.get("KMEANS_EXT_CPU") or _available[-1]
if VARIANT not in _available:
    raise ImportError(f"KMEANS_EXT_CPU is {VARIANT!r}, but this CPU runs only {_available}")

if TYPE_CHECKING:
    from .._kernels import assign, centers, measure, merging, partition, seeding
else:
    _suffix = "" if VARIANT == "baseline" else f"_{VARIANT}"
    assign, centers, measure, merging, partition, seeding = (
        import_module(f".._kernels.{name}{_suffix}", __package__) for name in __all__[1:]
    )
