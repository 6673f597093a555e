"""Every request to a disk or an object store, tried again after a fault that may pass.

What the file itself is to blame for, such as being absent, stays an OSError. Any other fault ends
as a StorageError, which no caller mistakes for a bad image or a missing result.
"""

import errno
import io
import uuid
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any, Concatenate

from tenacity import (
    Retrying,
    retry_if_exception_type,
    stop_after_attempt,
    stop_after_delay,
    wait_exponential,
)

from bowdist.corpus.addresses import filesystem_of, is_url
from bowdist.errors import BowdistError, PassingStorageError, StorageError

type Details = dict[str, Any]

PARTIAL = ".bowdist-partial"

_RETRYING = Retrying(
    retry=retry_if_exception_type(PassingStorageError),
    wait=wait_exponential(multiplier=0.2),
    stop=stop_after_attempt(7) | stop_after_delay(60),
    reraise=True,
)
_FAULTS_OF_THE_FILE = FileNotFoundError, NotADirectoryError, IsADirectoryError, PermissionError
_CODES_OF_THE_FILE = errno.ELOOP, errno.ENAMETOOLONG, errno.EROFS


def _patient[**Arguments, Result](
    request: Callable[Concatenate[str, Arguments], Result],
) -> Callable[Concatenate[str, Arguments], Result]:
    @wraps(request)
    def ask(address: str, /, *arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        def attempt() -> Result:
            try:
                return request(address, *arguments, **options)
            except BowdistError, MemoryError:
                raise
            except Exception as error:  # Each store's client has errors of its own.
                raise _classify(error, address) from None

        return _RETRYING(attempt)

    return ask


def _classify(error: Exception, address: str) -> Exception:
    if isinstance(error, OSError):
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            return StorageError(
                f"the disk is full at {address}: make room, and the same command resumes"
            )
        if isinstance(error, _FAULTS_OF_THE_FILE) or error.errno in _CODES_OF_THE_FILE:
            return type(error)(error.errno, error.strerror or str(error), address)
    return PassingStorageError(f"the storage failed at {address}: {error or repr(error)}")


@_patient
def read_bytes(address: str, start: int | None = None, stop: int | None = None) -> bytes:
    """Characters such as `*` and `::` in a name mean nothing special."""
    data: bytes = filesystem_of(address).cat_file(address, start, stop)
    return data


@_patient
def read_into(address: str, buffer: memoryview) -> int:
    """Fill a buffer of bytes from the start of a file. Returns how many there were."""
    if is_url(address):
        return io.BytesIO(filesystem_of(address).cat_file(address)).readinto(buffer)
    with Path(address).open("rb") as file:
        return file.readinto(buffer)


@_patient
def write_bytes(address: str, *pieces: bytes | memoryview) -> None:
    """A reader sees the old file or the new one, never a part."""
    if is_url(address):
        filesystem_of(address).pipe_file(address, b"".join(pieces))
        return
    path = Path(address)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(uuid.uuid4().hex + PARTIAL)
    try:
        with partial.open("wb") as file:
            file.writelines(pieces)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@_patient
def inspect(address: str) -> Details:
    return dict(filesystem_of(address).info(address))


@_patient
def list_folder(address: str) -> list[Details]:
    return list(filesystem_of(address).ls(address, detail=True))


@_patient
def list_below(address: str) -> dict[str, Details]:
    """The files at any depth, by their paths below the folder."""
    filesystem = filesystem_of(address)
    prefix = filesystem.info(address)["name"].rstrip("/") + "/"
    found = filesystem.find(address, detail=True).items()
    return {name.removeprefix(prefix): it for name, it in found if not name.endswith("/")}


@_patient
def remove_file(address: str) -> None:
    filesystem_of(address).rm_file(address)


def exists(address: str) -> bool:
    try:
        inspect(address)
    except FileNotFoundError, NotADirectoryError:
        return False
    return True
