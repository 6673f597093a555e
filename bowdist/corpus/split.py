"""Dividing a corpus into training and test images."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import chain

from bowdist.corpus.images import Corpus, ImageFile, Side
from bowdist.errors import InputError
from bowdist.storage.files import read_bytes

MIN_TRAINING_IMAGES = 2

_FIRST_BYTES = 4096


def assign_sides(
    corpus: Corpus, *, test_share: float, seed: int, earlier: Mapping[str, Side]
) -> Corpus:
    """Give a side to each image that has none, bringing each class near its test share.

    Keys in `earlier` keep their side, so that a growing corpus is never tested on what it once
    trained on; a share of 0, which trains on all, ignores them. A new image joins any
    byte-identical one.
    """
    if not 0 <= test_share < 1:
        raise InputError(f"the test share must be at least 0 and below 1, not {test_share}")
    sides = {
        image.key: image.side or (earlier.get(image.key) if test_share else "train")
        for image in corpus.images
    }
    new_sizes = {image.size for image in corpus.images if sides[image.key] is None}
    new_groups = []
    for copies in _group_copies([image for image in corpus.images if image.size in new_sizes]):
        if side := next(filter(None, (sides[image.key] for image in copies)), None):
            sides.update({image.key: sides[image.key] or side for image in copies})
        else:
            new_groups.append(copies)

    totals = Counter(image.label for image in corpus.images)
    tested = Counter(image.label for image in corpus.images if sides[image.key] == "test")
    for copies in sorted(new_groups, key=lambda copies: _lot(seed, copies[0].key)):
        counts = Counter(image.label for image in copies)
        side = "train"
        if all(_test_has_room(n, tested[c], totals[c], test_share) for c, n in counts.items()):
            side = "test"
            tested.update(counts)
        sides.update({image.key: side for image in copies})
    images = tuple(replace(image, side=sides[image.key]) for image in corpus.images)
    return replace(corpus, images=images)


def check_trainable(corpus: Corpus) -> None:
    """Raise InputError unless there are two classes, each with enough training images."""
    classes = corpus.classes
    if len(classes) < 2:
        found = f"only {classes[0]!r}" if classes else "none"
        raise InputError(f"training needs at least two classes, but found {found}")
    counts = Counter(image.label for image in corpus.images if image.side != "test")
    for label in classes:
        if counts[label] == 0:
            raise InputError(f"class {label!r} is only in the test split: it has no training image")
        if counts[label] < MIN_TRAINING_IMAGES:
            raise InputError(
                f"class {label!r} has {counts[label]} training image, "
                f"but needs at least {MIN_TRAINING_IMAGES}"
            )


def _test_has_room(count: int, tested: int, total: int, test_share: float) -> bool:
    """Whether testing on `count` more images of a class leaves it no further from its share."""
    leaves_enough = total - tested - count >= MIN_TRAINING_IMAGES
    return leaves_enough and tested + count / 2 <= test_share * total


def _lot(seed: int, key: str) -> bytes:
    """An image's place in a shuffle, which does not depend on what other images there are."""
    return hashlib.sha256(f"{seed}:{key}".encode(errors="surrogateescape")).digest()


def _group_copies(images: Sequence[ImageFile]) -> list[list[ImageFile]]:
    """Group images by content, reading no more of them than it takes to tell them apart."""
    groups = _divide(images, [image.size for image in images])
    with ThreadPoolExecutor() as pool:  # Hides the latency of an object store.
        for start, stop in ((0, _FIRST_BYTES), (_FIRST_BYTES, None)):
            doubtful = [it for it in groups if len(it) > 1 and it[0].size > start]
            groups = [it for it in groups if len(it) == 1 or it[0].size <= start]
            digests = [pool.map(partial(_digest, start, stop), it) for it in doubtful]
            groups += chain.from_iterable(map(_divide, doubtful, digests, strict=True))
    return groups


def _divide(images: Sequence[ImageFile], marks: Iterable[object]) -> list[list[ImageFile]]:
    groups = defaultdict(list)
    for image, mark in zip(images, marks, strict=True):
        groups[mark].append(image)
    return list(groups.values())


def _digest(start: int, stop: int | None, image: ImageFile) -> bytes | str:
    try:
        return hashlib.sha256(read_bytes(image.address, start, stop)).digest()
    except OSError:
        return image.key  # The fault is reported when the file comes to be decoded.
