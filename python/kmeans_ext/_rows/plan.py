"""How a pass is laid out: the screen's form, leaves, tasks and calls.

None of this can change a label, only its cost.
"""

import math
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from .._base import cpu
from .._base.arrays import Int32s
from .frame import Frame
from .points import Points, Reference


class Form(IntEnum):
    """What the screen scores, as forms.pxd describes."""

    FLOATS, PAIRS, BYTES, SPARSE, DIRECT = range(5)


# Narrower rows gain nothing from integers. Longer ones would overflow them.
PAIR_COLUMNS, MOST_PACKED = 8, 2**16
# Quantising a row that is scored only once pays from about this many products.
PAIR_WORK = 512
# With fewer columns, rows or products a row, bytes are not worth a trial.
BYTE_COLUMNS, BYTE_ROWS, BYTE_WORK = 32, 2048, 2**14
TRIAL_ROWS = 64
LEAST_LEAF = 32
# A task has about this many products, if bounds skip none.
BLOCK_WORK = 2**21
MOST_BLOCK_ROWS = 4096
# A smaller job is not split: waking a thread would cost more than it saves.
THREAD_WORK = 2**20
# Rows that moved are read again for the sums, so a call's rows should fit the last-level cache.
CALL_BYTES = 24 * 2**20
MOST_CALL_ROWS = 2**19
# What all threads may take as scratch space, beyond a share of the input.
SCRATCH_BYTES = 8 * 2**20


class Plan(NamedTuple):
    frame: Frame
    form: Form
    threads: int
    leaf_rows: int
    block_rows: int  # in a task
    call_rows: int
    bounded_leaves: int = 0  # the leading leaves that keep bounds
    order: Int32s | None = None  # the rows at the first places
    store: Any = None  # bytes for the leading batches to stay packed in

    def calls(self, n_rows: int) -> list[tuple[int, int]]:
        """The range of places for each kernel call."""
        step = self.call_rows
        return [(start, min(start + step, n_rows)) for start in range(0, n_rows, step)]


def plan_pass(
    points: Points, frame: Frame, form: Form, k: int, threads: int, leaf_rows: int = 0
) -> Plan:
    """A pass that keeps nothing."""
    n, row_work = max(1, points.n_rows), (k + 8) * (points.mean_row + 8)
    scratch = 16 * points.longest_row + 320 * min(k, 4096) + 192 * packed_words(points, Form.FLOATS)
    affordable = (SCRATCH_BYTES + n * points.row_bytes // 16) // scratch
    threads = max(1, min(threads, n * row_work // THREAD_WORK, max(2, affordable)))
    block_rows = min(BLOCK_WORK // row_work, MOST_BLOCK_ROWS, n // (4 * threads))
    leaf_rows = leaf_rows or LEAST_LEAF * max(1, min(8, block_rows // LEAST_LEAF))
    block_rows = leaf_rows * max(1, block_rows // leaf_rows)
    call_rows = min(
        2 * threads * points.call_work // row_work,
        CALL_BYTES // points.row_bytes,
        MOST_CALL_ROWS,
        n + block_rows - 1,
    )
    call_rows = block_rows * max(threads, call_rows // block_rows)
    return Plan(frame, form, threads, leaf_rows, block_rows, call_rows)


def packed_words(points: Points, form: Form) -> int:
    """The 32-bit words of a packed row; 0 if it is scored where it lies."""
    if points.sparse or points.n_columns > MOST_PACKED:
        return 0
    return math.ceil(points.n_columns / {Form.PAIRS: 2, Form.BYTES: 4}.get(form, 1))


def usual_form(points: Points) -> Form:
    """For rows that are packed once and scored often."""
    if points.longest_row > MOST_PACKED:
        return Form.DIRECT
    if points.sparse:
        return Form.SPARSE
    return Form.PAIRS if points.n_columns >= PAIR_COLUMNS else Form.FLOATS


def choose_form(points: Points, frame: Frame, reference: Reference, listed_share: float) -> Form:
    """The quickest form for a pass that scores this share of the centres.

    Bytes halve the cost of scoring, and leave more near ties. A few rows show how many.
    """
    form, k, d = usual_form(points), len(reference.values), points.n_columns
    if form != Form.PAIRS:
        return form
    if listed_share == 1 and k * d < PAIR_WORK:
        return Form.FLOATS
    saved = listed_share * k * d
    if d < BYTE_COLUMNS or points.n_rows < BYTE_ROWS or saved < BYTE_WORK or not has_fast_bytes():
        return form
    rows = trial_rows(points)
    plan = plan_pass(rows, frame, Form.BYTES, k, 1)._replace(threads=1 + (k * d > THREAD_WORK))
    trial = cpu.assign.Assigner(rows, plan, k, np.empty(TRIAL_ROWS, np.int32))
    if not (trial.move_centers(reference) and trial.assign(rows, 0, TRIAL_ROWS)):
        points.refuse_values()
    # A reference distance takes as long as this many byte products.
    return Form.BYTES if trial.n_measured / TRIAL_ROWS * 64 * (d + 120) < saved else form


def trial_rows(points: Points) -> Points:
    return points.take(np.arange(TRIAL_ROWS) * points.n_rows // TRIAL_ROWS)


def has_fast_bytes() -> bool:
    return cpu.VARIANT != "baseline"
