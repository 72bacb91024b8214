from typing import final

from .._base.arrays import Floats
from .._rows.frame import Frame
from .._rows.points import Points

HEAD_STEP: int

@final
class Projector:
    def __init__(self, centers: Points, frame: Frame, width: int, threads: int) -> None: ...
    def narrowed(self, width: int) -> Projector: ...
    def project(self, points: Points, start: int, heads: Floats, margins: Floats) -> None: ...
