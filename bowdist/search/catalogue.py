"""The images that are now in an index, in arrays that load quickly however many they are."""

import os
import posixpath
from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from bowdist.arrays import Bytes, Floats, Integers
from bowdist.corpus.archives import archive_in
from bowdist.corpus.listing import hash_text
from bowdist.corpus.table import ImageTable
from bowdist.registry import stored
from bowdist.search.codes import Coder, inverse_lengths
from bowdist.storage.addresses import is_url
from bowdist.store.shards import Shard, Store, find_in

VECTORS = "vectors"


@stored("paths", "home folders folder_numbers names stops")
@dataclass(frozen=True)
class Paths:
    """Paths as their folders and their names' bytes. Relative ones start from `home`."""

    home: str
    folders: Sequence[str]
    folder_numbers: Integers
    names: Bytes
    stops: Integers

    @classmethod
    def of(cls, paths: Iterable[str], home: str) -> Self:
        folders, numbers, names, stops = dict[str, int](), array("i"), bytearray(), array("q", [0])
        for path in paths:
            folder, slash, name = path.rpartition("/")
            numbers.append(folders.setdefault(folder + slash, len(folders)))
            names += name.encode(errors="surrogateescape")
            stops.append(len(names))
        return cls(home, tuple(folders), np.asarray(numbers), np.asarray(names), np.asarray(stops))

    def __iter__(self) -> Iterator[str]:
        return map(self._spelling, range(len(self.folder_numbers)))

    def __getitem__(self, image: int) -> str:
        """Return a path as it was given, unless it would not lead to the file from here."""
        path = self._spelling(image)
        if is_url(path) or self.home == os.path.realpath(os.curdir):
            return path
        whole = posixpath.join(self.home, path)
        return whole if any(map(os.path.lexists, [whole, *archive_in(whole)])) else path

    def hashes(self) -> Integers:
        """Hash where each path leads, however it was spelt."""
        places = (
            it if is_url(it) else posixpath.normpath(posixpath.join(self.home, it)) for it in self
        )
        return np.fromiter(map(hash_text, places), np.uint64, len(self.folder_numbers))

    def _spelling(self, image: int) -> str:
        name = self.names[self.stops[image] : self.stops[image + 1]].tobytes()
        return self.folders[int(self.folder_numbers[image])] + name.decode(errors="surrogateescape")


@stored("codes", "coder learned_at bits")
@dataclass(frozen=True)
class Codes:
    """Each image's binary code. `learned_at` is the size that the index had when the coder was."""

    coder: Coder
    learned_at: int
    bits: Integers

    @cached_property
    def inverses(self) -> Floats:
        return inverse_lengths(self.bits)


@stored("catalogue", "shards shard_numbers rows checksums contents paths codes")
@dataclass(frozen=True)
class Catalogue:
    """All that a search needs to find and check each image's vector, with no record of the cache.

    A shard's vectors are the float16 rows of its file `vectors/c/0/0`.

    Attributes:
        shards: Their folders, below the index's.
        checksums: Of each vector's bytes, by 64-bit XXH3.
        contents: Each image's content hash, by which it is found again after pruning.
    """

    shards: Sequence[str]
    shard_numbers: Integers
    rows: Integers
    checksums: Integers
    contents: Integers
    paths: Paths
    codes: Codes | None = None

    @classmethod
    def of(cls, images: ImageTable, vectors: Store) -> Self:
        (numbers, names), rows = vectors.places(images)
        # By name, so that the same index is the same catalogue however its shards were found.
        used = sorted({names[it] for it in np.unique(numbers)})
        numbers = np.searchsorted(used, names)[numbers]
        shards = tuple(f"{vectors.name}/{it}" for it in used)
        paths = Paths.of((it.path for it in images), os.path.realpath(os.curdir))
        checksums = np.zeros(len(images), np.uint64)
        catalogue = cls(
            shards, numbers.astype(np.int32), rows, checksums, images.column("content"), paths
        )
        records = vectors.folder.ask_each(
            lambda it: np.array(vectors.record(it)["arrays"][VECTORS]["checksums"], np.uint64),
            used,
        )
        for own, (_, members) in zip(records, catalogue.pages(), strict=True):
            checksums[members] = own[rows[members]]
        return catalogue

    def __len__(self) -> int:
        return len(self.rows)

    def pages(self) -> Iterator[tuple[str, Integers]]:
        """Yield each shard, and its images."""
        order = np.argsort(self.shard_numbers, kind="stable")
        stops = np.bincount(self.shard_numbers, minlength=len(self.shards)).cumsum()
        return zip(self.shards, np.split(order, stops[:-1]), strict=True)

    def relocated(self, stores: Mapping[str, Sequence[Shard]]) -> Self:
        """Point at the shards that pruning has left. An image that they lack keeps its place."""
        own = stores.get(store := posixpath.dirname(self.shards[0]), ())
        numbers, rows, _ = find_in(own, self.contents)
        names = [*self.shards, *(f"{store}/{it.name}" for it in own)]
        used, places = np.unique(
            np.where(numbers < 0, self.shard_numbers, len(self.shards) + numbers),
            return_inverse=True,
        )
        rows = np.where(numbers < 0, self.rows, rows).astype(np.int32)
        return replace(
            self,
            shards=tuple(names[it] for it in used),
            shard_numbers=places.astype(np.int32),
            rows=rows,
        )
