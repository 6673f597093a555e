"""Corpora kept as class folders, or as split folders of class folders."""

from collections.abc import Collection

from bowdist.corpus.images import SIDE_OF_SPLIT, Corpus, Example, Skipped, gather_corpus
from bowdist.corpus.listing import list_images
from bowdist.errors import InputError


def read_folders(source: str) -> Corpus:
    files = list_images(source)
    has_splits = _has_split_folders(source, files)
    examples, strays = [], []
    for key, file in files.items():
        folders = _folders_of(key)
        side = SIDE_OF_SPLIT[folders.pop(0).lower()] if has_splits and folders else None
        if folders:
            examples.append(Example(file, folders[0], side))
        elif isinstance(file, Skipped):
            strays.append(file)
        else:
            raise InputError(
                f"{file.path} is in no class folder: "
                "put each image in a folder named for its class, or list them in a CSV manifest"
            )
    return gather_corpus(examples, strays)


def _folders_of(key: str) -> list[str]:
    """The folders on the way to a file. The `//` in an object's key is no folder."""
    return list(filter(None, key.split("/")[:-1]))


def _has_split_folders(source: str, keys: Collection[str]) -> bool:
    parents = {tuple(_folders_of(key)) for key in keys}
    folders = {parent[0] for parent in parents if parent}
    splits = {folder for folder in folders if folder.lower() in SIDE_OF_SPLIT}
    others = folders - splits
    if not splits or not others:
        return bool(splits)

    # Beside "bus" and "car", a "train" that holds images of its own is a vehicle.
    split = min(splits)
    if len(splits) == 1 and split.lower() == "train" and (split,) in parents:
        return False
    raise InputError(
        f"{source} mixes split folders ({split!r}) with other folders of images "
        f"({min(others)!r}): move or rename one kind"
    )
