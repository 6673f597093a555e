"""A small drawn corpus that can be classified only by texture and color together.

Each image shows a patterned oval among gray clutter. The two colors are equally bright, so a
gray image hides the color; the three patterns have the same mix of shades, so a color histogram
hides the pattern. Texture alone can thus reach a half, and color alone a third.
"""

import argparse
import itertools
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from bowdist.arrays import Bytes, Floats

# Two coordinates in radians give a height; the higher the place, the darker it is drawn.
type _Pattern = Callable[[Floats, Floats], Floats]
type _Color = tuple[int, int, int]

_PATTERNS: dict[str, _Pattern] = {
    "stripes": lambda u, v: np.cos(u),
    "dots": lambda u, v: np.cos(u) + np.cos(v),
    # Spaced wider, or its thin lines would blur to a telltale even shade.
    "grid": lambda u, v: np.maximum(np.cos(0.7 * u), np.cos(0.7 * v)),
}
# Both have a luma of 139.
_COLORS: dict[str, _Color] = {"orange": (215, 122, 30), "blue": (70, 156, 230)}
_CLUTTER_STROKES = 10
_NOISE_DEVIATION = 6


def draw_corpus(
    folder: Path, *, images_per_class: int = 30, side: int = 128, seed: int = 0
) -> None:
    """Draw six class folders of square JPEGs, leaving alone any file that exists."""
    for class_number, (color, pattern) in enumerate(itertools.product(_COLORS, _PATTERNS)):
        class_folder = folder / f"{color}_{pattern}"
        class_folder.mkdir(parents=True, exist_ok=True)
        for number in range(images_per_class):
            path = class_folder / f"{number:03}.jpg"
            if not path.exists():
                random = np.random.default_rng([seed, class_number, number])
                pixels = _draw_image(_COLORS[color], _PATTERNS[pattern], side, random)
                Image.fromarray(pixels).save(path, quality=90)


def _draw_image(color: _Color, pattern: _Pattern, side: int, random: np.random.Generator) -> Bytes:
    u, v = _place_axes(side, random)
    length, breadth = random.uniform(0.3, 0.44, size=2)
    oval = np.hypot(u / length, v / breadth) < 1

    frequency = 2 * np.pi * random.uniform(6, 10)
    heights = pattern(frequency * u, frequency * v)[oval]
    # Shading by rank gives every pattern the same histogram.
    ranks = heights.argsort().argsort() / heights.size
    ink = np.interp(ranks, [0.45, 0.85], [0, random.uniform(0.4, 0.8)])
    brightness = (1 - ink) * random.uniform(0.8, 1.05)

    pixels = _draw_clutter(side, random).astype(float)
    pixels[oval] = np.outer(brightness, color)
    noisy: Floats = pixels + random.normal(0, _NOISE_DEVIATION, pixels.shape)
    return noisy.clip(0, 255).astype(np.uint8)


def _place_axes(side: int, random: np.random.Generator) -> tuple[Floats, Floats]:
    """Each pixel's coordinates, in image sides, along axes of random origin and direction."""
    y, x = np.indices((side, side)) / side - random.uniform(0.38, 0.62, size=(2, 1, 1))
    angle = random.uniform(0, np.pi)
    return x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)


def _draw_clutter(side: int, random: np.random.Generator) -> Bytes:
    canvas = np.full((side, side, 3), random.integers(110, 200), np.uint8)
    for _ in range(_CLUTTER_STROKES):
        start, end = random.integers(side, size=(2, 2)).tolist()
        gray, thickness = random.integers([70, 1], [230, 6]).tolist()
        cv2.line(canvas, start, end, (gray, gray, gray), thickness, cv2.LINE_AA)
    return canvas


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Draw the demo corpus as class folders.")
    parser.add_argument("folder", type=Path)
    draw_corpus(parser.parse_args().folder)
