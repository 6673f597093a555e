"""Listing folders of any size, without holding an object for each of their files."""

import os
import re
from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path
from stat import S_ISREG
from typing import Any

from bowdist.storage.addresses import is_url, protocol_of
from bowdist.storage.backends import Backend, is_fault_of_the_file, request
from bowdist.storage.files import Details

_SYSTEM_FOLDERS = {"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information", "lost+found"}
PAGE = 1000  # objects in one answer of S3's


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name in _SYSTEM_FOLDERS


def walk_disk(root: str) -> Iterator[tuple[str, OSError | None]]:
    """Yield the path below `root` of each file that is not hidden, or of a folder and its fault.

    Links are followed, but no folder is entered twice, nor one that holds a folder already entered.
    """
    entered: set[Path] = set()
    waiting = deque([""])
    while waiting:
        prefix = waiting.popleft()
        if (folder := Path(root, prefix).resolve()) in entered:
            continue
        entered.update([folder, *folder.parents])
        try:
            folders, names = _scan(str(folder))
        except OSError as error:
            yield prefix, error
            continue
        yield from ((prefix + os.fsdecode(it[0]), None) for it in re.finditer(rb"[^/]+", names))
        for name, is_link in sorted(folders):
            # Links wait until last, so that a folder is found under its own name.
            (waiting.append if is_link else waiting.appendleft)(f"{prefix}{name}/")


def walk(address: str, after: str = "") -> Iterator[tuple[str, Details]]:
    """Yield every file below a folder, by its path from there. S3 may skip those up to `after`."""
    if protocol_of(address) not in ("s3", "s3a"):
        yield from _find(address).items()
        return
    more: dict[str, str] | None = {}
    while more is not None:
        page, more = _list_page(address, after, more)
        yield from page


def stat_all(addresses: Sequence[str]) -> list[Details | OSError]:
    """Return the details of local files or of their links' targets, or each one's own fault."""
    assert not any(map(is_url, addresses))
    return _stat_all(addresses[0], addresses) if addresses else []


@request
def _scan(_: Backend, folder: str) -> tuple[list[tuple[str, bool]], bytearray]:
    """Return the folders and whether each is a link, and the files' names joined by slashes."""
    folders, names = [], bytearray()
    with os.scandir(folder) as entries:
        for entry in entries:
            if is_hidden(entry.name):
                continue
            if Path(entry).is_dir() if entry.is_symlink() else entry.is_dir():
                folders.append((entry.name, entry.is_symlink()))
            else:
                names += os.fsencode(entry.name) + b"/"
    return folders, names


@request
def _stat_all(_: Backend, __: str, addresses: Sequence[str]) -> list[Details | OSError]:
    def details(address: str) -> Details | OSError:
        try:
            found = os.stat(address)  # noqa: PTH116 (a Path would triple the time)
        except OSError as error:
            if is_fault_of_the_file(error):
                return error
            raise
        # Renaming a file or setting its date changes the last of these, so no swap goes unseen.
        version = f"{found.st_ino} {found.st_mtime_ns} {found.st_ctime_ns}"
        kind = "file" if S_ISREG(found.st_mode) else "other"
        return {"type": kind, "size": found.st_size, "ETag": version}

    return list(map(details, addresses))


@request
def _find(backend: Backend, address: str) -> dict[str, Details]:
    prefix = backend.info(address)["name"].rstrip("/") + "/"
    found = backend.find(address, detail=True).items()
    return {name.removeprefix(prefix): it for name, it in found if not name.endswith("/")}


@request
def _list_page(
    backend: Backend, address: str, after: str, options: dict[str, Any]
) -> tuple[list[tuple[str, Details]], dict[str, str] | None]:
    """s3fs's own listings gather every page first."""
    bucket, key, _ = backend.split_path(address)
    prefix = f"{key.rstrip('/')}/" if key else ""
    options = {**backend.req_kw, **(options or ({"StartAfter": prefix + after} if after else {}))}
    page = backend.call_s3("list_objects_v2", Bucket=bucket, Prefix=prefix, **options)
    found = [
        (it["Key"].removeprefix(prefix), {"type": "file", "size": it["Size"], "ETag": it["ETag"]})
        for it in page.get("Contents", ())
        if not it["Key"].endswith("/")
    ]
    token = page.get("NextContinuationToken")
    return found, {"ContinuationToken": token} if token else None
