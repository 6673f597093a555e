"""What every kind of feature set has in common."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, ClassVar, Literal, NamedTuple

import numpy as np
from pydantic import BeforeValidator, SerializeAsAny

from bowdist.arrays import Bytes, Floats
from bowdist.features.cue import Cue
from bowdist.features.patches import Patches
from bowdist.registry import Registry, stored
from bowdist.settings import Part

MAIN = "main"  # the name of the set in a recipe's `[features]`


type NumberKind = Literal["unsigned", "signed", "float"]
type Levels = Mapping[NumberKind, tuple[float, float]]  # the values that are black and white


class Decoding(NamedTuple):
    """How a file becomes pixels: the settings of these names in a recipe's `[features]`."""

    longest_side: int
    levels: Levels = {}  # noqa: RUF012 (It is never changed.)
    bands: tuple[int, int, int] | None = None
    decoder: int = 2


class Picture(NamedTuple):
    """A decoded image, (height, width, 3) RGB, the user's mask of it, and the bytes of any file."""

    rgb: Bytes
    mask: Bytes | None = None
    file: bytes = b""


@stored("features")
class FeatureSet(Part):
    """A way to describe images: cues at positions of its own, a vector for the whole, or both.

    Attributes:
        dtype: That of its descriptors and its vector. Codebooks take uint8.
        batch_size: How many images `describe` likes to get at once.
    """

    kinds: ClassVar[Registry[type[Any]]] = Registry("feature set")
    default_kind: ClassVar[str] = "patches"
    dtype: ClassVar[str] = "uint8"
    batch_size: ClassVar[int] = 1

    @abstractmethod
    def describe(self, pictures: Sequence[Picture], cues: Mapping[str, Cue]) -> list[Patches]:
        """Describe each picture. Its result must not depend on the others."""

    def count_patches(self, width: int, height: int) -> int:
        """Estimate the number of patches of an image."""
        return 0

    def patch_shares(self, width: int, height: int) -> Floats:
        """Return the (scales, 2) sides of the patches as shares of the image's, for the report."""
        return np.full((len(self.scales), 2), 0.2)

    @property
    def scales(self) -> tuple[float, ...]:
        """The size of each scale's patches over the smallest's. Empty if there are no patches."""
        return ()

    @property
    def vector_width(self) -> int:
        return 0

    @property
    def has_frames(self) -> bool:
        return False

    @property
    def finds_foreground(self) -> bool:
        return False


AnyFeatureSet = Annotated[SerializeAsAny[FeatureSet], BeforeValidator(FeatureSet.of_kind)]
