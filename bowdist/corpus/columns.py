"""Arrow columns from and to NumPy, and as Parquet.

These go by way of buffers: Arrow's own conversions import pandas where it is installed, which
would add a quarter of a second to every command.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import xxhash

from bowdist.arrays import Array, Integers

# Arrow's own allocator would keep what it frees, where NumPy could not use it.
POOL = pa.system_memory_pool()

_ROWS_AT_ONCE = 4096


class Categories(NamedTuple):
    """A column of text with few distinct values: each row's place among `values`."""

    codes: Integers
    values: Sequence[str]


def to_arrow(column: Array | Categories) -> pa.Array:
    if isinstance(column, Categories):
        codes = to_arrow(column.codes.astype(np.int32, copy=False))
        return pa.DictionaryArray.from_arrays(codes, text_column(column.values))
    values = np.ascontiguousarray(column).ravel()
    flat = pa.Array.from_buffers(
        pa.from_numpy_dtype(values.dtype), len(values), [None, pa.py_buffer(values)]
    )
    return flat if column.ndim == 1 else pa.FixedSizeListArray.from_arrays(flat, column.shape[1])


def to_numpy(column: pa.ChunkedArray | pa.Array) -> Array:
    """Return a read-only view of a column of numbers."""
    return np.from_dlpack(whole(column))


def to_categories(column: pa.ChunkedArray) -> Categories:
    array = whole(column)
    return Categories(to_numpy(array.indices), list(texts_of(array.dictionary)))


def text_column(texts: Iterable[str]) -> pa.Array:
    """Make a column of bytes, since a file's name need not be UTF-8."""
    encoded = [it.encode(errors="surrogateescape") for it in texts]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.binary(), len(encoded), buffers)


def for_users(column: pa.ChunkedArray | pa.Array) -> pa.Array:
    """Turn a column of bytes into strings. A byte that is not UTF-8 is spelt out."""
    try:
        return whole(column).cast(pa.binary()).cast(pa.string())
    except pa.ArrowInvalid:
        return for_users(
            text_column(it.decode(errors="backslashreplace") for it in bytes_of(column))
        )


def bytes_of(column: pa.ChunkedArray | pa.Array) -> Iterator[bytes]:
    parts = (column.slice(start, _ROWS_AT_ONCE) for start in range(0, len(column), _ROWS_AT_ONCE))
    return chain.from_iterable(it.cast(pa.binary()).to_pylist() for it in parts)


def texts_of(column: pa.ChunkedArray | pa.Array) -> Iterator[str]:
    return (it.decode(errors="surrogateescape") for it in bytes_of(column))


def hashes_of(column: pa.ChunkedArray | pa.Array) -> Integers:
    return np.fromiter(map(xxhash.xxh3_64_intdigest, bytes_of(column)), np.uint64, len(column))


def whole(column: pa.ChunkedArray | pa.Array) -> pa.Array:
    if isinstance(column, pa.Array):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def stream_bytes(table: pa.Table) -> pa.Buffer:
    """Serialise some rows, without the categories that only other rows have."""
    table = pa.table(list(map(_with_own_categories, table.columns)), table.column_names)
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return sink.getvalue()


def read_stream(data: pa.Buffer) -> pa.Table:
    return pa.ipc.open_stream(data).read_all()


def _with_own_categories(column: pa.ChunkedArray) -> pa.Array:
    if not pa.types.is_dictionary((array := whole(column)).type):
        return array
    codes = array.indices.dictionary_encode()
    values = array.dictionary.take(codes.dictionary)
    return pa.DictionaryArray.from_arrays(codes.indices, values, safe=False)


def parquet_bytes(table: pa.Table) -> memoryview:
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, write_page_checksum=True)
    return memoryview(sink.getvalue())


def read_parquet(data: bytes, columns: Sequence[str] | None = None) -> pa.Table:
    """Raises ValueError for damage."""
    try:
        file = pq.ParquetFile(pa.BufferReader(data), page_checksum_verification=True)
        return file.read(columns, use_threads=False)
    except (OSError, pa.ArrowException) as error:
        raise ValueError(str(error)) from error
