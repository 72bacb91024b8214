from contextlib import ExitStack, contextmanager
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import kmeans_ext as km
import oracle
from kmeans_ext._refine.lloyd import move_centers
from kmeans_ext._rows import heads, leaves, local, nearest, plan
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


@contextmanager
def planning(strategy):
    """Give small problems the strategies that only pay on large ones."""
    limits = {"SORTED_ROWS": 0, "SORTED_WORK": 0, "LEAST_LEAF": 64 if strategy == "long" else 32}

    def choose(points, *_):
        return plan.Form[strategy] if strategy.isupper() else plan.usual_form(points)

    with ExitStack() as stack:
        if strategy != "usual":
            stack.enter_context(mock.patch.multiple(leaves, **limits))
            stack.enter_context(mock.patch.multiple(local, SORTED_PASSES=0, choose_form=choose))
            stack.enter_context(mock.patch.multiple(nearest, choose_form=choose, FEW_PRODUCTS=0))
        yield


strategies = st.sampled_from(["usual", "long", "FLOATS", "PAIRS", "BYTES", "DIRECT"])


@given(problems(), strategies)
def test_follows_plain_lloyd(problem, strategy):
    rows, start, weights = problem
    with planning(strategy):
        model = km.cluster(rows, init=start, weights=weights, tol=0, max_iter=8)
    labels, centers, n_iter = oracle.lloyd(rows, start, weights, max_iter=8)
    if model.k < len(start):
        assert model.inertia == 0 or model.k == len(set(labels))
        return
    np.testing.assert_array_equal(model.labels, labels)
    np.testing.assert_allclose(model.centers, centers, rtol=4 * np.finfo(centers.dtype).eps)
    assert model.n_iter == n_iter


@given(problems(), strategies)
def test_bounds_really_bound(problem, strategy):
    with planning(strategy):
        for source, centers in iterations(problem.rows, problem.start, 5):
            upper, lower = source.iteration.assigner.bounds()
            order = source.iteration.plan.order
            order = np.arange(source.n_rows) if order is None else order
            distances = np.sqrt(oracle.squared_distances(problem.rows[order], centers))
            own = np.arange(source.n_rows), source.labels[order]
            assert (upper[: len(order)] >= distances[own]).all()
            distances[own] = np.inf
            assert not (lower[: len(order)] > distances).any()


@given(problems(), strategies, st.sampled_from([1, 2, 8, 300]))
def test_the_nearest_few_are_in_the_order_of_their_distances(problem, strategy, n):
    rows, start, _ = problem
    model, n = km.cluster(rows, init=start, max_iter=0), min(n, len(start))
    with planning(strategy):
        labels, distances = model.nearest(rows, n)
    squared = oracle.squared_distances(rows, model.centers)
    np.testing.assert_allclose(distances**2, np.sort(squared)[:, :n], rtol=1e-12)
    np.testing.assert_allclose(distances**2, np.take_along_axis(squared, labels, 1), rtol=1e-12)
    np.testing.assert_array_equal(labels[:, 0], model.labels)
    assert (np.diff(np.sort(labels)) > 0).all()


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


@pytest.mark.parametrize(("d", "k"), [(2, 40), (64, 100)])
def test_most_distances_are_skipped(d, k):
    rows = oracle.blobs(20_000, d, k, spread=20, dtype=np.float32)
    *_, (source, _) = iterations(rows, rows[:k], 30)
    assert source.iteration.assigner.n_scores < 0.3 * 30 * len(rows) * k


@pytest.mark.parametrize(("d", "k"), [(191, 70), (200, 2), (257, 18), (600, 7)])
def test_wide_rows_in_small_groups_follow_plain_lloyd(d, k):
    rows = oracle.blobs(2101, d, 4, spread=1).round()
    model = km.cluster(rows, init=rows[:k], tol=0, max_iter=5)
    np.testing.assert_array_equal(model.labels, oracle.lloyd(rows, rows[:k], max_iter=5)[0])
    np.testing.assert_array_equal(model.predict(rows), model.labels)


@pytest.mark.parametrize("budget", [0, 30_000, 100_000])
def test_a_small_budget_for_bounds_changes_nothing(budget):
    rows = oracle.blobs(9000, 40, 30, spread=1)
    *_, (free, expected) = iterations(rows, rows[:50], 6)
    *_, (tight, centers) = iterations(rows, rows[:50], 6, budget=budget)
    np.testing.assert_array_equal(tight.labels, free.labels)
    np.testing.assert_array_equal(centers, expected)
    kept = tight.iteration.plan
    assert kept.bounded_leaves * (12 * kept.leaf_rows + 4 * 50) + len(kept.store or ()) <= budget


@pytest.mark.parametrize("trouble", ["none", "ties", "far", "wild", "zero rows"])
@pytest.mark.parametrize(("d", "k"), [(130, 300), (160, 4200)])
def test_heads_rule_out_no_nearest_centre(d, k, trouble, monkeypatch):
    rng = np.random.default_rng(k)
    rows = (
        rng.normal(size=(k + 150, d))
        * np.geomspace(9, 0.05, d)
        @ np.linalg.qr(rng.normal(size=(d, d)))[0]
    )
    rows = {"ties": (rows / 9).round(), "far": rows + 1e6}.get(trouble, rows)
    rows[-9] *= {"wild": 1e25, "zero rows": 0}.get(trouble, 1)
    cosine = trouble == "zero rows"
    model = km.cluster(
        rows[:k], init=rows[:k], max_iter=0, metric="cosine" if cosine else "euclidean"
    )
    expected = model.predict(rows[-200:])
    for name, value in {"LEAST_CENTERS": 0, "LEAST_WORK": 0, "LEAST_SAVING": -np.inf}.items():
        monkeypatch.setattr(heads, name, value)
    monkeypatch.setattr(heads, "has_fast_bytes", lambda: True)
    monkeypatch.setattr(nearest, "_plan", None)  # so that only heads can label the rows
    np.testing.assert_array_equal(model.predict(rows[-200:]), expected)
    distances = oracle.squared_distances(rows[-200:], model.centers, cosine)
    np.testing.assert_allclose(
        distances[np.arange(200), expected], distances.min(axis=1), 1e-12, 1e-15
    )


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_more_centres_than_are_scored_at_a_time(form):
    rows = oracle.blobs(9000, 3, 9).round(1)
    start = np.unique(rows, axis=0)[::2][:4300]
    model = km.cluster(form(rows), init=start, max_iter=2, tol=0)
    squared = oracle.squared_distances(rows, model.centers)
    np.testing.assert_allclose(squared[np.arange(9000), model.labels], squared.min(axis=1), 1e-9)
    np.testing.assert_allclose(model.nearest(form(rows), 3)[1] ** 2, np.sort(squared)[:, :3], 1e-9)
