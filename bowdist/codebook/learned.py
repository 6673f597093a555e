"""A codebook that has been learned, and an image as the words that codebooks give its patches."""

from dataclasses import dataclass

from bowdist.arrays import Array, Bytes, Integers
from bowdist.codebook.forest import Forest
from bowdist.codebook.kmeans import Centres
from bowdist.codebook.mixture import Gaussians
from bowdist.codebook.spec import CodebookSpec
from bowdist.features.patches import Patches

type Rule = Centres | Forest | Gaussians


@dataclass(frozen=True)
class Codebook:
    spec: CodebookSpec
    rule: Rule

    def words(self, patches: Patches) -> Integers:
        """(patches, votes) uint16, or the joined descriptors if the codebook takes residuals."""
        return self.rule.words(self.spec.join(patches))


@dataclass(frozen=True)
class Bag:
    """An image's patches: their positions, and what `Codebook.words` gives them in each."""

    positions: Bytes
    words: dict[str, Integers]

    def __getitem__(self, rows: Array) -> Bag:
        return Bag(self.positions[rows], {name: it[rows] for name, it in self.words.items()})
