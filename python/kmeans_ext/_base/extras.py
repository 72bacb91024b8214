"""Say which extra to install when an optional library is missing."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def needs_extra(extra: str, feature: str) -> Iterator[None]:
    """Wraps the imports of an optional library."""
    try:
        yield
    except ImportError as error:
        raise ImportError(
            f'{feature} needs the {extra} extra: pip install "kmeans-ext[{extra}]"', name=error.name
        ) from error
