"""The table of images that every kind of SOURCE becomes."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from bowdist.errors import InputError, UnreadableImageError

Side = Literal["train", "test"]

# Validation images join the training images for the final fit, as in the papers.
SIDE_OF_SPLIT: dict[str, Side] = {
    "train": "train",
    "training": "train",
    "val": "train",
    "valid": "train",
    "validation": "train",
    "test": "test",
    "testing": "test",
}


@dataclass(frozen=True, slots=True)
class ImageFile:
    """An image that has been listed, but not yet read.

    Attributes:
        path: As given or found, usable from where the command ran.
        address: The absolute path or URL that a worker opens.
        key: The POSIX path below SOURCE, which stays the same when the corpus is moved.
        stamp: Changes when the file does: its size with its ETag or modification time.
        size: In bytes.
        mask: The user's picture of the image's foreground.
        fault: Why it must not be read, if that has been found out.
    """

    path: str
    address: str
    key: str
    stamp: str
    size: int
    label: str | None = None
    side: Side | None = None
    mask: ImageFile | None = None
    fault: str | None = None


@dataclass(frozen=True, slots=True)
class Skipped:
    """A file that cannot be used, and why."""

    path: str
    reason: str

    def error(self) -> UnreadableImageError:
        return UnreadableImageError(f"{self.path}: {self.reason}")


type Listed = ImageFile | Skipped


class Example(NamedTuple):
    """A listed file with the label and the side that the layout of its corpus gives it."""

    file: Listed
    label: str
    side: Side | None


@dataclass(frozen=True)
class Corpus:
    """The images of a SOURCE, and the files that listing already found unusable."""

    images: tuple[ImageFile, ...]
    skipped: tuple[Skipped, ...] = ()

    @property
    def classes(self) -> tuple[str, ...]:
        """The labels in natural order, so that "2" precedes "10"."""
        labels = {image.label for image in self.images if image.label is not None}
        return tuple(sorted(labels, key=_natural_order))


def gather_corpus(examples: Iterable[Example], strays: Iterable[Skipped] = ()) -> Corpus:
    """Label the usable images and sort them by key. Refuse to lose a whole class silently.

    `strays` are unusable files that belong to no class.
    """
    images, losses = [], []
    for file, label, side in examples:
        if isinstance(file, Skipped):
            losses.append((label, file))
        else:
            images.append(replace(file, label=label, side=side))

    labels = {image.label for image in images}
    for label, file in losses:
        if label not in labels:
            lack = f"class {label!r} has no usable image" if label else "no image is usable"
            raise InputError(f"{lack} ({file.path}: {file.reason})")
    return Corpus(
        images=tuple(sorted(images, key=lambda image: image.key)),
        skipped=(*strays, *(file for _, file in losses)),
    )


def _natural_order(label: str) -> tuple[list[str | int], str]:
    pieces = re.split(r"(\d+)", label)
    return [int(piece) if piece.isdecimal() else piece for piece in pieces], label
