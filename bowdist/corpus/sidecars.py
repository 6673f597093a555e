"""Labels in files that lie beside loose images: one for each image, or a list for a folder."""

import posixpath
from contextlib import suppress
from functools import partial

import numpy as np

from bowdist.corpus.account import Listing
from bowdist.corpus.headers import quoted
from bowdist.corpus.images import Hints, ImageFile
from bowdist.corpus.inspection import Mapper
from bowdist.corpus.labels import SIDECAR_SUFFIXES, read_sidecar, sidecars_of
from bowdist.corpus.manifest import read_manifest
from bowdist.corpus.names import LISTS
from bowdist.corpus.table import ImageTable
from bowdist.storage.addresses import address_of, below
from bowdist.storage.files import exists, read_bytes
from bowdist.storage.folder import Folder

_FILES_PROBED, _MOST_FOLDERS = 8, 16


def label_by_sidecars(listing: Listing, mapper: Mapper) -> Listing | None:
    """Read an unpacked WebDataset, which has a `.cls` or `.json` file beside each image."""
    files = listing.images
    for suffix in SIDECAR_SUFFIXES:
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


def label_by_lists(source: str, listing: Listing, mapper: Mapper, hints: Hints) -> Listing | None:
    """Read the lists that tools leave in or above the images' folders, such as `metadata.csv`."""
    files, root = listing.images, below(source, "")
    if len(folders := files.counts("folder")) > _MOST_FOLDERS:
        return None
    ways = [it.removeprefix(root).split("/") for it in folders]
    lists = []
    for way in sorted({tuple(it[:depth]) for it in ways for depth in range(len(it))}):
        paths = (posixpath.join(root, *way, name) for name in LISTS)
        lists += [it for it in paths if exists(address_of(it))][:1]
    if not lists:
        return None
    listed = ImageTable.concat(read_manifest(it, mapper, hints).images for it in lists)
    rest = listing.without(~np.isin(files.column("stamp"), listed.column("stamp")), "in no list")
    return Listing(listed, f"labels in {quoted(lists)}", rest.left_out)
