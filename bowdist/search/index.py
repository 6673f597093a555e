"""An index's files: an embedder, shards of vectors, a catalogue, and a pointer to those in use."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Self

from bowdist.errors import InputError
from bowdist.search.catalogue import Catalogue
from bowdist.search.embedding import Embedder
from bowdist.storage.folder import Folder
from bowdist.store.bundles import Bundle
from bowdist.store.fingerprints import digest_of
from bowdist.store.records import read_record, write_record
from bowdist.store.work_folder import IndexFolder

VECTORS = "vectors"
EMBEDDER = Bundle(Embedder, "embedder", format=1)

_CATALOGUE = Bundle(Catalogue, "catalogue", format=1)
_POINTER, _CATALOGUES, _EMBEDDERS = "current.json", "catalogues", "embedders"
_NEW_START = "run `bowdist index` with the --model that it had, or else into a new folder"


@dataclass(frozen=True)
class Index:
    folder: Folder
    embedder_name: str
    catalogue_name: str | None = None

    @classmethod
    def read(cls, folder: Folder) -> Self | None:
        """None until one has been written."""
        if record := read_record(folder, _POINTER):
            return cls(folder, record["embedder"], record["catalogue"])
        if folder.read(_POINTER) is not None:
            raise InputError(f"{_POINTER} in {folder.address} is damaged; {_NEW_START}")
        return None

    @classmethod
    def open(cls, path: str) -> Self:
        if not IndexFolder(path).exists():
            raise InputError(f"{path} is no bowdist index")
        if (index := cls.read(Folder.at(path))) is None:
            raise InputError(f"the index {path} is unfinished: run `bowdist index` again")
        return index

    @property
    def embedder_folder(self) -> Folder:
        return self.folder / _EMBEDDERS / self.embedder_name

    def embedder(self) -> Embedder:
        with _advising(_NEW_START):
            return EMBEDDER.read(self.embedder_folder)

    def catalogue(self) -> Catalogue:
        with _advising("`bowdist index` writes it again"):
            return _CATALOGUE.read(self.folder / _CATALOGUES / str(self.catalogue_name))

    def publish(self, catalogue: Catalogue, before: Index | None) -> None:
        """What was in use `before` is kept, for any search that is under way."""
        name = digest_of(catalogue)
        _CATALOGUE.write(self.folder / _CATALOGUES / name, catalogue)
        write_record(self.folder, _POINTER, {}, embedder=self.embedder_name, catalogue=name)
        kept = {
            name,
            self.embedder_name,
            *((before.catalogue_name, before.embedder_name) if before else ()),
        }
        for folder in (self.folder / _CATALOGUES, self.folder / _EMBEDDERS):
            folder.remove_all([it for it in folder.sizes() if it.partition("/")[0] not in kept])


@contextmanager
def _advising(remedy: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{error}; {remedy}") from error
