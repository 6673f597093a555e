"""Finding image files, and inspecting them for their size and stamp.

Names are found one after another. Inspecting asks the storage about each file, so it takes a batch
at a time, which may be on a worker.
"""

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime
from functools import lru_cache, partial
from itertools import islice

import xxhash

from bowdist.corpus.images import FOREIGN, ImageFile
from bowdist.corpus.names import ARCHIVE, FOREIGN_SUFFIXES, IMAGE_SUFFIXES, NOTE_SUFFIXES
from bowdist.storage.addresses import address_of, below, is_url, is_web, reason_for
from bowdist.storage.backends import REQUESTS_AT_ONCE
from bowdist.storage.files import Details, inspect, locate, read_bytes
from bowdist.storage.walking import PAGE, is_hidden, stat_all, walk, walk_disk

PACKED = "an archive"
SIGNATURE_LENGTH = 12

# TIFF is left out because the raw files of most cameras begin as it does.
_IMAGE_SIGNATURE = re.compile(
    rb"\xff\xd8\xff|\x89PNG|GIF8[79]a|RIFF....WEBP|BM....\0{4}|....ftyp(avif|hei[cx]|mif1)"
    rb"|\0\0\0\x0cjP  |\xff\x4f\xff\x51",
    re.DOTALL,
)
_NOT_A_FILE = "not a file"
# The names under which file systems tell a file's version, the most telling first.
_VERSION_FIELDS = ("ETag", "etag", "mtime", "LastModified", "Last-Modified", "created")


def is_folder(path: str) -> bool:
    """Whether the path is a folder. Raises OSError if nothing can be reached there."""
    return bool(inspect(locate(path))["type"] == "directory")


def files_below(folder: str) -> Iterator[ImageFile]:
    """Yield every file at any depth that may be an image, in no order."""
    root = locate(folder)
    for key, details in walk(root) if is_url(root) else walk_disk(root):
        if is_wanted(key):
            file = ImageFile(below(folder, key), below(root, key), key)
            yield file if details is None else _with_details(file, details)


def is_wanted(key: str) -> bool:
    return not key.lower().endswith(NOTE_SUFFIXES) and not any(map(is_hidden, key.split("/")))


def namer() -> Callable[[str, str], ImageFile]:
    """Make a function from a path and a key to a file, which resolves each folder only once."""
    resolve = lru_cache(4096)(address_of)

    def name_file(path: str, key: str) -> ImageFile:
        folder, name = posixpath.split(path)
        # What `//` means in a URL is for inspection to find out.
        is_doubtful = is_web(path) or (is_url(path) and path.count("//") > 1)
        return ImageFile(path, path if is_doubtful else below(resolve(folder), name), key)

    return name_file


def inspect_named(files: Iterable[ImageFile]) -> list[ImageFile]:
    """Give each file its size and stamp, or its fault, whatever its suffix."""
    inspected = list(files)
    on_disk, by_folder, alone = [], defaultdict(list), []
    for row, file in enumerate(inspected):
        if file.stamp:
            continue
        if not is_url(file.address):
            on_disk.append(row)
        elif is_web(file.address) or file.address.count("//") > 1:
            alone.append(row)
        else:
            by_folder[posixpath.dirname(file.address)].append(row)
    for row, details in zip(
        on_disk, stat_all([inspected[it].address for it in on_disk]), strict=True
    ):
        inspected[row] = _with_details(inspected[row], details)
    for folder, rows in by_folder.items():
        listed = _list_some(folder, {posixpath.basename(inspected[it].address) for it in rows})
        for row in rows:
            if found := listed.get(posixpath.basename(inspected[row].address)):
                inspected[row] = _with_details(inspected[row], found)
            else:
                alone.append(row)
    with ThreadPoolExecutor(REQUESTS_AT_ONCE) as pool:
        for row, file in zip(
            alone, pool.map(_ask_alone, [inspected[it] for it in alone]), strict=True
        ):
            inspected[row] = file
    return inspected


def inspect_found(files: Iterable[ImageFile]) -> list[ImageFile]:
    """Inspect what `files_below` found, and keep only the images and the archives."""
    inspected = inspect_named(files)
    starts = (partial(read_bytes, it.address, 0, SIGNATURE_LENGTH) for it in inspected)
    return list(filter(None, map(sort_out, inspected, starts, strict=True)))


def _list_some(folder: str, names: set[str]) -> dict[str, Details]:
    """Find names in a store's listing, unless asking for each would take fewer requests."""
    found = {}
    with suppress(FileNotFoundError):
        for name, details in islice(walk(folder, min(names)[:-1]), PAGE * (len(names) - 1)):
            if name in names:
                found[name] = details
            if len(found) == len(names):
                break
    return found


def _ask_alone(file: ImageFile) -> ImageFile:
    file = file._replace(address=locate(file.address))
    try:
        details = inspect(file.address)
        is_dated = details["size"] is not None and not details.keys().isdisjoint(_VERSION_FIELDS)
        if is_web(file.address) and not is_dated:  # The server does not say when it changes.
            data = read_bytes(file.address)
            details |= {"size": len(data), "ETag": xxhash.xxh3_64_hexdigest(data)}
    except OSError as error:
        return _with_details(file, error)
    return _with_details(file, details)


def _with_details(file: ImageFile, details: Details | OSError) -> ImageFile:
    address, size, version, fault = file.address, 0, "", ""
    if isinstance(details, OSError):
        is_link = not is_url(address) and os.path.islink(address)  # noqa: PTH114
        fault = "broken link" if is_link else reason_for(details)
    elif details["type"] != "file":
        fault = _NOT_A_FILE
    elif not is_url(address) and not os.access(address, os.R_OK):
        fault = reason_for(PermissionError())
    else:
        size, version = details["size"], version_in(details)
    return file._replace(stamp=hash_text(f"{address}\0{size}\0{version}"), size=size, fault=fault)


def version_in(details: Details) -> str:
    """Spell a date alike, whether a listing gave it or a request for the one file."""
    found = next((details[it] for it in _VERSION_FIELDS if it in details), "")
    return str(found.timestamp() if isinstance(found, datetime) else found)


def hash_text(text: str) -> int:
    return xxhash.xxh3_64_intdigest(text.encode(errors="surrogateescape"))


def sort_out(file: ImageFile, read_start: Callable[[], bytes]) -> ImageFile | None:
    """Return a file that may be an image, judged by a known suffix or else by its first bytes."""
    name = file.key.rpartition("/")[2].lower()
    if name.endswith(IMAGE_SUFFIXES) or file.fault not in ("", _NOT_A_FILE):
        return file
    if file.fault or ARCHIVE.search(name):
        return None if file.fault else file._replace(fault=PACKED)
    with suppress(OSError):
        if file.size and _IMAGE_SIGNATURE.match(read_start()):
            return file
    return file._replace(fault=FOREIGN) if name.endswith(FOREIGN_SUFFIXES) else None
