"""A model's state as a versioned file, and back. docs/results.md describes the format."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

import numpy as np

from .._base import checks
from .._tables.state import FORMAT
from .archive import Archive, opens_with, write_arrays
from .record import Record, from_state, to_state

# The first member. Its name marks the file as ours, and it holds the JSON header.
HEADER = "kmeans_ext"


def write_file(record: Record, path: str | os.PathLike[str]) -> None:
    header, arrays = to_state(record, as_json=True)
    write_arrays(path, {HEADER: np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays})


def read_file(path: str | os.PathLike[str]) -> Record:
    with open(os.fspath(path), "rb") as file:
        with _reporting_damage(path):
            archive = _open_model(file)
        if archive is None:
            raise ValueError(
                f"{path} is not a kmeans-ext model; load reads only what Clustering.save wrote"
            )
        with _reporting_damage(path):
            header = json.loads(archive.read(HEADER).tobytes())
            version = checks.as_count(header["format"], "format")
        if version > FORMAT:
            raise ValueError(
                f"{path} was saved by a newer kmeans-ext, in format {version}; "
                f"this one reads up to format {FORMAT}, so upgrade it"
            )
        with _reporting_damage(path):
            names = [name for name in archive.names if name != HEADER]
            return from_state(header, {name: archive.read(name) for name in names})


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
