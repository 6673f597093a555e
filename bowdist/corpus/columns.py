"""Arrow columns from and to NumPy, and as Parquet.

These go by way of buffers: Arrow's own conversions import pandas where it is installed, which
would add a quarter of a second to every command.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from bowdist.arrays import Array, Integers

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


def text_column(texts: Iterable[str], *, for_users: bool = False) -> pa.Array:
    """Make a column of bytes, since a file's name need not be UTF-8, or `for_users` of strings."""
    encoded = [it.encode(errors="surrogateescape") for it in texts]
    if for_users:
        encoded = [it.decode(errors="backslashreplace").encode() for it in encoded]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.string() if for_users else pa.binary(), len(encoded), buffers)


def texts_of(column: pa.ChunkedArray | pa.Array) -> Iterator[str]:
    for start in range(0, len(column), _ROWS_AT_ONCE):
        some = column.slice(start, _ROWS_AT_ONCE).cast(pa.binary()).to_pylist()
        yield from (it.decode(errors="surrogateescape") for it in some)


def whole(column: pa.ChunkedArray | pa.Array) -> pa.Array:
    if isinstance(column, pa.Array):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def find(wanted: Integers, among: Integers) -> Integers:
    """Return the first place of each wanted number among others, or -1."""
    if not len(among):
        return np.full(len(wanted), -1)
    order = np.argsort(among, kind="stable")
    places = order[np.searchsorted(among, wanted, sorter=order).clip(max=len(among) - 1)]
    return np.where(among[places] == wanted, places, -1)


def is_among(values: Array, ranked: Array) -> Array:
    """Whether each value is one of those that are sorted, with no copy of them."""
    found: Array = np.searchsorted(ranked, values, "right") > np.searchsorted(ranked, values)
    return found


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
