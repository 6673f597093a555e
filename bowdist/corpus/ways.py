"""The folders on the way from a source to each image, and the splits that their names give."""

import posixpath
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from bowdist.arrays import Integers
from bowdist.corpus.account import Listing
from bowdist.corpus.columns import Categories
from bowdist.corpus.names import ARCHIVE, UNLABELLED, is_series, normal, read_split_name
from bowdist.corpus.table import ImageTable
from bowdist.storage.addresses import below

type Way = tuple[str, ...]


def ways_of(source: str, files: ImageTable) -> tuple[Integers, list[Way]]:
    """Return each image's place among the ways, and those. An archive counts as a folder."""
    codes, folders = files.categories("folder")
    used, codes = np.unique(codes, return_inverse=True)
    paths = [normal(folders[it].removeprefix(below(source, ""))) for it in used]
    if not files.has("archive", "").all():
        paths = _with_archives_as_folders(paths)
    # The `//` in an object's key is no folder.
    return codes, [tuple(filter(None, it.split("/"))) for it in paths]


def split_by_names(listing: Listing, codes: Integers, ways: Sequence[Way]) -> Listing:
    """Take splits from the ways, if they name several. An image on any other way is left out."""
    files = listing.images
    named = ([read_split_name(it).split for it in reversed(way)] for way in ways)
    splits = [next(filter(None, it), "") for it in named]
    found = {splits[it] for it in np.unique(codes[~files.has("label", "")])} - {""}
    if len(found) < 2 or files.counts("split").keys() - {"", UNLABELLED}:
        return listing
    files = files.with_columns({"split": Categories(codes, splits)})
    is_odd = files.has("split", "") & ~files.has("label", "")
    return listing._replace(images=files).without(is_odd, "in none of the splits")


def _with_archives_as_folders(paths: Sequence[str]) -> list[str]:
    """Drop the archives' suffixes. Those that are only numbered are called shards."""
    parts = [ARCHIVE.split(it, maxsplit=1) for it in paths]
    beside = defaultdict[str, set[str]](set)
    for archive, *_ in parts:
        beside[posixpath.dirname(archive)].add(posixpath.basename(archive))
    series = {
        k for k, own in beside.items() if is_series(own) and not read_split_name(min(own)).split
    }
    return [
        archive + " shard-0" * (posixpath.dirname(archive) in series) + "".join(rest[-1:])
        for archive, *rest in parts
    ]
