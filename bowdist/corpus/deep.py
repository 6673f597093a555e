"""Images that Pillow would not read whole: those of over 8 bits, or of other bands than RGB."""

import io
import logging
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from itertools import islice
from typing import Any, NamedTuple

import cv2
import numpy as np

from bowdist.arrays import Array
from bowdist.errors import UnreadableImageError

type Bands = tuple[int, int, int] | None

TIFF = re.compile(rb"II[*+]\0|MM\0[*+]")

_MOST_BYTES = 2**31
_PNM = re.compile(rb"P[2356](?:(?:\s|#.*+)++(\d++)){3}")  # It ends with the greatest value.
_JPEG_2000 = re.compile(rb"(?:\0\0\0\x0cjP  .{0,65536}?)?\xff\x4f\xff\x51.{38}(.)", re.DOTALL)
_WHITE_IS_ZERO, _BLACK_IS_ZERO, _RGB = range(3)  # TIFF's photometric interpretations
_ALPHAS = 1, 2  # TIFF's kinds of extra sample
_ORIENTATION, _NO_DATA = 274, 42113  # TIFF's tags


class Deep(NamedTuple):
    """An image's (height, width, 1 or 3) values as they are stored, and any alpha."""

    colors: Array
    alpha: Array | None = None
    is_inverted: bool = False
    orientation: int = 1
    is_tiff: bool = False

    @classmethod
    def of(cls, values: Array) -> Deep:
        """From gray or RGB, each perhaps followed by alpha."""
        values = np.atleast_3d(values)
        return cls(values) if values.shape[2] % 2 else cls(values[..., :-1], values[..., -1])


def open_tiff(data: bytes, bands: Bands) -> tuple[tuple[int, int], Callable[[], Deep]] | None:
    """Return the width and the height of a TIFF that is not for Pillow, and its reader."""
    if not TIFF.match(data):
        return None
    page = _tifffile().TiffFile(io.BytesIO(data)).pages.first
    count, kind = page.samplesperpixel, page.photometric
    is_usual = count == (3 if kind == _RGB else 1) and not (bands and count > 1)
    is_shallow = page.bitspersample <= 8 and page.sampleformat == 1
    if kind not in (_WHITE_IS_ZERO, _BLACK_IS_ZERO, _RGB) or (is_usual and is_shallow):
        return None
    return (page.imagewidth, page.imagelength), lambda: _read_page(page, bands)


def read_deep(data: bytes) -> Deep | None:
    """Read a PNG, PPM or JPEG 2000 file of more than 8 bits. Its size must have been checked."""
    if not is_deep(data) or TIFF.match(data):
        return None
    import imagecodecs  # Slow to import, and most corpora never need it.

    if data.startswith(b"\x89PNG"):
        return Deep.of(imagecodecs.png_decode(data))
    if data.startswith(b"P"):
        values = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
        return Deep(np.atleast_3d(np.asarray(values, np.uint16))[..., ::-1])
    return Deep.of(imagecodecs.jpeg2k_decode(data))


def is_deep(data: bytes) -> bool:
    """Whether a file has more than 8 bits for a value, by its header."""
    if data.startswith(b"\x89PNG"):
        return data[24:25] == b"\x10"
    if found := _PNM.match(data[:1024]):
        return int(found[1]) > 255
    if found := _JPEG_2000.match(data):
        return found[1][0] & 0x7F >= 8
    with suppress(Exception):  # Decoding will tell what is wrong with it.
        return bool(TIFF.match(data)) and _tifffile().TiffFile(
            io.BytesIO(data)
        ).pages.first.dtype not in ("u1", "?")
    return False


def has_more_pages(data: bytes) -> bool:
    """A TIFF's thumbnails and masks are no pages."""
    pages = _tifffile().TiffFile(io.BytesIO(data)).pages
    return pages.first.imagedepth > 1 or any(
        not (it.is_reduced or it.is_mask) for it in islice(pages, 1, 16)
    )


def _read_page(page: Any, bands: Bands) -> Deep:
    count, colors = page.samplesperpixel, 3 if page.photometric == _RGB else 1
    has_alpha = count == colors + 1 and any(it in _ALPHAS for it in page.extrasamples)
    if bands and count > 1 and max(bands) > count:
        raise UnreadableImageError(f"{count} bands, and features.bands names band {max(bands)}")
    if not bands and count not in (1, 3) and not (has_alpha or (colors, count) == (3, 4)):
        raise UnreadableImageError(
            f"{count} bands, of which --set features.bands=[1,2,3] picks three"
        )
    if page.dtype is None or page.dtype.kind not in "uif":
        raise UnreadableImageError("values that are neither whole nor real numbers")
    if page.nbytes > _MOST_BYTES:
        raise UnreadableImageError(f"{count} bands that are larger than the limit of 2 GB")
    planes = page.asarray(squeeze=False, maxworkers=1)[:, 0]  # Bands come first, or else last.
    values = np.moveaxis(planes, 0, 2).reshape(page.imagelength, page.imagewidth, count)
    if _NO_DATA in page.tags:
        is_missing = values == page.nodata
        values = np.where(
            is_missing, np.nanmin(values[~is_missing]) if not is_missing.all() else 0, values
        )
    orientation, is_inverted = (
        page.tags.valueof(_ORIENTATION, 1),
        page.photometric == _WHITE_IS_ZERO,
    )
    if bands and count > 1:
        return Deep(values[..., [it - 1 for it in bands]], None, False, orientation)
    deep = Deep.of(values if has_alpha else values[..., :3])
    return deep._replace(is_inverted=is_inverted, orientation=orientation, is_tiff=True)


@cache
def _tifffile() -> Any:
    import tifffile  # Slow to import, and most corpora never need it.

    logging.getLogger("tifffile").addHandler(logging.NullHandler())  # It logs odd metadata.
    return tifffile
