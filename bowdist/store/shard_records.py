"""A shard's completion record: its images, where each one's rows are, and their checksums."""

from collections.abc import Mapping
from contextlib import suppress
from threading import Lock
from typing import Any, NamedTuple, Self

import numpy as np
import xxhash
from cachetools import LRUCache, cached

from bowdist.arrays import Array, Integers
from bowdist.errors import DamagedDataError
from bowdist.storage.folder import Folder
from bowdist.store.records import read_record, write_record

FORMAT = 2
RECORD = "record.json"

# The last that were written to or read from an object store, where each would cost a request.
_RECORDS, _LOCK = LRUCache[Folder, "ShardRecord"](256), Lock()


class Layout(NamedTuple):
    """One array of a shard, with a checksum of each image's rows."""

    version: int
    dimension: str
    dtype: str
    width: int
    checksums: Integers

    @property
    def row_bytes(self) -> int:
        return self.width * np.dtype(self.dtype).itemsize


class ShardRecord(NamedTuple):
    """What a shard holds.

    Attributes:
        contents: Its images' content hashes.
        stops: For each dimension in which an image has any number of rows, their sums from 0.
        is_zarr: Whether its arrays have Zarr's metadata.
    """

    contents: Integers
    stops: Mapping[str, Integers]
    arrays: Mapping[str, Layout]
    is_zarr: bool

    @classmethod
    def read(cls, shard: Folder) -> Self:
        record = read_record(shard, RECORD) or {}
        if (record.get("format"), record.get("name")) != (FORMAT, shard.name):
            raise DamagedDataError(f"{shard.address} has no completion record")
        arrays = {
            name: Layout(**it | {"checksums": _from_hex(it["checksums"], "<u8")})
            for name, it in record["arrays"].items()
        }
        stops = {name: _from_hex(it, "<i8") for name, it in record["stops"].items()}
        return cls(_from_hex(record["contents"], "<u8"), stops, arrays, record["is_zarr"])

    def write(self, shard: Folder) -> None:
        record = {
            "format": FORMAT,
            "name": shard.name,
            "is_zarr": self.is_zarr,
            "contents": _as_hex(self.contents, "<u8"),
            "stops": {name: _as_hex(it, "<i8") for name, it in self.stops.items()},
            "arrays": {
                name: it._asdict() | {"checksums": _as_hex(it.checksums, "<u8")}
                for name, it in self.arrays.items()
            },
        }
        write_record(shard, RECORD, record)
        if shard.is_remote:
            with _LOCK:
                _RECORDS[shard] = self

    def size_of(self, array: str) -> int:
        """Count an array's bytes."""
        _, stops = self.spans(array, np.array([len(self.contents) - 1]))
        return int(stops[0]) * self.arrays[array].row_bytes

    def spans(self, array: str, images: Integers) -> tuple[Integers, Integers]:
        """Return where some of its images' rows start and stop in an array."""
        stops = self.stops.get(self.arrays[array].dimension)
        return (images, images + 1) if stops is None else (stops[images], stops[images + 1])


def recall(shard: Folder) -> ShardRecord:
    """Return the record of a shard that is known to be complete."""
    return _remembered(shard) if shard.is_remote else ShardRecord.read(shard)


def row_checksum(rows: Array) -> int:
    return xxhash.xxh3_64_intdigest(rows.ravel().view(np.uint8).data)


def withdraw(shard: Folder, subject: str) -> DamagedDataError:
    """Remove a damaged shard's record, so that it is computed again, and return the error."""
    _remembered.cache_clear()
    with suppress(OSError):  # A reader may have no right to.
        shard.remove(RECORD)
    fault = "is missing, or does not match its checksum"
    return DamagedDataError(f"{shard.address} is damaged: {subject} {fault}")


_remembered = cached(_RECORDS, key=lambda shard: shard, lock=_LOCK)(ShardRecord.read)


def _as_hex(numbers: Integers, dtype: str) -> str:
    """JSON's own lists of numbers are slow to read."""
    return numbers.astype(dtype).tobytes().hex()


def _from_hex(text: Any, dtype: str) -> Integers:
    return np.frombuffer(bytes.fromhex(text), dtype)
