"""From a path as the user spells it to an address, which any worker can open."""

import os
import posixpath
import re

from bowdist.errors import refuse_credentials

_URL = re.compile(r"(?P<protocol>[a-z][a-z0-9+]+)://(?P<location>.*)", re.DOTALL)


def protocol_of(path: str) -> str:
    return url["protocol"] if (url := _URL.match(path)) else "file"


def is_url(path: str) -> bool:
    return _URL.match(path) is not None


def is_web(path: str) -> bool:
    """Whether it is on a web server, which lists no folders and takes no writes."""
    return path.startswith(("http://", "https://"))


def address_of(path: str) -> str:
    """The one spelling of a place: a URL without `.`, `..` and `//`, or a real absolute path."""
    path = path.removeprefix("file://")
    if url := _URL.match(path):
        refuse_credentials(path)
        # What a web address means is up to its server.
        return (
            path if is_web(path) else f"{url['protocol']}://{posixpath.normpath(url['location'])}"
        )
    # Path.expanduser would raise an error for a name such as `~notes`.
    return os.path.realpath(os.path.expanduser(path))  # noqa: PTH111


def below(folder: str, key: str) -> str:
    """Join the two, even if the key of an object starts with a slash."""
    return f"{folder.removesuffix('/')}/{key}"


def reason_for(error: OSError) -> str:
    """Why a file could not be reached, in a few words and without its path."""
    if isinstance(error, FileNotFoundError):
        return "no such file or folder"
    if isinstance(error, PermissionError):
        return "no read permission"
    return error.strerror or str(error)
