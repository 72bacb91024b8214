"""The adapter for PyArrow."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..._base.arrays import Int32s
from .sources import Lists


def plain(column: Any) -> Any:
    """A chunked array of a type that PyArrow's own functions can take rows from and encode."""
    kind = column.type
    chunks = getattr(column, "chunks", [column])
    column = pa.chunked_array(chunks, kind)
    if isinstance(kind, pa.BaseExtensionType):
        if kind.extension_name == "arrow.uuid":
            return np.array(column.to_pylist(), object)
        stored = pa.chunked_array([chunk.storage for chunk in chunks], kind.storage_type)
        return stored.cast("bool") if kind.extension_name == "arrow.bool8" else plain(stored)
    if pa.types.is_run_end_encoded(kind):
        return plain(pc.run_end_decode(column))
    if pa.types.is_dictionary(kind) and len(chunks) > 1:
        return _with_one_dictionary(column)
    if pa.types.is_decimal(kind) and kind.bit_width < 128:
        return column.cast(pa.decimal128(kind.precision, kind.scale))
    if pa.types.is_list_view(kind) or pa.types.is_large_list_view(kind):
        lengths, items = _flattened(column)
        offsets = np.append(0, lengths.cumsum())
        return pa.chunked_array([pa.LargeListArray.from_arrays(offsets, items.combine_chunks())])
    simpler = {"string_view": "large_string", "binary_view": "large_binary", "halffloat": "float32"}
    return column.cast(simpler[str(kind)]) if str(kind) in simpler else column


def _with_one_dictionary(column: Any) -> Any:
    """PyArrow's own unification refuses nulls, and a union that outgrows the indices' type."""
    dictionaries = [chunk.dictionary for chunk in column.chunks]
    union = pa.concat_arrays(dictionaries).dictionary_encode()
    starts = np.cumsum([0, *map(len, dictionaries[:-1])])
    indices = [
        union.indices.slice(start).take(chunk.indices)
        for start, chunk in zip(starts, column.chunks, strict=True)
    ]
    array = pa.DictionaryArray.from_arrays(
        pa.concat_arrays(indices), union.dictionary, ordered=column.type.ordered
    )
    return pa.chunked_array([array])


def is_ordered(column: Any) -> bool:
    return bool(column.type.ordered)


def factorize(column: Any) -> tuple[Int32s, list[Any]]:
    if not pa.types.is_dictionary(column.type):
        column = column.dictionary_encode()
    array = column.combine_chunks()
    codes = array.indices.cast("int32").fill_null(-1).to_numpy()
    return codes + 1, array.dictionary.to_pylist()


def lists(column: Any) -> Lists:
    lengths, items = _flattened(column)
    while pa.types.is_fixed_size_list(items.type):
        lengths, items = lengths * items.type.list_size, pc.list_flatten(items)
    return Lists(lengths, items.to_numpy())


def _flattened(column: Any) -> tuple[Any, Any]:
    lengths = pc.list_value_length(column).fill_null(0).to_numpy().astype(np.int64)
    return lengths, pc.list_flatten(column)
