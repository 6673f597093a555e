"""Which regions of an image speak for a class: those without which the model is less sure of it."""

from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np
from PIL import Image

from bowdist.arrays import Bytes, Floats
from bowdist.features.patches import X, Y
from bowdist.model.model import Model
from bowdist.report.pictures import blend, stretch, strip

_CELLS = 12  # along each side
_RADIUS = 0.12  # of the region that is left out, in widths and heights
_FOR, _AGAINST = (255, 106, 0), (0, 110, 255)
_MOST_OPACITY = 0.8


@dataclass(frozen=True)
class Explanation:
    """`evidence` is a grid over the image: the log odds of the label that each region adds."""

    label: str
    score: float
    evidence: Floats
    rgb: Bytes

    @classmethod
    def of(cls, model: Model, rgb: Bytes, mask: Bytes | None, label: str | None) -> Self:
        """Of the likeliest label, unless one is given."""
        whole = model.bag(rgb, mask)
        x, y = (whole.positions.T[[X, Y]] + 0.5) / 256
        centres = (np.arange(_CELLS) + 0.5) / _CELLS
        outside = (np.hypot(x - cx, y - cy) > _RADIUS for cy, cx in product(centres, repeat=2))
        bags = (whole[it] if it.any() else whole for it in (np.ones(len(x), bool), *outside))
        scores = model.score(model.encoder.encode(bags))
        chosen = int(scores[0].argmax()) if label is None else model.classes.index(label)
        # The rest are summed, since 1 - p is 0 for a model that is very sure.
        own, rest = scores[:, chosen], np.delete(scores, chosen, axis=1).sum(axis=1)
        odds = np.log(own + 1e-300) - np.log(rest + 1e-300)
        evidence = (odds[0] - odds[1:]).reshape(_CELLS, _CELLS)
        return cls(model.classes[chosen], float(own[0]), evidence, rgb)

    def draw(self) -> Image.Image:
        """The image, and beside it in gray with orange for the label and blue against it."""
        heat = stretch(self.evidence / max(np.abs(self.evidence).max(), 1e-9), self.rgb)
        picture = np.asarray(Image.fromarray(self.rgb).convert("L").convert("RGB"))
        for color, opacity in ((_FOR, heat), (_AGAINST, -heat)):
            picture = blend(picture, color, _MOST_OPACITY * opacity)
        return Image.fromarray(strip([self.rgb, picture], gap=8))
