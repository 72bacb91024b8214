"""The adapter for pandas."""

from typing import Any

import numpy as np
import pandas as pd

from ..._base.arrays import Int32s


def plain(column: Any) -> Any:
    series = column if isinstance(column, pd.Series) else pd.Series(column)
    if isinstance(series.dtype, pd.PeriodDtype):
        return series.dt.to_timestamp()
    if isinstance(series.dtype, pd.SparseDtype):
        return series.sparse.to_dense()
    if isinstance(series.dtype, pd.ArrowDtype):
        from . import pyarrow

        return pyarrow.plain(series.array.__arrow_array__())
    return series


def is_ordered(series: Any) -> bool:
    return bool(series.dtype.ordered)


def factorize(series: Any) -> tuple[Int32s, list[Any]]:
    if series.dtype == "category":
        codes, cells = series.array.codes, series.array.categories
    else:
        codes, cells = series.factorize()
    return np.add(codes, 1, dtype=np.int32), cells.tolist()
