"""Fit the selected columns: scale them, weigh them, solve the categories, and find prototypes."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._base.arrays import Float64s, Int64s
from . import blanks
from .curves import weighted_mean
from .kinds import Category, Column, Number, Reading, Values
from .options import Options
from .points import Layout
from .relations import evidence_between, find_relations
from .samples import sample_rows
from .selection import Selection, empty_rows, without_rows
from .sketches import Sketch, Sketches, sketch_categories, sketch_points
from .solve import ROWS_PER_CATEGORY, Categories, solve
from .threads import map_columns

# More rows than this hardly move a scale or a mean, so a longer table is sampled. A column of very
# many categories gets more, up to what one kernel call reads in a small part of a second.
ENOUGH_ROWS, MOST_ROWS = 2**16, 2**21
# A sample with fewer filled cells than this is too thin to scale a column by.
MIN_SAMPLE_ROWS = 4096
# This many rows show whether the parts of one column are related.
COHESION_ROWS = 1024


class Findings(NamedTuple):
    """What the fit saw, for whoever asks. Points do not depend on it."""

    relevance: Float64s  # for each column
    blank_shares: Float64s  # for each column
    variance_shares: Float64s  # for each axis


class Fitted(NamedTuple):
    layout: Layout
    left_out: dict[Hashable, str]
    findings: Findings | None  # None from 0.1.0, and with no column in use


class Scaled(NamedTuple):
    """One column at unit scale, and as the others see it."""

    column: Column
    sketch: Sketch
    categories: Categories | None = None
    grouping: float = 0.0
    cohesion: float = 0.0


def fit_selection(
    selection: Selection, weights: Float64s | None, options: Options, threads: int
) -> Fitted:
    readings = selection.kept
    if not readings:
        layout = Layout([], blanks.Prototypes.at(np.zeros(1)))
        return Fitted(layout, selection.left_out, None)
    weights = np.ones(len(readings[0].values)) if weights is None else weights
    counted = without_rows(weights, empty_rows(readings))
    assert counted is not None
    sizes = [len(c.vocabulary.labels) for c, _ in readings if isinstance(c, Category)]
    size = min(max(ENOUGH_ROWS, ROWS_PER_CATEGORY * max(sizes, default=0)), MOST_ROWS)
    rows, sampled = sample_rows(counted, size)
    scaled = map_columns(lambda r: _scaled(r, counted, rows, sampled), readings, len(rows), threads)

    sketches = Sketches.of([one.sketch for one in scaled], sampled)
    groupings = np.array([one.grouping for one in scaled])
    cohesions = np.array([one.cohesion for one in scaled])
    vouched = [weight is not None for weight in selection.column_weights]
    relations = find_relations(sketches, groupings, cohesions, vouched, threads)
    coded = {at: one.categories for at, one in enumerate(scaled) if one.categories}
    tables, gains = solve(sketches, relations, coded, groupings, threads)

    # Rows are compared with prototypes at the solved scales, whatever the user's options are.
    columns, scales = [], []
    for at, (read, values) in enumerate(readings):
        column, weight, scale = scaled[at].column, selection.column_weights[at] or 1.0, 1.0
        if isinstance(column, Category):
            column = column.solved(tables[at][:, : options.dims])
        elif isinstance(column, Number) and not options.scale:
            column, scale = read, gains[at] / _spread(values, counted)
        else:
            column = column.weighted(float(gains[at]))
        columns.append(column.weighted(weight))
        scales += [scale / weight] * column.width
    layout, variances = _laid_out(columns, readings, np.array(scales), rows, sampled)
    findings = Findings(relations.relevance, _blank_shares(readings, weights), variances)
    return Fitted(layout, selection.left_out, findings)


def fit_as_array(readings: Sequence[Reading], weights: Float64s | None, dtype: str) -> Fitted:
    """Numbers stay as they are, so there are only prototypes to find."""
    weights = np.ones(len(readings[0].values)) if weights is None else weights
    largest = max(np.fmax.reduce(np.abs(values), initial=0) for _, values in readings)
    columns, scales = [column for column, _ in readings], np.full(len(readings), 1 / (largest or 1))
    sample = sample_rows(weights, ENOUGH_ROWS)
    layout, variances = _laid_out(columns, readings, scales, *sample, dtype)
    findings = Findings(np.ones(len(columns)), _blank_shares(readings, weights), variances)
    return Fitted(layout, {}, findings)


def _scaled(reading: Reading, weights: Float64s, rows: Int64s, sampled: Float64s) -> Scaled:
    column, values = reading
    sample = values[rows]
    if isinstance(column, Category):
        codes, count = column.equation_codes(sample)
        totals = np.bincount(codes, sampled, count + 1)[1:]
        categories = Categories(codes, totals / (totals.sum() or 1))
        return Scaled(column, sketch_categories(*categories), categories)
    filled = _filled(column, sample, sampled)
    if len(rows) < len(weights) and (
        len(filled[1]) < MIN_SAMPLE_ROWS or column.is_constant(filled[0])
    ):
        filled = _filled(column, values, weights)
    column, grouping = column.fit(*filled)
    cohesion = 0.0
    if column.width > 1:
        few, counts = sample_rows(filled[1], COHESION_ROWS)
        halves = [sketch_points(half, counts) for half in column.halves(filled[0][few], counts)]
        cohesion = evidence_between(halves[0], halves[1], counts) if halves else 0.0
    return Scaled(
        column, sketch_points(column.leading_axes(sample), sampled), None, grouping, cohesion
    )


def _filled(column: Column, values: Values, weights: Float64s) -> tuple[Values, Float64s]:
    filled = ~column.blank(values) & (weights > 0)
    return (values, weights) if filled.all() else (values[filled], weights[filled])


def _spread(values: Float64s, weights: Float64s) -> float:
    """The mean absolute deviation, which has no squares to overflow."""
    filled = ~np.isnan(values)
    values, shares = values[filled], weights[filled] / weights[filled].sum()
    return max(weighted_mean(np.abs(values - weighted_mean(values, shares)), shares), 1e-290)


def _laid_out(
    columns: Sequence[Column],
    readings: Sequence[Reading],
    scales: Float64s,
    rows: Int64s,
    weights: Float64s,
    dtype: Any = None,
) -> tuple[Layout, Float64s]:
    """The layout with prototypes from some of these rows, and each axis's share of the variance."""
    few, weights = sample_rows(weights, blanks.sample_size(len(scales)))
    layout = Layout(columns, None, dtype)
    points = layout.write([values[rows[few]] for _, values in readings], len(few), 1)
    layout.prototypes = blanks.fit_prototypes(points, weights, scales)
    layout.prototypes.filler(points).fill(1)
    shares = weights / weights.sum()
    offsets = points - np.einsum("i,ia", shares, points)
    variances = np.einsum("i,ia", shares, np.square(offsets / (np.abs(offsets).max() or 1)))
    return layout, variances / (variances.sum() or 1)


def _blank_shares(readings: Sequence[Reading], weights: Float64s) -> Float64s:
    totals = [weights[column.blank(values)].sum() for column, values in readings]
    shares: Float64s = np.minimum(np.array(totals) / weights.sum(), 1)
    return shares
