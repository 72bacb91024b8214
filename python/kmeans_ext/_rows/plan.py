"""How an assignment is laid out: groups of centres, blocks of rows, and who keeps bounds.

None of this can change a result, only its cost.
"""

import math
from typing import NamedTuple

import numpy as np

from .._base.arrays import Float64s, Int32s, Int64s
from .points import CALL_WORK, Points

# Groups are a whole number of the screen's strips or, for wide rows, of its tiles.
STRIP, TILE = 16, 4
# From this many words, a packed row is scored where it lies, which makes small groups pay.
WIDE_WORDS = 96
# With fewer rows than this, sorting the centres into small groups costs more than it saves.
SMALL_GROUP_ROWS = 2048
# A group must hold about this many products, or listing its rows costs more than it saves.
GROUP_WORK = 384
# With less work than this for a whole row, one group is best.
GROUPING_WORK = 2048
# Few rows lie within half the gap between two centres if they have more columns than this.
GAP_COLUMNS = 7
# What measuring those gaps may cost, in products for each row.
GAP_WORK = 4
# With fewer rows, or fewer products a group, making groups of neighbours costs more than it saves.
ORDERED_ROWS, ORDERED_WORK = 1024, 2**21
# Narrower rows gain nothing from int16, and wider ones would need too wide a margin.
QUANTISED_COLUMNS = (8, 2**16)
# Quantising a row that is scored only once pays from about this many products.
QUANTISED_WORK = 512
# A block's packed rows stay in the second-level cache.
BLOCK_BYTES = 384 * 2**10
# Not a power of two, which would put all of a row's bounds in one cache set.
MAX_BLOCK_ROWS = 2016
# A smaller job is not split: a thread that has to wait for a core costs far more than it saves.
THREAD_WORK = 2**21
# Rows that moved are read again for the sums, so a call's rows should fit the last-level cache.
CALL_BYTES = 24 * 2**20
# What bounds may take beyond their share of the input's size.
SPARE_BYTES = 24 * 2**20
# What bounds may take in all when the rows are not in memory.
MAPPED_BOUNDS_BYTES = 256 * 2**20


class Plan(NamedTuple):
    center_in: Int32s  # the centre in each slot
    group_size: int
    block_rows: int
    bounded_blocks: int  # the leading blocks that keep bounds
    packed_blocks: int  # and those that keep their rows packed
    call_blocks: int
    quantised: bool
    wide: bool
    half_gaps: bool  # whether to measure how far apart the centres are, in each pass

    def calls(self, n_rows: int) -> list[tuple[int, int]]:
        """The range of rows for each kernel call."""
        step = self.call_blocks * self.block_rows
        return [(start, min(start + step, n_rows)) for start in range(0, n_rows, step)]


def bounds_budget(points: Points) -> int:
    """Bytes for bounds, within the promise of half the input + 32 bytes a row + 64 MB."""
    budget = points.n_rows * (points.row_bytes // 2 + 16) + SPARE_BYTES
    return min(budget, MAPPED_BOUNDS_BYTES) if is_mapped(points.values) else budget


def is_mapped(values: object) -> bool:
    """Whether an array is a view of a memory-mapped file."""
    while isinstance(values, np.ndarray | memoryview):
        values = values.base if isinstance(values, np.ndarray) else values.obj
    return type(values).__module__ == "mmap"


def is_quantised(points: Points) -> bool:
    """Whether rows that are packed once and scored often should be int16 rather than float32."""
    return QUANTISED_COLUMNS[0] <= points.n_columns <= QUANTISED_COLUMNS[1]


def plan_assignment(points: Points, centers: Float64s, budget: int, threads: int) -> Plan:
    n, k, width = max(1, points.n_rows), len(centers), points.mean_row
    quantised = is_quantised(points) and (budget > 0 or k * width >= QUANTISED_WORK)
    words = math.ceil(width / 2) if quantised else width
    packed_bytes = 0 if points.sparse else 4 * words
    wide = quantised and not points.sparse and words >= WIDE_WORDS
    group_size = _group_size(n, k, words, budget, wide)
    n_groups = math.ceil(k / group_size)

    row_work = k * (width + 4)
    block_rows = min(
        MAX_BLOCK_ROWS,
        BLOCK_BYTES // (4 * words),
        max(n // (4 * threads), THREAD_WORK // row_work) if threads > 1 else n + 31,
        points.call_work // row_work,
        n + 31,
    )
    block_rows = max(32, block_rows // 32 * 32)
    n_blocks = math.ceil(n / block_rows)
    bounded_blocks = min(n_blocks, budget // (4 * (1 + n_groups) * block_rows))
    spare = budget - 4 * (1 + n_groups) * block_rows * bounded_blocks
    packed_blocks = min(bounded_blocks, spare // ((packed_bytes + 8) * block_rows + 256))
    call_work = 2 * threads * points.call_work
    call_rows = min(call_work // row_work, CALL_BYTES // (points.row_bytes + 8))
    call_blocks = max(threads, call_rows // block_rows // threads * threads)
    ordered = n * group_size * (words + 3) >= ORDERED_WORK and n >= ORDERED_ROWS
    order = order_centers(centers, group_size) if ordered else np.arange(k)
    gap_work = k * k * (points.n_columns + 8)
    half_gaps = points.n_columns <= GAP_COLUMNS and gap_work <= min(GAP_WORK * n, CALL_WORK)
    return Plan(
        order.astype(np.int32),
        group_size,
        block_rows,
        bounded_blocks,
        packed_blocks,
        min(n_blocks, call_blocks),
        quantised,
        wide,
        half_gaps,
    )


def _group_size(n: int, k: int, words: int, budget: int, wide: bool) -> int:
    work, affordable = k * (words + 3), budget // (4 * n) - 1
    wanted = work // GROUP_WORK if work > GROUPING_WORK else 1
    n_groups = max(1, min(wanted, k // STRIP, affordable))
    size = STRIP * math.ceil(k / n_groups / STRIP)
    if wide and n >= SMALL_GROUP_ROWS and min(wanted, affordable) > 1:
        # Small groups leave half the budget for packed rows.
        small = TILE * math.ceil(2 * k / affordable / TILE)
        return small if small < STRIP else size
    return size


def order_centers(centers: Float64s, group_size: int) -> Int64s:
    """An order in which each run of `group_size` centres holds neighbours."""
    order = np.arange(len(centers))
    if len(centers) <= group_size:
        return order
    offsets = centers - centers.mean(axis=0)
    offsets /= np.abs(offsets).max() or 1
    _halve(offsets.astype(np.float32), order, group_size)
    return order


def _halve(places: np.ndarray, order: Int64s, group_size: int) -> None:
    """Sort `order` in place along the widest axis of its centres, then each half likewise."""
    if len(order) <= group_size:
        return
    # einsum, since BLAS would leave its own threads spinning against the kernels'.
    offsets = places[order]
    offsets -= offsets.mean(axis=0)
    axis = offsets[np.einsum("ij,ij->i", offsets, offsets).argmax()]
    for _ in range(2):
        axis = np.einsum("i,ij->j", np.sign(np.einsum("ij,j->i", offsets, axis)), offsets)
    order[:] = order[np.einsum("ij,j->i", offsets, axis).argsort()]
    middle = math.ceil(len(order) / group_size) // 2 * group_size
    _halve(places, order[:middle], group_size)
    _halve(places, order[middle:], group_size)
