"""One kind of result for many images, stored in shards and found by the images' content.

A shard is a folder of arrays that never changes, and a completion record that is written last. Each
array has the rows of its images in turn. The record lists those images' content hashes, and a
checksum of each one's rows, so that any few images can be read on their own.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, pairwise
from typing import NamedTuple, Self

import numpy as np

from bowdist.arrays import Array, Integers
from bowdist.corpus.columns import Categories
from bowdist.corpus.lookup import find
from bowdist.corpus.table import ImageTable
from bowdist.errors import DamagedDataError
from bowdist.storage.backends import REQUESTS_AT_ONCE
from bowdist.storage.folder import Folder
from bowdist.store.keys import digest
from bowdist.store.reads import IN_STORE, SMALL_BYTES, Read, Wanted, plan_reads
from bowdist.store.shard_records import Layout, ShardRecord, recall, row_checksum
from bowdist.store.zarr_groups import chunk_of, metadata_files

_IMAGE = "image"

type Rows = Mapping[str, Array]  # the matrices of one image, by name


class Shard(NamedTuple):
    """A shard's name, its images' content hashes, and their numbers of rows in each dimension."""

    name: str
    contents: Integers
    lengths: Mapping[str, Integers]

    @classmethod
    def of(cls, name: str, record: ShardRecord) -> Self:
        lengths = {k: np.diff(it).astype(np.int32) for k, it in record.stops.items()}
        return cls(name, record.contents, lengths)


@dataclass(frozen=True)
class Store:
    """The folder of shards that holds one result, such as the words of one codebook.

    The image table says where each image's rows are, in columns named after the store.

    Attributes:
        arrays: The arrays that a shard must have to be of use, each with its version.
        dimensions: For arrays that have any number of rows for an image, what a row is.
        is_zarr: Whether its shards are Zarr groups, for other tools. That doubles their files.
    """

    folder: Folder
    arrays: Mapping[str, int] = field(compare=False)
    dimensions: Mapping[str, str] = field(default_factory=dict, compare=False)
    is_zarr: bool = field(default=True, compare=False)

    @property
    def name(self) -> str:
        """Its path in the cache: the kind of result, and the key."""
        return "/".join(self.folder.address.rsplit("/", 2)[1:])

    @property
    def columns(self) -> tuple[str, str]:
        """The names of the image table's columns of each image's shard, and its row there."""
        return self.name, f"{self.name} row"

    def write(self, by_content: Mapping[int, Rows]) -> Shard:
        contents, images = list(by_content), by_content.values()
        pieces = {name: [np.ascontiguousarray(it[name]) for it in images] for name in self.arrays}
        stops = {
            dimension: np.cumsum([0, *map(len, pieces[name])])
            for name, dimension in self.dimensions.items()
        }
        arrays = {name: (self.dimensions.get(name, _IMAGE), it) for name, it in pieces.items()}
        layouts = {
            name: Layout(
                self.arrays[name],
                dimension,
                own[0].dtype.str,
                own[0].shape[1],
                np.fromiter(map(row_checksum, own), np.uint64),
            )
            for name, (dimension, own) in arrays.items()
        }
        files: dict[str, list[bytes | memoryview]] = {}
        if self.is_zarr:
            arrays |= {f"{k}_span": (_IMAGE, [np.c_[it[:-1], it[1:]]]) for k, it in stops.items()}
            files = {name: [it] for name, it in metadata_files(arrays).items()}
        for name, (_, own) in arrays.items():
            if any(it.size for it in own):
                files[chunk_of(name)] = [it.ravel().view(np.uint8).data for it in own]
        folder = self.folder / digest([self.arrays, contents])
        folder.ask_each(lambda name: folder.write(name, *files[name]), files)
        record = ShardRecord(np.array(contents, np.uint64), stops, layouts, self.is_zarr)
        record.write(folder)
        return Shard.of(folder.name, record)

    def survey(self, names: Sequence[str], verifies: bool = False) -> list[Shard]:
        """Return those of the named shards that are complete and of use; if asked, read through."""

        def examine(name: str) -> Shard | None:
            try:
                record = ShardRecord.read(self.folder / name)
                if self.arrays.items() - {(k, it.version) for k, it in record.arrays.items()}:
                    return None
                rows = np.arange(len(record.contents))
                for array in self.arrays if verifies else ():
                    for read in self._plan(name, record, array, rows):
                        read._replace(is_remembered=False).fetch()
            except DamagedDataError:
                return None
            return Shard.of(name, record)

        return list(filter(None, self.folder.ask_each(examine, names)))

    def locate(self, images: ImageTable, shards: Sequence[Shard]) -> ImageTable:
        """Add the columns that lead from each image to its rows in these shards."""
        numbers, rows, places = find_in(shards, images.column("content"))
        columns: dict[str, Array | Categories] = {
            self.name: Categories(numbers + 1, ["", *(it.name for it in shards)]),
            f"{self.name} row": rows.astype(np.int32),
        }
        for dimension in set(self.dimensions.values()):
            lengths = np.concatenate([*(it.lengths[dimension] for it in shards), [0]])
            columns[f"{self.name} {dimension}"] = lengths.astype(np.int32)[places]
        return images.with_columns(columns)

    def places(self, images: ImageTable) -> tuple[Categories, Integers]:
        """Return each image's shard, which is named "" if it has none, and its row there."""
        return images.categories(self.name), images.column(f"{self.name} row")

    def holds(self, images: ImageTable) -> Array:
        return ~images.has(self.name, "")

    def lengths(self, images: ImageTable, dimension: str) -> Integers:
        return images.column(f"{self.name} {dimension}")

    def order(self, images: ImageTable) -> Integers:
        """Return the order in which the images are quickest to read."""
        shards, rows = self.places(images)
        return np.lexsort((rows, shards.codes))

    def read(self, images: ImageTable, names: Collection[str]) -> Iterator[Rows]:
        """Yield some arrays of each image. Damage withdraws the shard, to be computed again."""
        return self._read(self._visits(images), names)

    def scan(self, images: ImageTable, names: Collection[str]) -> Iterator[tuple[int, Rows]]:
        """As `read`, but in the quickest order, and so with each image's row in the table."""
        order = self.order(images)
        return zip(order, self.read(images.select(*self.columns)[order], names), strict=True)

    def gather(self, images: ImageTable, name: str) -> Array:
        """Return an array that has one row for each image, in the order of the table."""
        order, matrix, done = self.order(images), np.empty((0, 0)), 0
        (blocks,) = self._fetch(self._visits(images.select(*self.columns)[order]), [name])
        for block, starts, _ in blocks:
            if not done:
                matrix = np.empty((len(images), block.shape[1]), block.dtype)
            matrix[order[done : done + len(starts)]] = block[starts]
            done += len(starts)
        return matrix

    def rewrite(self, shard: str, rows: Sequence[int]) -> None:
        """Write some of a shard's images as a new one, with all the arrays that they have."""
        record = ShardRecord.read(self.folder / shard)
        layouts = record.arrays.items()
        ragged = {k: it.dimension for k, it in layouts if it.dimension in record.stops}
        whole = Store(self.folder, {k: it.version for k, it in layouts}, ragged, record.is_zarr)
        contents = record.contents[list(rows)].tolist()
        whole.write(dict(zip(contents, self.read_shard(shard, rows, whole.arrays), strict=True)))

    def read_shard(self, shard: str, rows: Sequence[int], names: Collection[str]) -> Iterator[Rows]:
        return self._read([(shard, np.array(rows, int))], names)

    def _visits(self, images: ImageTable) -> list[_Visit]:
        (codes, shards), rows = self.places(images)
        cuts = np.flatnonzero(np.diff(codes, prepend=-1, append=-1))
        return [(shards[codes[start]], rows[start:stop]) for start, stop in pairwise(cuts)]

    def _read(self, visits: Sequence[_Visit], names: Collection[str]) -> Iterator[Rows]:
        arrays = [chain.from_iterable(map(_by_image, it)) for it in self._fetch(visits, names)]
        return (dict(zip(names, it, strict=True)) for it in zip(*arrays, strict=True))

    def _fetch(self, visits: Sequence[_Visit], names: Collection[str]) -> list[Iterator[_Block]]:
        """Start to read all the arrays, so that an object store's delays overlap."""

        def plan(visit: _Visit) -> dict[str, list[tuple[Read, str]]]:
            shard, images = visit
            record = recall(self.folder / shard)
            return {
                name: [
                    (it, record.arrays[name].dtype)
                    for it in self._plan(shard, record, name, images)
                ]
                for name in names
            }

        plans, streams = self.folder.ask_each(plan, visits), []
        for name in names:
            reads = [it for own in plans for it in own[name]]
            largest = max((it.size for it, _ in reads), default=0)
            ahead = min(max(1, IN_STORE[0] // max(1, largest)), REQUESTS_AT_ONCE)
            streams.append(self.folder.ask_ahead(lambda it: _block(*it), reads, ahead))
        return streams

    def _plan(self, shard: str, record: ShardRecord, array: str, images: Integers) -> list[Read]:
        layout, spans = record.arrays[array], record.spans(array, images)
        wanted = Wanted(np.zeros_like(images), *spans, layout.checksums[images])
        remembers = self.folder.is_remote and 0 < record.size_of(array) <= SMALL_BYTES
        return plan_reads(
            self.folder, [shard], array, layout.row_bytes, wanted, remembers=remembers
        )


type _Visit = tuple[str, Integers]  # a shard, and some images' places in it
type _Block = tuple[Array, list[int], list[int]]  # rows, and where each image's start and stop


def _block(read: Read, dtype: str) -> _Block:
    return read.fetch().view(dtype), read.starts, read.stops


def _by_image(block: _Block) -> Iterator[Array]:
    rows, starts, stops = block
    return (rows[start:stop] for start, stop in zip(starts, stops, strict=True))


def contents_of(shards: Iterable[Shard]) -> Integers:
    return np.concatenate([np.empty(0, np.uint64), *(it.contents for it in shards)])


def find_in(shards: Sequence[Shard], contents: Integers) -> tuple[Integers, Integers, Integers]:
    """Return each content's shard, its row there, and its place among all the rows; or -1."""
    places = find(contents, contents_of(shards))
    starts = np.cumsum([0, *(len(it.contents) for it in shards)])
    numbers = np.searchsorted(starts, places, side="right") - 1
    return numbers, np.where(places < 0, -1, places - starts[numbers]), places
