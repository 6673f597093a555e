"""A shard of images, and what is stored of them: patches, words and vectors."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from bowdist.arrays import Integers
from bowdist.blocks import Block
from bowdist.codebook.learned import Bag
from bowdist.codebook.spec import CodebookSpec
from bowdist.corpus.images import ImageFile
from bowdist.errors import BowdistError, DamagedDataError, PassingImageError, UnreadableImageError
from bowdist.features.extractor import Extractor
from bowdist.features.patches import Patches
from bowdist.pipeline.shards.batches import Fetch, fetching, read_image
from bowdist.storage.folder import Folder
from bowdist.store.entry import Entry
from bowdist.store.fingerprints import fingerprint

POSITIONS = "positions"

_WORDS = "words"


@dataclass(frozen=True)
class Unquantised:
    """Stands for the words of a codebook that takes residuals, and so needs the descriptors."""

    spec: CodebookSpec
    codebook: Entry
    name: str  # as the folder of its words would be named


# The folder of each codebook's words.
Words = Mapping[str, Folder | Unquantised]


class Stored(NamedTuple):
    """An image's rows in its shard's entry, and the hash of its file."""

    start: int
    stop: int
    mark: int


@dataclass(frozen=True)
class Shard:
    """Some of the images in one entry. With an `extractor`, their descriptors are not stored."""

    entry: Entry
    images: tuple[ImageFile, ...]
    spans: tuple[Stored, ...]
    extractor: Extractor | None = field(default=None, compare=False)  # It may hold an array.

    def __len__(self) -> int:
        return len(self.images)

    @property
    def rows(self) -> int:
        return sum(stop - start for start, stop, _ in self.spans)

    def only(self, places: Sequence[int]) -> Shard:
        images, spans = zip(*((self.images[it], self.spans[it]) for it in places), strict=True)
        return replace(self, images=images, spans=spans)

    def patches(self, cues: Collection[str]) -> Iterator[Patches]:
        """Those of each image."""
        if self.extractor and cues:
            extractor = replace(self.extractor, cues=tuple(cues))
            with fetching(self.images) as fetch:
                for image, span in zip(self.images, self.spans, strict=True):
                    yield _describe_again(image, span.mark, extractor, fetch)
        else:
            entry = self.entry.opened() or self.entry
            every = Patches(entry.read(POSITIONS), {cue: entry.read(cue) for cue in cues})
            yield from (every[start:stop] for start, stop, _ in self.spans)

    def bags(self, words: Words) -> Iterator[Bag]:
        counted = {k: self._read_words(it) for k, it in words.items() if isinstance(it, Folder)}
        others = {k: it.spec for k, it in words.items() if isinstance(it, Unquantised)}
        cues = {cue for spec in others.values() for cue in spec.cues}
        for place, patches in enumerate(self.patches(cues)):
            own = {name: rows[place] for name, rows in counted.items()}
            yield Bag(patches.positions, own | {k: it.join(patches) for k, it in others.items()})

    def entry_in(self, folder: Folder) -> Entry:
        """For a result for just these images."""
        return Entry(folder / self.entry.fingerprint / fingerprint(self.spans))

    def find_in(self, folder: Folder) -> Entry | None:
        """A result for these images, and perhaps for others that have since left the corpus."""
        if exact := self.entry_in(folder).opened():
            return exact
        home = folder / self.entry.fingerprint
        for entry in filter(None, (Entry(home / name).opened() for name in home.names())):
            if set(self.spans) <= set(map(tuple, entry.fact("spans"))):
                return entry
        return None

    def save_words(self, folder: Folder, words: Sequence[Integers]) -> None:
        self.entry_in(folder).write({_WORDS: np.concatenate(words)}, spans=self.spans)

    def save_blocks(self, folder: Folder, blocks: Sequence[Block]) -> None:
        self.entry_in(folder).save(blocks, spans=self.spans)

    def read_blocks(self, folder: Folder) -> list[Block]:
        entry, places = self._result_in(folder)
        return [block[places] for block in entry.load(list[Block])]

    def read_block(self, folder: Folder, index: int) -> Block:
        entry, places = self._result_in(folder)
        block: Block = entry.load(Block, index)
        return block[places]

    def _read_words(self, folder: Folder) -> list[Integers]:
        entry, places = self._result_in(folder)
        stops = np.cumsum([stop - start for start, stop, _ in entry.fact("spans")])
        words = np.split(entry.read(_WORDS), stops[:-1])
        return [words[place] for place in places]

    def _result_in(self, folder: Folder) -> tuple[Entry, Integers]:
        """With these images' places in it."""
        if (entry := self.find_in(folder)) is None:
            raise DamagedDataError(f"{self.entry_in(folder).folder.address} is missing")
        place_of = {start: place for place, (start, _, _) in enumerate(entry.fact("spans"))}
        return entry, np.array([place_of[span.start] for span in self.spans])


def _describe_again(image: ImageFile, mark: int, extractor: Extractor, fetch: Fetch) -> Patches:
    changed = f"{image.path} changed during the run: the same command resumes with it as it is now"
    try:
        decoded = read_image(image, extractor.settings.longest_side, fetch)
    except PassingImageError as error:
        raise BowdistError(f"{image.path}: {error}; the same command resumes") from None
    except UnreadableImageError, FileNotFoundError:
        raise BowdistError(changed) from None
    if decoded.mark != mark:
        raise BowdistError(changed)
    return extractor.describe(decoded.pixels, decoded.mask)
