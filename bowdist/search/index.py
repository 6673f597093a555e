"""An index's files: an embedder, shards of vectors, a catalogue, and a pointer to those in use."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Self

from bowdist.errors import InputError
from bowdist.model.format1 import migrate_embedder
from bowdist.search.catalogue import Catalogue
from bowdist.search.embedding import Embedder
from bowdist.search.format1 import as_plain, migrate_catalogue
from bowdist.storage.folder import Folder
from bowdist.store.bundles import read_bundle, write_bundle
from bowdist.store.keys import key_of
from bowdist.store.records import read_record, write_record
from bowdist.store.work_folder import WorkFolder

_POINTER, _CATALOGUES, _EMBEDDERS = "current.json", "catalogues", "embedders"
_NEW_START = "run `bowdist index` with the --model that it had, or else into a new folder"


@dataclass(frozen=True)
class Index:
    """An index's folder, and the names of the embedder and the catalogue that are in use."""

    folder: Folder
    embedder_name: str
    catalogue_name: str | None = None

    @classmethod
    def read(cls, folder: Folder) -> Self | None:
        """Return the index in a folder, or None until one has been published."""
        if record := read_record(folder, _POINTER):
            return cls(folder, record["embedder"], record["catalogue"])
        if folder.read(_POINTER) is not None:
            raise InputError(f"{_POINTER} in {folder.address} is damaged; {_NEW_START}")
        return None

    @classmethod
    def open(cls, path: str) -> Self:
        if not WorkFolder(path, "index").exists():
            raise InputError(f"{path} is no bowdist index")
        if (index := cls.read(Folder.at(path))) is None:
            raise InputError(f"the index {path} is unfinished: run `bowdist index` again")
        return index

    def embedder(self) -> Embedder:
        with _advising(_NEW_START):
            embedder: Embedder = read_bundle(
                self.folder / _EMBEDDERS / self.embedder_name, "embedder", migrate_embedder
            )
        return embedder

    def write_embedder(self, embedder: Embedder) -> None:
        write_bundle(self.folder / _EMBEDDERS / self.embedder_name, "embedder", embedder)

    def catalogue(self, *, with_codes: bool = True) -> Catalogue:
        """Read the catalogue, perhaps without the bits of its codes, which are most of it."""
        folder = self.folder / _CATALOGUES / str(self.catalogue_name)
        with _advising("`bowdist index` writes it again"):
            found = read_bundle(
                folder, "catalogue", as_plain, without=None if with_codes else "bits"
            )
            return found if isinstance(found, Catalogue) else migrate_catalogue(self.folder, found)

    def publish(self, catalogue: Catalogue, before: Index | None) -> None:
        """Put a catalogue in use. The one `before` is kept, for any search that is under way."""
        name = key_of(catalogue)
        write_bundle(self.folder / _CATALOGUES / name, "catalogue", catalogue)
        write_record(self.folder, _POINTER, {"embedder": self.embedder_name, "catalogue": name})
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
