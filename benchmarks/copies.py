"""Copies of photographs, of the kinds that people make."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from benchmarks.shapes import crop

type Change = Callable[[Image.Image, np.random.Generator], Image.Image]

_CAPTIONS = "WHEN MONDAY COMES", "Greetings from the garden!", "(c) photos.example 2019"


def _turned(picture: Image.Image, random: np.random.Generator) -> Image.Image:
    angle = 90 * random.integers(1, 4) if random.random() < 0.5 else random.uniform(5, 355)
    return picture.rotate(float(angle), Image.Resampling.BILINEAR, expand=True)


def _shrunk(picture: Image.Image, random: np.random.Generator) -> Image.Image:
    return ImageOps.scale(picture, random.uniform(0.3, 0.8))


def _captioned(picture: Image.Image, random: np.random.Generator) -> Image.Image:
    pen, (width, height) = ImageDraw.Draw(picture), picture.size
    font = ImageFont.load_default(width / 14)
    pen.rectangle((0, 0.82 * height, width, height), "black")
    for y, text in zip((0.15, 0.91), random.choice(_CAPTIONS, 2), strict=True):
        pen.text((width / 2, y * height), text, "white", font, "mm", stroke_width=1)
    return picture


CHANGES: dict[str, Change] = {
    "cropped": lambda picture, random: crop(picture, 0.3, random),
    "turned": _turned,
    "mirrored": lambda picture, _: ImageOps.mirror(picture),
    "gray": lambda picture, _: picture.convert("L"),
    "recompressed": _shrunk,
    "captioned": _captioned,
}


def make_copies(originals: Sequence[Path], folder: Path, kind: str) -> list[Path]:
    """Save a copy of each as `KIND-NAME`, at a JPEG quality of 10 to 40 if recompressed."""
    folder.mkdir(parents=True, exist_ok=True)
    random, copies = np.random.default_rng(0), [folder / f"{kind}-{it.name}" for it in originals]
    for original, copy in zip(originals, copies, strict=True):
        quality = int(random.integers(10, 41)) if kind == "recompressed" else 85
        CHANGES[kind](Image.open(original).convert("RGB"), random).save(
            copy, "JPEG", quality=quality
        )
    return copies
