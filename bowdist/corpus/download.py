"""Fetching the Oxford flower corpora from their publishers."""

import gzip
import tarfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import pooch

from bowdist.corpus.source import read_corpus
from bowdist.corpus.table import ImageTable
from bowdist.errors import BowdistError, InputError, refuse_credentials
from bowdist.storage.addresses import address_of, is_url

_OXFORD = "https://www.robots.ox.ac.uk/~vgg/data/flowers"
_IMAGES = "jpg"
_WORK = ".download"


@dataclass(frozen=True)
class Published:
    """The archive has no checksum but gzip's own. The `tables` have their SHA-256."""

    url: str
    archive: str
    tables: Mapping[str, str]
    credit: str


PUBLISHED = {
    "flowers17": Published(
        f"{_OXFORD}/17",
        "17flowers.tgz",
        {"datasplits.mat": "634c141457b039095372c70685ecb0cbc88b7945eb7a9673690c0a39ebf2d481"},
        "Nilsback and Zisserman, University of Oxford, 2006",
    ),
    "flowers102": Published(
        f"{_OXFORD}/102",
        "102flowers.tgz",
        {
            "imagelabels.mat": "4903e94206bac23bf772aadf06451916df56b58fc483a62db32a97b82656651d",
            "setid.mat": "46b8678f91fd95d3c8f4feab80d271a6c834a1dd896fe29fd3e6ad9ce5c8dccd",
        },
        "Nilsback and Zisserman, University of Oxford, 2008",
    ),
}


def download_corpus(
    published: Published, destination: str, mirror: str | None = None
) -> ImageTable:
    """Fetch whatever the folder lacks. Nothing in it is replaced."""
    refuse_credentials(url := (mirror or published.url).rstrip("/"))
    folder = Path(address_of(destination))
    if not destination or is_url(destination) or folder.is_file():
        raise InputError(f"DIR must be a local folder, not {destination!r}")
    names = {it.name for it in folder.glob("[!.]*")}
    if names and names.isdisjoint(published.tables):
        raise InputError(
            f"{destination} holds other files ({min(names)}): choose a new or empty folder"
        )
    for name in sorted(published.tables.keys() - names):
        _fetch(url, name, published.tables[name], folder)
    if _IMAGES not in names:
        with TemporaryDirectory(prefix=_WORK, dir=folder) as work:
            _unpack(_fetch(url, published.archive, None, Path(work)), Path(work))
            Path(work, _IMAGES).rename(folder / _IMAGES)
    corpus = read_corpus(destination)
    if file := next(corpus.skipped(), None):
        raise BowdistError(f"{file.path}: {file.reason}; remove {folder / _IMAGES} and try again")
    return corpus


def _fetch(url: str, name: str, checksum: str | None, folder: Path) -> Path:
    pooch.get_logger().setLevel("WARNING")
    try:
        return Path(pooch.retrieve(f"{url}/{name}", checksum, name, folder))
    except (OSError, ValueError) as error:  # The second is of a wrong checksum.
        raise BowdistError(f"cannot download {url}/{name}: {error}") from error


def _unpack(archive: Path, folder: Path) -> None:
    try:
        with gzip.open(archive) as stream:
            with tarfile.open(fileobj=stream, mode="r|") as files:
                files.extractall(folder, filter="data")
            stream.read()  # gzip checks its sum at the very end.
    except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise BowdistError(f"{archive.name} arrived damaged: {error}") from error
    if not (folder / _IMAGES).is_dir():
        raise BowdistError(f"{archive.name} is not the published archive: it has no {_IMAGES}/")
