"""Labels in files that lie beside the images: one for each image, or a list for a folder."""

import posixpath
from collections.abc import Collection
from contextlib import suppress
from functools import partial

from bowdist.corpus.account import Listing
from bowdist.corpus.archives import read_lists
from bowdist.corpus.images import Hints, ImageFile
from bowdist.corpus.inspection import Mapper
from bowdist.corpus.labels import SIDECAR_SUFFIXES, read_sidecar, sidecars_of
from bowdist.corpus.lookup import is_in
from bowdist.corpus.manifest import read_manifest
from bowdist.corpus.names import LISTS
from bowdist.corpus.table import ImageTable
from bowdist.corpus.ways import Way
from bowdist.storage.addresses import address_of, below
from bowdist.storage.files import exists, read_bytes
from bowdist.storage.folder import Folder

_FILES_PROBED, _MOST_FOLDERS = 8, 16


def label_by_sidecars(listing: Listing, mapper: Mapper) -> Listing | None:
    """Read an unpacked WebDataset, which has a `.cls` or `.json` file beside each image."""
    files = listing.images
    for suffix in SIDECAR_SUFFIXES if files.has("archive", "").all() else ():
        label = partial(label_partition, suffix)
        if not label(files[:: 1 + len(files) // _FILES_PROBED]).has("label", "").all():
            files = ImageTable.concat(mapper(label, files.partitions()))
            return Listing(files, f"labels in {suffix} files beside the images", listing.left_out)
    return None


def label_partition(suffix: str, files: ImageTable) -> ImageTable:
    def labelled(file: ImageFile) -> ImageFile:
        for address in sidecars_of(file.address, suffix):
            with suppress(FileNotFoundError, NotADirectoryError):
                return file._replace(label=read_sidecar(read_bytes(address), address))
        return file

    return ImageTable.of(Folder(next(files.texts("home"))).ask_each(labelled, files))


def has_captions(files: ImageTable) -> bool:
    """Whether notes lie beside the images, as in the shards that a downloader leaves."""
    (file,) = files.usable[:1]
    return any(exists(sidecars_of(file.holder, it)[0]) for it in (".json", ".txt"))


def label_by_lists(
    source: str, listing: Listing, ways: Collection[Way], mapper: Mapper, hints: Hints
) -> Listing | None:
    """Read the lists that tools leave in these folders, such as `metadata.csv`."""
    files, lists = listing.images, dict[str, bytes | None]()
    if len(ways) > _MOST_FOLDERS or len(archives := files.counts("archive")) > _MOST_FOLDERS:
        return None
    for archive in filter(None, archives):
        lists |= read_lists(next(iter(files[files.has("archive", archive)][:1])))
    for way in sorted(ways) if "" in archives else ():
        paths = (posixpath.join(below(source, ""), *way, name) for name in LISTS)
        lists |= dict.fromkeys([it for it in paths if exists(address_of(it))][:1])
    if not lists:
        return None
    listed = ImageTable.concat(
        read_manifest(k, mapper, hints, data=it).images for k, it in lists.items()
    )
    rest = listing.without(~is_in(files.column("stamp"), listed.column("stamp")), "in no list")
    return Listing(listed, f"labels in {', '.join(lists)}", rest.left_out)
