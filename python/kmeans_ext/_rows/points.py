"""Checked rows in the form that the kernels read."""

from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from .._base.arrays import Float64s, Int64s
from .._base.cpu import measure

# Squared differences of values up to this size, and their sums, fit float64.
LARGEST_VALUE = 1e150
# If all values are smaller than this, their squared differences can vanish.
SMALLEST_VALUE = 1e-140
OVERFLOW = "the sum of squares is too large for float64; rescale the data or weights"
# A kernel call does about this many products at most, so that Ctrl-C is seen in time.
CALL_WORK = 2**30
MOST_CALL_ROWS = 2**18


class Reference:
    """Centres as the reference distance takes them. Kernels keep them, so they never change."""

    def __init__(
        self, values: Float64s, norms: Float64s | None, prices: Float64s | None = None
    ) -> None:
        self.values, self.norms, self.prices = values, norms, prices

    def with_prices(self, prices: Float64s) -> "Reference":
        """`nearest_few` then ranks by weight x squared distance + price. None may be negative."""
        return Reference(self.values, self.norms, prices)

    @cached_property
    def in_groups(self) -> Float64s:
        """Each few centres column by column. The last centre fills the gap."""
        (k, d), size = self.values.shape, measure.CENTER_GROUP
        padded = self.values[np.minimum(np.arange(k + -k % size), k - 1)]
        return np.ascontiguousarray(padded.reshape(-1, size, d).transpose(0, 2, 1))


