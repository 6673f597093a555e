"""From a path as the user spells it to one that any worker can open."""

import os
import posixpath
import re

import fsspec

from bowdist.errors import InputError, refuse_credentials

_URL = re.compile(r"(?P<protocol>[a-z][a-z0-9+]+)://(?P<location>.*)", re.DOTALL)
# Otherwise s3fs asks for the size of every object before it reads it.
_OPTIONS = {"s3": {"max_concurrency": 1}}
_DISK = fsspec.filesystem("file")


def is_url(path: str) -> bool:
    return _URL.match(path) is not None


def address_of(path: str) -> str:
    """The one spelling of a place: a URL without `.` and `..`, or a real absolute path."""
    path = path.removeprefix("file://")
    if url := _URL.match(path):
        refuse_credentials(path)
        return f"{url['protocol']}://{posixpath.normpath(url['location'])}"
    # Path.expanduser would raise an error for a name such as `~notes`.
    return os.path.realpath(os.path.expanduser(path))  # noqa: PTH111


def filesystem_of(address: str) -> fsspec.AbstractFileSystem:
    # fsspec's own `open` and `url_to_fs` would take `*`, `[` and `::` in a name for syntax.
    if (url := _URL.match(address)) is None:
        return _DISK
    protocol = url["protocol"]
    try:
        return fsspec.filesystem(protocol, use_listings_cache=False, **_OPTIONS.get(protocol, {}))
    except (ImportError, ValueError) as error:
        raise InputError(f"cannot open {address}: {error}") from error


def reason_for(error: OSError) -> str:
    """Why a file could not be reached, in a few words and without its path."""
    if isinstance(error, FileNotFoundError):
        return "no such file or folder"
    if isinstance(error, PermissionError):
        return "no read permission"
    return error.strerror or str(error)
