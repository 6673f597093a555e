"""What shows through the transparent parts of an image."""

import numpy as np
from PIL import Image

_NEARLY_WHITE, _BLANK_SPREAD = 240, 16


def on_white(image: Image.Image) -> Image.Image:
    return _lay_on("white", image.convert("RGBA"))


def flatten(image: Image.Image, is_tiff: bool) -> Image.Image:
    """Lay an image on white, or on black if that leaves a blank; or drop an alpha that is none.

    A fourth band, such as infrared, is often marked as alpha. It shows by being neither clear nor
    opaque: in most pixels of a TIFF, where it is common, or in all of any other format's.
    """
    image = image.convert("RGBA")
    *colors, (clearest, densest) = np.array(image.getextrema())
    if clearest == 255:
        return image.convert("RGB")
    partly = sum(image.getchannel("A").histogram()[1:255]) / (image.width * image.height)
    has_picture = np.ptp(colors, axis=1).max() >= _BLANK_SPREAD
    is_band = clearest < densest and (partly > 0.5 if is_tiff else partly == 1)
    if has_picture and (is_band or densest == 0):  # Some writers leave all of it 0.
        return image.convert("RGB")
    flat = _lay_on("white", image)
    is_blank = np.min(flat.getextrema()) >= _NEARLY_WHITE and clearest < densest
    return _lay_on("black", image) if is_blank else flat


def _lay_on(color: str, image: Image.Image) -> Image.Image:
    flat = Image.new("RGB", image.size, color)
    flat.paste(image, mask=image)
    return flat
