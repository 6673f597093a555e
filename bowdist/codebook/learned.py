"""A codebook that has been learned, and an image as codebooks see it."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from bowdist.arrays import Array, Bytes, Integers
from bowdist.codebook.spec import CodebookSpec, Quantiser
from bowdist.features.patches import Patches
from bowdist.registry import stored

_PATCHES_AT_ONCE = 2000  # A search for words is slow to start, which small images would feel.


@stored("codebook", "spec quantiser")
@dataclass(frozen=True)
class Codebook:
    """A learned codebook and the settings that it was learned with."""

    spec: CodebookSpec
    quantiser: Quantiser

    def words(self, patches: Patches) -> Integers:
        """Return the patches' words, as (patches, votes) uint16."""
        return self.quantiser.words(self.spec.join(patches))


@dataclass(frozen=True)
class Bag:
    """One image in one feature set, as an encoder takes it.

    Attributes:
        positions: As in `Patches`.
        words: By codebook, for those whose words are counted.
        descriptors: By codebook, joined and aligned, for those whose encoding takes descriptors.
        vector: As in `Patches`.
    """

    positions: Bytes
    words: Mapping[str, Integers]
    descriptors: Mapping[str, Bytes] = field(default_factory=dict)
    vector: Array | None = None

    def __getitem__(self, rows: Array | slice) -> Bag:
        words = {name: it[rows] for name, it in self.words.items()}
        descriptors = {name: it[rows] for name, it in self.descriptors.items()}
        return replace(self, positions=self.positions[rows], words=words, descriptors=descriptors)


type Bags = Mapping[str, Bag]  # of one image, by feature set


def with_words(
    images: Iterable[Mapping[str, Patches]], codebooks: Mapping[str, Codebook]
) -> Iterator[tuple[Mapping[str, Patches], dict[str, Integers]]]:
    """Yield each image's patches by feature set, with their words in each codebook."""
    for batch in _batches(images, _PATCHES_AT_ONCE if codebooks else 0):
        sets = {it.spec.features for it in codebooks.values()}
        joined = {name: Patches.join([it[name] for it in batch]) for name in sets}
        stops = {name: np.cumsum([len(it[name]) for it in batch[:-1]], dtype=int) for name in sets}
        words = {
            name: np.split(it.words(joined[it.spec.features]), stops[it.spec.features])
            for name, it in codebooks.items()
        }
        for place, patches in enumerate(batch):
            yield patches, {name: it[place] for name, it in words.items()}


def _batches(
    images: Iterable[Mapping[str, Patches]], patches: int
) -> Iterator[list[Mapping[str, Patches]]]:
    batch, count = [], 0
    for image in images:
        batch.append(image)
        if (count := count + sum(map(len, image.values()))) >= patches:
            yield batch
            batch, count = [], 0
    if batch:
        yield batch


def make_bags(
    patches: Mapping[str, Patches],
    codebooks: Mapping[str, Codebook],
    words: Mapping[str, Integers],
    with_descriptors: Collection[str],
) -> Bags:
    """Sort an image's words by feature set, and add the descriptors of the named codebooks."""

    def bag(features: str, own: Patches) -> Bag:
        specs = {name: it.spec for name, it in codebooks.items() if it.spec.features == features}
        joined = {name: it.join(own) for name, it in specs.items() if name in with_descriptors}
        return Bag(
            own.positions, {it: words[it] for it in specs if it in words}, joined, own.vector
        )

    return {features: bag(features, own) for features, own in patches.items()}
