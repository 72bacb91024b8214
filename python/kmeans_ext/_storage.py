"""A Clustering as a versioned file, and back. docs/results.md describes the format.

What is read is checked in full, because kernels trust a model's shapes.
"""

import json
import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from . import _inputs
from ._archive import Archive, opens_with, write_arrays
from ._clustering import Clustering
from ._points import Points
from ._tables import Encoder
from ._tables.state import Arrays

FORMAT = 1
# The first member. Its name marks the file as ours, and it holds the JSON header.
HEADER = "kmeans_ext"
ENCODER_PREFIX = "encoder_"
# Far more than rounding a unit vector to float32 can change its length.
UNIT_SLACK = 1e-4


def save(model: Clustering, path: str | os.PathLike[str]) -> None:
    encoder, tables = model.encoder.to_state() if model.encoder else (None, {})
    scores = model.k_scores
    header = {
        "format": FORMAT,
        "metric": model.metric,
        "inertia": float(model.inertia),
        "n_iter": int(model.n_iter),
        "converged": bool(model.converged),
        "threads": None if model._threads is None else int(model._threads),
        "k_scores": None if scores is None else [[int(k), float(scores[k])] for k in scores],
        "encoder": encoder,
    }
    arrays = {
        HEADER: np.frombuffer(json.dumps(header).encode(), np.uint8),
        "centers": model.centers,
        "sizes": model.sizes,
        "fences": model._fences,
    }
    write_arrays(path, arrays | {ENCODER_PREFIX + name: table for name, table in tables.items()})


def load(path: str | os.PathLike[str]) -> Clustering:
    with open(os.fspath(path), "rb") as file:
        with _reporting_damage(path):
            archive = _open_model(file)
        if archive is None:
            raise ValueError(
                f"{path} is not a kmeans-ext model; load reads only what Clustering.save wrote"
            )
        with _reporting_damage(path):
            header = json.loads(archive.read(HEADER).tobytes())
            version = _inputs.as_count(header["format"], "format")
        if version > FORMAT:
            raise ValueError(
                f"{path} was saved by a newer kmeans-ext, in format {version}; "
                f"this one reads up to format {FORMAT}, so upgrade it"
            )
        with _reporting_damage(path):
            names = [name for name in archive.names if name != HEADER]
            return _build_model(header, {name: archive.read(name) for name in names})


def _open_model(file: BinaryIO) -> Archive | None:
    """The file's arrays, or None if it is some other kind of file."""
    if file.read(1) == b"":
        raise ValueError("it is empty")
    try:
        archive = Archive(file)
    except ValueError:
        if opens_with(file, HEADER):
            raise
        return None
    return archive if HEADER in archive.names or opens_with(file, HEADER) else None


@contextmanager
def _reporting_damage(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except (KeyError, TypeError, ValueError, OverflowError, RecursionError) as error:
        problem = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise ValueError(f"{path} is damaged: {problem}; restore it or save it again") from error


def _build_model(header: Any, arrays: Arrays) -> Clustering:
    centers = _checked_centers(arrays["centers"], _inputs.is_cosine(header["metric"]))
    inertia, converged, threads = header["inertia"], header["converged"], header["threads"]
    if not (isinstance(inertia, float) and 0 <= inertia < math.inf):
        raise ValueError("its inertia is not a finite number from 0 up")
    if not (type(header["n_iter"]) is int and header["n_iter"] >= 0 and type(converged) is bool):
        raise ValueError("n_iter is not a count, or converged is not true or false")
    return Clustering(
        labels=None,
        centers=centers,
        sizes=_per_cluster(arrays, "sizes", np.int64, len(centers)),
        inertia=inertia,
        n_iter=header["n_iter"],
        converged=converged,
        metric=header["metric"],
        encoder=_checked_encoder(header["encoder"], arrays, centers.shape[1]),
        k_scores=_checked_scores(header["k_scores"]),
        _fences=_per_cluster(arrays, "fences", np.float64, len(centers)),
        _threads=None if threads is None else _inputs.as_count(threads, "threads"),
    )


def _checked_centers(centers: NDArray[Any], cosine: bool) -> NDArray[Any]:
    if centers.dtype not in (np.float32, np.float64) or centers.ndim != 2:
        raise ValueError("its centres are not a matrix of float32 or float64")
    _inputs.check_shape(centers.shape, centers.dtype)
    _inputs.as_k(len(centers), len(centers))
    if not Points(centers).is_sound():
        raise ValueError("its centres are not finite, or are too large")
    if cosine:
        squared = np.einsum("ij,ij->i", centers, centers, dtype=np.float64)
        # Rows that cancel exactly can leave a centre of zeros.
        if (np.abs(squared[squared > 0] - 1) > UNIT_SLACK).any():
            raise ValueError("its metric is the cosine, but its centres are not unit vectors")
    return centers


def _per_cluster(arrays: Arrays, name: str, dtype: type, k: int) -> NDArray[Any]:
    values = arrays[name]
    if values.dtype != dtype or values.shape != (k,) or not (values >= 0).all():
        raise ValueError(f"its {name} are not {k} {dtype.__name__} values from 0 up, one a centre")
    return values


def _checked_encoder(state: Any, arrays: Arrays, n_columns: int) -> Encoder | None:
    if state is None:
        return None
    tables = {name.removeprefix(ENCODER_PREFIX): array for name, array in arrays.items()}
    encoder = Encoder.from_state(state, tables)
    if encoder.width != n_columns:
        raise ValueError(f"its encoder gives {encoder.width} columns, its centres have {n_columns}")
    return encoder


def _checked_scores(pairs: Any) -> dict[int, float] | None:
    if pairs is None:
        return None
    scores = {_inputs.as_count(k, "each K in k_scores"): score for k, score in pairs}
    if not scores or not all(type(s) is float and not math.isnan(s) for s in scores.values()):
        raise ValueError("its k_scores are not pairs of K and a number")
    return scores
