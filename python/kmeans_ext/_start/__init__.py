"""The centres that a fit starts from."""

from .choosing import choose_start

__all__ = ["choose_start"]
