"""From what the user names on the command line to a corpus."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from bowdist.corpus import oxford
from bowdist.corpus.folders import read_folders
from bowdist.corpus.images import Corpus, ImageFile, Listed, Skipped
from bowdist.corpus.listing import is_folder, list_images, look_up_images
from bowdist.corpus.manifest import read_manifest
from bowdist.errors import InputError
from bowdist.storage.addresses import reason_for

_MANIFEST_SUFFIXES = (".csv", ".tsv", ".txt")


def read_corpus(source: str, *, split: int | None = None) -> Corpus:
    """List the labelled images of a folder or a manifest, sorted by key.

    `split` picks one of the three splits of Flowers 17, by default the first.
    """
    return _read(source, partial(_read_layout, split=split))


def read_unlabelled(source: str) -> Corpus:
    """List the images at any depth below a folder, or those of a manifest, without labels."""
    return _read(source, _list_unlabelled)


def _read(source: str, read: Callable[[str], Corpus]) -> Corpus:
    if not source:
        raise InputError("SOURCE is empty: name a folder or a CSV manifest")
    try:
        corpus = read(source)
    except OSError as error:
        raise InputError(f"cannot read {error.filename or source}: {reason_for(error)}") from error
    if not corpus.images:
        hint = "".join(f" ({file.path}: {file.reason})" for file in corpus.skipped[:1])
        raise InputError(f"no images found in {source}{hint}")
    return corpus


def find_images(paths: Sequence[str]) -> list[Listed]:
    """List files, and the images below folders, once each and in the order given."""
    return list({file.path: file for path in paths for file in _find_at(path)}.values())


def _read_layout(source: str, split: int | None, is_labelled: bool = True) -> Corpus:
    folder = is_folder(source)
    if folder and oxford.is_flowers17(source):
        return oxford.read_flowers17(source, 1 if split is None else split)
    if split is not None:
        raise InputError(f"--split is for Flowers 17, and {source} has no datasplits.mat")
    if folder and oxford.is_flowers102(source):
        return oxford.read_flowers102(source)
    if folder:
        return read_folders(source)
    if source.lower().endswith(_MANIFEST_SUFFIXES):
        return read_manifest(source, is_labelled=is_labelled)
    raise InputError(f"{source} is neither a folder nor a CSV manifest")


def _list_unlabelled(source: str) -> Corpus:
    if is_folder(source):
        files = list(list_images(source).values())
    else:
        labelled = _read_layout(source, None, is_labelled=False)
        files = [*(replace(it, label=None, side=None) for it in labelled.images), *labelled.skipped]
    images = tuple(it for it in files if isinstance(it, ImageFile))
    return Corpus(images, tuple(it for it in files if isinstance(it, Skipped)))


def _find_at(path: str) -> list[Listed]:
    try:
        files = list_images(path) if is_folder(path) else look_up_images({path: path})
    except OSError as error:
        return [Skipped(path, reason_for(error))]
    return list(files.values()) or [Skipped(path, "no images in this folder")]
