import io
import json
import os
import pickle
import tracemalloc
import zipfile
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kmeans_ext as km
from report.test_summary import shifted, topics
from table_samples import customers, listeners

TABLE, _ = customers()
# Written once by the first format's code. Never write them again: old files must keep loading.
FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture
def path(tmp_path):
    km.cluster(TABLE, 3).save(tmp_path / "model.npz")
    return tmp_path / "model.npz"


def assert_same(loaded, model):
    for name in "centers", "sizes", "inertia", "n_iter", "converged", "metric", "k_scores":
        np.testing.assert_array_equal(getattr(loaded, name), getattr(model, name), strict=True)


def rewrite(path, header=None, **changes):
    """Save again with some fields or arrays changed; an array's change is a function, or None."""
    with np.load(path) as file:
        arrays = dict(file)
    text = json.dumps(json.loads(arrays["kmeans_ext"].tobytes()) | (header or {}))
    arrays["kmeans_ext"] = np.frombuffer(text.encode(), np.uint8)
    for name, change in changes.items():
        arrays[name] = change and change(arrays[name])
    np.savez(path, **{name: array for name, array in arrays.items() if array is not None})


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (shifted(), {}),
        (shifted().astype("f4"), {"metric": "cosine", "threads": np.int64(1), "max_iter": 1}),
        (topics(), {"metric": "cosine"}),
        (TABLE, {}),
        (listeners()[0], {}),
        (TABLE, {"encoder": km.Encoder(scale=False, ignore=["stay"])}),
    ],
)
def test_round_trip(tmp_path, data, options):
    model = km.cluster(data, range(3, 5), **options)
    model.save(str(tmp_path / "model"))
    assert os.listdir(tmp_path) == ["model"]
    loaded = km.load(tmp_path / "model")
    assert loaded.labels is None
    assert_same(loaded, model)
    np.testing.assert_array_equal(loaded.predict(data), model.labels)
    np.testing.assert_array_equal(loaded.outliers(data), model.outliers(data))
    assert loaded.summary(data) == model.summary(data)


@pytest.mark.parametrize("k", [None, 1])
@pytest.mark.parametrize(
    ("data", "options"),
    [
        ([[1.0, 0], [-1, 0], [0, 0]], {"metric": "cosine"}),
        ([[1e300, 1e-300], [0, 1e-300]], {"metric": "cosine"}),
        ([[1e149], [-1e149]], {}),
        (np.zeros((3, 2)), {}),
        ([[0.0], [1], [500]], {"weights": [1, 1, 0]}),
        ({"a": ["x"], "b": [None]}, {}),
        ({("a", 1): ["\ud800", "é", 2.5, True], 7: [1, 2, 3, 5]}, {}),
    ],
)
def test_degenerate_fits_load_again(tmp_path, data, options, k):
    model = km.cluster(data, k, **options)
    model.save(tmp_path / "model.npz")
    loaded = km.load(tmp_path / "model.npz")
    assert_same(loaded, model)
    assert loaded.summary(data).sizes == tuple(model.sizes)


def test_format_1_points_still_load():
    model = km.load(FIXTURES / "format-1-points.npz")
    np.testing.assert_array_equal(model.centers, np.float32([[1, 0], [10, 11]]), strict=True)
    assert (model.sizes.tolist(), model.inertia, model.metric) == ([3, 2], 4, "euclidean")
    assert (model.encoder, model.k_scores, model.converged) == (None, None, True)
    assert model.predict([[9, 9], [2, 2]]).tolist() == [1, 0]
    assert model.outliers([[1, 0], [-90, 0]]).tolist() == [False, True]


def test_format_1_table_still_loads():
    model = km.load(FIXTURES / "format-1-table.npz")
    expected = json.loads((FIXTURES / "format-1-table.json").read_text())
    labels, distances = model.nearest(expected["rows"])
    assert labels.tolist() == expected["labels"]
    np.testing.assert_allclose(distances, expected["distances"], rtol=1e-5)
    assert max(model.k_scores, key=model.k_scores.get) == model.k == 3
    assert model.encoder.left_out == {"id": "identifier"}


def test_column_names_that_json_lacks(tmp_path):
    names = [("sales", pd.Timestamp(2024, month, 1)) for month in (1, 2)] + [
        ("a", date(2024, 3, 1))
    ]
    frame = pd.DataFrame(shifted(n_columns=3), columns=pd.Index(names, tupleize_cols=False))
    model = km.cluster(frame, 3)
    model.save(tmp_path / "model.npz")
    np.testing.assert_array_equal(km.load(tmp_path / "model.npz").predict(frame), model.labels)
    assert list(pickle.loads(pickle.dumps(model)).encoder.spans) == names


def test_the_file_holds_no_rows(path):
    assert b"C00001" not in path.read_bytes()
    km.cluster(customers(1000)[0], 3).save(path)
    size = path.stat().st_size
    km.cluster(customers(5000)[0], 3).save(path)
    assert path.stat().st_size < size + 200


def test_every_cut_is_called_damage(path):
    content = path.read_bytes()
    for length in [0, *range(4, len(content), 13), len(content) - 1]:
        path.write_bytes(content[:length])
        with pytest.raises(ValueError, match=r"model\.npz is damaged"):
            km.load(path)


def test_a_changed_byte_is_refused_or_changes_nothing(tmp_path):
    model, path = km.cluster(shifted(n_columns=3), 3), tmp_path / "model.npz"
    model.save(path)
    content, refusals = path.read_bytes(), []
    for at in range(len(content)):
        path.write_bytes(content[:at] + bytes([content[at] ^ (1 << at % 8)]) + content[at + 1 :])
        try:
            loaded = km.load(path)
        except ValueError as error:
            refusals.append(str(error))
        else:
            assert_same(loaded, model)
    assert len(refusals) > len(content) / 2
    assert all("is damaged" in message for message in refusals)


