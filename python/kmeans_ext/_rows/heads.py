"""Screen long rows against many centres by their heads, which heads.pyx describes."""

from collections.abc import Iterator

import numpy as np

from .._base import cpu
from .._base.arrays import Float64s, Floats, Int32s
from .frame import Frame, find_frame
from .plan import TRIAL_ROWS, Form, has_fast_bytes, plan_pass, trial_rows
from .points import Points, Reference

# With fewer columns, centres, or products in all, finding the axes costs more than it saves.
LEAST_COLUMNS, LEAST_CENTERS, LEAST_WORK = 128, 2048, 2**36
MOST_COLUMNS = 4096
# The widths that are tried, as shares of the columns.
WIDTH_SHARES = (1 / 2, 3 / 8, 1 / 4, 1 / 8)
# In byte products: what a float product of the projection costs, and a reference distance a column.
PROJECTION_COST, MEASURING_COST = 4, 80
# Heads must promise to save this share of the work.
LEAST_SAVING = 0.15
CALL_BYTES = 2**22


class HeadScreen:
    """The centres' heads at one width."""

    def __init__(
        self,
        projector: "cpu.heads.Projector",
        width: int,
        frame: Frame,
        trial: Points,
        reference: Reference,
        threads: int,
    ) -> None:
        self._projector, self._width = projector.narrowed(width), width
        self._k = len(reference.values)
        centers, margins = self._project(Points(reference.values), 0, len(reference.values))
        rows, self._margin = Points(self._project(trial, 0, trial.n_rows)[0]), margins.max()
        self._plan = plan_pass(rows, find_frame(rows), Form.BYTES, len(centers), 1)._replace(
            threads=threads
        )
        self.finder = cpu.neighbors.Finder(
            rows, self._plan, Reference(centers.astype(np.float64), None), 1
        )
        self.finder.stand_in_for(trial, reference, frame.scale)

    def _project(self, points: Points, start: int, stop: int) -> tuple[Floats, Floats]:
        heads = np.empty((stop - start, self._width), np.float32)
        margins = np.empty(stop - start, np.float32)
        self._projector.project(points, start, heads, margins)
        return heads, margins

    def find(self, points: Points, labels: Int32s) -> Iterator[tuple[int, int, Float64s]]:
        """Fill `labels`, and give each range of rows with its squared distances."""
        step = min(CALL_BYTES // (4 * self._width), points.call_rows(self._k // 64))
        step += -step % self._plan.leaf_rows
        for start in range(0, points.n_rows, step):
            stop = min(start + step, points.n_rows)
            (heads, margins), squared = (
                self._project(points, start, stop),
                np.empty((stop - start, 1)),
            )
            rows = Points(points.values[start:stop], cosine=points.cosine)
            job = Points(heads), rows, margins + self._margin, labels[start:stop, None], squared
            if not self.finder.find_by_heads(*job):
                points.refuse_values()
            yield start, stop, squared[:, 0]


def head_screen(
    points: Points, frame: Frame, reference: Reference, threads: int
) -> HeadScreen | None:
    """The quickest, by a trial on a few rows, if any is quicker than scoring whole rows."""
    k, d = reference.values.shape
    if points.sparse or not has_fast_bytes() or not LEAST_COLUMNS <= d <= MOST_COLUMNS:
        return None
    if k < LEAST_CENTERS or points.n_rows * k * d < LEAST_WORK:
        return None
    step = cpu.heads.HEAD_STEP
    widths = [step * round(share * d / step) for share in WIDTH_SHARES]
    trial, best, least = trial_rows(points), None, (1 - LEAST_SAVING) * k * d
    projector = cpu.heads.Projector(Points(reference.values), frame, widths[0], threads)
    for width in widths:
        screen = HeadScreen(projector, width, frame, trial, reference, threads)
        list(screen.find(trial, np.empty(TRIAL_ROWS, np.int32)))
        measuring = MEASURING_COST * d * screen.finder.n_measured / TRIAL_ROWS
        cost = width * (k + PROJECTION_COST * d) + measuring
        if cost >= least:
            break
        best, least = screen, cost
        if 3 * measuring > width * k / 4:  # the next would measure three times as many
            break
    return best
