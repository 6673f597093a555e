"""An image's patches, described."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from bowdist.arrays import Array, Bytes, Floats
from bowdist.features.segmentation import MASK_SIDE, Foreground
from bowdist.features.symmetry import octant_of
from bowdist.simd.jit import kernel

POSITIONS, FRAMES, VECTOR = "positions", "frames", "vector"
# The columns of `Patches.positions`.
COLUMNS = 5
X, Y, SCALE, FOREGROUND, OCTANT = range(COLUMNS)


@dataclass(frozen=True)
class Patches:
    """One image in one feature set.

    Attributes:
        positions: (patches, 5). The centre's x and y in 256ths of the image, the number of the
            scale, the share of the patch that is foreground, in 255ths, and its octant about the
            foreground's centre.
        descriptors: (patches, width) for each cue.
        frames: For keypoints, (patches, 4) float32: x, y and size in pixels, and angle in degrees.
        vector: For a set that describes the whole image, (1, width).
    """

    positions: Bytes
    descriptors: dict[str, Bytes]
    frames: Floats | None = None
    vector: Array | None = None

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        cues = parts[0].descriptors
        return cls(
            _stack([part.positions for part in parts]),
            {cue: _stack([part.descriptors[cue] for part in parts]) for cue in cues},
        )

    @classmethod
    def of_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        """Undo `arrays`. Any of them but the positions may be left out."""
        cues = dict(arrays)
        positions, frames, vector = (
            cues.pop(POSITIONS),
            cues.pop(FRAMES, None),
            cues.pop(VECTOR, None),
        )
        return cls(positions, cues, frames, vector)

    def arrays(self) -> dict[str, Array]:
        named = {POSITIONS: self.positions, FRAMES: self.frames, VECTOR: self.vector}
        return {name: it for name, it in named.items() if it is not None} | self.descriptors

    def __len__(self) -> int:
        return len(self.positions)

    def __getitem__(self, rows: Array | slice) -> Patches:
        descriptors = {cue: it[rows] for cue, it in self.descriptors.items()}
        frames = None if self.frames is None else self.frames[rows]
        return Patches(self.positions[rows], descriptors, frames, self.vector)


def locate(
    x: Floats, y: Floats, size: tuple[float, float], scale: int, foreground: Foreground
) -> Bytes:
    """Positions from centres that broadcast together and a patch size, as shares of the image."""
    positions = np.empty((*np.broadcast(x, y).shape, COLUMNS), np.uint8)
    for column, shares in ((X, x), (Y, y)):
        positions[..., column] = np.minimum(shares * 256, 255).astype(np.uint8)
    positions = positions.reshape(-1, COLUMNS)
    # The middle half of a patch, which its window favours.
    width, height = (max(1, round(side * MASK_SIDE / 2)) for side in size)
    _mark_foreground(positions, scale, foreground, width, height)
    return positions


@kernel
def mark_octants(positions: Bytes) -> None:
    """Fill in the column that depends on all of an image's patches."""
    whole = x = y = 0
    for patch in range(len(positions)):
        weight = int(positions[patch, FOREGROUND]) ** 2 + 1
        whole += weight
        x, y = x + weight * int(positions[patch, X]), y + weight * int(positions[patch, Y])
    centre = x / whole, y / whole
    for patch in range(len(positions)):
        across, down = positions[patch, X] - centre[0], positions[patch, Y] - centre[1]
        positions[patch, OCTANT] = octant_of(across, down)


@kernel
def _mark_foreground(
    positions: Bytes, scale: int, sums: Foreground, width: int, height: int
) -> None:
    for patch in range(len(positions)):
        left, top = positions[patch, X] - width // 2, positions[patch, Y] - height // 2
        right, bottom = min(left + width, MASK_SIDE), min(top + height, MASK_SIDE)
        left, top = max(left, 0), max(top, 0)
        inside = sums[bottom, right] - sums[bottom, left] - sums[top, right] + sums[top, left]
        positions[patch, FOREGROUND] = inside / ((right - left) * (bottom - top)) + 0.5
        positions[patch, SCALE] = scale


def _stack(parts: list[Bytes]) -> Bytes:
    return np.ascontiguousarray(parts[0]) if len(parts) == 1 else np.concatenate(parts)
