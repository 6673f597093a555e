"""Large files, for readers that seek in them."""

import io
from pathlib import Path
from typing import Any, BinaryIO, cast

from bowdist.storage.addresses import is_url
from bowdist.storage.files import inspect, read_into

_SMALL_BLOCK, _LARGE_BLOCK = 2**14, 2**23


def open_stream(address: str, *, reads_ahead: bool = True) -> BinaryIO:
    """Open a file that is read a block at a time. Unlike fsspec's, a failed read is tried again."""
    if not is_url(address):
        return Path(address).open("rb", _SMALL_BLOCK)
    block = _LARGE_BLOCK if reads_ahead else _SMALL_BLOCK
    return cast(BinaryIO, io.BufferedReader(_Ranges(address), block))


class _Ranges(io.RawIOBase):
    def __init__(self, address: str) -> None:
        self._address, self._size, self._place = address, inspect(address)["size"], 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if (place := offset + (0, self._place, self._size)[whence]) < 0:
            raise OSError("a place before the file's start")
        self._place = place
        return self._place

    def readinto(self, buffer: Any) -> int:
        if self._place >= self._size:
            return 0
        count = read_into(self._address, memoryview(buffer), self._place)
        self._place += count
        return count
