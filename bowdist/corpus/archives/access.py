"""The bytes of one version of an archive, wherever it is and however it is compressed."""

import io
import posixpath
import struct
import tarfile
import threading
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from compression import bz2, gzip, lzma, zstd
from contextlib import contextmanager
from functools import lru_cache, partial
from tempfile import TemporaryFile
from typing import IO, Any, NamedTuple, Self

from bowdist.corpus.images import ImageFile
from bowdist.corpus.listing import hash_text, version_in
from bowdist.errors import InputError, PassingImageError
from bowdist.storage.addresses import is_url, is_web
from bowdist.storage.files import inspect, read_bytes
from bowdist.storage.streams import open_stream

MOST_UNPACKED = 4 * 2**30  # bytes, of an archive that cannot be read in parts
LARGEST_MEMBER = 2**30
DAMAGE = (
    *(tarfile.TarError, zipfile.BadZipFile, EOFError, struct.error),
    *(gzip.BadGzipFile, zlib.error, lzma.LZMAError, zstd.ZstdError),
)

_DECOMPRESSORS: dict[str, Any] = {"gz": gzip, "tgz": gzip, "bz2": bz2, "xz": lzma, "zst": zstd}
_GAP_ON_DISK, _GAP_IN_STORE = 2**14, 2**20  # bytes that are read through, to save a request
_SPOOLING = threading.Lock()

type Span = tuple[int, int]


class Member(NamedTuple):
    """Where a file lies in an open archive, and a reader of at most so many of its bytes."""

    offset: int
    size: int
    read: Callable[[int], bytes]
    fault: str = ""


class Archive(NamedTuple):
    """One version of an archive. Unlike a stamp, `version` is the same on every machine."""

    version: int
    address: str

    @classmethod
    def at(cls, address: str) -> Self:
        details = inspect(address)
        return cls(hash_text(f"{details['size']} {version_in(details)}"), address)

    @classmethod
    def of(cls, member: ImageFile) -> Self:
        return cls(int(member.archive.partition(" ")[0]), member.holder)

    @property
    def mark(self) -> str:
        """What its members have in the column `archive`."""
        return f"{self.version} {self.address}"

    @property
    def kind(self) -> str:
        return self.address.rpartition(".")[2].lower()

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        if self._needs_spool:
            with _SPOOLING:
                (file := _spool(self)).seek(0)
                yield file
        else:  # Parquet's reader asks for just the ranges that it needs.
            with open_stream(self.address, reads_ahead=self.kind != "parquet") as file:
                yield file

    def read(self, spans: Sequence[Span]) -> list[bytes]:
        """Read parts of it, with one request for those that lie close together."""
        gap, runs = _GAP_IN_STORE if is_url(self.address) else _GAP_ON_DISK, list[list[Span]]()
        for span in sorted(set(spans)):
            if not runs or span[0] - runs[-1][-1][1] > gap:
                runs.append([])
            runs[-1].append(span)
        found: dict[Span, bytes] = {}
        for run in runs:
            data = self._read(first := run[0][0], max(stop for _, stop in run))
            found |= {(start, stop): data[start - first : stop - first] for start, stop in run}
        return [found[it] for it in spans]

    def check_unchanged(self) -> None:
        """In another version, another image may lie at the same place."""
        if not is_web(self.address) and self.at(self.address) != self:
            raise PassingImageError("its archive changed during the run")

    @property
    def _needs_spool(self) -> bool:
        """No reader can seek in a compressed tar file, and a web server may ignore ranges."""
        return self.kind in _DECOMPRESSORS or is_web(self.address)

    def _read(self, start: int, stop: int) -> bytes:
        if not self._needs_spool:
            return read_bytes(self.address, start, stop)
        with self.open() as file:
            file.seek(start)
            return file.read(stop - start)


def tidy(name: str) -> str:
    """Spell a member's name as a path below its archive."""
    return posixpath.normpath(f"/{name}").lstrip("/")


def fault_of_size(size: int) -> str:
    return "larger than the limit of 1 GB in an archive" if size > LARGEST_MEMBER else ""


@lru_cache(4)
def _spool(archive: Archive) -> IO[bytes]:
    """Copy an archive to a temporary file that has no name, and so goes with this process."""
    address, module = archive.address, _DECOMPRESSORS.get(archive.kind)
    spool = TemporaryFile()  # noqa: SIM115 (The cache closes it.)
    with io.BytesIO(read_bytes(address)) if is_web(address) else open_stream(address) as packed:
        for block in iter(partial((module.open(packed) if module else packed).read, 2**22), b""):
            spool.write(block)
            if spool.tell() > MOST_UNPACKED:
                raise InputError(
                    f"{address} holds over {MOST_UNPACKED >> 30} GB, the limit for an archive that "
                    "cannot be read in parts: give it as a plain tar file, or in shards"
                )
    return spool
