"""Check SciPy sparse input before any compiled code follows its indices."""

from typing import Any

import numpy as np
from scipy import sparse


def as_canonical_csr(matrix: Any) -> Any:
    """CSR with sorted, unique columns in each row. It shares the user's arrays if it can."""
    try:
        rows = _checked(matrix)
    except (ValueError, IndexError) as error:
        raise ValueError(f"the sparse matrix is malformed: {error}") from None
    if rows.ndim == 1:
        rows = rows.reshape(-1, 1)
    rows = rows.tocsr()
    if not rows.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()
    rows.indices = np.require(rows.indices, requirements=["C", "A"])
    rows.indptr = np.require(rows.indptr, rows.indices.dtype, ["C", "A"])
    return rows


def _checked(matrix: Any) -> Any:
    """A new matrix over the same arrays, since SciPy trusts flags that it cached on the old."""
    if matrix.format not in ("csr", "csc", "bsr"):
        return sparse.coo_array(matrix)  # the constructor checks the indices
    if matrix.indices.dtype.kind != "i" or matrix.indptr.dtype.kind != "i":
        raise ValueError("its indices are not integers")
    if (matrix.indptr[1:] < matrix.indptr[:-1]).any():
        raise ValueError("indptr falls")
    build = getattr(sparse, f"{matrix.format}_array")
    fresh = build((matrix.data, matrix.indices, matrix.indptr), shape=matrix.shape)
    fresh.check_format(full_check=True)
    return fresh
