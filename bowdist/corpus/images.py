"""An image file as it is listed, a file that is skipped, and the user's hints for listing."""

from typing import NamedTuple

from bowdist.errors import UnreadableImageError

FOREIGN = "an image format that bowdist does not read"


class Hints(NamedTuple):
    """What the user says of a source, by the options of these names."""

    split: int | None = None
    label_pattern: str | None = None
    columns: tuple[str, ...] = ()
    image_folder: str | None = None
    group_pattern: str | None = None
    ignore_groups: bool = False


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
        archive: For a member of one, that archive's version, a space, and its address.
        offset: Where in the archive it is.
        group: The same for images that must stay in one split; 0 if it has none.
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
    archive: str = ""
    offset: int = 0
    group: int = 0

    @property
    def holder(self) -> str:
        """The address of the file that holds its bytes."""
        return self.archive.partition(" ")[2] or self.address


class Skipped(NamedTuple):
    """A file that cannot be used, and why."""

    path: str
    reason: str

    def error(self) -> UnreadableImageError:
        return UnreadableImageError(f"{self.path}: {self.reason}")
