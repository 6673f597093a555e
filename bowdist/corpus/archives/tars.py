"""The members of a tar file, such as a shard of a WebDataset."""

import posixpath
from functools import partial
from tarfile import BLOCKSIZE, ReadError, TarFile
from typing import IO

from bowdist.corpus.archives.access import LARGEST_MEMBER, Member, fault_of_size, tidy
from bowdist.corpus.labels import SIDECAR_SUFFIXES


def list_members(file: IO[bytes]) -> dict[str, Member]:
    def read(offset: int, size: int, count: int) -> bytes:
        file.seek(offset)
        return file.read(min(size, count))

    archive, members, links = TarFile(fileobj=file, stream=True), dict[str, Member](), {}
    for it in iter(archive.next, None):
        name, place = tidy(it.name), (it.offset_data, it.size)
        if it.isreg():
            reader = partial(read, *place)
            if name.endswith(SIDECAR_SUFFIXES):  # Now, while its block is at hand.
                reader = partial(_start_of, reader(LARGEST_MEMBER))
            members[name] = Member(*place, reader, fault_of_size(it.size))
        elif it.islnk() or it.issym():
            home = posixpath.dirname(name) if it.issym() else ""
            links[name] = tidy(posixpath.join(home, it.linkname))
    # Python takes a missing or damaged header for the end.
    if read(archive.offset, BLOCKSIZE, BLOCKSIZE) != bytes(BLOCKSIZE):
        raise ReadError
    broken = Member(0, 0, bytes, "broken link")
    return members | {name: members.get(target, broken) for name, target in links.items()}


def _start_of(data: bytes, count: int) -> bytes:
    return data[:count]
