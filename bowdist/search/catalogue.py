"""The images that are now in an index, in arrays that load quickly however many they are."""

import os
import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from bowdist.arrays import Bytes, Floats, Integers
from bowdist.search.codes import Coder
from bowdist.storage.addresses import is_url


@dataclass(frozen=True)
class Paths:
    """`home` is the folder from which relative ones start."""

    home: str
    text: Bytes
    stops: Integers

    @classmethod
    def of(cls, paths: Sequence[str]) -> Self:
        encoded = [path.encode(errors="surrogateescape") for path in paths]
        text = np.frombuffer(b"".join(encoded), np.uint8)
        return cls(os.path.realpath(os.curdir), text, np.cumsum([0, *map(len, encoded)]))

    def spellings(self) -> Iterator[str]:
        return map(self._spelling, range(len(self.stops) - 1))

    def places(self) -> set[str]:
        """Where they lead, however they were spelt."""
        paths = self.spellings()
        return {
            it if is_url(it) else posixpath.normpath(posixpath.join(self.home, it)) for it in paths
        }

    def __getitem__(self, image: int) -> str:
        """As it was given, unless it would then not lead to the file from the current folder."""
        path = self._spelling(image)
        if is_url(path) or self.home == os.path.realpath(os.curdir):
            return path
        return whole if os.path.lexists(whole := posixpath.join(self.home, path)) else path

    def _spelling(self, image: int) -> str:
        start, stop = self.stops[image : image + 2]
        return self.text[start:stop].tobytes().decode(errors="surrogateescape")


@dataclass(frozen=True)
class Codes:
    """Each image's binary code, and a hash by which its vector can be read on its own."""

    coder: Coder
    learned_at: int  # the number of images that the index had then
    bits: Integers
    inverses: Floats
    marks: Integers


@dataclass(frozen=True)
class Catalogue:
    """Images are in the order of their shards, whose first images are at `starts`."""

    shards: list[str]  # below the index's folder
    starts: Integers
    rows: Integers  # of each image in its shard
    paths: Paths
    codes: Codes | None = None

    def __len__(self) -> int:
        return len(self.rows)

    def pages(self) -> Iterator[tuple[str, slice]]:
        """Each shard, and its images."""
        stops = [*self.starts[1:], len(self)]
        return zip(self.shards, map(slice, self.starts, stops, strict=True), strict=True)

    def shard_of(self, image: int) -> str:
        return self.shards[np.searchsorted(self.starts, image, side="right") - 1]
