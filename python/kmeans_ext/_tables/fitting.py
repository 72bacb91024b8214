"""Fit the selected columns: scale the numbers, solve the categories, apply the user's weights."""

from collections.abc import Hashable

import numpy as np

from .columns import CategoryColumn, Column, NumberColumn
from .curves import Curve, fit_curve, weighted_mean
from .moments import Moments
from .options import Options
from .reading import Categories, Numbers
from .selection import Selection, map_columns
from .solve import solve
from .sources import Floats, Rows

# Comparing all pairs of columns costs rows × columns². Past this, a sample of rows is compared.
MAX_PAIR_CELLS = 2**28
# Enough rows to measure an association to within a few hundredths.
MIN_SAMPLE_ROWS = 4096


def fit_columns(selection: Selection, options: Options, threads: int) -> list[Column]:
    kept, weights = selection.kept, selection.row_weights
    if not kept:
        return []
    coded = {
        name: column
        for name, column in kept.items()
        if isinstance(column, Categories) and column.kind != "ordered"
    }
    lined = [name for name in kept if name not in coded]
    rows = _compared_rows(weights, len(kept))
    compared = weights[rows]
    numbers = np.empty((len(lined), len(compared)), np.float32)

    def scale(at: int) -> tuple[Curve, float]:
        values = _on_a_line(kept[lined[at]])
        curve, grouping = fit_curve(*_filled(values, weights))
        numbers[at] = curve(values[rows])
        numbers[at, np.isnan(numbers[at])] = 0
        return curve, grouping

    scales = map_columns(scale, range(len(lined)), len(weights), threads)
    codes = np.array([column.codes[rows] for column in coded.values()], np.int32)
    sizes = [len(column.labels) for column in coded.values()]
    moments = Moments(codes.reshape(-1, len(compared)), sizes, numbers, compared, threads)
    solved, gains = solve(moments, [grouping for _, grouping in scales], options.dims)
    tables = dict(zip(coded, solved, strict=True))
    curve_of = {
        name: curve._replace(gain=curve.gain * float(gain))
        for name, (curve, _), gain in zip(lined, scales, gains, strict=True)
    }

    def fitted(name: Hashable, column: Numbers | Categories) -> Column:
        weight = selection.column_weights.get(name, 1.0)
        if isinstance(column, Categories):
            table = tables[name] if name in tables else _ordered_table(column, curve_of[name])
            coordinates = np.ascontiguousarray(table * weight, np.float32)
            return CategoryColumn(name, column.kind, tuple(column.labels), coordinates)
        if options.scale or column.spelling.kind != "number":
            return NumberColumn(name, column.spelling, curve_of[name], weight, blank=0.0)
        mean = weighted_mean(*_filled(column.values, weights))
        return NumberColumn(name, column.spelling, None, weight, blank=mean * weight)

    return [fitted(name, column) for name, column in kept.items()]


def _compared_rows(weights: Floats, n_columns: int) -> Rows | slice:
    size = max(MAX_PAIR_CELLS // n_columns**2, MIN_SAMPLE_ROWS)
    if np.count_nonzero(weights) <= size:
        return slice(None)
    return np.sort(np.random.default_rng(0).choice(np.flatnonzero(weights), size, replace=False))


def _on_a_line(column: Numbers | Categories) -> Floats:
    """Numbers as they are, and ordered categories by their position."""
    if isinstance(column, Numbers):
        return column.values
    return np.where(column.blank(), np.nan, column.codes)


def _filled(values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    filled = ~np.isnan(values)
    return (values, weights) if filled.all() else (values[filled], weights[filled])


def _ordered_table(column: Categories, curve: Curve) -> Floats:
    return np.append(0.0, curve(np.arange(1.0, len(column.labels) + 1)))[:, None]
