"""Tables of any library as named columns, each behind the `Source` interface.

A library's adapter is imported only when one of its frames arrives.
"""

from .sources import ArraySource, Lists, Source
from .table import Table

__all__ = ["ArraySource", "Lists", "Source", "Table"]
