import dataclasses
import io
import pickle
import sys
import types

import numpy as np
import pytest

import kmeans_ext as km
import oracle
from kmeans_ext._base import progress as _progress

ROWS = oracle.blobs(3000, 4, 7, spread=3)


@pytest.mark.parametrize("init", ["auto", "k-means++", "random"])
def test_clusters_are_numbered_by_falling_size(init):
    assert (np.diff(km.cluster(ROWS, 9, init=init).sizes) <= 0).all()


def test_ties_go_to_the_lowest_final_number():
    rows = np.repeat([[0.0], [1], [2]], [3, 1, 9], axis=0)
    weights = (rows[:, 0] != 1) * 1.0
    for seed in range(8):
        model = km.cluster(rows, 2, weights=weights, seed=seed)
        assert model.labels[3] == 0
        np.testing.assert_array_equal(model.labels, model.predict(rows))


def test_seeds():
    def centers(seed):
        return km.cluster(ROWS, 30, init="random", seed=seed).centers.tobytes()

    assert centers(1) == centers(1) == centers(np.random.default_rng(1)) != centers(2)
    assert centers(None) != centers(None)


@pytest.mark.parametrize("tol", [1e-2, 1e-3, 1e-4])
def test_stops_at_the_first_iteration_that_gains_too_little(tol):
    rows = oracle.blobs(3000, 4, 1)
    model = km.cluster(rows, init=rows[:12], tol=tol)
    assert model.converged
    centers, inertias = rows[:12], [np.inf]
    while len(inertias) < 3 or inertias[-2] - inertias[-1] >= tol * inertias[-2]:
        labels = oracle.squared_distances(rows, centers).argmin(axis=1)
        centers = np.array([rows[labels == j].mean(axis=0) for j in range(12)])
        inertias.append(((rows - centers[labels]) ** 2).sum())
    assert model.n_iter == len(inertias) - 1


def test_weights_of_one_are_no_weights():
    weighted = km.cluster(ROWS, 30, weights=np.ones(len(ROWS)))
    np.testing.assert_array_equal(weighted.centers, km.cluster(ROWS, 30).centers)


def test_max_iter():
    model = km.cluster(ROWS, init=ROWS[:20], max_iter=2)
    assert (model.n_iter, model.converged) == (2, False)


def test_the_result_is_immutable_and_pickles():
    model = km.cluster(ROWS, 3)
    model.predict(ROWS)
    for result in model, pickle.loads(pickle.dumps(model)):
        np.testing.assert_array_equal(result.predict(ROWS), model.labels)
        with pytest.raises(dataclasses.FrozenInstanceError):
            result.inertia = 0
        with pytest.raises(ValueError, match="read-only"):
            result.centers[0] = 0
    assert len(pickle.dumps(model)) < ROWS.nbytes / 4


def test_the_users_arrays_are_left_alone():
    rows, start, weights = ROWS.copy(), ROWS[:3].copy(), np.ones(len(ROWS))
    km.cluster(rows, init=start, weights=weights)
    km.cluster(rows, 3, weights=weights)
    np.testing.assert_array_equal(rows, ROWS)
    np.testing.assert_array_equal(start, ROWS[:3])
    assert (weights == 1).all()
    assert rows.flags.writeable & start.flags.writeable & weights.flags.writeable


def test_prints_as_one_short_line():
    assert repr(km.cluster([0, 2, 9], 2)) == "Clustering(k=2, sizes=[2, 1], inertia=2)"
    assert len(repr(km.cluster(ROWS, 200))) < 100


def test_a_progress_callable_receives_each_step():
    steps = []
    model = km.cluster(oracle.blobs(9000, 4, 1), 20, max_iter=3, tol=0, progress=steps.append)
    assert steps[0].phase == "seeding"
    assert {step.phase for step in steps[1:-3]} == {"searching"}
    assert steps[-3:] == [km.Step("iterating", done, 3) for done in (1, 2, 3)]
    assert model.n_iter == 3


@pytest.mark.parametrize(
    ("progress", "terminal", "delay", "shown"),
    [
        (None, True, 0, True),
        (None, True, 60, False),
        (None, False, 0, False),
        (False, True, 0, False),
        (True, False, 60, True),
    ],
)
def test_the_bar_shows_only_to_someone_who_waits(monkeypatch, progress, terminal, delay, shown):
    stream = io.StringIO()
    stream.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(_progress, "BAR_DELAY", delay)
    km.cluster(ROWS, 5, progress=progress)
    assert bool(stream.getvalue()) == shown


def test_a_stream_that_only_writes_can_stand_in_for_stderr(monkeypatch):
    monkeypatch.setattr(sys, "stderr", types.SimpleNamespace(write=len, flush=tuple))
    monkeypatch.setattr(_progress, "BAR_DELAY", 0)
    assert km.cluster(ROWS, 5).k == 5


def test_nothing_that_a_model_hands_out_can_change_it():
    table = {"size": [1, 2, 3, 50, 51, 52], "kind": list("aaabbb")}
    model = km.cluster(table, range(2, 4))
    distances, scores = model.distances(table), dict(model.k_scores)
    model.encoder.fit({"size": [7, 8, 900], "kind": list("xyz")})
    model.k_scores[9] = 99.0
    np.testing.assert_array_equal(model.distances(table), distances)
    assert (model.k_scores, list(model.encoder.coordinates("kind"))) == (scores, ["a", "b"])


@pytest.mark.parametrize("n", [0, 4, 1.5])
def test_nearest_refuses_a_number_of_centres_that_it_lacks(n):
    with pytest.raises((ValueError, TypeError), match=r"^n "):
        km.cluster(ROWS, 3).nearest(ROWS, n)
