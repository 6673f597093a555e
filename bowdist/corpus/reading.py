"""Reading image files: their bytes, their hashes, and their pixels."""

import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from importlib.resources import files
from itertools import accumulate, groupby
from typing import NamedTuple, Self

import xxhash

from bowdist.corpus.archives import read_members, unpack
from bowdist.corpus.decode import decode_image
from bowdist.corpus.images import ImageFile, Skipped
from bowdist.errors import PassingImageError, UnreadableImageError
from bowdist.features.feature_set import Decoding, Picture
from bowdist.storage.addresses import is_url, reason_for
from bowdist.storage.backends import REQUESTS_AT_ONCE
from bowdist.storage.files import read_bytes

NO_MEMORY = "too little memory to read it"

_VERSION = 2  # of decoding: raise it when a file comes to give other pixels, or another fault
_LARGEST_PREFETCHED = 3 * 2**20
_QUICK_SECONDS, _QUICK_RATE = 5e-4, 1e9  # for each file, and bytes a second
_MEMBER_BYTES_AT_ONCE = 2**24

type Fetch = Callable[[ImageFile], bytes]


def read_file(file: ImageFile) -> bytes:
    return unpack(file, read_members([file])[0]) if file.archive else read_bytes(file.address)


class FileContent(NamedTuple):
    """The bytes of an image file and of its mask, and whether they are of the listed sizes."""

    image: bytes
    mask: bytes | None
    is_as_listed: bool

    @classmethod
    def read(cls, file: ImageFile, fetch: Fetch = read_file) -> Self:
        try:
            image, mask = fetch(file), read_bytes(file.mask) if file.mask else None
        except MemoryError:
            raise PassingImageError(NO_MEMORY) from None
        # Reading from an archive has checked that.
        is_as_listed = bool(file.archive) or len(image) == file.size
        return cls(image, mask, is_as_listed and len(mask or b"") == file.mask_size)

    def hashes(self) -> tuple[int, int]:
        """Hash the image, by which its copies are known, and the image together with its mask."""
        own = xxhash.xxh3_64_intdigest(self.image)
        return own, own if self.mask is None else xxhash.xxh3_64_intdigest(self.mask, seed=own)

    def decode(self, decoding: Decoding) -> Picture:
        """Raises UnreadableImageError: a PassingImageError, unless the bytes are to blame."""
        subject = ""
        try:
            rgb, subject = decode_image(self.image, decoding), "its mask: "
            if self.mask is None:
                return Picture(rgb, None, self.image)
            return Picture(rgb, decode_image(self.mask, decoding, is_mask=True), self.image)
        except MemoryError:
            raise PassingImageError(NO_MEMORY) from None
        except UnreadableImageError as error:
            if not self.is_as_listed:
                raise PassingImageError("changed during the run") from error
            raise UnreadableImageError(f"{subject}{error}") from error


def read_or_skip(
    file: ImageFile, decoding: Decoding, fetch: Fetch = read_file
) -> Picture | Skipped:
    """Read one image for an answer that is not stored, and so may tell of a passing fault."""
    if file.fault:
        return Skipped(file.path, file.fault)
    try:
        return FileContent.read(file, fetch).decode(decoding)
    except UnreadableImageError as error:
        return Skipped(file.path, str(error))
    except OSError as error:
        return Skipped(file.path, reason_for(error))


@contextmanager
def fetching(images: Iterable[ImageFile]) -> Iterator[Fetch]:
    """Ask ahead for a batch's files, so that the wait for one passes while others are used.

    A disk's files are read in turn until one is slow: a thread costs more than a quick disk does.
    """
    pool = ThreadPoolExecutor(REQUESTS_AT_ONCE)
    small = dict.fromkeys(it for it in images if it.size <= _LARGEST_PREFETCHED and not it.fault)
    loose = dict.fromkeys(it for it in small if not it.archive)
    coming = dict[ImageFile, Future[bytes]]()
    packed = {
        file: (future, place)
        for some in _neighbours(it for it in small if it.archive)
        if (future := pool.submit(read_members, some))
        for place, file in enumerate(some)
    }

    def ask_ahead() -> None:
        coming.update({it: pool.submit(read_bytes, it.address) for it in loose})
        loose.clear()

    def fetch(file: ImageFile) -> bytes:
        if file in packed:
            future, place = packed.pop(file)
            return unpack(file, future.result()[place])
        if is_url(file.address):
            ask_ahead()
        if file in coming:
            return coming.pop(file).result()
        loose.pop(file, None)
        started, data = time.monotonic(), read_file(file)
        if time.monotonic() - started > _QUICK_SECONDS + len(data) / _QUICK_RATE:
            ask_ahead()
        return data

    try:
        yield fetch
    finally:
        pool.shutdown(cancel_futures=True)


def _neighbours(members: Iterable[ImageFile]) -> Iterator[list[ImageFile]]:
    """Group members that are of one archive and that together are not too large to fetch."""
    ranked = sorted(members, key=lambda it: (it.archive, it.offset))
    loads = (it // _MEMBER_BYTES_AT_ONCE for it in accumulate(it.size for it in ranked))
    keys = [(it.archive, load) for it, load in zip(ranked, loads, strict=True)]
    for _, rows in groupby(range(len(ranked)), keys.__getitem__):
        yield [ranked[it] for it in rows]


@cache
def decoder_key() -> str:
    """Name what decoding gives: its version, and the pixels of a file in each lossy format."""
    digest = xxhash.xxh3_64(seed=_VERSION)
    for probe in sorted((files(__package__) / "probes").iterdir(), key=lambda it: it.name):
        for longest_side in (40, 17):
            digest.update(decode_image(probe.read_bytes(), Decoding(longest_side)).data)
    return digest.hexdigest()
