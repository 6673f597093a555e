"""Single files that go where the user says, but never over one of their own."""

import posixpath
import re
from pathlib import Path

from bowdist.errors import InputError
from bowdist.storage.folder import Folder

_HEADER_BYTES = 2**20


def check_output(path: str, suffix: str, header: re.Pattern[bytes]) -> None:
    """A file that is there already must begin with the `header` of bowdist's own."""
    # `--out *.jpg` would otherwise name a photograph.
    if not path.lower().endswith(suffix) or Path(path).is_dir():
        raise InputError(f"the output must name a {suffix} file, not {path}")
    folder, name = posixpath.split(path)
    Folder.at(folder).check_writable(path)
    start = Folder.at(folder).read(name, 0, _HEADER_BYTES)
    if start and not header.match(start):
        raise InputError(f"{path} is a file that this command did not make: choose another name")


def write_output(path: str, data: bytes) -> None:
    folder, name = posixpath.split(path)
    Folder.at(folder).write(name, data)
