"""The kinds of column, each in a file of its own behind the interface of `base.Column`.

To add one, subclass `Column`, or `Line`, `Coded` or `Spatial`, and list it here.
"""

from .base import Column, Condition, Reading, Values
from .category import Bool, Category
from .clock import Clock
from .coded import Coded
from .date import Date
from .duration import Duration
from .line import Line
from .number import Number
from .ordered import Ordered
from .place import Place
from .tags import Tags
from .vector import Vector

# A column is of the first of these that recognises its cells.
RECOGNIZED: tuple[type[Column], ...] = (Date, Clock, Duration, Number, Vector, Tags, Ordered)
_OTHERS: tuple[type[Column], ...] = (Category, Bool, Place)
# By the names that `kinds=` and saved files use.
KINDS = {kind.kind: kind for kind in RECOGNIZED + _OTHERS}

__all__ = [
    "KINDS",
    "RECOGNIZED",
    "Category",
    "Clock",
    "Coded",
    "Column",
    "Condition",
    "Date",
    "Duration",
    "Line",
    "Number",
    "Ordered",
    "Place",
    "Reading",
    "Values",
]
