"""An encoder's options and row weights, checked."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral, Real

import numpy as np
from numpy.typing import ArrayLike

from .._rows.inputs import as_weights, check_heaviest
from .sources import Floats

# Within this range a weighted coordinate and its square stay ordinary float32 numbers.
MIN_COLUMN_WEIGHT, MAX_COLUMN_WEIGHT = 1e-12, 1e12


@dataclass(frozen=True)
class Options:
    categorical: tuple[Hashable, ...]
    ignore: tuple[Hashable, ...]
    scale: bool
    dims: int | None
    column_weights: dict[Hashable, float]


def checked_options(
    categorical: object, ignore: object, scale: object, dims: object, column_weights: object
) -> Options:
    if not isinstance(scale, bool | np.bool_):
        raise TypeError(f"scale must be True or False, not {scale!r}")
    if dims is not None and (isinstance(dims, bool) or not isinstance(dims, Integral)):
        raise TypeError(f"dims must be a whole number or None, not {dims!r}")
    if dims is not None and int(dims) < 1:
        raise ValueError(f"dims must be at least 1, not {dims}")
    if not isinstance(column_weights, Mapping | None):
        raise TypeError(f"column_weights must map column names to numbers, not {column_weights!r}")
    return Options(
        _names(categorical),
        _names(ignore),
        bool(scale),
        None if dims is None else int(dims),
        {name: _column_weight(name, weight) for name, weight in (column_weights or {}).items()},
    )


def _names(names: object) -> tuple[Hashable, ...]:
    if names is None:
        return ()
    return tuple(names) if isinstance(names, Iterable) and not isinstance(names, str) else (names,)


def _column_weight(name: Hashable, weight: object) -> float:
    if isinstance(weight, Real) and (
        weight == 0 or MIN_COLUMN_WEIGHT <= float(weight) <= MAX_COLUMN_WEIGHT
    ):
        return float(weight)
    raise ValueError(
        f"the weight of column {name!r} must be 0 or a number from {MIN_COLUMN_WEIGHT:g} to "
        f"{MAX_COLUMN_WEIGHT:g}, not {weight!r}"
    )


def row_weights(weights: ArrayLike | None, n_rows: int) -> Floats:
    """Weights as numbers of rows. Small ones, such as shares, are scaled up to one a row."""
    if weights is None:
        return np.ones(n_rows)
    counts = as_weights(weights, n_rows)
    largest = counts.max()
    check_heaviest(largest)
    mean = (counts / largest).sum() / np.count_nonzero(counts) * largest
    # Past 2**53 rows nothing is rare, and sums must not overflow.
    return counts if 1 <= mean <= 2**53 else counts / mean * float(np.clip(mean, 1, 2**53))
