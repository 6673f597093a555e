"""Making one request of a disk or a store, and trying it again after a fault that may pass.

What the file itself is to blame for, such as being absent, stays an OSError. Any other fault ends
as a StorageError, which no caller mistakes for a bad image, a missing result or a wrong call.
"""

import errno
import math
import os
import time
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from http import HTTPStatus
from pathlib import Path
from typing import Any, Concatenate

import fsspec
from tenacity import (
    Retrying,
    retry_if_exception_type,
    stop_after_attempt,
    stop_before_delay,
    wait_exponential,
)

from bowdist.errors import BowdistError, DiskFullError, InputError, PassingStorageError
from bowdist.storage.addresses import is_url, is_web, protocol_of

type Backend = fsspec.AbstractFileSystem

REQUESTS_AT_ONCE = 32  # of one job, such as reading a task's files

_DISK = fsspec.filesystem("file")
_SILENT_SECONDS = 15
_RETRYING = Retrying(
    retry=retry_if_exception_type(PassingStorageError),
    wait=wait_exponential(multiplier=0.2),
    stop=stop_after_attempt(7) | stop_before_delay(30),
    reraise=True,
)
# Stores whose last request failed for good, and when. Tidying up after that must not wait again.
_GIVEN_UP: dict[str, float] = {}
_SECONDS_OF_DOUBT = 5
_FAULTS_OF_THE_FILE = FileNotFoundError, NotADirectoryError, IsADirectoryError, PermissionError
_CODES_OF_THE_FILE = errno.ELOOP, errno.ENAMETOOLONG, errno.EROFS
_CODES_OF_STATUSES = {
    HTTPStatus.UNAUTHORIZED: errno.EACCES,
    HTTPStatus.FORBIDDEN: errno.EACCES,
    HTTPStatus.NOT_FOUND: errno.ENOENT,
    HTTPStatus.GONE: errno.ENOENT,
}


def request[**Arguments, Result](
    ask: Callable[Concatenate[Backend, str, Arguments], Result],
) -> Callable[Concatenate[str, Arguments], Result]:
    """Turn a function of a file system and an address into a patient one of the address."""

    @wraps(ask)
    def patiently(address: str, /, *arguments: Arguments.args, **more: Arguments.kwargs) -> Result:
        def attempt() -> Result:
            try:
                return _send(lambda backend: ask(backend, address, *arguments, **more), address)
            except BowdistError, MemoryError:
                raise
            except Exception as error:  # Each store's client has errors of its own.
                raise _classify(error, address) from None

        store = "/".join(address.split("/")[:3]) if is_url(address) else ""
        if not store:  # Getting ready to retry takes longer than a disk's answer.
            with suppress(PassingStorageError):
                return attempt()
        is_down = time.monotonic() < _GIVEN_UP.get(store, -math.inf) + _SECONDS_OF_DOUBT
        try:
            return attempt() if is_down else _RETRYING(attempt)
        except PassingStorageError:
            if store and not is_down:
                _GIVEN_UP[store] = time.monotonic()
            raise

    return patiently


def is_fault_of_the_file(error: OSError) -> bool:
    return isinstance(error, _FAULTS_OF_THE_FILE) or error.errno in _CODES_OF_THE_FILE


def _send[Result](ask: Callable[[Backend], Result], address: str) -> Result:
    if not is_url(address):
        try:
            return ask(_DISK)
        except FileNotFoundError:
            if not _appears(Path(address)):
                raise
            return ask(_DISK)
    if protocol_of(address) not in ("s3", "s3a"):
        return ask(_open_web() if is_web(address) else _open(address))

    from botocore.exceptions import NoCredentialsError

    try:
        return ask(_open_s3(address))
    except NoCredentialsError:  # The bucket may be public.
        return ask(_open_s3(address, anon=True))


def _appears(path: Path) -> bool:
    """Whether a missing file is there after all.

    NFS remembers for a minute that a name did not exist, even if another machine has made it
    since. Opening the folder that should hold the name makes it ask the server again.
    """
    if os.path.lexists(path):
        return True
    if path.parent == path or not _appears(path.parent):
        return False
    with suppress(OSError), os.scandir(str(path.parent)):
        pass
    return os.path.lexists(path)


def _open(address: str, **options: Any) -> Backend:
    # fsspec's own `open` and `url_to_fs` would take `*`, `[` and `::` in a name for syntax.
    try:
        return fsspec.filesystem(protocol_of(address), use_listings_cache=False, **options)
    except (ImportError, ValueError) as error:
        raise InputError(f"cannot open {address}: {error}") from error


def _open_s3(address: str, **options: Any) -> Backend:
    # The retries of s3fs and of botocore would multiply ours, and an outage would take minutes.
    config = fsspec.config.conf.get("s3", {}).get("config_kwargs", {})
    connections = 2 * REQUESTS_AT_ONCE
    config = {"retries": {"total_max_attempts": 1}, "max_pool_connections": connections, **config}
    # With more concurrency, s3fs asks for the size of every object before it reads it.
    backend = _open(address, max_concurrency=1, config_kwargs=config, **options)
    backend.retries = 1
    return backend


def _open_web() -> Backend:
    from aiohttp import ClientTimeout

    timeout = ClientTimeout(sock_connect=_SILENT_SECONDS, sock_read=_SILENT_SECONDS)
    return fsspec.filesystem("http", client_kwargs={"timeout": timeout, "trust_env": True})


def _classify(error: BaseException, address: str) -> Exception:
    if is_web(address):
        if isinstance(error, FileNotFoundError):  # fsspec says so of any failure.
            error = error.__cause__ or error
        if code := _CODES_OF_STATUSES.get(getattr(error, "status", HTTPStatus.OK)):
            error = OSError(code, os.strerror(code))
    if isinstance(error, OSError):
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            return DiskFullError(
                f"the disk is full at {address}: make room, and the same command resumes"
            )
        if is_fault_of_the_file(error):
            return type(error)(error.errno, error.strerror or str(error), address)
    return PassingStorageError(f"the storage failed at {address}: {str(error) or repr(error)}")
