"""Saving a picture where the user says, but never over one of their own."""

import io
import posixpath
from pathlib import Path

from PIL.Image import Image
from PIL.PngImagePlugin import PngInfo

from bowdist.errors import InputError
from bowdist.store.folder import Folder

_MAKER = "Software", "bowdist"
_HEADER_BYTES = 128


def check_picture_path(path: str) -> None:
    if not path.lower().endswith(".png") or Path(path).is_dir():
        raise InputError(f"the picture must be a .png file, not {path}")
    folder, name = posixpath.split(path)
    Folder.at(folder).check_writable(path)
    header = Folder.at(folder).read(name, 0, _HEADER_BYTES)
    if header and "\0".join(_MAKER).encode() not in header:
        raise InputError(f"{path} is a picture that bowdist did not make: choose another name")


def save_picture(path: str, picture: Image) -> None:
    file, text = io.BytesIO(), PngInfo()
    text.add_text(*_MAKER)
    picture.save(file, "PNG", pnginfo=text, compress_level=3)
    folder, name = posixpath.split(path)
    Folder.at(folder).write(name, file.getvalue())
