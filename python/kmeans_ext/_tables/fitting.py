"""Fit the selected columns: scale the numbers, solve the categories, apply the user's weights."""

from collections.abc import Hashable

import numpy as np

from . import blanks
from .columns import CategoryColumn, Column, NumberColumn
from .curves import Curve, fit_curve, weighted_mean
from .options import Options
from .points import Layout
from .reading import Categories, Numbers
from .relations import find_relations
from .samples import sample_rows
from .selection import Selection, map_columns
from .sketches import Sketch, Sketches, sketch_categories, sketch_line
from .solve import ROWS_PER_CATEGORY, Coded, solve
from .sources import Floats

# More rows than this hardly move a scale or a mean, so a longer table is sampled.
ENOUGH_ROWS = 2**16
# A sample with fewer filled cells than this is too thin to scale a column by.
MIN_SAMPLE_ROWS = 4096


def fit_layout(selection: Selection, options: Options, threads: int) -> Layout:
    kept, weights = list(selection.kept.items()), selection.row_weights
    if not kept:
        return Layout([], blanks.Prototypes.at(np.zeros(1)))
    sizes = [len(column.labels) for _, column in kept if isinstance(column, Categories)]
    rows, sampled = sample_rows(weights, max(ENOUGH_ROWS, ROWS_PER_CATEGORY * max([0, *sizes])))
    coded: dict[int, Coded] = {}
    curves: dict[int, Curve] = {}
    groupings = np.zeros(len(kept))

    def sketch(at: int) -> Sketch:
        column = kept[at][1]
        if isinstance(column, Categories) and column.kind != "ordered":
            flag = len(column.labels) == 1
            codes = column.codes[rows] + flag
            counts = np.bincount(codes, sampled, len(column.labels) + 1 + flag)[1:]
            coded[at] = Coded(codes, counts / (counts.sum() or 1))
            return sketch_categories(*coded[at])
        values = _on_a_line(column)
        sample = _filled(values[rows], sampled)
        if len(sample[0]) < MIN_SAMPLE_ROWS or sample[0].min() == sample[0].max():
            sample = _filled(values, weights)
        curves[at], groupings[at] = fit_curve(*sample)
        return sketch_line(curves[at](values[rows]), sampled)

    sketches = Sketches.of(map_columns(sketch, range(len(kept)), len(weights), threads), sampled)
    vouched = [name in selection.column_weights for name, _ in kept]
    relations = find_relations(sketches, groupings, vouched, threads)
    tables, gains = solve(sketches, relations, coded, groupings, threads)
    scales = []

    def fitted(at: int, name: Hashable, column: Numbers | Categories) -> Column:
        weight = selection.column_weights.get(name, 1.0)
        if at in tables:
            table = tables[at][:, : options.dims]
        else:
            curve = curves[at]._replace(gain=curves[at].gain * float(gains[at]))
        if isinstance(column, Categories):
            if column.kind == "ordered":
                table = curve(np.arange(1.0, len(column.labels) + 1))[:, None]
            if len(column.labels) > 1:
                table = np.vstack([np.zeros(table.shape[1]), table])
            scales.extend([1 / weight] * table.shape[1])
            coordinates = np.ascontiguousarray(table * weight, np.float32)
            return CategoryColumn(name, column.kind, tuple(column.labels), coordinates)
        if options.scale or column.spelling.kind != "number":
            scales.append(1 / weight)
            return NumberColumn(name, column.spelling, curve, weight, blank=0.0)
        values, counts = _filled(column.values, weights)
        spread = weighted_mean(np.abs(values - weighted_mean(values, counts)), counts)
        scales.append(gains[at] / weight / spread)
        return NumberColumn(name, column.spelling, None, weight, blank=0.0)

    columns = [fitted(at, *item) for at, item in enumerate(kept)]
    rows, sampled = sample_rows(weights, blanks.sample_size(len(scales)))
    cells = [(c.values if isinstance(c, Numbers) else c.codes)[rows] for _, c in kept]
    points = Layout(columns, None).write(cells, len(rows), threads)
    return Layout(
        columns, blanks.fit_prototypes(points, sampled, np.array(scales)), relations.relevance
    )


def _on_a_line(column: Numbers | Categories) -> Floats:
    """Numbers as they are, and ordered categories by their position."""
    if isinstance(column, Numbers):
        return column.values
    return np.where(column.blank(), np.nan, column.codes)


def _filled(values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    filled = ~np.isnan(values) & (weights > 0)
    return (values, weights) if filled.all() else (values[filled], weights[filled])
