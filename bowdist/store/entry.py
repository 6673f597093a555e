"""One result in the cache: a Zarr group with a completion record, named by its fingerprint."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from typing_extensions import TypeForm

from bowdist.arrays import Array
from bowdist.errors import DamagedDataError
from bowdist.storage.folder import Folder
from bowdist.store.chunks import Layout, read_array, read_first_chunk, write_group
from bowdist.store.fingerprints import digest, mark_of
from bowdist.store.packing import pack, unpack
from bowdist.store.records import Record, read_checked, read_record, write_record

FORMAT = 1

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

    def opened(self) -> Entry | None:
        """With its record read once for all that follows, or None if it is not complete."""
        return Entry(self.folder, record) if (record := self.record()) else None

    def is_complete(self) -> bool:
        return self.record() is not None

    def write(self, arrays: Mapping[str, Array], **facts: Any) -> None:
        layouts = write_group(self.folder, arrays) if arrays else {}
        names = {"format": FORMAT, "fingerprint": self.fingerprint}
        write_record(self.folder, _RECORD, arrays, layouts=layouts, **names, **facts)

    def read(self, name: str) -> Array:
        """Read an array. Damage withdraws the record, so that the entry is computed again."""
        try:
            record = self._existing_record()
            return read_checked(
                record, name, lambda it: read_array(self.folder, it, Layout(*record["layouts"][it]))
            )
        except DamagedDataError as error:
            raise self._withdraw(str(error)) from error

    def read_row(self, name: str, row: int, size: int, mark: int) -> bytes:
        """Of a matrix that fits one chunk, by the row's size in bytes and its `mark_of`."""
        data = read_first_chunk(self.folder, name, row * size, (row + 1) * size)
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

    def load[Value](self, kind: TypeForm[Value], item: int | None = None) -> Value:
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
