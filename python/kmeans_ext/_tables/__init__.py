"""Tables as points.

`frames` opens any table as sources of `cells`, and `text` parses single ones. `reading` gives each
column one of the `kinds`, and `selection` picks the columns. `fitting` scales them, weighs them by
their `relations`, has categories placed by `solve`, and finds the prototypes for `blanks`. `points`
writes the rows, and `state` is the saved form.
"""

from .encoded import ColumnView, Encoded, encode
from .encoder import Encoder
from .inputs import is_scaled, is_table, unwrap

__all__ = ["ColumnView", "Encoded", "Encoder", "encode", "is_scaled", "is_table", "unwrap"]
