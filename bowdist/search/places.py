"""Where each image's rows of a store are, so that a search reads them without any record."""

import posixpath
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import DTypeLike

from bowdist.arrays import Array, Integers
from bowdist.corpus.table import ImageTable
from bowdist.registry import stored
from bowdist.storage.folder import Folder
from bowdist.store.reads import Read, Wanted, plan_reads
from bowdist.store.shard_records import recall
from bowdist.store.shards import Shard, Store, find_in


@stored("places", "array row_bytes shards shard_numbers starts lengths checksums")
@dataclass(frozen=True)
class Places:
    """The places of some images in one array of a store's shards.

    Attributes:
        shards: Their folders, below the index's.
        starts: Each image's first row in its shard's array.
        lengths: Each image's number of rows, or None if each has one.
        checksums: Of each image's bytes, by 64-bit XXH3.
    """

    array: str
    row_bytes: int
    shards: Sequence[str]
    shard_numbers: Integers
    starts: Integers
    lengths: Integers | None
    checksums: Integers

    @classmethod
    def of(cls, images: ImageTable, store: Store, array: str) -> Self:
        (numbers, names), rows = store.places(images)
        # By name, so that the same index has the same places however its shards were found.
        used = sorted({names[it] for it in np.unique(numbers)})
        numbers = np.searchsorted(used, names).astype(np.int32)[numbers]
        dimension = store.dimensions.get(array)
        starts, checksums = rows.astype(np.uint32), np.zeros(len(images), np.uint64)
        members = _by_shard(numbers, len(used))

        def look_up(number: int) -> int:
            record, own = recall(store.folder / used[number]), members[number]
            checksums[own] = record.arrays[array].checksums[rows[own]]
            starts[own] = record.spans(array, rows[own])[0]
            return record.arrays[array].row_bytes

        row_bytes = store.folder.ask_each(look_up, range(len(used)))[0]
        lengths = store.lengths(images, dimension) if dimension else None
        shards = tuple(f"{store.name}/{it}" for it in used)
        return cls(array, row_bytes, shards, numbers, starts, lengths, checksums)

    @property
    def store(self) -> str:
        return posixpath.dirname(self.shards[0])

    def __getitem__(self, images: Integers) -> Places:
        used, numbers = np.unique(self.shard_numbers[images], return_inverse=True)
        return replace(
            self,
            shards=tuple(self.shards[it] for it in used),
            shard_numbers=numbers.astype(np.int32),
            starts=self.starts[images],
            lengths=None if self.lengths is None else self.lengths[images],
            checksums=self.checksums[images],
        )

    def by_shard(self) -> list[Integers]:
        return _by_shard(self.shard_numbers, len(self.shards))

    def in_stored_order(self, images: Integers) -> Integers:
        return images[np.lexsort((self.starts[images], self.shard_numbers[images]))]

    def read(self, index: Folder, images: Integers, dtype: DTypeLike) -> list[Array]:
        """Read and check some images' bytes. Damage withdraws the shard, to be computed again."""
        order = np.lexsort((self.starts[images], self.shard_numbers[images]))
        ranked, found = images[order], [np.empty(0)] * len(images)
        starts = self.starts[ranked].astype(int)
        stops = starts + (1 if self.lengths is None else self.lengths[ranked])
        wanted = Wanted(self.shard_numbers[ranked], starts, stops, self.checksums[ranked])
        reads = plan_reads(index, self.shards, self.array, self.row_bytes, wanted)
        own = (
            rows[start:stop].ravel().view(dtype)
            for read, rows in zip(reads, index.ask_each(Read.fetch, reads), strict=True)
            for start, stop in zip(read.starts, read.stops, strict=True)
        )
        for place, rows in zip(order.tolist(), own, strict=True):
            found[place] = rows
        return found

    def relocated(self, stores: Mapping[str, Sequence[Shard]], contents: Integers) -> Places:
        """Point at the shards that pruning has left of a store with only this array.

        An image that they lack keeps its place.
        """
        own = stores.get(self.store, ())
        numbers, starts, places = find_in(own, contents)
        if self.lengths is not None:
            lengths = [it for shard in own for it in shard.lengths.values()]
            starts = np.concatenate([*(it.cumsum() - it for it in lengths), [0]])[places]
        moved = replace(
            self,
            shards=(*self.shards, *(f"{self.store}/{it.name}" for it in own)),
            shard_numbers=np.where(numbers < 0, self.shard_numbers, len(self.shards) + numbers),
            starts=np.where(numbers < 0, self.starts, starts).astype(np.uint32),
        )
        return moved[np.arange(len(contents))]


def _by_shard(numbers: Integers, count: int) -> list[Integers]:
    stops = np.bincount(numbers, minlength=count).cumsum()
    return np.split(np.argsort(numbers, kind="stable"), stops[:-1])
