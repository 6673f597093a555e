"""A codebook that has been learned, and an image as codebooks see it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

from bowdist.arrays import Array, Bytes, Integers
from bowdist.codebook.spec import CodebookSpec, Quantiser
from bowdist.features.patches import Patches
from bowdist.registry import stored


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
