"""Cutting a list of image files into tasks, and reading them there."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import NamedTuple

from bowdist.arrays import Bytes
from bowdist.corpus.decode import decode_image
from bowdist.corpus.images import ImageFile, Listed, Skipped
from bowdist.errors import PassingImageError, UnreadableImageError
from bowdist.storage.addresses import reason_for
from bowdist.storage.files import read_bytes
from bowdist.store.fingerprints import mark_of

NO_MEMORY = "too little memory to read it"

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
        raise PassingImageError(image.fault)
    pixels, mark = _decode(image, longest_side, fetch)
    try:
        mask = _decode(image.mask, longest_side, read_bytes, True)[0] if image.mask else None
    except UnreadableImageError as error:
        raise type(error)(f"its mask: {error}") from error
    return Decoded(pixels, mask, mark)


def _decode(
    file: ImageFile, longest_side: int, fetch: Fetch, is_mask: bool = False
) -> tuple[Bytes, int]:
    try:
        data = fetch(file.address)
        return decode_image(data, longest_side, is_mask=is_mask), mark_of(data)
    except MemoryError:
        raise PassingImageError(NO_MEMORY) from None
    except UnreadableImageError as error:
        if len(data) != file.size:  # These are not the bytes that were listed.
            raise PassingImageError("changed during the run") from error
        raise


def read_or_skip(file: Listed, longest_side: int, fetch: Fetch = read_bytes) -> Decoded | Skipped:
    """For an answer that is not stored, and so may tell of a file that is missing just now."""
    try:
        return file if isinstance(file, Skipped) else read_image(file, longest_side, fetch)
    except UnreadableImageError as error:
        return Skipped(file.path, str(error))
    except OSError as error:
        return Skipped(file.path, reason_for(error))
