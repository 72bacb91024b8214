"""A row is placed by the cells that it has."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import kmeans_ext as km
from table_samples import customers, listeners


def grouped(centers, blanks=0.0, n_rows=600):
    rng = np.random.default_rng(0)
    groups = rng.integers(len(centers), size=n_rows)
    rows = rng.normal(np.array(centers, float)[groups])
    frame = pd.DataFrame(rows, columns=list("abc")[: rows.shape[1]])
    return frame.mask(rng.random(rows.shape) < blanks), groups


STEPS = [[0, 0, 0], [10, 10, 10], [20, 20, 20]]


@pytest.mark.parametrize("blanks", [0.03, 0.1, 0.3])
@pytest.mark.parametrize("centers", [STEPS, [[0, 10, 20], [10, 20, 0], [20, 0, 10]]])
def test_blanks_make_no_clusters(centers, blanks):
    frame, groups = grouped(centers, blanks)
    model, some = km.cluster(frame), frame.notna().any(axis=1)
    assert model.k == 3
    assert adjusted_rand_score(groups[some], model.labels[some]) > 0.99


@pytest.mark.parametrize("n_rows", [12, 600])
@pytest.mark.parametrize("scale", [True, False])
def test_one_cell_places_a_row(n_rows, scale):
    model = km.cluster(grouped(STEPS, n_rows=n_rows)[0], 3, encoder=km.Encoder(scale=scale))
    for value in 0, 10, 20:
        whole = model.predict(dict.fromkeys("abc", value))
        assert model.predict({"a": value, "b": None, "c": None}) == whole


def test_a_row_that_fits_two_groups_joins_one_of_them():
    model = km.cluster(grouped([[0, 0], [0, 40], [7, 20]])[0], 3)
    rows = {"a": np.linspace(-2, 2, 41), "b": [None] * 41}
    assert model.predict({"a": 7, "b": 20}) not in model.predict(rows)
    assert not model.outliers(rows)[10:-10].any()


@pytest.mark.parametrize("make", [customers, listeners])
def test_any_kind_of_column_fills_the_others(make):
    table, groups = make(300)
    model = km.cluster(table, 3)
    for kept in {"spend", "joined"}, {"genres"}, {"taste"}, {"lat", "lon"}, {"at"}, {"gene"}:
        if kept <= table.keys():
            rows = {name: cells if name in kept else [None] * 300 for name, cells in table.items()}
            assert adjusted_rand_score(groups, model.predict(rows)) > 0.95


def test_an_abandoned_survey_is_segmented_by_its_answers():
    rng = np.random.default_rng(0)
    groups, abandoned = rng.integers(3, size=900), rng.random(900) < 0.3

    def answers():
        usual = rng.permutation(4)[groups]
        return np.array(list("abcd"))[
            np.where(rng.random(900) < 0.8, usual, rng.integers(4, size=900))
        ]

    frame = pd.DataFrame({f"q{number}": answers() for number in range(14)})
    frame.iloc[abandoned, 3:] = None
    assert adjusted_rand_score(groups, km.cluster(frame, 3).labels) > 0.9
    for k in 2, 4:
        labels = km.cluster(frame, k).labels
        assert (np.bincount(labels, abandoned) / np.bincount(labels)).max() < 0.6


@pytest.mark.parametrize("tick", ["yes", "x", True, 1, 1.0])
def test_a_tick_or_nothing_still_counts(tick):
    groups = np.arange(200) % 2
    table = {name: [tick if g == name % 2 else None for g in groups] for name in range(3)}
    model = km.cluster(table, 2)
    assert adjusted_rand_score(groups, model.labels) == 1
    assert model.predict({0: ["no"] * 20, 1: [tick] * 20, 2: [0] * 20})[0] == model.labels[1]


def test_empty_rows_get_a_label_and_move_no_centre():
    frame, _ = grouped(STEPS, n_rows=90)
    padded = km.cluster(frame.reindex(range(900)), 3)
    plain = km.cluster(frame, 3)
    assert (len(padded.labels), padded.inertia) == (900, pytest.approx(plain.inertia))
    assert adjusted_rand_score(plain.labels, padded.labels[:90]) == 1


def test_filled_cells_depend_on_no_other_row_or_thread():
    frame, _ = grouped(STEPS, 0.3, n_rows=5000)
    encoder = km.Encoder()
    points = encoder.fit_transform(frame, threads=1)
    np.testing.assert_array_equal(encoder.transform(frame[::-1], threads=3)[::-1], points)
    np.testing.assert_array_equal(km.Encoder().fit_transform(frame, threads=2), points)


def test_no_prototype_is_a_row():
    frame, _ = grouped(STEPS, n_rows=40)
    frame.iloc[0] = 1e4
    encoder = km.Encoder(scale=False).fit(frame)
    prototypes = encoder._layout.prototypes
    points = prototypes.origin + prototypes.means / prototypes.scale
    assert np.abs(points[:, None] - frame.to_numpy()).max(axis=2).min() > 0.01
