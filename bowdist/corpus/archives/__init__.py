"""Images inside zip, tar and Parquet files, which are read where they are.

Listing finds where each member lies, so that a worker can fetch many neighbours in one request
and needs no table of contents. A member's path is its archive's, a slash, and its own.
"""

import posixpath
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from bowdist.corpus.archives import parquet, tars, zips
from bowdist.corpus.archives.access import DAMAGE, LARGEST_MEMBER, Archive, Member
from bowdist.corpus.images import Hints, ImageFile
from bowdist.corpus.labels import SIDECAR_SUFFIXES, read_sidecar, sidecars_of
from bowdist.corpus.listing import SIGNATURE_LENGTH, hash_text, is_wanted, sort_out
from bowdist.corpus.names import ARCHIVE, LISTS
from bowdist.errors import InputError
from bowdist.storage.addresses import below


def archive_in(path: str) -> Iterator[str]:
    """Yield the starts of a path that are named as archives are."""
    return (path[: it.end()] for it in ARCHIVE.finditer(path))


def list_members(file: ImageFile, hints: Hints | None = None) -> list[ImageFile]:
    """List an inspected archive's images. With `hints`, give them any labels that it holds."""
    archive = Archive.at(file.address)

    def as_file(
        name: str, offset: int, size: int, label: str = "", group: int = 0, fault: str = ""
    ) -> ImageFile:
        names = below(file.path, name), below(file.address, name), posixpath.join(file.key, name)
        stamp, mark = hash_text(f"{file.stamp} {offset} {name}"), archive.mark
        return ImageFile(
            *names, stamp, size, label, fault=fault, archive=mark, offset=offset, group=group
        )

    try:
        with archive.open() as stream:
            if archive.kind == "parquet":
                return [as_file(*it) for it in parquet.list_rows(stream, file.path, hints)]
            members, images = (zips if archive.kind == "zip" else tars).list_members(stream), {}
            for name in filter(is_wanted, members):
                offset, size, read, fault = members[name]
                found = as_file(name, offset, size, fault=fault)
                if image := sort_out(found, partial(read, SIGNATURE_LENGTH)):
                    images[name] = image
            labels = _read_labels(file.path, members, list(images)) if hints else {}
            return [it._replace(label=labels.get(name, "")) for name, it in images.items()]
    except DAMAGE as error:
        raise InputError(f"{file.path} is truncated, damaged, in parts, or no archive") from error


def read_lists(member: ImageFile) -> dict[str, bytes]:
    """Return the lists of labels, such as `metadata.csv`, in an image's archive, by their paths."""
    archive = Archive.of(member)
    path = member.path.removesuffix(member.address.removeprefix(archive.address))
    if archive.kind == "parquet":
        return {}
    with archive.open() as stream:
        members = (zips if archive.kind == "zip" else tars).list_members(stream)
        found = (it for it in members if posixpath.basename(it) in LISTS and not members[it].fault)
        return {below(path, it): members[it].read(LARGEST_MEMBER) for it in found}


def read_members(files: Sequence[ImageFile]) -> list[bytes]:
    """Fetch what is stored of some members of one archive, for `unpack`."""
    archive = Archive.of(files[0])
    try:
        if archive.kind == "parquet":
            return parquet.read_rows(archive, [it.offset for it in files])
        header = zips.USUAL_HEADER if archive.kind == "zip" else 0
        return archive.read([(it.offset, it.offset + header + it.size) for it in files])
    finally:
        archive.check_unchanged()


def unpack(file: ImageFile, stored: bytes) -> bytes:
    return zips.unpack(file, stored) if Archive.of(file).kind == "zip" else stored


def _read_labels(path: str, members: Mapping[str, Member], images: Sequence[str]) -> dict[str, str]:
    """Beside images in several folders, JSON files are notes and the folders are the classes."""
    is_flat, labels = len(set(map(posixpath.dirname, images))) == 1, {}
    suffixes = SIDECAR_SUFFIXES if is_flat else SIDECAR_SUFFIXES[:1]
    for image in images:
        names = (it for suffix in suffixes for it in sidecars_of(image, suffix))
        if name := next((it for it in names if it in members and not members[it].fault), None):
            labels[image] = read_sidecar(members[name].read(LARGEST_MEMBER), below(path, name))
    return labels