class Points:
    """A 2-D real array or a canonical CSR matrix, with optional float64 weights.

    Values are not scanned up front: the kernels are safe on any bit pattern and report a row
    with no finite distance, which `refuse_values` then explains.
    """

    def __init__(
        self, values: Any, weights: Float64s | None = None, cosine: bool = False, first_row: int = 0
    ) -> None:
        self.values = values
        self.weights = weights
        self.cosine = cosine
        self.first_row = first_row  # of a larger whole, for messages and random draws
        self.sparse = not isinstance(values, np.ndarray)
        self.code, self.narrow, self.byte_values = describe_dtype(values.dtype)
        self.n_rows: int = values.shape[0]
        self.n_columns: int = values.shape[1]
        self.longest_row = self.mean_row = self.n_columns
        if self.sparse:
            self.longest_row = int(np.diff(values.indptr).max(initial=0))
            self.mean_row = 1 + values.nnz // max(1, self.n_rows)
        self.row_bytes: int = self.mean_row * (values.dtype.itemsize + 4 * self.sparse)
        # A sparse row's products are scattered over the centres, so each takes far longer.
        self.call_work = CALL_WORK // 4 if self.sparse else CALL_WORK

    def call_rows(self, n_centers: int = 1) -> int:
        """The rows that one kernel call may measure against this many centres."""
        return max(1, min(MOST_CALL_ROWS, self.call_work // (4 * n_centers * (self.mean_row + 4))))

    def ranges(self, n_centers: int = 1) -> Iterator[tuple[int, int]]:
        """Row ranges of bounded work against this many centres."""
        step = self.call_rows(n_centers)
        for start in range(0, self.n_rows, step):
            yield start, min(start + step, self.n_rows)

    def read(self, indices: Int64s) -> Float64s:
        """Some rows as dense float64; as unit vectors for the cosine."""
        rows = np.empty((len(indices), self.n_columns))
        measure.read_rows(self, indices, rows)
        return rows

    def have_direction(self, start: int, stop: int) -> Float64s:
        """For each row of a range, 0 if the cosine finds it zero, and else 1."""
        if not self.cosine:
            return np.ones(stop - start)
        origin = Reference(np.zeros((1, self.n_columns)), np.zeros((1, 2)))
        lengths, labels = np.empty(stop - start), np.zeros(stop - start, np.int32)
        measure.own_distances(self, origin, start, labels, True, 1, lengths)
        return np.where(lengths < 0, 0.0, 1.0)

    def take(self, indices: Int64s) -> "Points":
        """A copy of some rows."""
        weights = None if self.weights is None else self.weights[indices]
        values = (
            self.values[indices] if self.sparse else _take_rows(np.asarray(self.values), indices)
        )
        return Points(values, weights, self.cosine)

    def reference(self, centers: Float64s, threads: int) -> Reference:
        if self.cosine:
            centers = Points(centers, cosine=True).read(np.arange(len(centers)))
        norms = None
        if self.sparse:
            norms = np.empty((len(centers), 2))
            measure.center_norms(centers, threads, norms)
        return Reference(centers, norms)

    @property
    def _largest_allowed(self) -> np.float64:
        return np.finfo(np.float64).max if self.cosine else np.float64(LARGEST_VALUE)

    def is_sound(self) -> bool:
        """Whether all values are finite and small enough to square."""
        entries = _as_native(self.values.data if self.sparse else self.values)
        largest = self._largest_allowed
        return bool(-largest <= entries.min(initial=0) and entries.max(initial=0) <= largest)

    def check_values(self, name: str = "") -> None:
        """Raise for the first value that is not sound."""
        largest = self._largest_allowed
        for start, stop in self.ranges(n_centers=64):
            part = self.values[start:stop]
            entries = _as_native(part.data if self.sparse else part)
            bad = ~(np.abs(entries) <= largest)
            if not bad.any():
                continue
            at = np.unravel_index(bad.argmax(), bad.shape)
            row, column = (part.tocoo().row[at], part.indices[at]) if self.sparse else at
            place = f"{name}row {self.first_row + start + int(row)}, column {column}"
            if np.isnan(entries[at]):
                advice = "" if name else ", or pass a table, where blanks are allowed"
                raise ValueError(f"{place} is NaN; fill it{advice}")
            if np.isinf(entries[at]):
                raise ValueError(f"{place} is infinite; replace it, or drop the row")
            raise ValueError(
                f"{place} is {entries[at]:.3g}, too large to square in float64; "
                f"rescale the data to below {LARGEST_VALUE:g}"
            )

    def refuse_values(self) -> NoReturn:
        """Explain a distance or a sum that came out as NaN or infinity."""
        self.check_values()
        raise ValueError(OVERFLOW)


def _take_rows(values: NDArray[Any], indices: Int64s) -> NDArray[Any]:
    # `take` is the quicker, but would first copy an array that is not contiguous.
    whole = values.flags.c_contiguous and values.flags.aligned
    return values.take(indices, axis=0) if whole else values[indices]


def stack_points(parts: Sequence[Points]) -> Points:
    """The rows of several parts in one, with weights if any part has them."""
    values, weights = [part.values for part in parts], None
    if any(part.weights is not None for part in parts):
        weights = np.concatenate(
            [np.ones(part.n_rows) if part.weights is None else part.weights for part in parts]
        )
    if not any(part.sparse for part in parts):
        return Points(np.concatenate(values), weights, parts[0].cosine)
    from scipy import sparse

    from .sparse import as_canonical_csr

    stacked = sparse.vstack([sparse.csr_array(part) for part in values], "csr")
    return Points(as_canonical_csr(stacked), weights, parts[0].cosine)


def _as_native(values: NDArray[Any]) -> NDArray[Any]:
    return values.astype(np.float32) if is_foreign_float(values.dtype) else values


def center_dtype(dtype: np.dtype[Any]) -> np.dtype[np.floating[Any]]:
    """float32 where that holds the input exactly, else float64."""
    return np.dtype(np.float32 if describe_dtype(dtype)[1] else np.float64)


@cache
def describe_dtype(dtype: np.dtype[Any]) -> tuple[str, bool, NDArray[np.float32] | None]:
    """How the kernels read a dtype: its code, whether float32 holds it, and any table of values."""
    if not is_foreign_float(dtype):
        return dtype.kind, bool(np.can_cast(dtype, np.float32)), None
    if dtype.itemsize == 2:
        return "B", True, None
    with np.errstate(invalid="ignore"):
        return "u", True, np.arange(256, dtype=np.uint8).view(dtype).astype(np.float32)


def is_foreign_float(dtype: np.dtype[Any]) -> bool:
    """Whether it is bfloat16, or one of the one-byte numbers of ml_dtypes."""
    return dtype.type.__module__ == "ml_dtypes" and (
        dtype.itemsize == 1 or dtype.name == "bfloat16"
    )
