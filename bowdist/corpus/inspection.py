"""From a folder, an archive or named files to the image table, a partition at a time."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import batched
from typing import Any

from bowdist.corpus.account import Listing
from bowdist.corpus.archives import archive_in, list_members
from bowdist.corpus.companions import is_original
from bowdist.corpus.images import Hints, ImageFile
from bowdist.corpus.listing import (
    PACKED,
    files_below,
    hash_text,
    inspect_found,
    inspect_named,
    is_folder,
    namer,
)
from bowdist.corpus.names import ARCHIVE
from bowdist.corpus.table import ROWS_AT_ONCE, ImageTable
from bowdist.errors import InputError
from bowdist.storage.addresses import below, reason_for

# Applies a function to partitions in order: Python's own `map`, or one that uses workers.
type Mapper = Callable[[Callable[[Any], ImageTable], Iterable[Any]], Iterable[ImageTable]]

_MOST_SAMPLES = 3  # loose pictures, such as a cover, beside archives that are the corpus
_SMALL_IMAGE_BYTES = 4000


@dataclass(frozen=True)
class Packed:
    """An archive as a task, whose length is a guess at its number of images."""

    file: ImageFile
    hints: Hints | None

    def __len__(self) -> int:
        return 1 + self.file.size // _SMALL_IMAGE_BYTES


def list_files(source: str, mapper: Mapper = map, hints: Hints | None = None) -> Listing:
    """List the images at any depth in a folder or an archive. With `hints`, archives give labels.

    The archives in a folder are read only if it has no images of its own.
    """
    if archive := archive_at(source):
        members, start = list_members(archive, hints), below(source, "")
        inside = (it for it in members if it.path.startswith(start))
        files = ImageTable.of(it._replace(key=it.path.removeprefix(start)) for it in inside)
        listing = Listing(files, "an archive")
    else:
        found = map(ImageTable.of, batched(files_below(source), ROWS_AT_ONCE, strict=False))
        listing = Listing(_inspect(inspect_found, found, mapper), "a folder")
        listing = _opening_archives(listing, mapper, hints)
    listing = listing.without(listing.images.has("fault", PACKED), "an archive that is not opened")
    return listing.without(is_original(listing.images), "also there in a format that is read")


def archive_at(path: str) -> ImageFile | None:
    """Return the archive that a path names or leads into."""
    named = [namer()(it, "") for it in archive_in(path)]
    return next((it for it in inspect_named(named) if not it.fault), None) if named else None


def table_of_named(files: Iterable[ImageFile], mapper: Mapper = map) -> ImageTable:
    """Inspect named files. The table has a row for each, in their order."""
    # Neighbours share a few pages of an object store's listing, and others would each need it all.
    table = ImageTable.of(files)
    table = table[order := table.key_order()]
    return _inspect(inspect_anywhere, table.partitions(ROWS_AT_ONCE), mapper)[order.argsort()]


def look_up_images(paths: Iterable[str]) -> list[ImageFile]:
    name_file = namer()
    return inspect_anywhere(name_file(it, it) for it in paths)


def find_images(paths: Sequence[str]) -> list[ImageFile]:
    """List files, and the images in folders and archives, once each and in the order given."""
    return list({file.path: file for path in paths for file in _find_at(path)}.values())


def _find_at(path: str) -> list[ImageFile]:
    try:
        if archive := archive_at(path):
            if path != archive.path and (member := look_up_images([path]))[0].archive:
                return member
        elif not is_folder(path):
            return look_up_images([path])
        files = list(list_files(path).images.by_key())
    except OSError as error:
        return [ImageFile(path, path, path, fault=reason_for(error))]
    fault = "not in its archive" if archive else "no images in this folder"
    return files or [ImageFile(path, path, path, fault=fault)]


def _opening_archives(listing: Listing, mapper: Mapper, hints: Hints | None) -> Listing:
    files, most = listing.images, _MOST_SAMPLES if hints else 0
    is_packed, loose = files.has("fault", PACKED), files.usable
    if not is_packed.any() or len(loose) > most or len(loose.counts("folder")) > 1:
        return listing
    tasks = [Packed(it._replace(fault=""), hints) for it in files[is_packed].by_key()]
    if not (members := ImageTable.concat(mapper(tabulate_members, tasks))):
        return listing._replace(images=files[~is_packed])
    notes = listing.without(files.has("fault", ""), "beside the archives").left_out
    unread = files[~is_packed].unusable
    for file in (it for it in unread if ARCHIVE.search(it.key)):
        raise InputError(f"cannot read {file.path}: {file.fault}")
    return Listing(ImageTable.concat([members, unread]), "archives", notes)


def inspect_anywhere(files: Iterable[ImageFile]) -> list[ImageFile]:
    """As `inspect_named`, also for paths that lead into an archive."""
    files = list(files)
    starts = {it for file in files for it in archive_in(file.address) if it != file.address}
    found = inspect_named(ImageFile(it, it, "") for it in starts)
    archives = {it.address: it for it in found if not it.fault}

    def look_inside(file: ImageFile) -> ImageFile:
        for archive in filter(None, map(archives.get, archive_in(file.address))):
            if (member := _members_by_address(archive).get(file.address)) is None:
                return file._replace(stamp=hash_text(file.address), fault="not in its archive")
            listed = "path", "key", "label", "split", "group"
            return member._replace(**{it: getattr(file, it) for it in listed})
        return file

    return inspect_named(map(look_inside, files) if archives else files)


@lru_cache(1024)
def _members_by_address(archive: ImageFile) -> dict[str, ImageFile]:
    return {it.address: it for it in list_members(archive)}


def tabulate_members(archive: Packed) -> ImageTable:
    return ImageTable.of(list_members(archive.file, archive.hints))


def _inspect(
    inspect: Callable[[ImageTable], list[ImageFile]],
    partitions: Iterable[ImageTable],
    mapper: Mapper,
) -> ImageTable:
    return ImageTable.concat(mapper(partial(inspect_partition, inspect), partitions))


def inspect_partition(
    inspect: Callable[[ImageTable], list[ImageFile]], files: ImageTable
) -> ImageTable:
    return ImageTable.of(inspect(files))
