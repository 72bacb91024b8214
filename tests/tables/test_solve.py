"""The solver against the equations that it stands for, and the scales of numbers."""

from itertools import combinations, permutations

import numpy as np
import pytest

from kmeans_ext._tables import Encoder, moments, solve
from kmeans_ext._tables.curves import fit_curve
from kmeans_ext._tables.moments import Moments
from table_samples import encode, gaps


def reference_block(codes, weights):
    """A column's centred indicators, written out in full."""
    counts = np.bincount(codes, weights)
    table = np.eye(len(counts)) - moments.filled_shares(counts)
    if len(counts) > 2:
        table[0] = 0
    return (table * moments.indicator_lengths(counts))[codes, 1 : moments.MAX_INDICATORS + 1]


def test_the_closed_form_solves_the_equations_of_all_triples(monkeypatch):
    rng = np.random.default_rng(0)
    own, other = np.repeat([1, 2, 3, 4], [5, 7, 4, 6]), rng.integers(4, size=22)
    numbers, weights = rng.normal(own, size=(2, 22)).astype(np.float32), np.ones(22)
    space = np.hstack([reference_block(other, weights), numbers.T * moments.NUMBER_SCALE])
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
    monkeypatch.setattr(solve, "PRIOR_ROWS", 1e-12)
    monkeypatch.setattr(solve, "LOPSIDED_POWER", 0)
    sums = Moments(np.array([own, other], np.int32), [4, 3], numbers, weights, threads=1)
    solved = gaps(solve.solved_coordinates(sums, 0, votes=np.ones(4))) ** 2
    for a, b in combinations([1, 2, 3, 4], 2):
        equations = (mean_equation(a, b) + mean_equation(b, a)) / 2
        assert solved[a, b] - noise(a) - noise(b) == pytest.approx(equations)


@pytest.mark.parametrize("call_cells", [50, 10**6])
def test_covariances_match_dense_indicators(monkeypatch, call_cells):
    monkeypatch.setattr(moments, "CALL_CELLS", call_cells)
    rng = np.random.default_rng(1)
    sizes, weights = [1, 2, 5, 40], rng.random(701)
    codes = np.array([rng.integers(size + 1, size=701) for size in sizes], np.int32)
    numbers = rng.normal(codes[1:3])
    numbers = (numbers - np.average(numbers, 1, weights)[:, None]).astype(np.float32)
    blocks = [reference_block(row, weights) for row in codes]
    blocks += [row[:, None] * moments.NUMBER_SCALE for row in numbers]
    expected = [[np.sum((a.T * weights @ b / weights.sum()) ** 2) for a in blocks] for b in blocks]
    found = Moments(codes, sizes, numbers, weights, threads=2).squared_covariances()
    np.testing.assert_allclose(found, expected, rtol=1e-5)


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
    assert eight == pytest.approx(two, rel=0.1)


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


def test_only_a_real_valley_counts_as_grouping():
    rng = np.random.default_rng(6)
    for n_rows in (100, 1000, 10_000):
        smooth = [rng.normal(size=n_rows), rng.random(n_rows), rng.lognormal(size=n_rows)]
        for values in [*smooth, rng.poisson(40, n_rows).astype(float)]:
            assert curve_of(values)[1] < 0.15
        assert curve_of(rng.normal(8 * rng.integers(2, size=n_rows)))[1] > 0.6
