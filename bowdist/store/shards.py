"""One kind of result for many images, stored in shards and found by the images' content.

A shard is a Zarr group that never changes, and a completion record that is written last. Each of
its arrays has the rows of its images in turn. The record lists those images' content hashes, and a
checksum of each one's rows, so that any few images can be read on their own.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

import numpy as np
import xxhash

from bowdist.arrays import Array, Integers
from bowdist.corpus.columns import Categories, find
from bowdist.corpus.table import ImageTable
from bowdist.errors import DamagedDataError
from bowdist.storage.folder import Folder
from bowdist.store.keys import digest
from bowdist.store.records import Record, read_record, write_record
from bowdist.store.zarr_groups import chunk_of, write_group

FORMAT = 2
RECORD = "record.json"

_IMAGE = "image"
# The most bytes in one read, and the most that it may skip. A disk's reads fit the CPU's cache.
_ON_DISK, _IN_STORE = (2**20, 2**16), (2**25, 2**21)

type Rows = Mapping[str, Array]  # the matrices of one image, by name


class Shard(NamedTuple):
    """A shard's name, its images' content hashes, and their numbers of rows in each dimension."""

    name: str
    contents: Integers
    lengths: Mapping[str, Integers]


@dataclass(frozen=True)
class Store:
    """The folder of shards that holds one result, such as the words of one codebook.

    The image table says where each image's rows are, in columns named after the store.

    Attributes:
        arrays: The arrays that a shard must have to be of use, each with its version.
        dimensions: For arrays that have any number of rows for an image, what a row is.
    """

    folder: Folder
    arrays: Mapping[str, int] = field(compare=False)
    dimensions: Mapping[str, str] = field(default_factory=dict, compare=False)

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
        spans = {f"{k}_span": (_IMAGE, [np.c_[it[:-1], it[1:]]]) for k, it in stops.items()}
        layouts = {
            name: {
                "version": self.arrays[name],
                "dimension": dimension,
                "dtype": own[0].dtype.str,
                "width": own[0].shape[1],
                "checksums": [row_checksum(it) for it in own],
            }
            for name, (dimension, own) in arrays.items()
        }
        name = digest([self.arrays, contents])
        record = {"format": FORMAT, "name": name, "contents": contents, "arrays": layouts}
        record["stops"] = {dimension: it.tolist() for dimension, it in stops.items()}
        write_group(self.folder / name, arrays | spans)
        write_record(self.folder / name, RECORD, record)
        return _shard_of(record)

    def survey(self, names: Sequence[str], verifies: bool = False) -> list[Shard]:
        """Return those of the named shards that are complete and of use; if asked, read through."""

        def examine(name: str) -> Shard | None:
            try:
                record = self.record(name)
                versions = {k: it["version"] for k, it in record["arrays"].items()}
                if self.arrays.items() - versions.items():
                    return None
                for array in self.arrays if verifies else ():
                    for _ in self._read_array(record, array, range(len(record["contents"]))):
                        pass
            except DamagedDataError:
                return None
            return _shard_of(record)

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
        (codes, shards), rows = self.places(images)
        for code, run in groupby(range(len(rows)), codes.__getitem__):
            yield from self.read_shard(shards[code], rows[list(run)].tolist(), names)

    def scan(self, images: ImageTable, names: Collection[str]) -> Iterator[tuple[int, Rows]]:
        """As `read`, but in the quickest order, and so with each image's row in the table."""
        order = self.order(images)
        return zip(order, self.read(images.select(*self.columns)[order], names), strict=True)

    def rewrite(self, shard: str, rows: Sequence[int]) -> None:
        """Write some of a shard's images as a new one, with all the arrays that they have."""
        record = self.record(shard)
        layouts = record["arrays"].items()
        ragged = {k: it["dimension"] for k, it in layouts if it["dimension"] in record["stops"]}
        whole = Store(self.folder, {k: it["version"] for k, it in layouts}, ragged)
        contents = (record["contents"][it] for it in rows)
        whole.write(dict(zip(contents, self.read_shard(shard, rows, whole.arrays), strict=True)))

    def read_shard(self, shard: str, rows: Sequence[int], names: Collection[str]) -> Iterator[Rows]:
        record = self.record(shard)
        for arrays in zip(*(self._read_array(record, it, rows) for it in names), strict=True):
            yield dict(zip(names, arrays, strict=True))

    def gather(self, images: ImageTable, name: str) -> Array:
        """Return an array that has one row for each image, in the order of the table."""
        matrix = np.empty((0, 0))
        for place, rows in self.scan(images, [name]):
            if not len(matrix):
                matrix = np.empty((len(images), rows[name].shape[1]), rows[name].dtype)
            matrix[place] = rows[name][0]
        return matrix

    def record(self, shard: str) -> Record:
        record = read_record(self.folder / shard, RECORD)
        if record is None or (record["format"], record.get("name")) != (FORMAT, shard):
            raise DamagedDataError(f"{(self.folder / shard).address} has no completion record")
        return record

    def _read_array(self, record: Record, name: str, rows: Iterable[int]) -> Iterator[Array]:
        folder, layout = self.folder / record["name"], record["arrays"][name]
        stops = record["stops"].get(layout["dimension"]) or range(len(record["contents"]) + 1)
        size = layout["width"] * np.dtype(layout["dtype"]).itemsize
        most, gap = (it // max(1, size) for it in (_IN_STORE if folder.is_remote else _ON_DISK))
        for run in _neighbours(rows, stops, most, gap):
            first = stops[run[0]]
            block = np.empty((stops[run[-1] + 1] - first, layout["width"]), layout["dtype"])
            chunk, start = chunk_of(name), first * size
            is_whole = not block.size or folder.fill(chunk, block.data.cast("B"), start)
            for row in run:
                own = block[stops[row] - first : stops[row + 1] - first]
                if not is_whole or row_checksum(own) != layout["checksums"][row]:
                    raise withdraw(folder, f"the array {name}")
                yield own


def row_checksum(rows: Array) -> int:
    return xxhash.xxh3_64_intdigest(rows.ravel().view(np.uint8).data)


def withdraw(shard: Folder, subject: str) -> DamagedDataError:
    """Remove a damaged shard's record, so that it is computed again, and return the error."""
    with suppress(OSError):  # A reader may have no right to.
        shard.remove(RECORD)
    fault = "is missing, or does not match its checksum"
    return DamagedDataError(f"{shard.address} is damaged: {subject} {fault}")


def contents_of(shards: Iterable[Shard]) -> Integers:
    return np.concatenate([np.empty(0, np.uint64), *(it.contents for it in shards)])


def find_in(shards: Sequence[Shard], contents: Integers) -> tuple[Integers, Integers, Integers]:
    """Return each content's shard, its row there, and its place among all the rows; or -1."""
    places = find(contents, contents_of(shards))
    starts = np.cumsum([0, *(len(it.contents) for it in shards)])
    numbers = np.searchsorted(starts, places, side="right") - 1
    return numbers, np.where(places < 0, -1, places - starts[numbers]), places


def _shard_of(record: Record) -> Shard:
    lengths = {name: np.diff(it).astype(np.int32) for name, it in record["stops"].items()}
    return Shard(record["name"], np.array(record["contents"], np.uint64), lengths)


def _neighbours(
    rows: Iterable[int], stops: Sequence[int], most: int, gap: int
) -> Iterator[list[int]]:
    """Group images whose rows lie so close together that one read should fetch them."""
    run: list[int] = []
    for row in rows:
        is_near = run and run[-1] <= row and stops[row] - stops[run[-1] + 1] <= gap
        if run and not (is_near and stops[row + 1] - stops[run[0]] <= most):
            yield run
            run = []
        run.append(row)
    if run:
        yield run
