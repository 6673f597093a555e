"""From what the user names on the command line to the image table."""

from collections.abc import Callable
from functools import partial

from bowdist.corpus import oxford
from bowdist.corpus.folders import read_folders
from bowdist.corpus.inspection import Mapper, table_below
from bowdist.corpus.listing import is_folder
from bowdist.corpus.manifest import read_manifest
from bowdist.corpus.table import ImageTable
from bowdist.errors import InputError
from bowdist.storage.addresses import reason_for

_MANIFEST_SUFFIXES = (".csv", ".tsv", ".txt")


def read_corpus(source: str, mapper: Mapper = map, *, split: int | None = None) -> ImageTable:
    """List the labelled images of a folder or a manifest, sorted by key.

    `split` picks one of the three splits of Flowers 17, by default the first.
    """
    return _read(source, partial(_read_layout, source, mapper, split))


def read_unlabelled(source: str, mapper: Mapper = map) -> ImageTable:
    """List the images at any depth below a folder, or those of a manifest, without labels."""

    def read() -> ImageTable:
        if is_folder(source):
            return table_below(source, mapper).by_key()
        return _read_layout(source, mapper, None, is_labelled=False)

    return _read(source, read)


def _read(source: str, read: Callable[[], ImageTable]) -> ImageTable:
    if not source:
        raise InputError("SOURCE is empty: name a folder or a CSV manifest")
    try:
        corpus = read()
    except OSError as error:
        raise InputError(f"cannot read {error.filename or source}: {reason_for(error)}") from error
    if not corpus.has("fault", "").any():
        hint = "".join(f" ({file.path}: {file.fault})" for file in corpus[:1])
        raise InputError(f"no images found in {source}{hint}")
    return corpus


def _read_layout(
    source: str, mapper: Mapper, split: int | None, is_labelled: bool = True
) -> ImageTable:
    folder = is_folder(source)
    if folder and oxford.is_flowers17(source):
        return oxford.read_flowers17(source, 1 if split is None else split)
    if split is not None:
        raise InputError(f"--split is for Flowers 17, and {source} has no datasplits.mat")
    if folder and oxford.is_flowers102(source):
        return oxford.read_flowers102(source)
    if folder:
        return read_folders(source, mapper)
    if source.lower().endswith(_MANIFEST_SUFFIXES):
        return read_manifest(source, mapper, is_labelled=is_labelled)
    raise InputError(f"{source} is neither a folder nor a CSV manifest")
