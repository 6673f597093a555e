"""Dividing a corpus into training and test images."""

import hashlib
from collections import Counter
from collections.abc import Iterator

import numpy as np

from bowdist.arrays import Array, Integers
from bowdist.corpus.columns import Categories, bytes_of
from bowdist.corpus.groups import count_by_class
from bowdist.corpus.lookup import is_in
from bowdist.corpus.table import ImageTable
from bowdist.errors import InputError
from bowdist.printing import count_of

MIN_TRAINING_IMAGES = 2
MIN_TRAINING_GROUPS = 2  # one to learn from, while the other is held out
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
    trained on; a share of 0, which trains on all, ignores that. A new image joins its `group`, in
    training if that has both splits. The rows must be in the order of their keys.
    """
    check_test_share(test_share)
    given, labels = split_codes(images), images.labels
    splits = np.where(given, given, earlier if test_share else TRAIN).astype(np.int8)
    _, groups = np.unique(images.column("group"), return_inverse=True)
    of_group = np.zeros(len(images), np.int8)
    for split in TEST, TRAIN:
        of_group[groups[splits == split]] = split
    splits = np.where(splits, splits, of_group[groups])
    if not (waiting := splits == NONE).any():
        return images.with_columns({"split": Categories(splits, SPLITS)})

    quota = _Quota(labels, groups, splits == TEST, test_share)
    splits = np.where(waiting, TRAIN, splits)
    for is_wanted in quota.has_room, quota.lacks_test_images:
        for members in _in_random_order(images, groups, waiting, seed):
            counts = Counter(labels[members].tolist())
            if is_wanted(counts) and quota.can_spare(counts):
                splits[members], waiting[members] = TEST, False
                quota.take(counts)
                if is_wanted == quota.has_room and not quota.open_classes:
                    break
        waiting &= is_in(groups, groups[np.array(quota.tested)[labels] == 0])
    return images.with_columns({"split": Categories(splits, SPLITS)})


class _Quota:
    """How each class stands towards its test share. A group comes as its images' count by class."""

    def __init__(self, labels: Integers, groups: Integers, is_test: Array, share: float) -> None:
        self._share, self._totals = share, np.bincount(labels).tolist()
        classes = len(self._totals)
        self.tested = np.bincount(labels[is_test], minlength=classes).tolist()
        self._groups_left = count_by_class(labels[~is_test], groups[~is_test], classes)[0].tolist()
        self.open_classes = set(filter(self._is_open, range(classes)))

    def has_room(self, counts: Counter[int]) -> bool:
        """Whether testing on a group leaves its classes together no further from the share."""
        excess = (
            n * ((self.tested[c] + n / 2) / self._totals[c] - self._share)
            for c, n in counts.items()
        )
        return sum(excess) <= 1e-12

    def lacks_test_images(self, counts: Counter[int]) -> bool:
        """Whether a class would have test images, but that all its groups are too large."""
        return any(not self.tested[c] and self._share * self._totals[c] >= 0.5 for c in counts)

    def can_spare(self, counts: Counter[int]) -> bool:
        return all(self._groups_left[c] > MIN_TRAINING_GROUPS for c in counts)

    def take(self, counts: Counter[int]) -> None:
        for label, count in counts.items():
            self.tested[label] += count
            self._groups_left[label] -= 1
            if not self._is_open(label):
                self.open_classes.discard(label)

    def _is_open(self, label: int) -> bool:
        """Whether a class has room for one more image. If none has, no group has either."""
        return bool(self._totals[label]) and self.has_room(Counter([label]))


def shortfalls(images: ImageTable) -> tuple[Integers, Array]:
    """Return each class's number of test images, and whether too few are left to validate it.

    That is so if one group holds nine tenths of its training images.
    """
    labels, is_test, classes = images.labels, images.has("split", "test"), len(images.classes)
    tested, trained = (np.bincount(labels[it], minlength=classes) for it in (is_test, ~is_test))
    _, largest = count_by_class(labels[~is_test], images.column("group")[~is_test], classes)
    return tested, largest > 0.9 * trained


def check_groups(images: ImageTable, test_share: float, remedy: str) -> None:
    """Refuse the user's groups if half of the classes, or more, have too few of them to split."""
    images = images[images.has("fault", "") & ~images.has("split", "test")]
    if not (given := images.column("group")).any() or not (classes := len(images.classes)):
        return
    labels, groups = images.labels, np.where(given, given, 2**32 + np.arange(len(images)))
    is_split = np.bincount(labels[images.has("split", "")], minlength=classes) * test_share >= 0.5
    counts, needed = count_by_class(labels, groups, classes)[0], MIN_TRAINING_GROUPS + is_split
    short = np.flatnonzero(counts < np.minimum(needed, np.bincount(labels, minlength=classes)))
    if 2 * len(short) >= classes:
        uses = "two to validate on" + " and one to test on" * bool(is_split[label := short[0]])
        if counts[label] == MIN_TRAINING_GROUPS:
            remedy = f"--test-share 0 trains on both, or {remedy}"
        raise InputError(
            f"the groups allow no split: class {images.classes[label]!r} has "
            f"{count_of(int(counts[label]), 'group')}, but needs {uses}; {remedy}"
        )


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


def _in_random_order(
    images: ImageTable, groups: Integers, chosen: Array, seed: int
) -> Iterator[Integers]:
    """Yield the rows of each chosen group, shuffled by its first key whatever others there are."""
    rows = np.flatnonzero(chosen)
    rows = rows[np.argsort(groups[rows], kind="stable")]
    starts = np.flatnonzero(np.diff(groups[rows], prepend=-1))
    start, keys = f"{seed}:".encode(), images.select("key")[rows[starts]].columns["key"]
    texts = (start + it for it in bytes_of(keys))
    ranks = np.fromiter(
        (int.from_bytes(hashlib.sha256(it).digest()[:8]) for it in texts), np.uint64
    )
    stops = np.append(starts[1:], len(rows))
    return (rows[starts[it] : stops[it]] for it in np.argsort(ranks))
