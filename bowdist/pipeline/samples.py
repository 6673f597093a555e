"""Folds and samples of the training images, which are columns and rows of the image table.

They follow the images' content and the seed alone. So no result depends on files' names, or on how
a corpus's history has cut it into shards.
"""

import numpy as np

from bowdist.arrays import Array, Integers, places_among_equals
from bowdist.classify.validation import FOLDS, MOST_HELD_OUT, evenly_by_class, hold_out
from bowdist.corpus.lookup import find
from bowdist.corpus.table import ImageTable
from bowdist.store.keys import key_of

CODEBOOK_SAMPLE = 5000  # images, from which codebooks and encoders are learned
MOSTLY_SAMPLE = 2.5 * CODEBOOK_SAMPLE  # images, of which to read the sample again saves nothing
VALIDATION_SAMPLE = 2500  # images, on which the choices are made that take many fits
VALIDATION_CLASSES = 250  # from which those are drawn, so that each has several


def with_ranks(images: ImageTable, seed: int) -> ImageTable:
    """Sort by split and content, and add each image's random `rank`, and -1 as its `fold`."""
    is_test, contents = ~images.has("split", "train"), images.column("content")
    contents = contents[order := np.lexsort((images.labels, is_test, contents))]
    copy_number, by_split = places_among_equals(contents), np.argsort(is_test[order], kind="stable")
    salt = np.uint64(int(key_of(seed)[:16], 16))
    ranks = _mix(_mix(contents + salt) + copy_number.astype(np.uint64))
    columns = {"rank": ranks[by_split], "fold": np.full(len(images), -1, np.int8)}
    return images[order[by_split]].with_columns(columns)


def with_folds(images: ImageTable, seed: int) -> ImageTable:
    """As `with_ranks`, but a training image that validation holds out has its `fold`."""
    images = with_ranks(images, seed)
    ranks, folds = images.column("rank"), images.column("fold").copy()
    rows = np.flatnonzero(images.has("split", "train"))
    groups = images.column("group")[rows]
    for fold, mask in enumerate(hold_out(images.labels[rows], ranks[rows], groups)):
        folds[rows[mask]] = fold
    return images.with_columns({"fold": folds})


def groups_of(images: ImageTable) -> Integers:
    """Number the groups in the order of their rows, so that their names decide nothing."""
    return find(images.column("group"), images.column("group"))


def fold_masks(images: ImageTable) -> list[Array]:
    folds = images.column("fold")
    return [folds == fold for fold in range(folds.max() + 1)]


def sample_rows(images: ImageTable, count: int) -> Integers:
    """Choose at most so many rows, as evenly from the classes as their sizes allow."""
    return evenly_by_class(images.labels, images.column("rank"), count)


def rows_with_fold(training: ImageTable, count: int) -> Integers:
    """As `sample_rows`, but a fold that is a small part of a large corpus gets its usual share."""
    return _draw_with_fold(training, np.ones(len(training), bool), count)


def validation_rows(training: ImageTable, count: int | None = None) -> Integers:
    """Choose few enough images for a kernel matrix. Of many classes, those of only some."""
    labels, least = training.labels, np.full(len(training.classes), np.iinfo(np.uint64).max)
    np.minimum.at(least, labels, training.column("rank"))
    is_untested = np.bincount(labels, training.column("fold") == 0) == 0
    chosen = np.lexsort((least, is_untested))[:VALIDATION_CLASSES]
    return _draw_with_fold(training, np.isin(labels, chosen), count or VALIDATION_SAMPLE)


def validation_sample(training: ImageTable, count: int | None = None) -> ImageTable:
    """Return the images of `validation_rows`, as a corpus of only their classes."""
    sample = training[validation_rows(training, count)]
    return ImageTable(sample.columns, tuple(sample.classes[it] for it in np.unique(sample.labels)))


def _draw_with_fold(training: ImageTable, among: Array, count: int) -> Integers:
    is_out, parts = training.column("fold") == 0, [(among, count)]
    if len(training) > FOLDS * MOST_HELD_OUT:
        parts = [(among & is_out, count // FOLDS), (among & ~is_out, count - count // FOLDS)]
    return np.sort(np.concatenate([_sample_among(training, *it) for it in parts]))


def _sample_among(images: ImageTable, among: Array, count: int) -> Integers:
    rows = np.flatnonzero(among)
    return rows[sample_rows(images.select("label", "rank")[rows], count)]


def codebook_samples(training: ImageTable, uses_labels: bool) -> list[ImageTable]:
    """Return the images that the final encoder learns from, and then those for each fold's.

    An encoder that uses labels makes the images it learned from look easy. Each fold that the
    classifier holds out then needs one of its own, which has not seen that fold. A large corpus
    has enough images without its one fold, and then one encoder is both.
    """
    count = max(CODEBOOK_SAMPLE, FOLDS * len(training.classes))
    masks = fold_masks(training) if uses_labels else []
    samples = [training[_sample_among(training, ~it, count)] for it in masks]
    has_enough = samples and len(samples[0]) == count
    return [samples[0] if has_enough else training[sample_rows(training, count)], *samples]


def images_key(images: ImageTable, *, labelled: bool = True) -> str:
    """Name a set of images with their random ranks, and perhaps their labels."""
    labels = (images.classes, images.labels) if labelled else None
    return key_of(images.column("content"), images.column("rank"), labels)


def _mix(values: Array) -> Array:
    """Scramble 64-bit numbers, by the last step of SplitMix64."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        values = (values ^ values >> np.uint64(shift)) * np.uint64(factor)
    mixed: Array = values ^ values >> np.uint64(31)
    return mixed
