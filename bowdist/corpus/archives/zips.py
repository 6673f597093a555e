"""The members of a zip file."""

import io
import struct
import zipfile
from functools import partial
from stat import S_ISLNK
from typing import IO

from bowdist.corpus.archives.access import (
    DAMAGE,
    LARGEST_MEMBER,
    Archive,
    Member,
    fault_of_size,
    tidy,
)
from bowdist.corpus.images import ImageFile
from bowdist.errors import UnreadableImageError

USUAL_HEADER = 1024  # bytes that are fetched for the header before a member's data

_HEADER = struct.Struct("<6xHH4xI8xHH")  # flags, method, CRC, lengths of the name and of extras
_ENCRYPTED, _HAS_LATER_CRC, _IS_UTF8 = 1, 8, 2048  # flags


def list_members(file: IO[bytes]) -> dict[str, Member]:
    def read(info: zipfile.ZipInfo, count: int) -> bytes:
        with archive.open(info) as member:
            return member.read(count)

    archive, members = zipfile.ZipFile(file), {}
    for it in archive.infolist():
        if not (name := _name_of(it).replace("\\", "/")).endswith("/"):
            fault = "encrypted" if it.flag_bits & _ENCRYPTED else fault_of_size(it.file_size)
            fault = (
                "a link, which is not followed in a zip file"
                if S_ISLNK(it.external_attr >> 16)
                else fault
            )
            members[tidy(name)] = Member(
                it.header_offset, it.compress_size, partial(read, it), fault
            )
    return members


def unpack(file: ImageFile, stored: bytes) -> bytes:
    """Decompress a member from its header and its data, without the table of contents."""
    try:
        info = zipfile.ZipInfo()
        flags, info.compress_type, crc, *lengths = _HEADER.unpack_from(stored)
        if (start := _HEADER.size + sum(lengths)) > USUAL_HEADER:
            (stored,) = Archive.of(file).read([(file.offset, file.offset + start + file.size)])
        info.compress_size, info.file_size = file.size, LARGEST_MEMBER
        if not flags & _HAS_LATER_CRC:
            info.CRC = crc
        return zipfile.ZipExtFile(io.BytesIO(stored[start:]), "r", info).read(LARGEST_MEMBER)
    except NotImplementedError as error:
        raise UnreadableImageError("compressed in a way that Python cannot undo") from error
    except (*DAMAGE, OSError) as error:
        raise UnreadableImageError("damaged in its archive") from error


def _name_of(info: zipfile.ZipInfo) -> str:
    """A name of no stated encoding is taken as the bytes that it had on its disk."""
    is_stated = info.flag_bits & _IS_UTF8 or info.filename != info.orig_filename
    return (
        info.filename
        if is_stated
        else info.filename.encode("cp437").decode(errors="surrogateescape")
    )
