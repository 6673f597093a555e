"""Cutting a list of image files into tasks, and reading them there."""

from collections.abc import Iterator, Sequence

from bowdist.arrays import Bytes
from bowdist.corpus.decode import decode_image
from bowdist.corpus.images import ImageFile, read_bytes
from bowdist.errors import UnreadableImageError

_FEWEST_IMAGES, _MOST_IMAGES = 8, 512
_FILE_BYTES = 3 * 2**20
_FEWEST_BATCHES = 8


def cut_batches(images: Sequence[ImageFile]) -> Iterator[tuple[ImageFile, ...]]:
    """Enough work to dwarf a task's overhead, judged by file size, and enough tasks to share."""
    most = min(_MOST_IMAGES, -(-len(images) // _FEWEST_BATCHES))
    start = size = 0
    for stop, image in enumerate(images, start=1):
        size += image.size
        is_full = stop - start >= most or size >= _FILE_BYTES
        if stop == len(images) or (is_full and stop - start >= _FEWEST_IMAGES):
            yield tuple(images[start:stop])
            start, size = stop, 0


def read_pixels(image: ImageFile, longest_side: int) -> tuple[Bytes, Bytes | None]:
    """The image, and its mask if it has one."""
    pixels = decode_image(read_bytes(image.address), longest_side)
    try:
        return pixels, read_pixels(image.mask, longest_side)[0] if image.mask else None
    except UnreadableImageError as error:
        raise UnreadableImageError(f"its mask: {error}") from error
