"""A folder on a disk or in an object store, in which files are only ever written whole."""

import json
import os
import posixpath
import uuid
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from bowdist.corpus.addresses import address_of, filesystem_of, is_url
from bowdist.errors import InputError

_PARTIAL = ".bowdist-partial"


@dataclass(frozen=True)
class Folder:
    address: str

    @classmethod
    def at(cls, path: str) -> Self:
        return cls(address_of(path))

    @property
    def name(self) -> str:
        return posixpath.basename(self.address)

    def __truediv__(self, name: str) -> "Folder":
        return Folder(self._path(name))

    def names(self) -> list[str]:
        """What the folder holds, which is nothing if it does not exist."""
        filesystem = filesystem_of(self.address)
        filesystem.invalidate_cache(self.address)
        try:
            paths = filesystem.ls(self.address, detail=False)
        except FileNotFoundError:
            return []
        return sorted(posixpath.basename(path) for path in paths if not path.endswith(_PARTIAL))

    def check_writable(self, given: str) -> None:
        """Refuse, by the name that the user gave it, a place where no folder can be filled."""
        if not given:
            raise InputError("a path to write to is empty")
        if is_url(self.address):
            return
        path = Path(self.address)
        nearest = next(it for it in (path, *path.parents) if os.path.lexists(it))
        if not nearest.is_dir():
            raise InputError(f"cannot write to {given}: {nearest} is a file, not a folder")
        if not os.access(nearest, os.W_OK | os.X_OK):
            raise InputError(f"cannot write to {given}: no permission for {nearest}")

    def read(self, name: str) -> bytes | None:
        try:
            data: bytes = filesystem_of(self.address).cat_file(self._path(name))
        except (FileNotFoundError, NotADirectoryError):
            return None
        return data

    def write(self, name: str, data: bytes | memoryview) -> None:
        """A reader sees the old file or the new one, never a part."""
        filesystem = filesystem_of(self.address)
        if is_url(self.address):
            filesystem.pipe_file(self._path(name), bytes(data))
            return
        path = Path(self.address, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(uuid.uuid4().hex + _PARTIAL)
        try:
            partial.write_bytes(data)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)

    def remove(self, name: str) -> None:
        with suppress(FileNotFoundError):
            filesystem_of(self.address).rm_file(self._path(name))

    def read_json(self, name: str) -> dict[str, Any] | None:
        """The object in a file, or None if the file is missing or holds none."""
        try:
            content = json.loads(self.read(name) or b"")
        except ValueError:
            return None
        return content if isinstance(content, dict) else None

    def write_json(self, name: str, content: dict[str, Any]) -> None:
        self.write(name, json.dumps(content, indent=1, allow_nan=False).encode() + b"\n")

    def _path(self, name: str) -> str:
        return posixpath.join(self.address, name)
