"""What a kind of descriptor must state."""

from collections.abc import Callable
from dataclasses import dataclass

from bowdist.arrays import Bytes
from bowdist.features.lattice import LENGTH
from bowdist.features.symmetry import Symmetry


@dataclass(frozen=True)
class Cue:
    """One kind of descriptor.

    Attributes:
        describe: From pixels and the stride in cells to a row of narrow bytes for each patch.
        needs_color: Whether the pixels are RGB, or gray.
        length: What a descriptor of length 1 is scaled to.
        version: Raise it when `describe` changes, so that caches compute its descriptors again.
    """

    describe: Callable[[Bytes, int], Bytes]
    symmetry: Symmetry
    needs_color: bool = True
    length: int = LENGTH
    version: int = 1

    @property
    def width(self) -> int:
        return int(self.symmetry.sources.shape[1])
