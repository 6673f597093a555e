"""Arrays as a Zarr group that xarray opens, each in one uncompressed chunk.

Zarr writes the metadata. Such a chunk is just its rows' bytes, which go straight to and from the
folder: Zarr's own pipeline copies them several times, at more cost than computing descriptors. It
would also empty a folder before writing, under any other run that is computing the same shard.
"""

import json
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from bowdist.arrays import Array


def chunk_of(name: str) -> str:
    """Return the file that holds a matrix."""
    return f"{name}/c/0/0"


def metadata_files(arrays: Mapping[str, tuple[str, Sequence[Array]]]) -> dict[str, bytes]:
    """Describe matrices, each given as the name of its first dimension and its rows in pieces."""
    documents = {}
    for name, (dimension, pieces) in arrays.items():
        shape = [sum(map(len, pieces)), pieces[0].shape[1]]
        grid = {"name": "regular", "configuration": {"chunk_shape": [max(1, it) for it in shape]}}
        documents[name] = _metadata(name, dimension, pieces[0].dtype.str)
        documents[name] = documents[name] | {"shape": shape, "chunk_grid": grid}
    # With all the metadata in one file, readers do not stumble on the completion record.
    consolidated = {"kind": "inline", "must_understand": False, "metadata": documents}
    group = {"zarr_format": 3, "node_type": "group", "consolidated_metadata": consolidated}
    files = {f"{name}/zarr.json": it for name, it in documents.items()} | {"zarr.json": group}
    return {name: json.dumps(it).encode() for name, it in files.items()}


@cache
def _metadata(name: str, dimension: str, dtype: str) -> dict[str, Any]:
    """Have Zarr describe an array of any shape, which takes it as long as an image takes us."""
    import zarr  # Slow to import, and reading does without it.

    files: dict[str, Any] = {}
    zarr.create_array(
        zarr.storage.MemoryStore(files),
        shape=(1, 1),
        dtype=dtype,
        compressors=None,  # Descriptors hardly compress, and trying costs as much as they do.
        dimension_names=(dimension, f"{name}_column"),
    )
    document: dict[str, Any] = json.loads(files["zarr.json"].to_bytes())
    return document
