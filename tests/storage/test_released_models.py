"""Models that released versions stored. The files are never written again."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kmeans_ext as km

FOLDER = Path(__file__).parents[1] / "fixtures" / "0.1.0"
STORED = json.loads((FOLDER / "expected.json").read_text())

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


def unpickled(name):
    return pickle.loads((FOLDER / f"{name}.pickle").read_bytes())


def saved_again(name, folder):
    unpickled(name).save(folder / "model.npz")
    return km.load(folder / "model.npz")


OPENERS = {
    "file": lambda name, _: km.load(FOLDER / f"{name}.npz"),
    "pickle": lambda name, _: unpickled(name),
    "pickled again": lambda name, _: pickle.loads(pickle.dumps(unpickled(name))),
    "saved again": saved_again,
}


@pytest.mark.parametrize("opener", OPENERS)
@pytest.mark.parametrize("name", ["points", "cosine", "table", "unscaled"])
def test_a_model_predicts_as_it_did(name, opener, tmp_path):
    model, expected = OPENERS[opener](name, tmp_path), STORED["expected"][name]
    data = STORED["points" if model.encoder is None else "table"]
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
    for estimator in unpickled(name), pickle.loads(pickle.dumps(unpickled(name))):
        assert estimator.predict(data).tolist() == expected["labels"]
        distances = estimator.transform(data).min(axis=1)
        np.testing.assert_allclose(distances, expected["distances"], rtol=1e-5)
        assert estimator.fit(data).predict(data).shape == (len(data),)


def test_a_table_encoder_keeps_its_names():
    names = unpickled("pipeline")[0].get_feature_names_out()
    assert names.tolist() == STORED["expected"]["pipeline"]["names"]


def test_an_unfitted_encoder_keeps_its_options():
    encoder = unpickled("unfitted-encoder")
    assert repr(encoder) == "Encoder(ignore=('id',), dims=2)"
    assert encoder.fit(STORED["table"]).left_out["id"] == "ignored"
