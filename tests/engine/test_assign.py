from contextlib import nullcontext
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kmeans_ext as km
import oracle
from kmeans_ext._refine.lloyd import move_centers
from kmeans_ext._rows import plan
from kmeans_ext._rows.inputs import as_points
from kmeans_ext._rows.local import LocalSource
from problems import problems

pytestmark = pytest.mark.filterwarnings("ignore:the data has too few distinct rows")


def iterations(rows, start, count, **options):
    source = LocalSource(as_points(rows), threads=2, **options)
    centers = start.astype(np.float64)
    for _ in range(count):
        totals = source.assign(centers)
        yield source, centers
        centers, _ = move_centers(source, totals, centers)


def planning(eager):
    """With `eager`, small problems get the strategies that only pay on large ones."""
    limits = {"SMALL_GROUP_ROWS": 0, "ORDERED_ROWS": 0, "ORDERED_WORK": 0, "GAP_WORK": 10**9}
    limits |= {"WIDE_WORDS": 8, "GROUPING_WORK": 0, "GROUP_WORK": 32}
    return mock.patch.multiple(plan, **limits) if eager else nullcontext()


@given(problems(), st.booleans())
def test_follows_plain_lloyd(problem, eager):
    rows, start, weights = problem
    with planning(eager):
        model = km.cluster(rows, init=start, weights=weights, tol=0, max_iter=8)
    labels, centers, n_iter = oracle.lloyd(rows, start, weights, max_iter=8)
    if model.k < len(start):
        assert model.inertia == 0 or model.k == len(set(labels))
        return
    np.testing.assert_array_equal(model.labels, labels)
    np.testing.assert_allclose(model.centers, centers, rtol=4 * np.finfo(centers.dtype).eps)
    assert model.n_iter == n_iter


@given(problems(), st.booleans())
def test_bounds_really_bound(problem, eager):
    with planning(eager):
        for source, centers in iterations(problem.rows, problem.start, 5):
            upper, lower, group_of = source.assigner.bounds()
            distances = np.sqrt(oracle.squared_distances(problem.rows, centers))
            own = np.arange(source.n_rows), source.labels
            assert (upper >= distances[own]).all()
            distances[own] = np.inf
            assert (lower[:, group_of] <= distances).all()


@given(problems())
def test_result_agrees_with_its_own_centers(problem):
    rows, start, weights = problem
    model = km.cluster(rows, len(start), weights=weights, max_iter=3)
    squared = oracle.squared_distances(rows, model.centers)
    labels, distances = model.nearest(rows)
    for found in model.labels, model.predict(rows), labels:
        np.testing.assert_array_equal(found, squared.argmin(axis=1))
    np.testing.assert_allclose(distances**2, squared.min(axis=1), rtol=1e-12)
    np.testing.assert_allclose(model.distances(rows), np.sqrt(squared), rtol=1e-14)
    np.testing.assert_array_equal(model.distances(rows).min(axis=1), distances)
    np.testing.assert_array_equal(model.sizes, np.bincount(model.labels, minlength=model.k))
    errors = squared.min(axis=1) * (1 if weights is None else weights)
    assert model.inertia == pytest.approx(errors.sum(), rel=1e-12, abs=0)


def test_a_row_moves_although_its_own_center_came_closer():
    rows, start = np.array([[0], [4], [5.25], [5.5]]), np.array([[1.0], [9]])
    (_, before), (source, after) = iterations(rows, start, 2)
    first, second = (oracle.squared_distances(rows, centers) for centers in (before, after))
    assert first[1].argmin() == 0
    assert second[1, 0] <= first[1, 0], "the naive rule would skip this row and keep label 0"
    assert source.labels[1] == second[1].argmin() == 1


@pytest.mark.parametrize(("d", "k"), [(2, 20), (64, 100)])
def test_most_distances_are_skipped(d, k):
    rows = oracle.blobs(20_000, d, k, spread=20, dtype=np.float32)
    *_, (source, _) = iterations(rows, rows[:k], 30)
    assert source.assigner.n_scores < 0.3 * 30 * len(rows) * k


@pytest.mark.parametrize(("d", "k"), [(191, 70), (200, 2), (257, 18), (600, 7)])
def test_wide_rows_in_small_groups_follow_plain_lloyd(d, k):
    rows = oracle.blobs(2101, d, 4, spread=1).round()
    model = km.cluster(rows, init=rows[:k], tol=0, max_iter=5)
    np.testing.assert_array_equal(model.labels, oracle.lloyd(rows, rows[:k], max_iter=5)[0])
    np.testing.assert_array_equal(model.predict(rows), model.labels)


def test_a_distant_jump_does_not_unsettle_rows_close_to_their_centers():
    rows = oracle.blobs(4096, 2, 1, spread=0) + np.tile([[0, 0], [20, 0]], (2048, 1))
    source = LocalSource(as_points(rows), threads=1)
    source.assign(np.array([[0.0, 0], [20, 0], [0, 30]]))
    n_scores = source.assigner.n_scores
    assert source.assign(np.array([[0.0, 0], [20, 0], [0, -30]])).n_moved == 0
    assert source.assigner.n_scores == n_scores
    centers = np.array([[0.0, 0], [20, 0], [0, 1]])
    source.assign(centers)
    np.testing.assert_array_equal(source.labels, oracle.squared_distances(rows, centers).argmin(1))


@pytest.mark.parametrize("budget", [0, 30_000, 100_000])
def test_a_small_budget_for_bounds_changes_nothing(budget):
    rows = oracle.blobs(9000, 40, 30, spread=1)
    *_, (free, expected) = iterations(rows, rows[:50], 6)
    *_, (tight, centers) = iterations(rows, rows[:50], 6, budget=budget)
    np.testing.assert_array_equal(tight.labels, free.labels)
    np.testing.assert_array_equal(centers, expected)
    upper, lower, _ = tight.assigner.bounds()
    assert 4 * (upper.size + lower.size) <= budget
