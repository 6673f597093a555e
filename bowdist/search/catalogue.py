"""The images that are now in an index."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

from bowdist.arrays import Integers
from bowdist.registry import stored
from bowdist.search.codes import Codes
from bowdist.search.paths import Paths
from bowdist.search.places import Places
from bowdist.store.shards import Shard

VECTORS, KEYPOINTS = "vectors", "keypoints"


@stored("catalogue", "contents paths vectors keypoints codes")
@dataclass(frozen=True)
class Catalogue:
    """All that a search needs to find and check what is stored of each image.

    Attributes:
        contents: Each image's content hash, by which the inverted file and pruning know it.
        vectors: Of float16 values, if the index has global vectors.
        keypoints: Of KEYPOINTs, if it has those.
    """

    contents: Integers
    paths: Paths
    vectors: Places | None
    keypoints: Places | None = None
    codes: Codes | None = None

    def __len__(self) -> int:
        return len(self.contents)

    @property
    def shards(self) -> list[str]:
        return [name for it in (self.vectors, self.keypoints) if it for name in it.shards]

    def relocated(self, stores: Mapping[str, Sequence[Shard]]) -> Self:
        """Point at the shards that pruning has left."""
        vectors, keypoints = (
            it and it.relocated(stores, self.contents) for it in (self.vectors, self.keypoints)
        )
        return replace(self, vectors=vectors, keypoints=keypoints)
