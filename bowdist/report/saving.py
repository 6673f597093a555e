"""Saving a picture, marked as bowdist's so that it may be replaced."""

import io
import re

from PIL.Image import Image
from PIL.PngImagePlugin import PngInfo

from bowdist.store.outputs import check_output, write_output

_MAKER = "Software", "bowdist"
_HEADER = re.compile(b".{0,112}" + "\0".join(_MAKER).encode(), re.DOTALL)  # within 128 bytes


def check_picture_path(path: str) -> None:
    check_output(path, ".png", _HEADER)


def save_picture(path: str, picture: Image) -> None:
    file, text = io.BytesIO(), PngInfo()
    text.add_text(*_MAKER)
    picture.save(file, "PNG", pnginfo=text, compress_level=3)
    write_output(path, file.getvalue())
