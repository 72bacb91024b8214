"""An encoder's options and row weights, checked."""

import re
from collections.abc import Hashable, Iterable, Mapping, Set
from dataclasses import dataclass
from datetime import UTC, datetime
from numbers import Integral, Real
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from .._base.arrays import Float64s
from .._rows.inputs import as_weights, check_heaviest
from .identifiers import FREE_TEXT, IDENTIFIER
from .kinds import KINDS, Place
from .text.spelling import Label, category_key, fold, label_of

# A kind's name, a strptime format, or categories in order.
Told: TypeAlias = str | tuple[Label, ...]

EXACT_CATEGORY = "exact category"
GLOBE_AXES = ("latitude", "longitude")
KIND_NAMES = (
    *sorted(KINDS.keys() - {Place.kind}),
    *GLOBE_AXES,
    EXACT_CATEGORY,
    IDENTIFIER,
    FREE_TEXT,
)

# Within this range a weighted coordinate and its square stay ordinary float32 numbers.
MIN_COLUMN_WEIGHT, MAX_COLUMN_WEIGHT = 1e-12, 1e12


@dataclass(frozen=True)
class Options:
    categorical: tuple[Hashable, ...]
    ignore: tuple[Hashable, ...]
    scale: bool
    dims: int | None
    column_weights: dict[Hashable, float]
    kinds: dict[Hashable, Told]


def checked_options(
    categorical: object,
    ignore: object,
    scale: object,
    dims: object,
    column_weights: object,
    kinds: object,
) -> Options:
    if not isinstance(scale, bool | np.bool_):
        raise TypeError(f"scale must be True or False, not {scale!r}")
    if dims is not None and (isinstance(dims, bool) or not isinstance(dims, Integral)):
        raise TypeError(f"dims must be a whole number or None, not {dims!r}")
    if dims is not None and int(dims) < 1:
        raise ValueError(f"dims must be at least 1, not {dims}")
    if not isinstance(column_weights, Mapping | None):
        raise TypeError(f"column_weights must map column names to numbers, not {column_weights!r}")
    if not isinstance(kinds, Mapping | None):
        raise TypeError(f"kinds must map column names to kinds, not {kinds!r}")
    return Options(
        _names(categorical),
        _names(ignore),
        bool(scale),
        None if dims is None else int(dims),
        {name: _column_weight(name, weight) for name, weight in (column_weights or {}).items()},
        {name: _told(name, kind) for name, kind in (kinds or {}).items()},
    )


def _told(name: Hashable, kind: object) -> Told:
    problem = f"the kind of column {name!r}"
    if isinstance(kind, str) and "%" in kind:
        try:
            datetime.strptime(datetime(2000, 1, 2, tzinfo=UTC).strftime(kind), kind)
        except (ValueError, re.error) as error:
            raise ValueError(f"{problem} is no format that strptime reads: {error}") from None
        return kind
    if isinstance(kind, str) and fold(kind) in KIND_NAMES:
        return fold(kind)
    if isinstance(kind, str | bytes | Set | Mapping) or not isinstance(kind, Iterable):
        raise (ValueError if isinstance(kind, str) else TypeError)(
            f"{problem} must be one of {', '.join(map(repr, KIND_NAMES))}, a date format such as "
            f"'%d/%m/%Y', or a list of categories in order; not {kind!r}"
        )
    labels = tuple(map(label_of, kind))
    if not 2 <= len(labels) == len({category_key(label, True) for label in labels} - {""}):
        raise ValueError(f"{problem} must list two or more categories, with no blank or repeat")
    return labels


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


def row_weights(weights: ArrayLike | None, n_rows: int) -> Float64s | None:
    """Weights as numbers of rows. Small ones, such as shares, are scaled up to one a row."""
    if n_rows == 0:
        raise ValueError("the table has no rows")
    if weights is None:
        return None
    counts = as_weights(weights, n_rows)
    largest = counts.max()
    check_heaviest(largest)
    mean = (counts / largest).sum() / np.count_nonzero(counts) * largest
    # Past 2**53 rows nothing is rare, and sums must not overflow.
    return counts if 1 <= mean <= 2**53 else counts / mean * float(np.clip(mean, 1, 2**53))
