"""Evidence of structure where groups touch and leave no valley.

Data with no valley is one cluster if its columns are independent, or if it is one symmetric cloud,
however stretched or heavy-tailed.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._base.arrays import Float64s, Int64s
from .sketch import Distinct, Sketch

# The test of independence sees this many rows, and about as many pairs as this many columns make.
TEST_ROWS, TEST_COLUMNS = 4000, 64
VARIANCE_PROBES = 16
# A one-sided chance of about 1 in 2,000 for each test.
SIGNIFICANT = 3.3
# A column with more values than this is continuous, and is cut at its quartiles.
MOST_CATEGORIES = 12
QUARTILES = np.array([0.25, 0.5, 0.75])
# Beyond this many robust deviations rows are pulled in, so that a few of them decide nothing.
CLIP = 3.5
# Principal axes whose shape is tested.
TESTED_AXES = 3
# A column's kurtosis may be off by this much by chance.
KURTOSIS_NOISE = 0.25


def is_blend(sketch: Sketch, faint_valleys: bool, rng: np.random.Generator) -> bool:
    """Whether rows with no clear valley among them are still more than one cloud."""
    axes = sketch.principal(TESTED_AXES, rng).T
    shapes = [Shape.of(positions, sketch.weights) for positions in axes]
    # A uniform shape, such as a disc, is flat every way. Groups in a row are flat only along it.
    flat = shapes[0].flat and not any(shape.flat for shape in shapes[1:])
    if not (faint_valleys or flat or any(shape.skewed for shape in shapes)):
        return False
    columns = Columns.widest(sketch.distinct, rng)
    if columns.dependent(merged=not sketch.crowded):
        return True
    # Many columns can each be too weakly linked to show it. But a sum of independent columns is
    # never flatter than all of them.
    return flat and all(
        Shape.of(keys, columns.weights).kurtosis > shapes[0].kurtosis + KURTOSIS_NOISE
        for keys in columns.keys
    )


@dataclass(frozen=True)
class Shape:
    """How positions along one axis differ from a bell."""

    skewed: bool
    flat: bool
    kurtosis: float

    @classmethod
    def of(cls, positions: Float64s, weights: Float64s) -> "Shape":
        t, shares, n_rows = _standardise(positions, weights)
        skews = t * (t * t - 3)
        skew_error = np.sqrt(max(np.sum(shares * skews**2), 6) / n_rows)  # heavy tails raise it
        kurtosis = float(np.sum(shares * (t * t) ** 2)) or 3.0
        # The reciprocal of a sample's kurtosis is much closer to normal than the kurtosis is.
        flatness = (9 / kurtosis - 3) / np.sqrt(24 / n_rows)
        skewed = abs(np.sum(shares * skews)) > SIGNIFICANT * skew_error
        return cls(bool(skewed), bool(flatness > SIGNIFICANT), kurtosis)


def _standardise(positions: Float64s, weights: Float64s) -> tuple[Float64s, Float64s, float]:
    """Clipped z-scores, each row's share of the weight, and the effective number of rows."""
    shares = weights / weights.sum()
    offsets = positions - np.median(positions)
    reach = CLIP * np.median(np.abs(offsets)) / 0.6745
    t = offsets.clip(-reach, reach) if reach > 0 else offsets
    t = t - np.sum(shares * t)
    if t.any():
        t /= np.abs(t).max()
        t /= np.sqrt(np.sum(shares * t * t))
    return t, shares, float(1 / np.sum(shares**2))


