"""Reading, writing and listing files by their addresses, alike on every kind of storage."""

import errno
import io
import os
import shutil
import uuid
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any, BinaryIO

from bowdist.storage.addresses import address_of, is_url, is_web
from bowdist.storage.backends import Backend, request

type Details = dict[str, Any]

PARTIAL = ".bowdist-partial"


@request
def read_bytes(backend: Backend, address: str, start: int = 0, stop: int | None = None) -> bytes:
    """Read a file, or the slice of it from `start` to `stop`."""
    return _read(backend, address, start, stop)


def _read(backend: Backend, address: str, start: int, stop: int | None) -> bytes:
    data: bytes
    if is_web(address) or (start, stop) == (0, None):  # A web server may ignore a range.
        data = backend.cat_file(address)
        return data[start:stop]
    try:
        data = backend.cat_file(address, start=start, end=stop)
    except OSError as error:
        # S3 refuses a range that starts past the end.
        if error.errno != errno.EINVAL or start < backend.size(address):
            raise
        return b""
    return data


@request
def read_into(backend: Backend, address: str, buffer: memoryview, start: int = 0) -> int:
    """Fill a buffer from a place in a file, and return the number of bytes read."""
    if is_url(address):
        return io.BytesIO(_read(backend, address, start, start + len(buffer))).readinto(buffer)
    with open(address, "rb") as file:  # noqa: PTH123 (A search makes hundreds, and a Path is slow.)
        file.seek(start)
        return file.readinto(buffer)


@request
def open_file(backend: Backend, address: str) -> BinaryIO:
    """Open a file for a reader that seeks in it."""
    file: BinaryIO = backend.open(address)
    return file


@request
def write_bytes(
    backend: Backend, address: str, *pieces: bytes | memoryview | Path, sync: bool = True
) -> None:
    """Replace a file in one step. With `sync`, a power cut too leaves the old one or the new.

    A single piece may be a local file to copy, for content that is too large to hold.
    """
    source = next((it for it in pieces if isinstance(it, Path)), None)
    data = [it for it in pieces if not isinstance(it, Path)]
    if is_web(address):
        raise PermissionError(errno.EROFS, "a web server takes no files")
    if is_url(address):
        backend.put_file(str(source), address) if source else backend.pipe_file(
            address, b"".join(data)
        )
        return
    path = Path(address)
    changed = [path.parent, *(it.parent for it in path.parents if not it.exists())] if sync else []
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(uuid.uuid4().hex + PARTIAL)
    try:
        with partial.open("wb") as file:
            file.writelines(data)
            if source:
                with source.open("rb") as original:
                    shutil.copyfileobj(original, file)
            if sync:
                file.flush()
                os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    for folder in changed:
        _sync_folder(folder)


@request
def overwrite(_: Backend, address: str, data: bytes) -> None:
    """Write over the start of a local file, which needs no free space but is not atomic."""
    with Path(address).open("r+b") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


@request
def inspect(backend: Backend, address: str) -> Details:
    return dict(backend.info(address))


@request
def list_folder(backend: Backend, address: str) -> list[Details]:
    return [] if is_web(address) else list(backend.ls(address, detail=True))


@request
def remove_file(backend: Backend, address: str) -> None:
    backend.rm_file(address)


def exists(address: str) -> bool:
    try:
        inspect(address)
    except FileNotFoundError, NotADirectoryError:
        return False
    return True


def locate(path: str) -> str:
    """The address of an input. In an object store, `//` may be part of a key, or just a slip."""
    address, literal = address_of(path), path.rstrip("/")
    is_doubtful = is_url(address) and not is_web(address) and literal.count("//") > 1
    return literal if is_doubtful and exists(literal) else address


def modified(details: Details) -> float | None:
    """When a file was written, in seconds by the clock of the storage, if that tells."""
    fields = "mtime", "LastModified", "last_modified", "created"
    when = next((details[it] for it in fields if it in details), None)
    return when.timestamp() if isinstance(when, datetime) else when


def _sync_folder(folder: Path) -> None:
    with suppress(OSError):  # Windows and some network file systems cannot.
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
