"""An image's patches, described."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from bowdist.arrays import Array, Bytes, Floats
from bowdist.features.segmentation import MASK_SIDE
from bowdist.features.symmetry import octants_of

# The columns of `Patches.positions`.
COLUMNS = 5
X, Y, SCALE, FOREGROUND, OCTANT = range(COLUMNS)


@dataclass(frozen=True)
class Patches:
    """Descriptors by cue, and (patches, 5) positions.

    A position is the centre's x and y in 256ths of the image, the number of the scale, the
    share of the patch that is foreground, in 255ths, and its octant about the foreground's centre.
    """

    positions: Bytes
    descriptors: dict[str, Bytes]

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        cues = parts[0].descriptors
        return cls(
            _stack([part.positions for part in parts]),
            {cue: _stack([part.descriptors[cue] for part in parts]) for cue in cues},
        )

    def __len__(self) -> int:
        return len(self.positions)

    def __getitem__(self, rows: Array | slice) -> "Patches":
        return Patches(
            self.positions[rows], {cue: it[rows] for cue, it in self.descriptors.items()}
        )


def locate(
    x: Floats, y: Floats, size: tuple[float, float], scale: int, foreground: Bytes | None
) -> Bytes:
    """Positions from centres that broadcast together and a patch size, as shares of the image."""
    columns, rows = (np.minimum(it * 256, 255).astype(np.intp) for it in (x, y))
    positions = np.full((*np.broadcast_shapes(x.shape, y.shape), COLUMNS), 255, np.uint8)
    positions[..., X], positions[..., Y], positions[..., SCALE] = columns, rows, scale
    if foreground is not None:
        # The middle half of a patch, which its window favours.
        box = [max(1, round(side * MASK_SIDE / 2)) for side in size]
        positions[..., FOREGROUND] = cv2.blur(foreground, box)[rows, columns]
    return positions.reshape(-1, COLUMNS)


def mark_octants(positions: Bytes) -> None:
    """Fill in the column that depends on all of an image's patches."""
    places, weights = positions[:, [X, Y]], positions[:, FOREGROUND].astype(float) ** 2 + 1
    positions[:, OCTANT] = octants_of(*(places - weights @ places / weights.sum()).T)


def _stack(parts: list[Bytes]) -> Bytes:
    return np.ascontiguousarray(parts[0]) if len(parts) == 1 else np.concatenate(parts)
