"""Arrays as a Zarr group that xarray opens, each in one uncompressed chunk.

Zarr writes the metadata. Such a chunk is just its rows' bytes, which go straight to and from the
folder: Zarr's own pipeline copies them several times, at more cost than computing descriptors. It
would also empty a folder before writing, under any other run that is computing the same shard.
"""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from bowdist.arrays import Array
from bowdist.storage.folder import Folder


def chunk_of(name: str) -> str:
    """Return the file that holds a matrix."""
    return f"{name}/c/0/0"


def write_group(folder: Folder, arrays: Mapping[str, tuple[str, Sequence[Array]]]) -> None:
    """Write matrices, each given as the name of its first dimension and its rows in pieces."""
    import zarr  # Slow to import, and reading does without it.

    metadata: dict[str, Any] = {}
    group = zarr.create_group(zarr.storage.MemoryStore(metadata))
    for name, (dimension, pieces) in arrays.items():
        shape = sum(map(len, pieces)), pieces[0].shape[1]
        group.create_array(
            name,
            shape=shape,
            dtype=pieces[0].dtype,
            chunks=tuple(max(1, side) for side in shape),
            compressors=None,  # Descriptors hardly compress, and trying costs as much as they do.
            dimension_names=(dimension, f"{name}_column"),
        )
        folder.write(chunk_of(name), *(it.ravel().view(np.uint8).data for it in pieces))
    # With all the metadata in one file, readers do not stumble on the completion record.
    # Zarr's own function for this warns, and no warning can be silenced in one thread alone.
    documents = {key: json.loads(it.to_bytes()) for key, it in metadata.items()}
    documents["zarr.json"]["consolidated_metadata"] = {
        "kind": "inline",
        "must_understand": False,
        "metadata": {name: documents[f"{name}/zarr.json"] for name in arrays},
    }
    for key, document in documents.items():
        folder.write(key, json.dumps(document).encode())
