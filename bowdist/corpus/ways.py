"""The folders on the way from a source to each image, and the splits that their names give."""

from collections.abc import Sequence

import numpy as np

from bowdist.arrays import Integers
from bowdist.corpus.columns import Categories
from bowdist.corpus.names import ARCHIVE, normal, read_split_name
from bowdist.corpus.table import ImageTable
from bowdist.storage.addresses import below

type Way = tuple[str, ...]


def ways_of(source: str, files: ImageTable) -> tuple[Integers, list[Way]]:
    """Return each image's place among the ways, and those. An archive counts as a folder."""
    codes, folders = files.categories("folder")
    used, codes = np.unique(codes, return_inverse=True)
    paths = [normal(folders[it].removeprefix(below(source, ""))) for it in used]
    if not files.has("archive", "").all():
        paths = [ARCHIVE.sub("", it) for it in paths]
    # The `//` in an object's key is no folder.
    return codes, [tuple(filter(None, it.split("/"))) for it in paths]


def split_by_names(files: ImageTable, codes: Integers, ways: Sequence[Way]) -> ImageTable:
    """Take splits from the ways, if there are several and every labelled image has one."""
    named = ([read_split_name(it).split for it in reversed(way)] for way in ways)
    splits = [next(filter(None, it), "") for it in named]
    found = {splits[it] for it in np.unique(codes[~files.has("label", "")])}
    if "" in found or len(found) < 2 or not files.has("split", "").all():
        return files
    return files.with_columns({"split": Categories(codes, splits)})
