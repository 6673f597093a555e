"""Cutting a list of image files into tasks, and reading them there."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import NamedTuple

from bowdist.arrays import Bytes
from bowdist.corpus.addresses import reason_for
from bowdist.corpus.decode import decode_image
from bowdist.corpus.images import ImageFile, Listed, Skipped
from bowdist.corpus.storage import read_bytes
from bowdist.errors import UnreadableImageError
from bowdist.store.fingerprints import mark_of

_FEWEST_IMAGES, MOST_IMAGES = 8, 512
_FILE_BYTES = 3 * 2**20
_FEWEST_BATCHES = 8
_FILES_AT_ONCE = 8

Fetch = Callable[[str], bytes]  # from an address


class Decoded(NamedTuple):
    pixels: Bytes
    mask: Bytes | None
    mark: int  # a hash of the file's bytes, by which its copies are known wherever they are


def cut_batches(images: Sequence[ImageFile]) -> Iterator[tuple[ImageFile, ...]]:
    """Enough work to dwarf a task's overhead, judged by file size, and enough tasks to share."""
    most = min(MOST_IMAGES, -(-len(images) // _FEWEST_BATCHES))
    start = size = 0
    for stop, image in enumerate(images, start=1):
        size += image.size
        is_full = stop - start >= most or size >= _FILE_BYTES
        if stop == len(images) or (is_full and stop - start >= _FEWEST_IMAGES):
            yield tuple(images[start:stop])
            start, size = stop, 0


@contextmanager
def fetching(images: Iterable[ImageFile]) -> Iterator[Fetch]:
    """Asks at once for a batch's files, so that the wait for one passes while others are used."""
    pool = ThreadPoolExecutor(_FILES_AT_ONCE)
    addresses = dict.fromkeys(
        it.address for it in images if it.size <= _FILE_BYTES and not it.fault
    )
    coming = {it: pool.submit(read_bytes, it) for it in addresses}
    try:
        yield lambda it: coming.pop(it).result() if it in coming else read_bytes(it)
    finally:
        pool.shutdown(cancel_futures=True)


def read_image(image: ImageFile, longest_side: int, fetch: Fetch = read_bytes) -> Decoded:
    if image.fault:
        raise UnreadableImageError(image.fault)
    data = fetch(image.address)
    pixels = decode_image(data, longest_side)
    mask = _read_mask(image.mask, longest_side) if image.mask else None
    return Decoded(pixels, mask, mark_of(data))


def _read_mask(mask: ImageFile, longest_side: int) -> Bytes:
    try:
        return decode_image(read_bytes(mask.address), longest_side, is_mask=True)
    except UnreadableImageError as error:
        raise UnreadableImageError(f"its mask: {error}") from error


def read_or_skip(file: Listed, longest_side: int, fetch: Fetch = read_bytes) -> Decoded | Skipped:
    """For an answer that is not stored, and so may tell of a file that is missing just now."""
    try:
        return file if isinstance(file, Skipped) else read_image(file, longest_side, fetch)
    except UnreadableImageError as error:
        return Skipped(file.path, str(error))
    except OSError as error:
        return Skipped(file.path, reason_for(error))
