"""Turn what users pass into checked points and options, or say what is wrong with it."""

import sys
from typing import Any

import numpy as np

from .._base.arrays import Float64s
from .._base.checks import as_count
from .leaves import is_mapped
from .points import Points, is_foreign_float

MAX_COLUMNS = 2**24
MAX_K = 2**24
# Products of weights and squared values have to fit float64.
WEIGHT_RANGE = (1e-100, 1e100)


def is_dask(data: object) -> bool:
    module = sys.modules.get("dask.array")
    return module is not None and isinstance(data, module.Array)


def is_dask_frame(data: object) -> bool:
    module = sys.modules.get("dask.dataframe")
    return module is not None and isinstance(data, module.DataFrame | module.Series)


def is_stored_array(data: object) -> bool:
    """Whether it is an array in a file that slices read, as those of h5py and Zarr are."""
    return not is_dask(data) and all(
        hasattr(type(data), name) for name in ("chunks", "shape", "dtype")
    )


def is_shard_list(data: Any) -> bool:
    return (
        isinstance(data, list | tuple)
        and len(data) > 0
        and all((is_mapped(part) or is_stored_array(part)) and part.ndim == 2 for part in data)
    )


def as_points(data: Any, weights: Any = None, cosine: bool = False, first_row: int = 0) -> Points:
    """Points over the user's own memory wherever the kernels can read that quickly."""
    pydata_sparse: Any = getattr(sys.modules.get("sparse"), "SparseArray", ())
    if isinstance(data, pydata_sparse):
        data = (data[:, None] if data.ndim == 1 else data).to_scipy_sparse()
    scipy_sparse = sys.modules.get("scipy.sparse")
    if scipy_sparse is not None and scipy_sparse.issparse(data):
        from .sparse import as_canonical_csr

        check_shape(data.shape, data.dtype)
        values = as_canonical_csr(data)
    else:
        values = _as_matrix(data, first_row)
    weights = None if weights is None else as_weights(weights, values.shape[0], first_row)
    return Points(values, weights, cosine, first_row)


def _as_matrix(data: Any, first_row: int) -> np.ndarray:
    try:
        values = np.asarray(data)
    except ValueError as error:
        raise ValueError("the rows of the data differ in length") from error
    check_shape(values.shape, values.dtype)
    if values.ndim == 1:
        values = values[:, None]
    if type(data) is not np.ndarray and hasattr(data, "mask") and np.ma.is_masked(data):
        row, column = divmod(int(np.ma.getmaskarray(data).argmax()), values.shape[1])
        raise ValueError(
            f"row {first_row + row}, column {column} is masked; "
            "fill it, or pass a table, where blanks are allowed"
        )
    scattered = values.shape[1] > 1 and values.strides[1] != values.itemsize
    if not scattered or is_mapped(values):
        return values
    rows = np.empty(values.shape, values.dtype)
    for start, stop in Points(values).ranges(n_centers=16):  # in pieces, so Ctrl-C is seen
        rows[start:stop] = values[start:stop]
    return rows


def check_shape(shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
    if dtype.kind == "c":
        raise TypeError("complex numbers cannot be clustered; pass their parts as two columns")
    if dtype.kind not in "biuf" and not is_foreign_float(dtype):
        raise TypeError(f"data must be an array of numbers or a table, not of dtype {dtype}")
    if len(shape) not in (1, 2):
        raise ValueError(f"data must be 1-D or 2-D (rows x columns), not of shape {shape}")
    if len(shape) == 2 and not 1 <= shape[1] <= MAX_COLUMNS:
        raise ValueError(f"data must have 1 to {MAX_COLUMNS:,} columns, not {shape[1]:,}")


def as_weights(weights: Any, n_rows: int, first_row: int = 0) -> Float64s:
    values = np.asarray(weights)
    if values.dtype.kind not in "biuf":
        raise TypeError(f"weights must be real numbers, not of dtype {values.dtype}")
    if values.shape != (n_rows,):
        raise ValueError(f"weights must have shape ({n_rows},), one a row, not {values.shape}")
    if np.ma.is_masked(weights):
        raise ValueError("weights has masked values; fill them, with 0 to ignore those rows")
    values = np.require(values, np.float64, ["C", "A"])
    if n_rows and not (values.min() >= 0 and values.max() <= WEIGHT_RANGE[1]):
        row = int(np.argmin((values >= 0) & (values <= WEIGHT_RANGE[1])))
        raise ValueError(
            f"the weight of row {first_row + row} is {values[row]}; "
            f"weights must be finite, not negative, and at most {WEIGHT_RANGE[1]:g}"
        )
    return values


def as_lazy_weights(weights: Any, n_rows: int) -> Any:
    """Weights in pieces are checked piece by piece, and here only for their number."""
    if is_dask_frame(weights):
        return weights
    if not (is_dask(weights) or is_stored_array(weights)):
        return as_weights(weights, n_rows)
    if len(weights.shape) != 1 or not (weights.shape[0] == n_rows or np.isnan(weights.shape[0])):
        raise ValueError(f"weights must have shape ({n_rows},), not {weights.shape}")
    return weights


def check_heaviest(weight: float) -> None:
    if weight == 0:
        raise ValueError("all weights are zero; at least one must be positive")
    if weight < WEIGHT_RANGE[0]:
        raise ValueError(f"all weights are below {WEIGHT_RANGE[0]:g}; rescale them")


def as_k(k: Any, n_rows: int) -> int:
    count = as_count(k, "k")
    if count > n_rows:
        raise ValueError(f"k is {count:,}, but the data has only {n_rows:,} rows")
    if count > MAX_K:
        raise ValueError(f"k is {count:,}; the limit is {MAX_K:,}")
    return count


def as_start(init: Any, n_columns: int, cosine: bool) -> Float64s:
    """A float64 copy of the user's starting centres."""
    try:
        points = as_points(init)
    except (TypeError, ValueError) as error:
        raise type(error)(f"init must be a name or an array of centres: {error}") from None
    if points.n_columns != n_columns or points.n_rows == 0:
        raise ValueError(f"init must have shape (k, {n_columns}), not {points.values.shape}")
    points.check_values("in init, ")
    centers = points.read(np.arange(points.n_rows))
    if cosine and not centers.any(axis=1).all():
        raise ValueError(
            f"in init, row {centers.any(axis=1).argmin()} is zero and has no direction"
        )
    return centers
