"""Reading some images' rows of a store's array in few requests, and checking them."""

from collections.abc import Sequence
from itertools import pairwise
from threading import Condition
from typing import NamedTuple

import numpy as np
import xxhash
from cachetools import LRUCache, cached

from bowdist.arrays import Bytes, Integers
from bowdist.storage.folder import Folder
from bowdist.store.shard_records import withdraw
from bowdist.store.zarr_groups import chunk_of

# The most bytes in one read, and the most that it may skip. A disk's reads fit the CPU's cache.
ON_DISK, IN_STORE = (2**20, 2**15), (2**25, 2**20)
# An object store gives so small an array nearly as soon as any part of it.
SMALL_BYTES = 2**23

_REMEMBERED_BYTES = 2**27


class Wanted(NamedTuple):
    """For each of some images: its shard's number, its span of rows there, and their checksum."""

    shards: Integers
    starts: Integers
    stops: Integers
    checksums: Integers


class Read(NamedTuple):
    """Images whose rows lie so close together that one request fetches them.

    `starts` and `stops` count rows from the `first`, which is the first image's. An array that
    `is_remembered` is fetched whole, and only once.
    """

    folder: Folder
    shard: str
    array: str
    row_bytes: int
    first: int
    starts: list[int]
    stops: list[int]
    checksums: list[int]
    is_remembered: bool

    @property
    def size(self) -> int:
        return self.stops[-1] * self.row_bytes

    def fetch(self) -> Bytes:
        """Return the rows. Damage withdraws the shard, to be computed again."""
        rows, size = np.empty((self.stops[-1], self.row_bytes), np.uint8), self.row_bytes
        chunk, data = f"{self.shard}/{chunk_of(self.array)}", rows.ravel().data
        if self.is_remembered:
            own = memoryview(_whole(self.folder, chunk))[self.first * size :][: len(data)]
            if self._are_sound(own):  # If not, the shard may have been mended since.
                data[:] = own
                return rows
        if (data and not self.folder.fill(chunk, data, self.first * size)) or not self._are_sound(
            data
        ):
            raise withdraw(self.folder / self.shard, f"the array {self.array}")
        return rows

    def _are_sound(self, data: memoryview) -> bool:
        spans, size = zip(self.starts, self.stops, strict=True), self.row_bytes
        found = [xxhash.xxh3_64_intdigest(data[a * size : b * size]) for a, b in spans]
        return found == self.checksums


def plan_reads(
    folder: Folder,
    shards: Sequence[str],
    array: str,
    row_bytes: int,
    wanted: Wanted,
    *,
    remembers: bool = False,
) -> list[Read]:
    """Join neighbours into reads, which keep the images' order."""
    most, gap = (it // max(1, row_bytes) for it in (IN_STORE if folder.is_remote else ON_DISK))
    numbers, starts, stops, _ = wanted
    is_apart = (numbers[1:] != numbers[:-1]) | (starts[1:] - stops[:-1] > gap)
    is_apart |= (stops[1:] < stops[:-1]) | (starts[1:] < starts[:-1])
    is_first = np.r_[True, is_apart | (np.diff(starts // max(1, most)) > 0)][: len(starts)]
    firsts = starts[is_first][is_first.cumsum() - 1]
    own_starts, own_stops, checksums = (
        it.tolist() for it in (starts - firsts, stops - firsts, wanted.checksums)
    )
    return [
        Read(
            folder,
            shards[numbers[a]],
            array,
            row_bytes,
            int(firsts[a]),
            own_starts[a:b],
            own_stops[a:b],
            checksums[a:b],
            remembers,
        )
        for a, b in pairwise([*np.flatnonzero(is_first).tolist(), len(starts)])
    ]


@cached(LRUCache(_REMEMBERED_BYTES, getsizeof=len), condition=Condition())
def _whole(folder: Folder, chunk: str) -> bytes:
    """The stages of a run come back to the same small arrays many times."""
    return folder.read(chunk) or b""
