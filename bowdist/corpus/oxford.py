"""Oxford Flowers 17 and 102, in the layouts in which they are published.

Both keep numbered images in `jpg/`, and the numbers of each split in a MATLAB file. Images and
classes are numbered from 1.
"""

import io
import json
import posixpath
from collections.abc import Iterable, Mapping

from bowdist.corpus.account import Listing
from bowdist.corpus.inspection import table_of_named
from bowdist.corpus.listing import namer
from bowdist.corpus.table import ImageTable
from bowdist.errors import InputError
from bowdist.storage.addresses import address_of
from bowdist.storage.files import exists, read_bytes
from bowdist.storage.text import read_text

_FLOWERS17_SPLITS = (1, 2, 3)
_FLOWERS17_CLASS_SIZE = 80


def is_flowers17(source: str) -> bool:
    return _exists(posixpath.join(source, "datasplits.mat"))


def is_flowers102(source: str) -> bool:
    return any(_exists(posixpath.join(source, name)) for name in ("setid.mat", "imagelabels.mat"))


def read_flowers17(source: str, split: int) -> Listing:
    if split not in _FLOWERS17_SPLITS:
        raise InputError(f"Flowers 17 has splits 1, 2 and 3, but no split {split}")
    splits_path = posixpath.join(source, "datasplits.mat")
    splits = _read_splits(splits_path, f"trn{split}", f"val{split}", f"tst{split}")
    classes = {number: (number - 1) // _FLOWERS17_CLASS_SIZE + 1 for number in splits}
    labels = _name_classes(classes, posixpath.join(source, "classes.txt"))
    images = _look_up(source, "jpg/image_{:04}.jpg", labels, splits)
    return Listing(images, f"Oxford Flowers 17, split {split}")


def read_flowers102(source: str) -> Listing:
    splits = _read_splits(posixpath.join(source, "setid.mat"), "trnid", "valid", "tstid")
    labels_path = posixpath.join(source, "imagelabels.mat")
    (class_numbers,) = _read_vectors(labels_path, ["labels"])
    classes = dict(enumerate(class_numbers, start=1))
    if unlabelled := splits.keys() - classes.keys():
        raise InputError(f"{labels_path} has no label for image {min(unlabelled)}")
    labels = _name_classes(classes, posixpath.join(source, "cat_to_name.json"))
    return Listing(_look_up(source, "jpg/image_{:05}.jpg", labels, splits), "Oxford Flowers 102")


def _exists(path: str) -> bool:
    return exists(address_of(path))


def _require(path: str) -> None:
    if not _exists(path):
        raise InputError(f"{path} is missing: it is part of the published data set")


def _read_splits(path: str, *variables: str) -> dict[int, str]:
    """Return each image's split, from the variables that list training, validation and test."""
    parts = zip(("train", "val", "test"), _read_vectors(path, variables), strict=True)
    return {number: split for split, numbers in parts for number in numbers}


def _read_vectors(path: str, variables: Iterable[str]) -> list[list[int]]:
    import scipy.io  # Slow to import, and needed for no other layout.

    _require(path)
    data = read_bytes(address_of(path))
    try:
        contents = scipy.io.loadmat(io.BytesIO(data))
        return [contents[name].ravel().astype(int).tolist() for name in variables]
    except Exception as error:  # SciPy meets a damaged file with errors of many kinds.
        raise InputError(f"{path} is damaged, or is not the published file") from error


def _name_classes(classes: Mapping[int, int], names_path: str) -> dict[int, str]:
    """Each image's label: its class's name, or its class's number if no file names them."""
    if not _exists(names_path):
        return {image: str(number) for image, number in classes.items()}
    names = _read_names(names_path)
    numbers = set(classes.values())
    if len({names[number] for number in numbers & names.keys()}) < len(numbers):
        raise InputError(f"{names_path} must give {len(numbers)} classes a different name each")
    return {image: names[number] for image, number in classes.items()}


def _read_names(path: str) -> dict[int, str]:
    text = read_text(path)
    if not path.endswith(".json"):
        return dict(enumerate(filter(None, map(str.strip, text.splitlines())), start=1))
    try:
        return {int(number): name.strip() for number, name in json.loads(text).items()}
    except (ValueError, AttributeError) as error:
        raise InputError(f'{path} must be JSON of the form {{"1": "name", ...}}') from error


def _look_up(
    source: str, key_format: str, labels: Mapping[int, str], splits: Mapping[int, str]
) -> ImageTable:
    _require(posixpath.join(source, "jpg"))
    keys, name_file = {number: key_format.format(number) for number in splits}, namer()
    files = (
        name_file(posixpath.join(source, key), key)._replace(label=labels[it], split=splits[it])
        for it, key in keys.items()
    )
    return table_of_named(files)
