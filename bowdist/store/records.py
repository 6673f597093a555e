"""Completion records: JSON, written last, that vouches for itself and for the arrays beside it."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from bowdist.arrays import Array
from bowdist.errors import DamagedDataError
from bowdist.storage.folder import Folder
from bowdist.store.fingerprints import checksum, digest

Record = dict[str, Any]


def write_record(folder: Folder, name: str, arrays: Mapping[str, Array], **content: Any) -> None:
    record = {**content, "arrays": {key: checksum(array) for key, array in arrays.items()}}
    folder.write_json(name, {**record, "digest": digest(record)})


def read_record(folder: Folder, name: str) -> Record | None:
    """The record, or None if it is missing or altered."""
    record = folder.read_json(name)
    if record is None or record.pop("digest", None) != digest(record):
        return None
    return record


def read_checked(record: Record, name: str, read: Callable[[str], Array]) -> Array:
    """Read one of a record's arrays. A fault of the storage itself is not taken for damage."""
    # The error is not chained to these, some of which cannot be sent back from a worker.
    with suppress(FileNotFoundError, EOFError, KeyError, TypeError, ValueError, RuntimeError):
        array = read(name)
        if checksum(array) == record["arrays"][name]:
            return array
    raise DamagedDataError(f"the array {name} is missing, or does not match its checksum")
