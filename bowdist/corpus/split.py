"""Dividing a corpus into training and test images."""

import hashlib
from collections import Counter
from collections.abc import Iterator

import numpy as np

from bowdist.arrays import Array, Integers
from bowdist.corpus.columns import Categories
from bowdist.corpus.table import ImageTable
from bowdist.errors import InputError

MIN_TRAINING_IMAGES = 2
SPLITS = "", "train", "test"
NONE, TRAIN, TEST = range(len(SPLITS))


def split_codes(images: ImageTable) -> Integers:
    """Return each row's split as NONE, TRAIN or TEST."""
    codes, values = images.categories("split")
    splits: Integers = np.array([SPLITS.index(it) for it in values], np.int8)[codes]
    return splits


def assign_splits(
    images: ImageTable, earlier: Integers, *, test_share: float, seed: int
) -> ImageTable:
    """Give a split to each image that has none, bringing each class near its test share.

    An image keeps its `earlier` split, so that a growing corpus is never tested on what it once
    trained on; a share of 0, which trains on all, ignores that. A new image joins its `group`.
    The rows must be in the order of their keys.
    """
    check_test_share(test_share)
    given, labels = split_codes(images), images.labels
    splits = np.where(given, given, earlier if test_share else TRAIN).astype(np.int8)
    _, groups = np.unique(images.column("group"), return_inverse=True)
    of_group, placed = np.zeros(len(images), np.int8), np.flatnonzero(splits)[::-1]
    of_group[groups[placed]] = splits[placed]  # The first member's is written last.
    splits = np.where(splits, splits, of_group[groups])

    totals = np.bincount(labels).tolist()
    tested = np.bincount(labels[splits == TEST], minlength=len(totals)).tolist()
    for members in _in_random_order(images, groups, splits == NONE, seed):
        counts = Counter(labels[members].tolist())
        is_test = all(_has_room(n, tested[c], totals[c], test_share) for c, n in counts.items())
        splits[members] = TEST if is_test else TRAIN
        for label, count in counts.items() if is_test else ():
            tested[label] += count
    return images.with_columns({"split": Categories(splits, SPLITS)})


def check_test_share(share: float) -> None:
    if not 0 <= share < 1:
        raise InputError(f"the test share must be at least 0 and below 1, not {share}")


def check_trainable(images: ImageTable) -> None:
    """Raise InputError unless there are two classes, each with enough images outside the test."""
    if len(classes := images.classes) < 2:
        found = f"only {classes[0]!r}" if classes else "none"
        raise InputError(f"training needs at least two classes, but found {found}")
    may_train = images.has("fault", "") & ~images.has("split", "test")
    counts = np.bincount(images.labels[may_train], minlength=len(classes))
    for label, count in zip(classes, counts.tolist(), strict=True):
        if count == 0:
            raise InputError(f"class {label!r} is only in the test split: it has no training image")
        if count < MIN_TRAINING_IMAGES:
            raise InputError(
                f"class {label!r} has {count} training image, "
                f"but needs at least {MIN_TRAINING_IMAGES}"
            )


def _has_room(count: int, tested: int, total: int, test_share: float) -> bool:
    """Whether testing on `count` more images of a class leaves it no further from its share."""
    leaves_enough = total - tested - count >= MIN_TRAINING_IMAGES
    return leaves_enough and tested + count / 2 <= test_share * total


def _in_random_order(
    images: ImageTable, groups: Integers, chosen: Array, seed: int
) -> Iterator[Integers]:
    """Yield the rows of each chosen group, shuffled by its first key whatever others there are."""
    rows = np.flatnonzero(chosen)
    rows = rows[np.argsort(groups[rows], kind="stable")]
    starts = np.flatnonzero(np.diff(groups[rows], prepend=-1))
    texts = (
        f"{seed}:{it}".encode(errors="surrogateescape") for it in images[rows[starts]].texts("key")
    )
    ranks = np.fromiter(
        (int.from_bytes(hashlib.sha256(it).digest()[:8]) for it in texts), np.uint64
    )
    stops = np.append(starts[1:], len(rows))
    return (rows[starts[it] : stops[it]] for it in np.argsort(ranks))
