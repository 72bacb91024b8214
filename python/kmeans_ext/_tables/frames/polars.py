"""The adapter for Polars."""

from math import prod
from typing import Any

import numpy as np
import polars as pl

from ..._base.arrays import Int32s
from .sources import Lists

# Rows enough to meet most categories, and few enough to cost nothing.
HEAD_ROWS = 10_000


def plain(series: Any) -> Any:
    if hasattr(series.dtype, "ext_storage"):
        truths = series.dtype.ext_name() == "arrow.bool8"
        return series.ext.storage() != 0 if truths else series.ext.storage()
    return series.to_numpy() if series.dtype == pl.Object else series


def is_ordered(series: Any) -> bool:
    """Before Polars 1.32, a Categorical claims the order in which its values first came."""
    return bool(series.dtype == pl.Enum)


def factorize(series: Any) -> tuple[Int32s, list[Any]]:
    if series.dtype == pl.Boolean:
        cells, codes = [False, True], series
    elif series.dtype == pl.Enum:
        cells, codes = series.dtype.categories.to_list(), series.to_physical()
    elif series.dtype == pl.Null:
        cells, codes = [], series
    elif series.dtype == pl.String:
        # The first rows mostly hold every category, which saves a pass to find them.
        for seen in (series.head(HEAD_ROWS), series):
            distinct = seen.unique().drop_nulls()
            codes = series.cast(pl.Enum(distinct), strict=False).to_physical()
            if codes.null_count() == series.null_count():
                break
        cells = distinct.to_list()
    elif series.dtype == pl.Categorical:
        # Its physical codes are shared with other columns, so most may not occur here.
        firsts = series.to_physical().arg_unique()
        shared = (series.to_physical().cast(pl.Int32) + 1).fill_null(0).to_numpy()
        own = np.zeros(shared.max(initial=0) + 1, np.int32)
        own[shared[firsts.to_numpy()]] = np.arange(1, len(firsts) + 1)
        return own.take(shared), series.gather(firsts).to_list()
    else:
        cells, codes = series.drop_nulls().unique().sort().to_list(), series.rank("dense") - 1
    return (codes.cast(pl.Int32) + 1).fill_null(0).to_numpy(), cells


def lists(series: Any) -> Lists:
    if series.dtype == pl.Array:
        lengths = series.is_not_null().to_numpy() * prod(series.dtype.shape)
    else:
        lengths = series.list.len().fill_null(0).to_numpy().astype(np.int64)
    filled = series if lengths.all() else series.filter(lengths > 0)
    items = filled if series.dtype == pl.Array else filled.explode()
    return Lists(lengths, items.to_numpy().reshape(-1))
