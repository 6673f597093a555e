"""Finding image files and their stamps, on a disk or in an object store."""

import os
import posixpath
import re
from collections import Counter, deque
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import xxhash

from bowdist.corpus.images import ImageFile, Listed, Skipped
from bowdist.storage.addresses import address_of, below, is_url, is_web, reason_for
from bowdist.storage.files import Details, inspect, list_below, list_folder, locate, read_bytes

# What fsspec says of a file, or the reason why it could not say.
type _Details = Details | str

_IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".tif", ".tiff", ".bmp", ".gif"),
    *(".avif", ".heic", ".heif", ".ppm", ".pgm", ".pbm"),
)
# There may be one of these beside every image, too many to look into.
_NOTE_SUFFIXES = (".txt", ".md", ".csv", ".json", ".xml", ".xmp", ".mat", ".npy", ".db", ".ini")
# TIFF is left out because the raw files of most cameras begin as it does.
_IMAGE_SIGNATURE = re.compile(
    rb"\xff\xd8\xff|\x89PNG|GIF8[79]a|RIFF....WEBP|BM....\0{4}|....ftyp(avif|hei[cx]|mif1)",
    re.DOTALL,
)
_SIGNATURE_LENGTH = 12
_SYSTEM_FOLDERS = {"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information", "lost+found"}
# The names under which file systems tell a file's version, the most telling first.
_VERSION_FIELDS = ("ETag", "etag", "mtime", "LastModified", "Last-Modified", "created")
_WEB_REQUESTS_AT_ONCE = 16


def is_folder(path: str) -> bool:
    """Whether the path is a folder. Raises OSError if nothing can be reached there."""
    return bool(inspect(locate(path))["type"] == "directory")


def list_images(folder: str) -> dict[str, Listed]:
    """Every image at any depth below a folder, by key and in the order of the keys."""
    root = locate(folder)
    found = dict(_walk_store(root) if is_url(root) else _walk_disk(root))
    listed = {}
    for key, details in sorted(found.items()):
        address = below(root, key)
        if _may_be_image(address, details):
            listed[key] = _describe(below(folder, key), address, key, details)
    return listed


def look_up_images(paths: Mapping[str, str]) -> dict[str, Listed]:
    """Describe the named files, whatever their suffix. Both mappings are by key."""
    # Work is done once a folder: a request for each file would be slow in an object store.
    folder_address, folder_contents = cache(address_of), cache(_list_store_folder)
    wanted, listed = Counter(map(posixpath.dirname, paths.values())), {}
    with ThreadPoolExecutor(_WEB_REQUESTS_AT_ONCE) as pool:
        # A web server lists nothing, and the folders of a key with `//` are in doubt.
        lone = [it for it in paths.values() if is_web(it) or (is_url(it) and it.count("//") > 1)]
        asked = dict(zip(lone, pool.map(_ask_alone, lone), strict=True))
    for key, path in paths.items():
        if path in asked:
            address, details = asked[path]
            listed[key] = _describe(path, address, key, details)
            continue
        folder, name = posixpath.split(path)
        root = folder_address(folder)
        address = posixpath.join(root, name)
        if is_url(root):
            found = folder_contents(root) if wanted[folder] > 1 else _ask_store(address)
            details = found.get(name, reason_for(FileNotFoundError()))
        else:
            details = _inspect(address)
        listed[key] = _describe(path, address, key, details)
    return listed


def _walk_store(root: str) -> Iterator[tuple[str, _Details]]:
    for key, details in list_below(root).items():
        if not any(map(_is_hidden, key.split("/"))):
            yield key, details


def _walk_disk(root: str) -> Iterator[tuple[str, _Details]]:
    """Follow links, but enter no folder twice and none that holds a folder already entered."""
    entered: set[Path] = set()
    waiting = deque([""])
    while waiting:
        prefix = waiting.popleft()
        folder = Path(root, prefix).resolve()
        if folder in entered:
            continue
        entered.update([folder, *folder.parents])
        try:
            entries = list_folder(str(folder))
        except OSError as error:
            yield prefix, reason_for(error)
            continue
        for entry in sorted(entries, key=lambda entry: entry["name"]):
            name = posixpath.basename(entry["name"])
            if _is_hidden(name):
                continue
            details = _inspect(entry["name"]) if entry["islink"] else entry
            if isinstance(details, str) or details["type"] != "directory":
                yield prefix + name, details
            elif entry["islink"]:
                # Links wait until last, so that a folder is found under its own name.
                waiting.append(f"{prefix}{name}/")
            else:
                waiting.appendleft(f"{prefix}{name}/")


def _list_store_folder(root: str) -> dict[str, _Details]:
    try:
        entries = list_folder(root)
    except FileNotFoundError:
        return {}
    return {posixpath.basename(entry["name"]): entry for entry in entries}


def _ask_store(address: str) -> dict[str, _Details]:
    """As a listing of that one file, whose folder may hold millions."""
    try:
        return {posixpath.basename(address): inspect(address)}
    except FileNotFoundError:
        return {}


def _ask_alone(url: str) -> tuple[str, _Details]:
    """Return the address of a file, and its details."""
    address = locate(url)
    try:
        details = inspect(address)
        if is_web(url) and (details["size"] is None or details.keys().isdisjoint(_VERSION_FIELDS)):
            data = read_bytes(address)  # The server does not say when the file changes.
            details |= {"size": len(data), "ETag": xxhash.xxh3_64_hexdigest(data)}
    except OSError as error:
        return address, reason_for(error)
    return address, details


def _inspect(address: str) -> _Details:
    """The details of a local file, or of its target if it is a link."""
    try:
        return inspect(address)
    except OSError as error:
        return "broken link" if os.path.lexists(address) else reason_for(error)


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name in _SYSTEM_FOLDERS


def _may_be_image(address: str, details: _Details) -> bool:
    """Judge by the suffix where it is a known one, and otherwise by the first bytes."""
    if address.lower().endswith(_NOTE_SUFFIXES):
        return False
    if address.lower().endswith(_IMAGE_SUFFIXES) or isinstance(details, str):
        return True
    if details["type"] != "file" or details["size"] < _SIGNATURE_LENGTH:
        return False
    try:
        start = read_bytes(address, 0, _SIGNATURE_LENGTH)
    except OSError:
        return False
    return _IMAGE_SIGNATURE.match(start) is not None


def _describe(path: str, address: str, key: str, details: _Details) -> Listed:
    if isinstance(details, str):
        return Skipped(path, details)
    if details["type"] != "file":
        return Skipped(path, "not a file")
    if not is_url(address) and not os.access(address, os.R_OK):
        return Skipped(path, reason_for(PermissionError()))
    version = next((details[field] for field in _VERSION_FIELDS if field in details), "")
    return ImageFile(path, address, key, f"{details['size']}:{version}", details["size"])
