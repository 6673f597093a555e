"""Completion records: JSON that is written after the data it describes, and vouches for itself."""

import json
from typing import Any

from bowdist.storage.folder import Folder
from bowdist.store.keys import digest

type Record = dict[str, Any]


def write_record(folder: Folder, name: str, record: Record) -> None:
    folder.write(name, json.dumps({**record, "digest": digest(record)}, allow_nan=False).encode())


def read_record(folder: Folder, name: str) -> Record | None:
    """Return the record, or None if it is missing or altered."""
    record = folder.read_json(name)
    return None if record is None or record.pop("digest", None) != digest(record) else record
