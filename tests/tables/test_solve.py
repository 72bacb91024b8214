"""The solver against the equations that it stands for, and the scales of numbers."""

from itertools import combinations, permutations

import numpy as np
import pytest
from pandas import crosstab
from scipy.stats import chi2_contingency

from kmeans_ext._kernels.categories import indicator_lengths
from kmeans_ext._tables import Encoder, relations, solve
from kmeans_ext._tables.curves import fit_curve
from kmeans_ext._tables.sketches import Sketch, Sketches, sketch_categories
from table_samples import encode, gaps


def coded(codes, weights):
    counts = np.bincount(codes, weights)[1:]
    return solve.Categories(codes.astype(np.int32), counts / counts.sum())


def written_out(sketch):
    """Each row's position, with NaN for a blank."""
    positions = np.diag(sketch.positions) if sketch.positions.ndim == 1 else sketch.positions
    return np.vstack([positions[0] * np.nan, positions])[sketch.bins]


def test_the_closed_form_solves_the_equations_of_all_triples(monkeypatch):
    rng = np.random.default_rng(0)
    own, weights = np.repeat([1, 2, 3, 4], [5, 7, 4, 6]), np.ones(22)
    others = [
        sketch_categories(*coded(rng.integers(1, 5, 22), weights)),
        Sketch((own + rng.integers(3, size=22)).astype(np.uint8), rng.normal(size=(6, 2))),
    ]
    space = np.hstack([written_out(sketch) for sketch in others])
    squared = gaps(space) ** 2

    def mean_equation(first, second):
        return np.mean([
            (squared[p1, p3] + squared[p2, p3]) / 2 - squared[p1, p2]
            for p1, p2 in permutations(np.flatnonzero(own == first), 2)
            for p3 in np.flatnonzero(own == second)
        ])  # fmt: skip

    def noise(category):
        return space[own == category].var(axis=0, ddof=1).sum() / np.sum(own == category)

    # Shrinkage stands in for the noise terms, so here it is off and they are subtracted.
    monkeypatch.setattr(solve, "PRIOR_ROWS", 0)
    monkeypatch.setattr(solve, "LOPSIDED_POWER", 0)
    sketches, column = Sketches.of(others, weights), coded(own, weights)
    solved = gaps(solve.solved_coordinates(sketches, column, np.arange(2), np.ones(2), 1)) ** 2
    for a, b in combinations([1, 2, 3, 4], 2):
        equations = (mean_equation(a, b) + mean_equation(b, a)) / 2
        assert solved[a - 1, b - 1] - noise(a) - noise(b) == pytest.approx(equations)


def test_indicators_keep_their_variance_and_favour_rare_categories():
    shares = np.array([0.7, 0.2, 0.1])
    lengths, variances = indicator_lengths(shares), shares * (1 - shares)
    assert lengths**2 @ variances == pytest.approx(variances.sum())
    assert (np.diff(lengths) > 0).all()


@pytest.mark.parametrize("call_cells", [50, 10**6])
def test_pairs_of_columns_match_a_direct_computation(monkeypatch, call_cells):
    monkeypatch.setattr(relations, "CALL_CELLS", call_cells)
    rng = np.random.default_rng(1)
    weights, hidden = rng.random(701) + 0.5, rng.integers(3, size=701)
    columns = [
        sketch_categories(*coded(rng.integers(size, size=701) + hidden, weights))
        for size in (2, 5, 40)
    ]
    for n_axes in 1, 3:
        bins = (rng.integers(4, size=701) + hidden).astype(np.uint8)
        columns.insert(n_axes, Sketch(bins, rng.normal(size=(5, n_axes))))
    _, squares, dependence, overlaps = relations.compare(Sketches.of(columns, weights), 4, 2)
    for (i, first), (j, second) in permutations(enumerate(columns), 2):
        both, place = (first.bins > 0) & (second.bins > 0), (i, 4 + j - i)
        left, right = written_out(first)[both], written_out(second)[both]
        covariance = np.cov(left.T, right.T, aweights=weights[both], ddof=0)
        counts = crosstab(first.bins[both], second.bins[both], weights[both], aggfunc="sum")
        test = chi2_contingency(counts.fillna(0), correction=False)
        assert squares[place] == pytest.approx(
            np.square(covariance[: len(left.T), len(left.T) :]).sum()
        )
        assert overlaps[place] == pytest.approx(weights[both].sum())
        assert dependence[place] * overlaps[place] == pytest.approx(max(test[0] - test.dof, 0))


@pytest.mark.parametrize("n_shops", [6, 60])
def test_categories_with_similar_rows_lie_close_but_apart(n_shops):
    rng = np.random.default_rng(2)
    shops = rng.integers(n_shops, size=3000)
    table = {"shop": shops, **{name: rng.normal(shops % 2 * 4) for name in range(6)}}
    coordinates = Encoder(categorical="shop").fit(table).coordinates("shop")
    between = gaps([coordinates[shop] for shop in range(n_shops)])
    assert 0.2 < np.sort(between[0])[1] <= between[0, 2::2].max() < between[0, 1::2].min()


def test_copies_of_a_column_share_one_vote():
    x = np.random.default_rng(3).normal(size=500)
    two, eight = (encode(dict.fromkeys(range(n), x)).var(axis=0).sum() for n in (2, 8))
    assert eight == pytest.approx(two, rel=0.15)


def curve_of(values):
    return fit_curve(values, np.ones(len(values)))


@pytest.mark.parametrize("sign", [1, -1])
def test_a_long_tail_is_straightened(sign):
    logs = np.random.default_rng(4).normal(0, 1.5, 2000)
    curve, _ = curve_of(sign * np.exp(logs))
    assert sign * np.corrcoef(curve(sign * np.exp(logs)), logs)[0, 1] > 0.98


def test_a_wild_value_does_not_flatten_the_rest():
    values = np.append(np.random.default_rng(5).normal(size=99), 999_999)
    assert curve_of(values)[0](values)[:99].std() > 0.25


@pytest.mark.parametrize(
    "rounded",
    [
        np.round,
        lambda values: (values / 5).round() * 5,
        lambda values: (values.round() * 1.3).round(),
        lambda values: np.where(np.arange(4000) % 2, values.round(1), values.round()),
        lambda values: np.where(np.arange(4000) % 2, values.round(), (values / 5).round() * 5),
    ],
)
def test_rounding_is_no_grouping(rounded):
    rng = np.random.default_rng(7)
    for values in rng.lognormal(1, 1.3, 4000), rng.normal(20, 3, 4000), rng.pareto(1.1, 4000) * 2:
        assert curve_of(rounded(values))[1] < relations.SLIGHT_GROUPING
    assert curve_of(rounded(rng.normal(60 * rng.integers(2, size=4000), 6)))[1] > 0.9


def test_only_a_real_valley_counts_as_grouping():
    rng = np.random.default_rng(6)
    for n_rows in (100, 1000, 10_000):
        smooth = [rng.normal(size=n_rows), rng.random(n_rows), rng.lognormal(size=n_rows)]
        for values in [*smooth, rng.poisson(40, n_rows).astype(float)]:
            assert curve_of(values)[1] < relations.SLIGHT_GROUPING
        assert curve_of(rng.normal(8 * rng.integers(2, size=n_rows)))[1] > 0.6
