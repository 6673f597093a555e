"""A folder on a disk or in an object store, in which files are only ever written whole."""

import json
import os
import posixpath
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO, Self

from bowdist.errors import DiskFullError, InputError
from bowdist.storage import files
from bowdist.storage.addresses import address_of, is_url, is_web
from bowdist.storage.backends import REQUESTS_AT_ONCE
from bowdist.storage.walking import walk


@dataclass(frozen=True)
class Folder:
    """`syncs` says whether writes wait until they would outlast a power cut."""

    address: str
    syncs: bool = field(default=True, compare=False)

    @classmethod
    def at(cls, path: str) -> Self:
        return cls(address_of(path))

    @property
    def name(self) -> str:
        return posixpath.basename(self.address)

    def __truediv__(self, name: str) -> Folder:
        return replace(self, address=self._path(name))

    def unsynced(self) -> Folder:
        """The same folder, for files that can be made again and are checked when read."""
        return replace(self, syncs=False)

    @property
    def is_remote(self) -> bool:
        return is_url(self.address)

    def ask_each[Key, Found](self, ask: Callable[[Key], Found], keys: Iterable[Key]) -> list[Found]:
        return list(self.ask_ahead(ask, keys))

    def ask_ahead[Key, Found](
        self, ask: Callable[[Key], Found], keys: Iterable[Key], ahead: int = REQUESTS_AT_ONCE
    ) -> Iterator[Found]:
        """Give the answers in order. An object store is asked at once for so many of them.

        Threads hide its latency, and would only slow a disk's answers.
        """
        if not self.is_remote:
            return map(ask, keys)
        pool = ThreadPoolExecutor(ahead)
        answers = pool.map(ask, keys, buffersize=ahead)

        def closing() -> Iterator[Found]:
            with pool:
                yield from answers

        return closing()

    def listing(self) -> list[files.Details]:
        """What the folder holds, which is nothing if it does not exist."""
        try:
            return files.list_folder(self.address)
        except FileNotFoundError:
            return []

    def names(self) -> list[str]:
        paths = (it["name"] for it in self.listing())
        names = (posixpath.basename(it) for it in paths if not it.endswith(files.PARTIAL))
        return sorted(filter(None, names))  # An object store may list the folder's own marker.

    def sizes(self) -> dict[str, int]:
        """Of the files at any depth, by their paths."""
        try:
            return {path: it["size"] for path, it in walk(self.address)}
        except FileNotFoundError:
            return {}

    def check_writable(self, given: str) -> None:
        """Refuse, by the name that the user gave it, a place where no folder can be filled."""
        if not given:
            raise InputError("a path to write to is empty")
        if is_web(self.address):
            raise InputError(f"cannot write to {given}: a web server takes no files")
        if self.is_remote:
            return
        path = Path(self.address)
        nearest = next(it for it in (path, *path.parents) if os.path.lexists(it))
        if not nearest.is_dir():
            raise InputError(f"cannot write to {given}: {nearest} is a file, not a folder")
        if not os.access(nearest, os.W_OK | os.X_OK):
            raise InputError(f"cannot write to {given}: no permission for {nearest}")

    def read(self, name: str, start: int = 0, stop: int | None = None) -> bytes | None:
        try:
            return files.read_bytes(self._path(name), start, stop)
        except FileNotFoundError, NotADirectoryError:
            return None

    def fill(self, name: str, buffer: memoryview, start: int = 0) -> bool:
        """Fill a buffer from a place in a file. False if the file is missing or too short."""
        try:
            return files.read_into(self._path(name), buffer, start) == len(buffer)
        except FileNotFoundError, NotADirectoryError:
            return False

    def write(self, name: str, *pieces: bytes | memoryview) -> None:
        files.write_bytes(self._path(name), *pieces, sync=self.syncs)

    @contextmanager
    def writing(self, name: str) -> Iterator[BinaryIO]:
        """Give a file to write bit by bit, which replaces `name` in one step at the end."""
        with TemporaryDirectory(prefix="bowdist-") as scratch:
            with (spool := Path(scratch, "spool")).open("wb") as file:
                yield file
            files.write_bytes(self._path(name), spool, sync=self.syncs)

    def remove(self, name: str) -> None:
        with suppress(FileNotFoundError):
            files.remove_file(self._path(name))

    def remove_all(self, paths: Collection[str]) -> None:
        """Remove files, and the folders that this empties. Records go first, as they came last."""
        with ThreadPoolExecutor() as pool:
            for is_record in (True, False):
                list(
                    pool.map(self.remove, (it for it in paths if it.endswith(".json") == is_record))
                )
        folders = {folder for path in paths for folder in Path(path).parents[:-1]}
        for folder in sorted(folders, reverse=True) if not self.is_remote else ():
            with suppress(OSError):  # It holds something else.
                Path(self.address, folder).rmdir()

    def read_json(self, name: str) -> dict[str, Any] | None:
        """The object in a file, or None if the file is missing or holds none."""
        try:
            content = json.loads(self.read(name) or b"")
        except ValueError:
            return None
        return content if isinstance(content, dict) else None

    def read_sound(self, name: str, remedy: str) -> dict[str, Any] | None:
        """As `read_json`, for a file that cannot be computed again: damage is an InputError."""
        if (content := self.read_json(name)) is None and self.read(name) is not None:
            raise InputError(f"{self._path(name)} is damaged: {remedy}")
        return content

    def write_json(self, name: str, content: dict[str, Any], *, even_if_full: bool = False) -> None:
        """`even_if_full` writes over the old file where the disk has no room for a second one."""
        try:
            self.write(name, json.dumps(content, indent=1, allow_nan=False).encode() + b"\n")
        except DiskFullError:
            terse = json.dumps(content, separators=(",", ":")).encode()
            if not even_if_full or len(terse) > (room := len(self.read(name) or b"")):
                raise
            files.overwrite(self._path(name), terse.ljust(room))

    def _path(self, name: str) -> str:
        return posixpath.join(self.address, name)
