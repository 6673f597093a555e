"""Corpora of several shapes, derived from a real one's images. Their accuracy means nothing."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from bowdist.corpus.images import ImageFile
from bowdist.simd.jit import THREADS


@dataclass(frozen=True)
class Shape:
    """Crops and flips of the originals, each then `changed`.

    With `classes`, the originals' own are joined or divided into so many.
    """

    name: str
    count: int
    classes: int | None = None
    changed: Callable[[Image.Image], Image.Image] = lambda picture: picture
    suffix: str = "jpg"

    def derive(self, originals: Sequence[ImageFile], out: Path) -> Path:
        """A smaller corpus is the start of a larger one."""
        if self.classes:
            ranked, share = (
                sorted(originals, key=lambda it: str(it.label)),
                self.classes / len(originals),
            )
            originals = [it._replace(label=str(int(at * share))) for at, it in enumerate(ranked)]
        shuffled = [originals[it] for it in np.random.default_rng(0).permutation(len(originals))]
        derive_image = partial(self._derive_image, shuffled, out / self.name)
        with ThreadPoolExecutor(THREADS) as pool:
            list(pool.map(derive_image, range(self.count)))
        return out / self.name

    def _derive_image(self, originals: Sequence[ImageFile], folder: Path, number: int) -> None:
        original, random = originals[number % len(originals)], np.random.default_rng(number)
        if (path := folder / f"{original.label}/{number}.{self.suffix}").exists():
            return
        picture = crop(Image.open(original.address), 0.04, random)
        if random.random() < 0.5:
            picture = picture.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
        path.parent.mkdir(parents=True, exist_ok=True)
        self.changed(picture).save(path)


SMALL = Shape("120 photographs", 120, classes=6)


def crop(picture: Image.Image, most: float, random: np.random.Generator) -> Image.Image:
    """Cut up to a share from each edge."""
    margins = random.uniform(0, most, 4) * (picture.size * 2)
    return picture.crop(tuple((margins * (1, 1, -1, -1) + (0, 0, *picture.size)).tolist()))
