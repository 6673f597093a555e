"""Drawn pictures that differ in their details, and copies of them."""

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageOps

from benchmarks.copies import CHANGES


def scene(number, size=(240, 200)):
    """Colored triangles and ovals on a clouded ground."""
    random = np.random.default_rng(number)
    image = Image.fromarray(random.integers(40, 220, (5, 6, 3), np.uint8)).resize(size)
    pen = ImageDraw.Draw(image)
    for _ in range(size[0] * size[1] // 800):
        centre, color = random.integers(size), tuple(random.integers(256, size=3).tolist())
        if random.random() < 0.7:
            pen.polygon((centre + random.integers(-25, 25, (3, 2))).ravel().tolist(), color)
        else:
            pen.ellipse([*centre, *(centre + random.integers(4, 25, 2))], color)
    return image.filter(ImageFilter.GaussianBlur(0.6))


def copy_of(image, kind, seed=0):
    return CHANGES[kind](image.copy(), np.random.default_rng(seed))


def augmented(image, seed):
    """Turned a little, cropped and perhaps mirrored, as for training a network."""
    random, (width, height) = np.random.default_rng(seed), image.size
    image = image.rotate(random.uniform(-12, 12), Image.Resampling.BILINEAR)
    left, top, right, bottom = random.uniform(0.03, 0.12, 4) * (width, height, width, height)
    image = image.crop((left, top, width - right, height - bottom))
    return ImageOps.mirror(image) if random.random() < 0.5 else image


def on_ground(image, color="white", size=(640, 480)):
    ground = Image.new("RGB", size, color)
    ground.paste(image, (size[0] // 3, size[1] // 4))
    return ground


def save(folder, images):
    folder.mkdir(parents=True, exist_ok=True)
    for name, image in images.items():
        image.save(folder / f"{name}.jpg", quality=90)
    return folder
