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

# More rows than this hardly move a scale or a mean, so a longer table is sampled...
ENOUGH_ROWS = 2**18
# ...unless it takes more to meet each category of a column this often.
ROWS_PER_CATEGORY = 64
# Comparing all pairs of columns costs rows × columns², so a wide table gets a smaller sample,
MAX_PAIR_CELLS = 2**28
# though always enough rows to measure an association to within a few hundredths.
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
    sizes = [len(column.labels) for column in coded.values()]
    enough = max(ENOUGH_ROWS, ROWS_PER_CATEGORY * max(sizes, default=0))
    affordable = max(MAX_PAIR_CELLS // len(kept) ** 2, MIN_SAMPLE_ROWS)
    scaled_rows, scaled_weights = rows, compared = _sample(weights, enough)
    if affordable < enough:
        rows, compared = _sample(weights, affordable)
    numbers = np.empty((len(lined), len(compared)), np.float32)

    def scale(at: int) -> tuple[Curve, float]:
        values = _on_a_line(kept[lined[at]])
        sample = _filled(values[scaled_rows], scaled_weights)
        if len(sample[0]) < MIN_SAMPLE_ROWS or sample[0].min() == sample[0].max():
            sample = _filled(values, weights)
        curve, grouping = fit_curve(*sample)
        placed = curve(values[rows])
        placed[np.isnan(placed)] = 0
        numbers[at] = placed - weighted_mean(placed, compared)  # a sample has its own mean
        return curve, grouping

    scales = map_columns(scale, range(len(lined)), len(weights), threads)
    codes = np.array([column.codes[rows] for column in coded.values()], np.int32)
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


def _sample(weights: Floats, size: int) -> tuple[Rows | slice, Floats]:
    """About `size` rows that stand for all, and their weights."""
    if np.count_nonzero(weights) <= size:
        return slice(None), weights
    # A row heavier than this is always taken; the others by chance, and then at this weight.
    step = weights.sum() / size
    rows = np.flatnonzero(np.random.default_rng(0).random(len(weights)) * step < weights)
    return rows, np.maximum(weights[rows] / step, 1)


def _on_a_line(column: Numbers | Categories) -> Floats:
    """Numbers as they are, and ordered categories by their position."""
    if isinstance(column, Numbers):
        return column.values
    return np.where(column.blank(), np.nan, column.codes)


def _filled(values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    filled = ~np.isnan(values) & (weights > 0)
    return (values, weights) if filled.all() else (values[filled], weights[filled])


def _ordered_table(column: Categories, curve: Curve) -> Floats:
    return np.append(0.0, curve(np.arange(1.0, len(column.labels) + 1)))[:, None]
