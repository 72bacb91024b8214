"""What a source keeps of its rows from fit to fit: their order, and their packed form."""

import math
import mmap
from typing import Any

import numpy as np

from .._base import cpu
from .._base.arrays import Int32s
from .._kernels import runtime
from .frame import Frame
from .plan import LEAST_LEAF, Form, Plan, packed_words, plan_pass
from .points import Points

# What leaves may take beyond their share of the input's size.
SPARE_BYTES = 28 * 2**20
# What they may take in all when the rows are not in memory.
MAPPED_BYTES = 256 * 2**20
# A row's label, minimum distance and place.
STATE_BYTES = 12
# Slacks may take this share of the budget, even if packed rows then do not fit.
SLACK_SHARE = 0.25
MOST_LEAF = 2048
# Rows are sorted within slabs of this size, which the page cache can hold while they are read.
SLAB_BYTES, MOST_SLAB_ROWS = 2**29, 2**20
# With fewer rows, or fewer products a row, sorting costs more than it saves.
SORTED_ROWS, SORTED_WORK = 1024, 400


def leaves_budget(points: Points) -> int:
    """Bytes for bounds and packed rows, within the promise of half the input + 32 bytes a row."""
    budget = points.n_rows * (points.row_bytes * 7 // 16 + 20) + SPARE_BYTES
    return min(budget, MAPPED_BYTES) if is_mapped(points.values) else budget


def is_mapped(values: object) -> bool:
    """Whether an array is a view of a memory-mapped file."""
    while isinstance(values, np.ndarray | memoryview):
        values = values.base if isinstance(values, np.ndarray) else values.obj
    return isinstance(values, mmap.mmap)


class Leaves:
    """Plans passes within a budget. Rows are sorted and packed when a plan first needs that."""

    def __init__(self, frame: Frame, threads: int, budget: int) -> None:
        self.frame, self.threads, self.budget = frame, threads, budget
        self._order: Int32s | None = None
        self._form: Form | None = None
        self._store: Any = None

    def adopt(self, order: Int32s) -> None:
        """Use an order that is already known."""
        self._order, self._form, self._store = order, None, None

    @property
    def form(self) -> Form | None:
        """Of the rows that are packed."""
        return self._form

    def plan(self, points: Points, form: Form, k: int, *, sort: bool = True) -> Plan:
        n, batch = points.n_rows, cpu.assign.BATCH_ROWS
        words = packed_words(points, form)
        store_bytes = math.ceil(n / batch) * (batch * (4 * words + 10) + 1) + 64 if words else 0
        for_slacks = max(self.budget - STATE_BYTES * n - store_bytes, SLACK_SHARE * self.budget)
        leaf_rows, leaf_bytes = _least_leaf(points, k), 4 * k + k // 8 + 80
        while leaf_rows < MOST_LEAF and n * leaf_bytes > for_slacks * leaf_rows:
            leaf_rows *= 2
        leaf_bytes += STATE_BYTES * leaf_rows
        n_leaves = min(math.ceil(n / leaf_rows), self.budget // leaf_bytes)
        if sort and self._order is None and _is_worth_sorting(points, k):
            self.adopt(self._sorted(points, min(n, n_leaves * leaf_rows, 2**31 - MOST_LEAF)))
        store_bytes = min(store_bytes, self.budget - n_leaves * leaf_bytes)
        if form != self._form or (self._store is not None and len(self._store) > store_bytes):
            self._form, self._store = form, None  # so that two stores never coexist
            self._store = runtime.zeroed_bytes(store_bytes) if store_bytes > 64 else None
        return plan_pass(points, self.frame, form, k, self.threads, leaf_rows)._replace(
            bounded_leaves=n_leaves, order=self._order, store=self._store
        )

    def _sorted(self, points: Points, count: int) -> Int32s:
        # Sorting takes a sketch of up to 16 floats for each row of a slab, and a key.
        most = min(
            SLAB_BYTES // points.row_bytes, self.budget // (4 * min(points.n_columns, 16) + 16)
        )
        n_slabs = math.ceil(count / max(MOST_LEAF, min(most, MOST_SLAB_ROWS)))
        slab_rows = MOST_LEAF * math.ceil(count / max(n_slabs, 1) / MOST_LEAF)
        order = np.empty(count, np.int32)
        if count:
            threads = plan_pass(points, self.frame, Form.FLOATS, 16, self.threads).threads
            sorter = cpu.sorting.Sorter(points, self.frame, min(count, slab_rows), threads)
            for first in range(0, count, slab_rows):
                sorter.sort(first, order[first : first + slab_rows])
        return order


def _least_leaf(points: Points, k: int) -> int:
    return LEAST_LEAF


def _is_worth_sorting(points: Points, k: int) -> bool:
    if not packed_words(points, Form.FLOATS) or points.n_rows < SORTED_ROWS:
        return False
    return k * (points.n_columns + 16) >= SORTED_WORK
