from typing import final

from .._base.arrays import Int32s
from .._rows.frame import Frame
from .._rows.points import Points

@final
class Sorter:
    def __init__(self, points: Points, frame: Frame, most_rows: int, threads: int) -> None: ...
    def sort(self, first: int, order: Int32s) -> None: ...
