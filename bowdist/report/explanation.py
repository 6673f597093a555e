"""Which regions of an image speak for a class: those without which the model is less sure of it."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, product
from typing import Self

import cv2
import numpy as np
from PIL import Image

from bowdist.arrays import Array, Bytes, Floats
from bowdist.codebook.learned import Bag
from bowdist.features.feature_set import Picture
from bowdist.features.patches import X, Y
from bowdist.model.model import Model
from bowdist.report.pictures import blend, stretch, strip
from bowdist.simd.jit import THREADS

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
    def of(cls, model: Model, picture: Picture, label: str | None) -> Self:
        """Explain the likeliest label, unless one is given."""
        (whole,), centres = model.bags([picture]), (np.arange(_CELLS) + 0.5) / _CELLS
        discs = [(x, y) for y, x in product(centres, repeat=2)]
        with ThreadPoolExecutor(THREADS) as pool:
            vectors = list(pool.map(partial(_vectors_without, model, picture), discs))
        holed = (
            {
                name: replace(_without(bag, *disc), vector=own.get(name))
                for name, bag in whole.items()
            }
            for disc, own in zip(discs, vectors, strict=True)
        )
        scores = model.score(model.encoder.encode(chain([whole], holed)))
        chosen = int(scores[0].argmax()) if label is None else model.classes.index(label)
        # The rest are summed, since 1 - p is 0 for a model that is very sure.
        own, rest = scores[:, chosen], np.delete(scores, chosen, axis=1).sum(axis=1)
        odds = np.log(own + 1e-300) - np.log(rest + 1e-300)
        evidence = (odds[0] - odds[1:]).reshape(_CELLS, _CELLS)
        return cls(model.classes[chosen], float(own[0]), evidence, picture.rgb)

    def draw(self) -> Image.Image:
        """The image, and beside it in gray with orange for the label and blue against it."""
        heat = stretch(self.evidence / max(np.abs(self.evidence).max(), 1e-9), self.rgb)
        picture = np.asarray(Image.fromarray(self.rgb).convert("L").convert("RGB"))
        for color, opacity in ((_FOR, heat), (_AGAINST, -heat)):
            picture = blend(picture, color, _MOST_OPACITY * opacity)
        return Image.fromarray(strip([self.rgb, picture], gap=8))


def _vectors_without(
    model: Model, picture: Picture, disc: tuple[float, float]
) -> dict[str, Array | None]:
    """A vector of the whole image has no patches to leave out, so the disc is painted over."""
    if not (names := model.encoder.encoding.vectors):
        return {}
    rows, columns = ((np.arange(it) + 0.5) / it for it in picture.rgb.shape[:2])
    rgb = picture.rgb.copy()
    rgb[np.hypot(columns - disc[0], rows[:, None] - disc[1]) <= _RADIUS] = cv2.mean(picture.rgb)[:3]
    (patches,) = replace(model.extractor, cues=dict.fromkeys(names, ())).describe([Picture(rgb)])
    return {name: it.vector for name, it in patches.items()}


def _without(bag: Bag, x: float, y: float) -> Bag:
    """Leave out the patches of a disc, unless they are all that there are."""
    own_x, own_y = (bag.positions.T[[X, Y]] + 0.5) / 256
    is_outside = np.hypot(own_x - x, own_y - y) > _RADIUS
    return bag[is_outside] if is_outside.any() else bag
