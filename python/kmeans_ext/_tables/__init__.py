"""Tables as points.

A table is opened (`table`) as sources of cells (`sources`, `frames`), which are read as numbers
or categories (`reading`, with `cells`, `numerals` and `times` for single cells). `selection`
picks the columns, `fitting` places them (`curves`, `moments`, `solve`), and `points` writes the
rows.
"""

from .columns import CategoryColumn, NumberColumn
from .encoded import ColumnView, Encoded, encode
from .encoder import Encoder
from .table import is_table

__all__ = [
    "CategoryColumn",
    "ColumnView",
    "Encoded",
    "Encoder",
    "NumberColumn",
    "encode",
    "is_table",
]
