"""An index's files: an embedder, shards of vectors, and a catalogue of the images now in it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from bowdist.arrays import Floats
from bowdist.errors import DamagedDataError, InputError
from bowdist.model.files import read_files
from bowdist.search.embedding import Embedder
from bowdist.store.entry import Entry
from bowdist.store.folder import Folder
from bowdist.store.records import read_record, write_record
from bowdist.store.work_folder import IndexFolder

VECTORS = "vectors"

_CATALOGUE = "catalogue.json"
_REMEDY = "run `bowdist index` with the --model that it had, or else into a new folder"
_SCORE_DIGITS = 4


class Page(NamedTuple):
    """The rows of one shard that are still in the index, and their images' paths."""

    shard: str  # below the index's folder
    rows: list[int]
    paths: list[str]


class Match(NamedTuple):
    path: str
    score: float


@dataclass(frozen=True)
class Index:
    folder: Folder
    embedder_name: str
    pages: Sequence[Page]

    @classmethod
    def read(cls, folder: Folder) -> Self | None:
        """None until one has been written."""
        if record := read_record(folder, _CATALOGUE):
            return cls(folder, record["embedder"], [Page(*it) for it in record["pages"]])
        if folder.read(_CATALOGUE) is not None:
            raise InputError(f"the catalogue in {folder.address} is damaged; {_REMEDY}")
        return None

    @classmethod
    def open(cls, path: str) -> Self:
        if not IndexFolder(path).exists():
            raise InputError(f"{path} is no bowdist index")
        if (index := cls.read(Folder.at(path))) is None:
            raise InputError(f"the index {path} is unfinished: run `bowdist index` again")
        return index

    def write(self) -> None:
        write_record(self.folder, _CATALOGUE, {}, embedder=self.embedder_name, pages=self.pages)

    @property
    def embedder_folder(self) -> Folder:
        return self.folder / "embedders" / self.embedder_name

    def embedder(self) -> Embedder:
        try:
            return read_files(Embedder, self.embedder_folder)
        except InputError as error:
            raise InputError(f"{error}; {_REMEDY}") from error

    def search(self, queries: Floats, top: int) -> list[list[Match]]:
        """The best matches of each vector, by their cosines. One shard is in memory at a time."""
        scores, places = np.empty((len(queries), 0), "f4"), np.empty((len(queries), 0), int)
        paths: list[str] = []
        for page in self.pages:
            scores = np.hstack([scores, queries @ self._vectors(page).T])
            own = np.arange(len(page.rows)) + len(paths)
            places = np.hstack([places, np.tile(own, (len(queries), 1))])
            best = np.argsort(-scores, axis=1, kind="stable")[:, :top]
            scores, places = (np.take_along_axis(it, best, axis=1) for it in (scores, places))
            paths += page.paths
        return [
            [
                Match(paths[at], round(min(it, 1), _SCORE_DIGITS))
                for at, it in zip(*row, strict=True)
            ]
            for row in zip(places.tolist(), scores.tolist(), strict=True)
        ]

    def _vectors(self, page: Page) -> Floats:
        try:
            return Entry(self.folder / page.shard).read(VECTORS)[page.rows].astype(np.float32)
        except DamagedDataError as error:
            raise InputError(f"{error}; `bowdist index` computes it again") from error
