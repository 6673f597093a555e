"""A corpus as shards of stored descriptors.

How images fall into shards depends on the corpus's history. No result may: whatever is random is
seeded image by image, sums are exact, and gathered rows are put in the order of the images' keys.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import NamedTuple

import numpy as np

from bowdist.arrays import Array, Integers
from bowdist.blocks import Block, stack_each
from bowdist.classify.validation import hold_out
from bowdist.codebook.vocabulary import Bag, Vocabulary
from bowdist.corpus.images import ImageFile
from bowdist.features.patches import Patches
from bowdist.store.entry import Entry
from bowdist.store.fingerprints import fingerprint, identify, lot_of
from bowdist.store.folder import Folder

POSITIONS, WORDS = "positions", "words"


@dataclass(frozen=True)
class Unquantised:
    """Stands for the words of a codebook that takes residuals, and so needs the descriptors."""

    vocabulary: Vocabulary
    codebook: Entry

    @property
    def name(self) -> str:
        return self.codebook.fingerprint


# The folder of each codebook's words.
Words = Mapping[str, Folder | Unquantised]


class Stored(NamedTuple):
    """An image's rows in an entry of descriptors, and the hash of its file."""

    start: int
    stop: int
    mark: int


@dataclass(frozen=True)
class Shard:
    """Some of the images in one entry of descriptors."""

    entry: Entry
    images: tuple[ImageFile, ...]
    spans: tuple[Stored, ...]

    def __len__(self) -> int:
        return len(self.images)

    def entry_in(self, folder: Folder) -> Entry:
        """For a result with a row for each of the shard's images."""
        return Entry(folder / fingerprint(self.entry.fingerprint, self.spans))

    def words_in(self, folder: Folder) -> Entry:
        """For the word of each of the entry's rows, which serves any choice of its images."""
        return Entry(folder / self.entry.fingerprint)

    def patches(self, cues: Iterable[str]) -> list[Patches]:
        """Those of each image."""
        every = read_patches(self.entry, cues)
        return [every[start:stop] for start, stop, _ in self.spans]

    def bags(self, words: Words) -> Iterator[Bag]:
        counted = {
            k: self.words_in(it).read(WORDS) for k, it in words.items() if isinstance(it, Folder)
        }
        others = {k: it.vocabulary for k, it in words.items() if isinstance(it, Unquantised)}
        cues = {cue for vocabulary in others.values() for cue in vocabulary.cues}
        for (start, stop, _), patches in zip(self.spans, self.patches(cues), strict=True):
            own = {name: rows[start:stop] for name, rows in counted.items()}
            yield Bag(patches.positions, own | {k: it.join(patches) for k, it in others.items()})


def read_patches(entry: Entry, cues: Iterable[str]) -> Patches:
    return Patches(entry.read(POSITIONS), {cue: entry.read(cue) for cue in cues})


@dataclass(frozen=True)
class ShardSet:
    """Images of a corpus, such as those to train on."""

    shards: tuple[Shard, ...]
    classes: tuple[str, ...]

    @cached_property
    def images(self) -> list[ImageFile]:
        every = (image for shard in self.shards for image in shard.images)
        return sorted(every, key=lambda image: image.key)

    @cached_property
    def labels(self) -> Integers:
        number: dict[str | None, int] = {label: index for index, label in enumerate(self.classes)}
        return np.array([number[image.label] for image in self.images], int)

    @cached_property
    def marks(self) -> Integers:
        return np.array([it.mark for shard in self.shards for it in shard.spans], np.uint64)[
            self._order
        ]

    @cached_property
    def descriptors(self) -> int:
        return sum(stop - start for shard in self.shards for start, stop, _ in shard.spans)

    @cached_property
    def fingerprint(self) -> str:
        """Of the images, without their labels."""
        return fingerprint([f"{identify(image)}{image.key}" for image in self.images])

    @cached_property
    def labelled_fingerprint(self) -> str:
        return fingerprint(self.fingerprint, self.classes, self.labels.tolist())

    def held_out(self, seed: int) -> list[Array]:
        """A mask of `images` for each fold of validation."""
        lots = np.array([lot_of(image, seed) for image in self.images], np.uint64)
        return hold_out(self.labels, lots, self.marks)

    def only(self, is_wanted: Callable[[ImageFile], bool]) -> "ShardSet":
        shards = []
        for shard in self.shards:
            if pairs := [
                it for it in zip(shard.images, shard.spans, strict=True) if is_wanted(it[0])
            ]:
                images, spans = zip(*pairs, strict=True)
                shards.append(Shard(shard.entry, images, spans))
        return ShardSet(tuple(shards), self.classes)

    def without(self, mask: Array) -> "ShardSet":
        dropped = {image.key for image in compress(self.images, mask)}
        return self.only(lambda image: image.key not in dropped)

    def gather(self, vectors: Sequence[Sequence[Block]]) -> list[Block]:
        """Join each shard's vectors, in the order of `images`."""
        return [self.in_order(block) for block in stack_each(vectors)]

    def in_order(self, block: Block) -> Block:
        """From the order of the shards to that of `images`."""
        return block[self._order]

    @cached_property
    def _order(self) -> Integers:
        keys = [image.key for shard in self.shards for image in shard.images]
        return np.array(sorted(range(len(keys)), key=keys.__getitem__), int)


@dataclass(frozen=True)
class Group:
    """Shards that one task works through."""

    shards: Sequence[Shard]

    def __len__(self) -> int:
        return sum(map(len, self.shards))


def deal(shards: Sequence[Shard], hands: int) -> list[Group]:
    return [Group(shards[first::hands]) for first in range(min(hands, len(shards)))]
