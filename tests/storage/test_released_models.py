"""Models that released versions stored. The files are never written again."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kmeans_ext as km

FIXTURES = Path(__file__).parents[1] / "fixtures"
MODELS = [f"0.1.0/{name}" for name in ("points", "cosine", "table", "unscaled")]
MODELS += [f"format-2/{name}" for name in ("cosine", "table", "unscaled")]

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


def stored(folder):
    return json.loads((FIXTURES / folder / "expected.json").read_text())


STORED = stored("0.1.0")


def unpickled(name):
    return pickle.loads((FIXTURES / f"{name}.pickle").read_bytes())


def saved_again(name, folder):
    unpickled(name).save(folder / "model.npz")
    return km.load(folder / "model.npz")


OPENERS = {
    "file": lambda name, _: km.load(FIXTURES / f"{name}.npz"),
    "pickle": lambda name, _: unpickled(name),
    "pickled again": lambda name, _: pickle.loads(pickle.dumps(unpickled(name))),
    "saved again": saved_again,
}


@pytest.mark.parametrize("opener", OPENERS)
@pytest.mark.parametrize("name", MODELS)
def test_a_model_predicts_as_it_did(name, opener, tmp_path):
    folder, stem = name.split("/")
    model, expected = OPENERS[opener](name, tmp_path), stored(folder)["expected"][stem]
    data = stored(folder)["points" if model.encoder is None else "table"]
    labels, distances = model.nearest(data)
    assert labels.tolist() == expected["labels"]
    np.testing.assert_allclose(distances, expected["distances"], rtol=1e-6)
    assert model.outliers(data).tolist() == expected["outliers"]
    assert (model.sizes.tolist(), model.inertia) == (expected["sizes"], expected["inertia"])
    assert dict(model.k_scores or {}) == dict(expected["k_scores"] or [])
    assert sum(model.summary(data).sizes) == len(labels)
    if "pickle" in opener:
        assert np.bincount(model.labels).tolist() == expected["sizes"]


@pytest.mark.parametrize("name", ["kmeans", "pipeline"])
def test_an_estimator_predicts_as_it_did(name):
    data = STORED["points"] if name == "kmeans" else pd.DataFrame(STORED["table"])
    expected = STORED["expected"][name]
    first = unpickled(f"0.1.0/{name}")
    for estimator in pickle.loads(pickle.dumps(first)), first:
        assert estimator.predict(data).tolist() == expected["labels"]
        distances = estimator.transform(data).min(axis=1)
        np.testing.assert_allclose(distances, expected["distances"], rtol=1e-5)
        assert estimator.fit(data).predict(data).shape == (len(data),)


def test_a_table_encoder_keeps_its_names():
    names = unpickled("0.1.0/pipeline")[0].get_feature_names_out()
    assert names.tolist() == STORED["expected"]["pipeline"]["names"]


def test_an_unfitted_encoder_keeps_its_options():
    encoder = unpickled("0.1.0/unfitted-encoder")
    assert repr(encoder) == "Encoder(ignore=('id',), dims=2)"
    assert encoder.fit(STORED["table"]).left_out["id"] == "ignored"


def test_a_model_of_0_1_0_takes_any_number_of_unseen_categories():
    model = km.load(FIXTURES / "0.1.0" / "table.npz")
    rows = {name: cells * 10 for name, cells in STORED["table"].items()}
    unseen, blank = (model.distances(rows | {"plan": [plan] * 50}) for plan in ("gold", None))
    np.testing.assert_array_equal(unseen, blank)


def test_a_pickled_encoder_of_format_2_gives_its_models_points():
    table, model = stored("format-2")["table"], km.load(FIXTURES / "format-2" / "table.npz")
    points = unpickled("format-2/encoder").transform(table)
    np.testing.assert_array_equal(points, model.encoder.transform(table))
