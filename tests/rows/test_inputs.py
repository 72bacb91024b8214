import numpy as np
import pytest

import kmeans_ext as km
from oracle import blobs

ROWS = blobs(20, 3, 2)


@pytest.mark.parametrize(
    ("arguments", "error", "cause"),
    [
        ({"data": np.zeros((2, 2, 2))}, ValueError, "shape"),
        ({"data": 5.0}, ValueError, "shape"),
        ({"data": np.zeros((0, 3))}, ValueError, "no rows"),
        ({"data": []}, ValueError, "no rows"),
        ({"data": np.zeros((4, 0))}, ValueError, "columns"),
        ({"data": np.broadcast_to(0.0, (2, 2**24 + 1))}, ValueError, "16,777,216 columns"),
        ({"data": [[1, 2], [3]]}, ValueError, "length"),
        ({"data": ROWS * 1j}, TypeError, "complex"),
        ({"k": 0}, ValueError, "at least 1"),
        ({"k": 21}, ValueError, "only 20 rows"),
        ({"data": np.broadcast_to(0.0, 2**25), "k": 2**24 + 1}, ValueError, "limit"),
        ({"k": 2.0}, TypeError, "whole number"),
        ({"k": True}, TypeError, "whole number"),
        ({"weights": np.ones(19)}, ValueError, "shape"),
        ({"weights": np.zeros(20)}, ValueError, "all weights are zero"),
        ({"weights": np.full(20, 1e-200)}, ValueError, "rescale"),
        ({"weights": np.r_[np.ones(19), -1]}, ValueError, "row 19 is -1"),
        ({"weights": np.r_[np.nan, np.ones(19)]}, ValueError, "row 0 is nan"),
        ({"weights": ["a"] * 20}, TypeError, "real numbers"),
        ({"init": "kmeans"}, ValueError, "init must be"),
        ({"init": None}, TypeError, "init must be"),
        ({"init": ROWS[:3]}, ValueError, "init has 3"),
        ({"init": ROWS[:2, :2]}, ValueError, r"shape \(k, 3\)"),
        ({"init": ROWS[:2] * np.nan}, ValueError, "in init, row 0, column 0 is NaN"),
        ({"init": ROWS[:2] * 0, "metric": "cosine"}, ValueError, "no direction"),
        ({"data": ROWS * 0, "metric": "cosine"}, ValueError, "direction"),
        ({"data": ROWS * 0, "metric": "cosine", "init": ROWS[:2]}, ValueError, "direction"),
        ({"data": {"a": [1, 5, 2]}, "init": [[0], [1]]}, ValueError, "pass an encoder"),
        ({"metric": "manhattan"}, ValueError, "metric"),
        ({"max_iter": -1}, ValueError, "max_iter"),
        ({"tol": -1}, ValueError, "tol"),
        ({"tol": np.nan}, ValueError, "tol"),
        ({"seed": -1}, ValueError, "seed"),
        ({"seed": "a"}, TypeError, "seed"),
        ({"threads": 0}, ValueError, "threads"),
        ({"encoder": "one-hot"}, TypeError, "Encoder"),
        ({"progress": "yes"}, TypeError, "progress"),
    ],
)
def test_bad_input_names_its_cause(arguments, error, cause):
    with pytest.raises(error, match=cause):
        km.cluster(**{"data": ROWS, "k": 2, **arguments})


def test_new_rows_must_match_the_fit():
    model = km.cluster(ROWS, 2)
    with pytest.raises(ValueError, match=r"pass one row as \[row\]"):
        model.predict(ROWS[0])
    with pytest.raises(TypeError, match="fitted on points"):
        model.predict({"a": [1], "b": [2], "c": [3]})


def test_no_new_rows_give_empty_results():
    model = km.cluster(ROWS, 2)
    assert model.predict(ROWS[:0]).shape == (0,)
    assert model.distances(ROWS[:0]).shape == (0, 2)