@pytest.mark.parametrize(
    "write",
    [
        lambda file: file.write(b"a,b\n1,2\n"),
        lambda file: np.save(file, np.ones(3)),
        lambda file: np.savez(file, centers=np.ones((3, 2))),
        lambda file: np.savez(file),
        lambda file: pickle.dump(km.cluster(shifted(), 2), file),
    ],
)
def test_foreign_files(path, write):
    with path.open("wb") as file:
        write(file)
    with pytest.raises(ValueError, match="is not a kmeans-ext model"):
        km.load(path)


def test_a_newer_file_is_told_before_the_rest_is_read(path):
    rewrite(path, {"format": 3}, centers=None, sizes=lambda sizes: sizes.astype(object))
    with pytest.raises(ValueError, match="newer kmeans-ext, in format 3"):
        km.load(path)


@pytest.mark.parametrize(
    "changes",
    [
        {"centers": None},
        {"centers": lambda centers: centers[:2]},
        {"centers": lambda centers: centers[:, 1:]},
        {"centers": lambda centers: centers[:0]},
        {"centers": lambda centers: centers.ravel()},
        {"centers": lambda centers: centers * np.nan},
        {"centers": lambda centers: centers + np.inf},
        {"centers": lambda centers: centers.astype("f8") * 1e200},
        {"centers": lambda centers: centers.astype("i4")},
        {"centers": lambda centers: centers.astype(object)},
        {"sizes": lambda sizes: -sizes},
        {"sizes": lambda sizes: sizes + 0.5},
        {"fences": None},
        {"fences": lambda fences: fences[1:]},
        {"fences": lambda fences: fences * np.nan},
        {"encoder_prototype_means": None},
        {"encoder_prototype_means": lambda means: means[:, 1:]},
        {"encoder_coordinates_0": None},
        {"encoder_coordinates_0": lambda table: table[1:]},
        {"kmeans_ext": lambda _: np.frombuffer(b"[" * 100_000, np.uint8)},
        {"kmeans_ext": lambda _: np.frombuffer(b"[1]", np.uint8)},
        *(
            {"header": {name: value}}
            for name, values in {
                "format": [0, "1", None],
                "metric": ["cosine", "manhattan", 3],
                "inertia": [-1.0, float("nan"), "1"],
                "n_iter": [-1, 1.5],
                "converged": ["yes"],
                "threads": [0, "2"],
                "k_scores": [[], 3, [[0, 1.0]], [[2, "high"]], [[2, float("nan")]], [[2]]],
                "encoder": [{}, [], 3],
            }.items()
            for value in values
        ),
    ],
    ids=lambda changes: str(changes.get("header", list(changes))),
)
def test_inconsistent_content(path, changes):
    rewrite(path, **changes)
    with pytest.raises(ValueError, match="is damaged"):
        km.load(path)


@pytest.mark.parametrize("claim", ["shape", "member", "compressed"])
def test_huge_claims_take_no_memory(path, claim):
    rewrite(path, centers=None)
    member = io.BytesIO()
    shape = (2**40 if claim == "shape" else 2**22, 1)
    description = {"descr": "<f8", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(member, description)
    with zipfile.ZipFile(path, "a") as archive:
        if claim == "compressed":
            archive.writestr("centers.npy", member.getvalue() + bytes(2**25), zipfile.ZIP_DEFLATED)
        else:
            archive.writestr("centers.npy", member.getvalue())
        if claim == "member":
            archive.filelist[-1].file_size = archive.filelist[-1].compress_size = 2**30
    tracemalloc.start()
    with pytest.raises(ValueError, match="is damaged: its array 'centers'"):
        km.load(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**20


def test_a_file_from_a_big_endian_machine_loads(path):
    model = km.load(path)
    rewrite(path, centers=lambda c: np.asfortranarray(c, ">f4"), sizes=lambda s: s.astype(">i8"))
    assert_same(km.load(path), model)


@pytest.mark.parametrize("error", [OSError("no space left"), KeyboardInterrupt()])
@pytest.mark.parametrize("step", ["numpy.lib.format.write_array", "os.fsync"])
def test_a_failed_save_leaves_the_old_file_whole(path, monkeypatch, step, error):
    def fail(*_, **__):
        raise error

    content = path.read_bytes()
    monkeypatch.setattr(step, fail)
    with pytest.raises(type(error)):
        km.cluster(shifted(), 2).save(path)
    assert path.read_bytes() == content
    assert os.listdir(path.parent) == [path.name]


@pytest.mark.parametrize("mode", [0o600, 0o666])
def test_saving_again_keeps_permissions_and_links(path, mode):
    path.chmod(mode)
    link = path.with_name("latest")
    link.symlink_to(path)
    km.cluster(shifted(), 2).save(link)
    assert link.is_symlink()
    assert (km.load(path).k, path.stat().st_mode & 0o777) == (2, mode)


def test_bad_paths(path):
    model, pipe = km.load(path), path.with_name("pipe")
    os.mkfifo(pipe)
    for target in path.parent, pipe:
        with pytest.raises(OSError, match="not an ordinary file"):
            model.save(target)
    with pytest.raises(FileNotFoundError, match="folder does not exist"):
        model.save(path.parent / "absent" / "model.npz")
    with pytest.raises(FileNotFoundError):
        km.load(path.parent / "absent.npz")
