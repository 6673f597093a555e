"""An index's files: its embedders, catalogues and segments, and a pointer to those in use."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from typing import Any, Self

from bowdist.errors import DamagedDataError, InputError
from bowdist.model.format1 import migrate_embedder
from bowdist.search.catalogue import Catalogue
from bowdist.search.embedding import Embedder
from bowdist.search.format1 import as_plain, migrate_catalogue
from bowdist.search.hamming import HammingEmbedder
from bowdist.search.inverted_file import SEGMENTS
from bowdist.storage.folder import Folder
from bowdist.store.bundles import read_bundle, write_bundle
from bowdist.store.keys import key_of
from bowdist.store.records import read_record, write_record
from bowdist.store.work_folder import WorkFolder

_POINTER, _CATALOGUES, _EMBEDDERS = "current.json", "catalogues", "embedders"
_NEW_START = (
    "run `bowdist index` with any --model or --network that it had, or else into a new folder"
)


@dataclass(frozen=True)
class Index:
    """An index's folder, and the names of what is in use. It may lack either of its embedders."""

    folder: Folder
    embedder_name: str | None = None
    hamming_name: str | None = None
    catalogue_name: str | None = None
    segments: tuple[str, ...] = ()

    @classmethod
    def read(cls, folder: Folder) -> Self | None:
        """Return the index in a folder, or None until one has been published."""
        if record := read_record(folder, _POINTER):
            names = record["embedder"], record.get("hamming"), record["catalogue"]
            return cls(folder, *names, tuple(record.get("segments", ())))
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

    def embedders(self) -> tuple[Embedder | None, HammingEmbedder | None]:
        return self._embedder(self.embedder_name), self._embedder(self.hamming_name)

    def keep(self, embedder: Embedder | HammingEmbedder) -> str:
        """Store an embedder, unless it is there and sound, and return its name."""
        try:
            self._embedder(name := key_of(embedder))
        except InputError:
            write_bundle(self.folder / _EMBEDDERS / name, "embedder", embedder)
        return name

    def catalogue(self, *, with_codes: bool = True) -> Catalogue:
        """Read the catalogue, perhaps without the bits of its codes, which are most of it."""
        folder = self.folder / _CATALOGUES / str(self.catalogue_name)
        with advising_an_update():
            found = read_bundle(
                folder, "catalogue", as_plain, without=None if with_codes else "bits"
            )
            return found if isinstance(found, Catalogue) else migrate_catalogue(self.folder, found)

    def publish(self, catalogue: Catalogue, before: Index | None) -> None:
        """Put a catalogue in use. The one `before` is kept, for any search that is under way."""
        name = key_of(catalogue)
        write_bundle(self.folder / _CATALOGUES / name, "catalogue", catalogue)
        record = {"embedder": self.embedder_name, "hamming": self.hamming_name, "catalogue": name}
        write_record(self.folder, _POINTER, record | {"segments": self.segments})
        self.folder.remove_all(replace(self, catalogue_name=name).unused(before))

    def unused(self, before: Index | None = None) -> dict[str, int]:
        """Return the sizes of the files that neither this version uses, nor that `before`."""
        kept = {
            name
            for it in (self, before or self)
            for name in (it.embedder_name, it.hamming_name, it.catalogue_name, *it.segments)
        }
        return {
            f"{kind}/{path}": size
            for kind in (_CATALOGUES, _EMBEDDERS, SEGMENTS)
            for path, size in (self.folder / kind).sizes().items()
            if path.partition("/")[0] not in kept
        }

    def _embedder(self, name: str | None) -> Any:
        with _advising(_NEW_START):
            return name and read_bundle(
                self.folder / _EMBEDDERS / name, "embedder", migrate_embedder
            )


def advising_an_update() -> AbstractContextManager[None]:
    return _advising("`bowdist index` computes it again")


@contextmanager
def _advising(remedy: str) -> Iterator[None]:
    try:
        yield
    except (InputError, DamagedDataError) as error:
        raise InputError(f"{error}; {remedy}") from error
