"""Reading many spans of one large file that never changes."""

import mmap
from contextlib import suppress
from pathlib import Path

import numpy as np

from bowdist.arrays import Bytes, Integers
from bowdist.storage.folder import Folder

_GAP = 2**13  # bytes between two spans that cost less to fetch than a second request does


class Spans:
    """A file on a disk is mapped into memory. An object store is asked for the spans."""

    def __init__(self, folder: Folder, name: str) -> None:
        self._folder, self._name = folder, name
        self._mapped: Bytes = np.frombuffer(b"", np.uint8)
        if not folder.is_remote:
            with (
                suppress(FileNotFoundError, ValueError),
                Path(folder.address, name).open("rb") as file,
            ):
                memory = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
                self._mapped = np.frombuffer(memory, np.uint8)

    def read(self, starts: Integers, stops: Integers) -> tuple[Bytes, Integers] | None:
        """Return bytes that hold some rising spans, and where each starts in them.

        None means that the file is missing or too short.
        """
        if not self._folder.is_remote or not len(starts):
            return (self._mapped, starts) if stops.max(initial=0) <= len(self._mapped) else None
        is_first = np.r_[True, starts[1:] > stops[:-1] + _GAP]
        firsts, lasts = starts[is_first], stops[np.roll(is_first, -1)]
        places = np.cumsum(np.r_[0, lasts - firsts])
        data = np.empty(places[-1], np.uint8)

        def fetch(at: int) -> bool:
            own = data[places[at] : places[at + 1]].data
            return not own or self._folder.fill(self._name, own, int(firsts[at]))

        if not all(self._folder.ask_each(fetch, range(len(firsts)))):
            return None
        data.flags.writeable = False
        return data, starts + (places[:-1] - firsts)[is_first.cumsum() - 1]
