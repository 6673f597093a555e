"""What is known of files' content, in Parquet partitions that never change and that runs share.

A row leads from a file's stamp to its `hash`, to the `content` hash that also covers its mask, to
whether it `has_frames` past the first, and to any `fault` of its own bytes. No row names a file.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import xxhash

from bowdist.arrays import Array
from bowdist.corpus.columns import parquet_bytes, read_parquet, to_arrow, to_numpy
from bowdist.corpus.lookup import is_among
from bowdist.corpus.table import ImageTable
from bowdist.storage.folder import Folder

FACTS = {"hash": np.uint64, "content": np.uint64, "has_frames": np.uint8}
KNOWN = ["stamp", "size", *FACTS, "fault"]


def write_stamps(folder: Folder, images: ImageTable) -> None:
    _write(folder, images.columns.select(KNOWN))


def read_stamps(folder: Folder, names: Sequence[str]) -> ImageTable | None:
    """Read the named partitions, leaving out any that is damaged."""
    tables = folder.ask_each(lambda name: _read(folder, name), names)
    sound = [ImageTable(it) for it in tables if it is not None]
    return ImageTable.concat(sound) if sound else None


def prune_stamps(folder: Folder, name: str, stamps: Array, dry_run: bool) -> float:
    """Keep only a partition's rows of the sorted `stamps`, and return their share."""
    if (table := _read(folder, name)) is None:
        return 0
    is_live = is_among(to_numpy(table["stamp"]), stamps)
    if is_live.any() and not is_live.all() and not dry_run:
        _write(folder, table.take(to_arrow(np.flatnonzero(is_live))))
    return float(is_live.mean())


def _write(folder: Folder, table: pa.Table) -> None:
    data = parquet_bytes(table)
    folder.write(_name_of(data), data)


def _read(folder: Folder, name: str) -> pa.Table | None:
    data = folder.read(name) or b""
    return read_parquet(data, KNOWN) if name == _name_of(data) else None


def _name_of(data: bytes | memoryview) -> str:
    return f"{xxhash.xxh3_128_hexdigest(data)}.parquet"
