"""A corpus as shards.

How images fall into shards depends on the corpus's history. No result may: whatever is random is
seeded image by image, sums are exact, and gathered rows are put in the order of the images' keys.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bowdist.arrays import Array, Integers
from bowdist.blocks import Block, stack_each
from bowdist.classify.validation import FOLDS, evenly_by_class, hold_out
from bowdist.corpus.images import ImageFile
from bowdist.pipeline.shards.shard import Shard
from bowdist.store.fingerprints import fingerprint, identify, lot_of

MOST_TEACHING = 5000  # images, from which codebooks and encoders are learned
MOST_JUDGING = 2500  # images, on which the choices are made that take many fits


def teaching_count(classes: int) -> int:
    return max(MOST_TEACHING, FOLDS * classes)


def judging_count(classes: int) -> int:
    return max(MOST_JUDGING, FOLDS * classes)


@dataclass(frozen=True)
class ShardSet:
    """Images of a corpus, such as those to train on."""

    shards: tuple[Shard, ...]
    classes: tuple[str, ...]

    @cached_property
    def images(self) -> list[ImageFile]:
        return [self.shards[shard].images[place] for shard, place in self._places]

    @cached_property
    def labels(self) -> Integers:
        """Images without a label count as the first class."""
        number: dict[str | None, int] = {label: index for index, label in enumerate(self.classes)}
        return np.array([number.get(image.label, 0) for image in self.images], int)

    @cached_property
    def marks(self) -> Integers:
        marks = [self.shards[shard].spans[place].mark for shard, place in self._places]
        return np.array(marks, np.uint64)

    @cached_property
    def descriptor_count(self) -> int:
        return sum(shard.rows for shard in self.shards)

    @cached_property
    def fingerprint(self) -> str:
        """Of the images, without their labels."""
        return fingerprint([f"{identify(image)}{image.key}" for image in self.images])

    @cached_property
    def labelled_fingerprint(self) -> str:
        return fingerprint(self.fingerprint, self.classes, self.labels.tolist())

    def held_out(self, seed: int) -> list[Array]:
        """A mask of `images` for each fold of validation."""
        return hold_out(self.labels, self._lots(seed), self.marks)

    def sample(self, count: int, seed: int) -> ShardSet:
        """At most so many images, as evenly from the classes as their sizes allow."""
        if len(self.images) <= count:
            return self
        return self._at(evenly_by_class(self.labels, self._lots(seed), count))

    def judges(self, seed: int) -> tuple[ShardSet, list[Array]]:
        """Few enough images for a kernel matrix, and which of them each fold holds out."""
        judges = self.sample(judging_count(len(self.classes)), seed)
        rows = self.rows_of(judges.images)
        return judges, [mask[rows] for mask in self.held_out(seed)]

    def only(self, is_wanted: Callable[[ImageFile], bool]) -> ShardSet:
        return self._at(row for row, image in enumerate(self.images) if is_wanted(image))

    def without(self, mask: Array) -> ShardSet:
        return self._at(np.flatnonzero(~mask))

    def cut(self, parts: Iterable[Integers]) -> Iterator[ShardSet]:
        """The images at each list of rows."""
        return map(self._at, parts)

    def rows_of(self, images: Iterable[ImageFile]) -> Integers:
        return np.array([self._row_of[image.key] for image in images], int)

    def gather(self, vectors: Sequence[Sequence[Block]]) -> list[Block]:
        """Join each shard's vectors, in the order of `images`."""
        return [self.in_order(block) for block in stack_each(vectors)]

    def in_order(self, block: Block) -> Block:
        """From the order of the shards to that of `images`."""
        starts = np.cumsum([0, *map(len, self.shards)])
        return block[np.array([starts[shard] + place for shard, place in self._places])]

    def _at(self, rows: Iterable[int]) -> ShardSet:
        chosen = defaultdict(list)
        for shard, place in sorted(self._places[row] for row in rows):
            chosen[shard].append(place)
        return ShardSet(tuple(self.shards[at].only(it) for at, it in chosen.items()), self.classes)

    def _lots(self, seed: int) -> Integers:
        return np.array([lot_of(image, seed) for image in self.images], np.uint64)

    @cached_property
    def _places(self) -> list[tuple[int, int]]:
        """Each image's shard and its place there."""
        places = [
            (at, place) for at, shard in enumerate(self.shards) for place in range(len(shard))
        ]
        return sorted(places, key=lambda it: self.shards[it[0]].images[it[1]].key)

    @cached_property
    def _row_of(self) -> dict[str, int]:
        return {image.key: row for row, image in enumerate(self.images)}


@dataclass(frozen=True)
class Group:
    """Shards that one task works through."""

    shards: Sequence[Shard]

    def __len__(self) -> int:
        return sum(map(len, self.shards))

    @property
    def images(self) -> list[ImageFile]:
        return [image for shard in self.shards for image in shard.images]


def deal(shards: Sequence[Shard], hands: int) -> list[Group]:
    return [Group(shards[first::hands]) for first in range(min(hands, len(shards)))]
