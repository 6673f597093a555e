"""Arrays as a Zarr group, in uncompressed chunks of whole rows.

Zarr writes the metadata. Such a chunk is just its rows' bytes, which go straight to and from the
folder: Zarr's own pipeline copies them several times, at more cost than computing descriptors. It
would also empty a folder before writing, under any other run that is computing the same entry.
"""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from bowdist.arrays import Array
from bowdist.storage.folder import Folder

CHUNK_BYTES = 8 * 2**20


class Layout(NamedTuple):
    dtype: str
    shape: list[int]
    rows: int  # in a chunk

    @classmethod
    def of(cls, array: Array) -> Layout:
        chunks = max(1, math.ceil(array.nbytes / CHUNK_BYTES))
        return cls(array.dtype.str, list(array.shape), max(1, math.ceil(len(array) / chunks)))

    def chunks(self, name: str, array: Array) -> dict[str, Array]:
        """Views of the array, by their files."""
        starts, rest = range(0, len(array) if array.size else 0, self.rows), "/0" * (array.ndim - 1)
        return {f"{name}/c/{at // self.rows}{rest}": array[at : at + self.rows] for at in starts}


def write_group(folder: Folder, arrays: Mapping[str, Array]) -> dict[str, Layout]:
    import zarr  # Slow to import, and reading does without it.

    metadata: dict[str, Any] = {}
    group, layouts = zarr.create_group(zarr.storage.MemoryStore(metadata)), {}
    for name, array in arrays.items():
        layout = layouts[name] = Layout.of(array)
        chunk = tuple(max(1, side) for side in (layout.rows, *array.shape[1:]))
        # Descriptors hardly compress, and compressing them costs as much as computing them.
        group.create_array(
            name, shape=array.shape, dtype=array.dtype, chunks=chunk, compressors=None
        )
        for key, rows in layout.chunks(name, array).items():
            padding = bytes(math.prod(chunk) * rows.itemsize - rows.nbytes)
            folder.write(key, np.ascontiguousarray(rows).data, padding)
    for key, content in metadata.items():
        folder.write(key, content.to_bytes())
    return layouts


def read_array(folder: Folder, name: str, layout: Layout) -> Array:
    """Raises ValueError if a chunk is missing or short."""
    array = np.empty(layout.shape, layout.dtype)
    for key, rows in layout.chunks(name, array).items():
        if not folder.fill(key, rows.data.cast("B")):
            raise ValueError(f"{key} is missing or short")
    return array


def read_first_chunk(folder: Folder, name: str, start: int, stop: int) -> bytes:
    """Some bytes of a matrix's."""
    return folder.read(f"{name}/c/0/0", start, stop) or b""
