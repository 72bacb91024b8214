"""Saving a fitted encoder as JSON and arrays."""

import copy
import json
import pickle
import pickletools
from pathlib import Path

import numpy as np
import pytest

from kmeans_ext._tables import Encoder
from table_samples import customers, listeners

TABLE = customers(150)[0] | listeners()[0]


def reloaded(encoder):
    meta, arrays = encoder.to_state()
    return Encoder.from_state(json.loads(json.dumps(meta, allow_nan=False)), arrays)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"scale": False, "dims": 1},
        {"categorical": ["visits", "joined", "stay"], "ignore": "city"},
        {"kinds": {"since": "%d/%m/%y", "plan": ["basic", "plus", "pro"], "gene": "tags"}},
    ],
)
def test_round_trip(options):
    encoder = Encoder(column_weights={"spend": 2}, **options).fit(TABLE)
    loaded = reloaded(encoder)
    np.testing.assert_array_equal(loaded.transform(TABLE), encoder.transform(TABLE))
    assert (repr(loaded), loaded.left_out) == (repr(encoder), encoder.left_out)


def test_column_names_keep_their_type():
    names = [0, "0", np.int64(5), 2.5, ("a", 1), None]
    encoder = Encoder().fit(dict.fromkeys(names, ("x", "y", "x")))
    assert list(reloaded(encoder).spans) == names


def test_a_pickle_names_no_other_class_and_keeps_any_name():
    name = frozenset([1])
    for encoder in Encoder(ignore=[name]), Encoder().fit(TABLE | {name: TABLE["plan"]}):
        saved = pickle.dumps(encoder)
        texts = {text for _, text, _ in pickletools.genops(saved) if isinstance(text, str)}
        assert {text for text in texts if "kmeans_ext" in text} == {Encoder.__module__}
        assert str(pickle.loads(saved)) == str(encoder)
    assert name in pickle.loads(saved).spans


def test_neither_a_copy_nor_the_state_can_change_an_encoder():
    encoder = Encoder().fit(TABLE)
    expected = encoder.transform(TABLE)
    copy.copy(encoder).fit({"x": [1, 2]})
    for array in encoder.to_state()[1].values():
        array[:] = 7
    np.testing.assert_array_equal(encoder.transform(TABLE), expected)


def test_format_1_is_read():
    number = {"kind": "number", "decimal_mark": ",", "unit": "", "weight": 2.0, "blank": 0.0}
    meta = {
        **{"categorical": [], "ignore": [], "scale": True, "dims": None, "column_weights": []},
        "columns": [
            {"name": "c", "kind": "category", "labels": ["Red", 7]},
            {"name": "x", "curve": [1.0, 2.0, 0.5, 3.0], **number},
        ],
        "left_out": [["id", "identifier"]],
    }
    encoder = Encoder.from_state(meta, {"coordinates_0": np.float32([[0], [1], [2]])})
    points = encoder.transform({"c": ["red", "7.0", "new"], "x": ["3,0", "1", ""]})
    np.testing.assert_allclose(points, [[1, (np.arcsinh(1) - 0.5) * 6], [2, -3], [0, 0]], 1e-6)


def damaged_copies(node):
    """The JSON value with one part removed or replaced, in every way."""
    yield from (None, "x", -1, float("nan"), 10**400, [], {}, [[]])
    for key in node if isinstance(node, dict) else range(len(node)) if type(node) is list else ():
        shorter = copy.copy(node)
        del shorter[key]
        yield shorter
        for part in damaged_copies(node[key]):
            changed = copy.copy(node)
            changed[key] = part
            yield changed


@pytest.mark.parametrize("encoder", ["today's", "of format 1"])
def test_damaged_data_is_refused_or_harmless(encoder):
    meta, arrays = Encoder().fit(TABLE).to_state()
    if encoder == "of format 1":
        with np.load(Path(__file__).parents[1] / "fixtures" / "format-1-table.npz") as file:
            meta = json.loads(file["kmeans_ext"].tobytes())["encoder"]
            arrays = {name.removeprefix("encoder_"): file[name] for name in file}
    table = {name: cells[:3] for name, cells in TABLE.items()}
    refused = 0
    for damaged in damaged_copies(meta):
        try:
            points = Encoder.from_state(damaged, arrays).transform(table)
        except ValueError:
            refused += 1
        else:
            assert np.isfinite(points).all()
    assert refused > 500


@pytest.mark.parametrize(
    "damage",
    [
        lambda table: None,
        lambda table: table[:-1],
        lambda table: table[..., :0],
        lambda table: table[None],
        lambda table: table.astype(int),
        lambda table: table * np.nan,
    ],
)
def test_damaged_arrays_are_refused(damage):
    meta, arrays = Encoder().fit(TABLE).to_state()
    for name, array in arrays.items():
        with pytest.raises(ValueError, match="is damaged"):
            Encoder.from_state(meta, {**arrays, name: damage(array)})
