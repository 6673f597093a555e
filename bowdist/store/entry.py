"""One result in the cache: a Zarr group with a completion record, named by its fingerprint."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from typing_extensions import TypeForm

from bowdist.arrays import Array
from bowdist.errors import DamagedDataError
from bowdist.store.fingerprints import digest, mark_of
from bowdist.store.folder import Folder
from bowdist.store.packing import Value, pack, unpack
from bowdist.store.records import Record, read_checked, read_record, write_record

FORMAT = 1
CHUNK_BYTES = 8 * 2**20

_RECORD = "record.json"


@dataclass(frozen=True)
class Entry:
    folder: Folder
    _known: Record | None = field(default=None, compare=False)

    @property
    def fingerprint(self) -> str:
        return self.folder.name

    @property
    def content(self) -> str:
        """A name for the saved value, however it came about."""
        record = self._existing_record()
        return digest([record["value"], record["arrays"]])

    def record(self) -> Record | None:
        """None until the entry is complete."""
        record = read_record(self.folder, _RECORD)
        fits = record and (record["format"], record["fingerprint"]) == (FORMAT, self.fingerprint)
        return record if fits else None

    def opened(self) -> "Entry | None":
        """With its record read once for all that follows, or None if it is not complete."""
        return Entry(self.folder, record) if (record := self.record()) else None

    def is_complete(self) -> bool:
        return self.record() is not None

    def write(self, arrays: Mapping[str, Array], **facts: Any) -> None:
        if arrays:
            self._write_arrays(arrays)
        write_record(
            self.folder, _RECORD, arrays, format=FORMAT, fingerprint=self.fingerprint, **facts
        )

    def read(self, name: str) -> Array:
        """Read an array. Damage withdraws the record, so that the entry is computed again."""
        try:
            return read_checked(self._existing_record(), name, self._read_array)
        except DamagedDataError as error:
            raise self._withdraw(str(error)) from error

    def read_row(self, name: str, row: int, size: int, mark: int) -> bytes:
        """Of a matrix that fits one chunk, by the row's size in bytes and its `mark_of`."""
        data = self.folder.read(f"{name}/c/0/0", row * size, (row + 1) * size) or b""
        if mark_of(data) != mark:
            raise self._withdraw(f"a row of {name} is missing, or does not match its checksum")
        return data

    def verify(self) -> bool:
        """Whether every array is sound. A damaged entry is then no longer complete."""
        try:
            for name in self.fact("arrays"):
                self.read(name)
        except DamagedDataError:
            return False
        return True

    def save(self, value: Any, **facts: Any) -> None:
        content, arrays = pack(value)
        self.write(arrays, value=content, **facts)

    def load(self, kind: TypeForm[Value], item: int | None = None) -> Value:
        """The saved value, or one item of it if it is a list."""
        content = self.fact("value")
        return unpack(kind, content if item is None else content[item], self.read)

    def fact(self, name: str) -> Any:
        return self._existing_record()[name]

    def _withdraw(self, fault: str) -> DamagedDataError:
        self.folder.remove(_RECORD)
        return DamagedDataError(f"{self.folder.address} is damaged: {fault}")

    def _existing_record(self) -> Record:
        if (record := self._known or self.record()) is None:
            raise DamagedDataError(f"{self.folder.address} has lost its completion record")
        return record

    def _write_arrays(self, arrays: Mapping[str, Array]) -> None:
        import zarr  # Slow to import, and a run with nothing to do reads only records.

        # Zarr would first empty the folder, under any other run that is computing the same entry.
        # Both write the same bytes, so replacing whole files harms neither.
        files: dict[str, Any] = {}
        group = zarr.create_group(zarr.storage.MemoryStore(files))
        for name, array in arrays.items():
            rows = math.ceil(len(array) / max(1, math.ceil(array.nbytes / CHUNK_BYTES)))
            # Descriptors hardly compress, and compressing them costs as much as computing them.
            stored = group.create_array(
                name,
                shape=array.shape,
                dtype=array.dtype,
                chunks=tuple(max(1, side) for side in (rows, *array.shape[1:])),
                compressors=None,
                config={"write_empty_chunks": True},
            )
            stored[...] = array
            while files:
                key, content = files.popitem()
                self.folder.write(key, content.as_numpy_array().data)

    def _read_array(self, name: str) -> Array:
        import zarr

        store = zarr.storage.MemoryStore(_Files(self.folder), read_only=True)
        return np.asarray(zarr.open_array(store, path=name, mode="r", zarr_format=3)[...])


class _Files(dict[str, Any]):
    """Lets Zarr read through a Folder, which tells a passing fault from a missing chunk."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder

    def __missing__(self, key: str) -> Any:
        from zarr.buffer import cpu

        if (data := self._folder.read(key)) is None:
            raise KeyError(key)
        return cpu.Buffer.from_bytes(data)
