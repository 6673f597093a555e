"""Corpora kept as class folders, or as split folders of class folders."""

from collections.abc import Collection

from bowdist.corpus.columns import Categories
from bowdist.corpus.images import SPLIT_OF_NAME
from bowdist.corpus.inspection import Mapper, as_corpus, table_below
from bowdist.corpus.table import ImageTable
from bowdist.errors import InputError
from bowdist.storage.addresses import below


def read_folders(source: str, mapper: Mapper) -> ImageTable:
    files = table_below(source, mapper)
    codes, folders = files.categories("folder")
    # The `//` in an object's key is no folder.
    ways = [tuple(filter(None, it.removeprefix(below(source, "")).split("/"))) for it in folders]
    depth = int(_has_split_folders(source, set(ways)))
    labels = [way[depth] if len(way) > depth else "" for way in ways]
    splits = [SPLIT_OF_NAME[way[0].lower()] if depth and way else "" for way in ways]
    files = files.with_columns(
        {"label": Categories(codes, labels), "split": Categories(codes, splits)}
    )
    for stray in files[files.has("label", "") & files.has("fault", "")].by_key():
        raise InputError(
            f"{stray.path} is in no class folder: "
            "put each image in a folder named for its class, or list them in a CSV manifest"
        )
    return as_corpus(files)


def _has_split_folders(source: str, ways: Collection[tuple[str, ...]]) -> bool:
    """`ways` are the folders on the way to each folder of images."""
    folders = {way[0] for way in ways if way}
    splits = {folder for folder in folders if folder.lower() in SPLIT_OF_NAME}
    others = folders - splits
    if not splits or not others:
        return bool(splits)
    # Beside "bus" and "car", a "train" that holds images of its own is a vehicle.
    split = min(splits)
    if len(splits) == 1 and split.lower() == "train" and (split,) in ways:
        return False
    raise InputError(
        f"{source} mixes split folders ({split!r}) with other folders of images "
        f"({min(others)!r}): move or rename one kind"
    )
