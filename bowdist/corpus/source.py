"""From what the user names on the command line to the image table."""

from collections import defaultdict
from collections.abc import Callable

import numpy as np

from bowdist.corpus import oxford
from bowdist.corpus.account import Listing, give_account
from bowdist.corpus.archives.parquet import holds_images
from bowdist.corpus.companions import without_masks
from bowdist.corpus.folders import label_files
from bowdist.corpus.groups import group_by_pattern
from bowdist.corpus.headers import given_columns
from bowdist.corpus.images import Hints
from bowdist.corpus.inspection import Mapper, archive_at, list_files
from bowdist.corpus.listing import is_folder
from bowdist.corpus.lists import LIST_SUFFIXES
from bowdist.corpus.manifest import read_manifest
from bowdist.corpus.names import UNLABELLED, normal
from bowdist.corpus.patterns import label_by_pattern
from bowdist.corpus.table import ImageTable
from bowdist.errors import InputError
from bowdist.storage.addresses import reason_for

NO_HINTS = Hints()

_TESTS_ON_VAL = "val is tested on, as there is no labelled test split; --test-share 0 trains on it"


def read_corpus(
    source: str,
    mapper: Mapper = map,
    hints: Hints = NO_HINTS,
    *,
    trains_on_val: str = "",
    tell: Callable[[str], None] = lambda line: None,
) -> ImageTable:
    """List a source's labelled images, sorted by key, and `tell` in lines what was understood.

    Validation images are for training, as in the papers. Where nothing else could be tested on they
    are the test images, unless `trains_on_val` gives a reason against it.
    """
    listing = _read(source, mapper, hints, is_labelled=True)
    files = listing.images
    is_unlabelled = files.has("label", "") & files.has("fault", "") | files.has("split", UNLABELLED)
    is_test, is_marked = files.has("split", "test"), files.has("label", "-1")
    is_unlabelled |= is_marked & np.array_equal(is_test, is_marked)  # a competition's hidden labels
    if is_unlabelled.any():
        listing = listing.without(is_unlabelled, "no labels").with_testable_split()
    listing = _with_one_spelling(listing)
    images = listing.images.by_key()
    if hints.group_pattern is not None and not hints.ignore_groups:
        images = group_by_pattern(images, hints.group_pattern)
    elif "group" in given_columns(hints) and not (
        hints.ignore_groups or images.column("group").any()
    ):
        raise InputError(f"--column names a column of groups, but {source} gives none")
    for label in sorted(images.unusable.counts("label").keys() - {"", *images.classes}):
        (file,) = images[images.has("label", label)][:1]
        raise InputError(f"class {label!r} has no usable image ({file.path}: {file.fault})")

    val, testing = _use_of_val(images.select("split")[images.has("fault", "")], trains_on_val)
    for line in give_account(listing._replace(images=images), testing):
        tell(line)
    return images.renamed(
        "split", {"val": val, UNLABELLED: ""}
    )  # Even a name that no row has is read.


def read_unlabelled(source: str, mapper: Mapper = map, hints: Hints = NO_HINTS) -> ImageTable:
    """List the images at any depth in a folder or an archive, or those of a list."""
    return _read(source, mapper, hints, is_labelled=False).images.by_key()


def _use_of_val(images: ImageTable, reason_to_train: str) -> tuple[str, str]:
    """Return the split that validation images join, and what to say of it."""
    splits = images.counts("split").keys()
    if splits != {"train", "val"}:
        return "train", "on test; val is trained on" if splits >= {"val", "test"} else ""
    if reason_to_train:
        return "train", f"none: val is trained on, {reason_to_train}"
    return "test", _TESTS_ON_VAL


def _read(source: str, mapper: Mapper, hints: Hints, is_labelled: bool) -> Listing:
    if not source:
        raise InputError("SOURCE is empty: name a folder, an archive or a list")
    given_columns(hints)
    try:
        return _read_layout(source, mapper, hints, is_labelled)
    except OSError as error:
        raise InputError(f"cannot read {error.filename or source}: {reason_for(error)}") from error


def _read_layout(source: str, mapper: Mapper, hints: Hints, is_labelled: bool) -> Listing:
    archive, pattern = archive_at(source), hints.label_pattern if is_labelled else None
    folder = not archive and is_folder(source)
    may_be_oxford = folder and is_labelled and pattern is None
    if may_be_oxford and oxford.is_flowers17(source):
        split = 1 if hints.split is None else hints.split
        return _found(source, oxford.read_flowers17(source, split))
    if hints.split is not None:
        raise InputError(f"--split is for Flowers 17, and {source} has no datasplits.mat")
    if may_be_oxford and oxford.is_flowers102(source):
        return _found(source, oxford.read_flowers102(source))

    if not folder and source.lower().endswith(LIST_SUFFIXES) and not holds_images(source):
        listing = read_manifest(source, mapper, hints, is_labelled=is_labelled)
        listing = _found(source, listing, "; --image-folder says where its paths start")
    elif not folder and not archive:
        raise InputError(
            f"{source} is no folder, and by its suffix no archive (zip, tar, Parquet) "
            "and no list (CSV, text, JSON Lines, Parquet)"
        )
    elif hints.image_folder is not None:
        raise InputError(f"--image-folder is for a list of images, and {source} is none")
    else:
        listing = _found(source, list_files(source, mapper, hints if is_labelled else None))
        listing = without_masks(listing) if is_labelled else listing
        if is_labelled and pattern is None:
            return label_files(source, listing, mapper, hints)
    return listing if pattern is None else label_by_pattern(listing, pattern)


def _found(source: str, listing: Listing, remedy: str = "") -> Listing:
    if not listing.images.has("fault", "").any():
        first = [f" ({it.path}: {it.fault}){remedy}" for it in listing.images[:1]]
        first += [f" ({it})" for it in listing.left_out]
        raise InputError(f"no images found in {source}{''.join(first[:1])}")
    return listing


def _with_one_spelling(listing: Listing) -> Listing:
    """Join classes that differ only by letter case, if no split has two of the spellings."""
    files, spellings = listing.images, defaultdict[str, list[tuple[str, str]]](list)
    files = files.renamed("label", {it: normal(it) for it in files.counts("label")})
    for split in sorted(files.counts("split"), key=lambda it: it != "train"):
        for label in files.select("label")[files.has("split", split)].counts("label"):
            spellings[label.casefold()].append((label, split))
    joined = {
        label: own[0][0]
        for own in spellings.values()
        if len({split for _, split in own}) == len(own)
        for label, _ in own
        if label != own[0][0]
    }
    example = "".join(f"; {k!r} is read as {it!r}" for k, it in list(joined.items())[:3])
    return Listing(files.renamed("label", joined), listing.layout + example, listing.left_out)
