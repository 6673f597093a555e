"""The paths of an index's images, in arrays that load quickly however many they are."""

import os
import posixpath
from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from bowdist.arrays import Bytes, Integers
from bowdist.corpus.archives import archive_in
from bowdist.corpus.listing import hash_text
from bowdist.registry import stored
from bowdist.storage.addresses import is_url


@stored("paths", "home index folders folder_numbers names stops")
@dataclass(frozen=True)
class Paths:
    """Paths as their folders and their names' bytes.

    Attributes:
        home: Where relative ones start.
        index: Where the index was when they were listed, which format 1 does not say.
    """

    home: str
    index: str | None
    folders: Sequence[str]
    folder_numbers: Integers
    names: Bytes
    stops: Integers

    @classmethod
    def of(cls, paths: Iterable[str], home: str, index: str | None = None) -> Self:
        folders, numbers, names, stops = dict[str, int](), array("i"), bytearray(), array("q", [0])
        for path in paths:
            folder, slash, name = path.rpartition("/")
            numbers.append(folders.setdefault(folder + slash, len(folders)))
            names += name.encode(errors="surrogateescape")
            stops.append(len(names))
        return cls(home, index, tuple(folders), *map(np.asarray, (numbers, names, stops)))

    def __iter__(self) -> Iterator[str]:
        return map(self._spelling, range(len(self.folder_numbers)))

    def find(self, image: int, index: str) -> str:
        """Return a path that leads to the file from here: as it was given, if that does.

        A file that is gone is looked for where it would be had it moved with the `index`.
        """
        if is_url(path := self._spelling(image)):
            return path
        whole = posixpath.join(self.home, path)
        if _exists(whole):
            return path if self.home == os.path.realpath(os.curdir) else whole
        if self.index and not is_url(self.index) and not is_url(index):
            moved = posixpath.join(index, posixpath.relpath(os.path.realpath(whole), self.index))
            # Past a link, ".." leads elsewhere than it seems to.
            return next(filter(_exists, [posixpath.normpath(moved), moved]), path)
        return path

    def hashes(self) -> Integers:
        """Hash where each path leads, however it was spelt."""
        places = (
            it if is_url(it) else posixpath.normpath(posixpath.join(self.home, it)) for it in self
        )
        return np.fromiter(map(hash_text, places), np.uint64, len(self.folder_numbers))

    def _spelling(self, image: int) -> str:
        name = self.names[self.stops[image] : self.stops[image + 1]].tobytes()
        return self.folders[int(self.folder_numbers[image])] + name.decode(errors="surrogateescape")


def _exists(path: str) -> bool:
    return any(map(os.path.lexists, [path, *filter(os.path.isfile, archive_in(path))]))
