"""Named numeric arrays in one uncompressed .npz file: written whole, and read without trust."""

import io
import os
import stat
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

# A ZIP file opens with these bytes, and has its first member's name at this offset.
ZIP_MAGIC, FIRST_NAME_AT = b"PK\x03\x04", 30


def write_arrays(path: str | os.PathLike[str], arrays: Mapping[str, Any]) -> None:
    with _replacing(Path(os.path.realpath(path))) as file:
        np.savez(file, **arrays)


@contextmanager
def _replacing(target: Path) -> Iterator[BinaryIO]:
    """A new file that takes the target's place, and its permissions, only once it is complete."""
    old = target.stat() if target.exists() else None
    if old and not stat.S_ISREG(old.st_mode):
        error = IsADirectoryError if target.is_dir() else OSError
        raise error(f"cannot save to {target}: it is not an ordinary file")
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot save to {target}: its folder does not exist")
    draft = target.with_name(f".kmeans-ext-{os.urandom(8).hex()}.tmp")
    try:
        # Created with the old mode, so that a private model is never readable by others.
        mode = stat.S_IMODE(old.st_mode) if old else 0o666
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if old:
            draft.chmod(mode)  # the umask may have narrowed it
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


class Archive:
    """Reads arrays from an open file. No claim in the file can make it take more than its size."""

    def __init__(self, file: BinaryIO) -> None:
        self._unread = file.seek(0, os.SEEK_END)
        with _refusing_damage("it is cut short or its index is unreadable"):
            self._zip = zipfile.ZipFile(file)
        self.names = [name.removesuffix(".npy") for name in self._zip.namelist()]

    def read(self, name: str) -> NDArray[Any]:
        """A new array in native byte order; ValueError if it is not sound."""
        with _refusing_damage(f"its array {name!r} is unreadable"):
            member = self._zip.getinfo(f"{name}.npy")
            if member.compress_type != zipfile.ZIP_STORED:
                raise ValueError("it is compressed")
            self._unread -= max(member.compress_size, member.file_size)
            if self._unread < 0:
                raise ValueError("it claims more bytes than the file has")
            content = self._zip.read(member)  # checks the CRC
            stream = io.BytesIO(content)
            np.lib.format.read_magic(stream)
            shape, fortran, dtype = np.lib.format.read_array_header_1_0(stream)
            if dtype.kind not in "iuf" or min(shape, default=0) < 0:
                raise ValueError("it is not an array of numbers")
            values = np.frombuffer(content, dtype, offset=stream.tell())
            values = values.reshape(shape, order="F" if fortran else "C")
            return values.astype(dtype.newbyteorder("="), order="C")


def opens_with(file: BinaryIO, name: str) -> bool:
    """Whether the first member has this name. That can be told even if the file is cut short."""
    file.seek(0)
    member = f"{name}.npy".encode()
    head = file.read(FIRST_NAME_AT + len(member))
    return head.startswith(ZIP_MAGIC) and member.startswith(head[FIRST_NAME_AT:])


@contextmanager
def _refusing_damage(problem: str) -> Iterator[None]:
    # On bad bytes, zipfile and NumPy's header parser raise errors of a dozen unrelated classes.
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        raise ValueError(f"{problem} ({error})") from error
