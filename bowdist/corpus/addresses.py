"""From a path as the user spells it to one that any worker can open."""

import os
import posixpath
import re

import fsspec

from bowdist.errors import InputError

_URL = re.compile(r"(?P<protocol>[a-z][a-z0-9+]+)://(?P<location>.*)", re.DOTALL)


def is_url(path: str) -> bool:
    return _URL.match(path) is not None


def address_of(path: str) -> str:
    """The one spelling of a place: a URL without `.` and `..`, or a real absolute path."""
    path = path.removeprefix("file://")
    if url := _URL.match(path):
        return f"{url['protocol']}://{posixpath.normpath(url['location'])}"
    return os.path.realpath(path)


def filesystem_of(address: str) -> fsspec.AbstractFileSystem:
    # fsspec's own `open` and `url_to_fs` would take `*`, `[` and `::` in a name for syntax.
    url = _URL.match(address)
    try:
        return fsspec.filesystem(url["protocol"] if url else "file")
    except (ImportError, ValueError) as error:
        raise InputError(f"cannot open {address}: {error}") from error


def reason_for(error: OSError) -> str:
    """Why a file could not be reached, in a few words and without its path."""
    if isinstance(error, FileNotFoundError):
        return "no such file or folder"
    if isinstance(error, PermissionError):
        return "no read permission"
    return error.strerror or str(error)
