"""A fitted model as plain state, and that state as a file."""

from .file import read_file, write_file
from .record import Record, from_state, to_state

__all__ = ["Record", "from_state", "read_file", "to_state", "write_file"]