class Columns:
    """Some rows of a sample, with one number a row for each source column."""

    def __init__(self, distinct: Distinct, spans: Sequence[slice]) -> None:
        self.spans = spans
        stride = -(-int(distinct.counts.sum()) // TEST_ROWS)
        kept = np.arange(len(distinct)).repeat(distinct.counts)[::stride]
        self.weights: Float64s = distinct.weights[kept] / distinct.counts[kept]
        self.copies = np.bincount(kept)[kept]
        widths = [span.stop - span.start for span in spans]
        chosen = np.concatenate([np.arange(span.start, span.stop) for span in spans])
        # Irrational factors give different categories different sums.
        factors = np.sqrt(np.arange(2.0, len(chosen) + 2))
        starts = np.cumsum(widths) - widths
        blocks = distinct.projector.blocks(distinct.indices[kept], chosen)
        self.keys = np.concatenate([np.add.reduceat(b * factors, starts, axis=1) for b in blocks]).T
        self.categorical = [
            width > 1 or len(np.unique(keys)) <= min(MOST_CATEGORIES, len(kept) // 2)
            for width, keys in zip(widths, self.keys, strict=True)
        ]

    @classmethod
    def widest(cls, distinct: Distinct, rng: np.random.Generator) -> "Columns":
        """The columns of points that vary most, by a random estimate."""
        factors = np.zeros((distinct.points.n_rows, VARIANCE_PROBES))
        probes = rng.normal(size=(len(distinct), VARIANCE_PROBES))
        factors[distinct.indices] = probes - probes.mean(0)
        spreads = np.abs(distinct.projector.transposed_times(factors)).sum(1)
        chosen = np.argsort(-spreads, kind="stable")[:TEST_COLUMNS].tolist()
        return cls(distinct, [slice(column, column + 1) for column in chosen])

    def continuous_columns(self) -> Int64s:
        pairs = zip(self.spans, self.categorical, strict=True)
        return np.array([span.start for span, categorical in pairs if not categorical], np.intp)

    def independent(self) -> bool:
        """Whether a table's columns are unrelated. A lone column's categories are its groups."""
        return self.categorical != [True] and not self.dependent()

    def dependent(self, *, merged: bool = False) -> bool:
        """Whether any columns go together. If `merged`, equal rows are one observation."""
        shares = self.weights / self.weights.sum()
        n_rows = float(1 / np.sum(shares**2 * (self.copies if merged else 1)))
        pairs = zip(self.keys, self.categorical, strict=True)
        codes = [_code(keys, categorical, shares, n_rows) for keys, categorical in pairs]
        return _are_dependent([code for code in codes if code.any()], shares, n_rows)


def _are_dependent(codes: list[Int64s], shares: Float64s, n_rows: float) -> bool:
    """Pearson's test of every pair of columns, one pair at a time and all together.

    It sees only which rows share a value. Solved category coordinates would not do, since the
    encoder fits them to whatever association chance has put in the table.
    """
    if len(codes) < 2:
        return False
    stacked = np.array(codes)
    room = int(stacked.max()) + 1
    statistics, freedoms = [], []
    for at, code in enumerate(stacked[:-1]):
        others = stacked[at + 1 : at + 1 + max(1, TEST_COLUMNS**2 // len(codes))]
        cells = (np.arange(len(others))[:, None] * room + code) * room + others
        tables = np.bincount(cells.ravel(), np.tile(shares, len(others)), len(others) * room**2)
        tables = tables.reshape(-1, room, room)
        expected = tables.sum(2, keepdims=True) * tables.sum(1, keepdims=True)
        misfit = (tables - expected) ** 2 / np.where(expected > 0, expected, 1)
        statistics.append((n_rows - 1) * misfit.sum((1, 2)))
        freedoms.append(code.max() * others.max(1))
    statistic, freedom = np.concatenate(statistics), np.concatenate(freedoms)
    # The largest of many z-scores is about sqrt(2 log count) by chance; small cells add to that.
    lone_bar = np.sqrt((SIGNIFICANT + 1) ** 2 + 2 * np.log(len(statistic)))
    return bool(
        _z_score(statistic.sum(), freedom.sum()) > SIGNIFICANT
        or _z_score(statistic, freedom).max() > lone_bar
    )


def _z_score(statistic: Float64s, freedom: Int64s) -> Float64s:
    """Wilson and Hilferty's normal score of a chi-square statistic."""
    variance = 2 / (9 * freedom)
    score: Float64s = (np.cbrt(statistic / freedom) - 1 + variance) / np.sqrt(variance)
    return score


def _code(keys: Float64s, categorical: bool, shares: Float64s, n_rows: float) -> Int64s:
    """Number a column's values from 0, pooled so that no cell of a pair is expected to be empty."""
    values, code = np.unique(keys, return_inverse=True)
    masses = np.bincount(code, shares)
    least = max(1 / np.sqrt(n_rows), 1 / (2 * MOST_CATEGORIES)) * (1 - 1e-9)
    common = masses >= least
    if not categorical or (len(values) > MOST_CATEGORIES and common.sum() < 2):
        pool = np.searchsorted(QUARTILES, np.cumsum(masses) - masses / 2)
    else:
        rest = masses.argmax() if masses[~common].sum() < least else -1
        pool = np.where(common, np.arange(len(values)), rest)
    return np.unique(pool, return_inverse=True)[1][code]
