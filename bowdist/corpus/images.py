"""An image file as it is listed, and a file that is skipped."""

from typing import Literal, NamedTuple

from bowdist.errors import UnreadableImageError

type Split = Literal["train", "test"]

# Validation images join the training images for the final fit, as in the papers.
SPLIT_OF_NAME: dict[str, Split] = {
    "train": "train",
    "training": "train",
    "val": "train",
    "valid": "train",
    "validation": "train",
    "test": "test",
    "testing": "test",
}


class ImageFile(NamedTuple):
    """One row of the image table. Text that is not known is empty.

    Attributes:
        path: As given or found, usable from where the command ran.
        address: The absolute path or URL that a worker opens.
        key: The POSIX path below SOURCE, which stays the same when the corpus is moved.
        stamp: A hash that changes when the file or its mask does; 0 until it has been inspected.
        size: In bytes.
        fault: Why the file cannot be used.
        mask: The address of the user's picture of the image's foreground.
    """

    path: str
    address: str
    key: str
    stamp: int = 0
    size: int = 0
    label: str = ""
    split: str = ""
    fault: str = ""
    mask: str = ""
    mask_size: int = 0


class Skipped(NamedTuple):
    """A file that cannot be used, and why."""

    path: str
    reason: str

    def error(self) -> UnreadableImageError:
        return UnreadableImageError(f"{self.path}: {self.reason}")
