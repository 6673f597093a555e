"""From the bytes of an image file to upright RGB pixels.

Pillow reads every format, but only 8 bits of RGB; `deep.py` reads the rest. For the usual JPEG,
simplejpeg gives the same pixels sooner.
"""

import io
import re
import struct
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache

import cv2
import numpy as np
import simplejpeg
from PIL import ExifTags, Image, JpegImagePlugin, PngImagePlugin, UnidentifiedImageError

from bowdist.arrays import Bytes, read_only
from bowdist.corpus.deep import TIFF, Deep, has_more_pages, open_tiff, read_deep
from bowdist.corpus.images import FOREIGN
from bowdist.corpus.levels import extremes, to_bytes
from bowdist.corpus.transparency import flatten, on_white
from bowdist.errors import UnreadableImageError
from bowdist.features.feature_set import Decoding, Levels

MAX_PIXELS = 120_000_000
MAX_SIDE = 1_000_000

type _SizeCheck = Callable[[int, int], None]

# Naming the formats keeps out Pillow's exotic ones, some of which run other programs.
# Pillow loads its remaining plugins only on reaching a format past the first five.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "WEBP", "TIFF", "AVIF", "JPEG2000")
FORMATS = (*_FORMATS, "HEIF")  # A camera's JPEG with further pictures counts as the first.
_JPEG_START, _JPEG_SCAN, _JPEG_END = b"\xff\xd8", b"\xff\xda", b"\xff\xd9"
# Frames, tables, the restart interval, a comment, and every application's but that of EXIF and XMP.
_PLAIN_SEGMENTS = {
    bytes([0xFF, it]) for it in (0xC0, 0xC1, 0xC2, 0xC4, 0xDB, 0xDD, 0xFE, 0xE0, *range(0xE2, 0xF0))
}
# What files that are no readable image are, by how they begin.
_OTHER_THINGS = {
    rb"version https://git-lfs": "a Git LFS pointer, not the image: `git lfs pull` fetches that",
    rb"(\.\./)*/?(\.git/)?annex/objects/": "a git-annex pointer, not the image",
    rb"(\xef\xbb\xbf)?\s*<(!doctype html|html|head)": "not an image, but a web page",
    rb"PK\x03\x04|PAR1|.{257}ustar": "not an image, but an archive",
    rb"\0{132}": "not an image: it starts with zeros, as a download that never finished does",
    rb"8BPS|\xff\x0a|\0\0\0\x0cJXL |v/1\x01|qoif|.{128}DICM|\s*(<\?xml[^>]*>\s*)?<svg": FOREIGN,
}
_TOO_LARGE = f"larger than the limit of {MAX_PIXELS // 1_000_000} megapixels"
_FAULTS_OF_EXIF = SyntaxError, TypeError, ValueError, struct.error  # They spoil no pixel.
_WORKING_BYTES, _WORKING_BYTES_PER_PIXEL = 2**26, 16  # more than any decoder takes
# What makes an image upright, by its EXIF orientation.
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_FILTERING = threading.Lock()  # Threads share one list of warning filters.

# Pillow takes a comment or a color profile of over 1 MB for an attack. All together stay limited.
PngImagePlugin.MAX_TEXT_CHUNK = max(PngImagePlugin.MAX_TEXT_CHUNK, PngImagePlugin.MAX_TEXT_MEMORY)


def decode_image(data: bytes, decoding: Decoding, *, is_mask: bool = False) -> Bytes:
    """Decode to a read-only (height, width, 3) RGB array with no side above `longest_side`.

    Raises UnreadableImageError, whose message is the reason, for bytes that are no whole image,
    and MemoryError if the memory at hand is too little to tell.
    """
    if is_mask:  # Its values are no camera's.
        decoding = decoding._replace(levels={}, bands=None)
    try:
        with _judging() as check:
            return _decode(data, decoding, check, is_mask)
    except UnreadableImageError:
        if not _lacks_only_its_end(data):
            raise
        return decode_image(data + _JPEG_END, decoding, is_mask=is_mask)


def pixels_of(image: Image.Image | Deep, decoding: Decoding, *, is_mask: bool = False) -> Bytes:
    """The same from stored values, or from an open image, which is left as it is."""
    if isinstance(image, Image.Image):
        image.load()
        orientation, is_tiff = _orientation(image), image.format == "TIFF"
        if image.mode.startswith(("I", "F")) and decoding.decoder > 1:
            image = Deep.of(np.asarray(image))
    else:
        orientation, is_tiff = image.orientation, image.is_tiff
    if isinstance(image, Deep):
        image = _in_bytes(image, decoding.levels)
    # Pillow's `exif_transpose` also writes the tags anew, and fails if any one is mistyped.
    if orientation in _TURNS:
        image = image.transpose(_TURNS[orientation])
    if decoding.decoder == 1:
        image = _as_first_released(image, is_mask)
    elif image.has_transparency_data:
        image = flatten(image, is_tiff)
    rgb = np.asarray(image if image.mode == "RGB" else image.convert("RGB"))
    return limit_size(rgb, decoding.longest_side)


def extremes_of(data: bytes, decoding: Decoding) -> Levels:
    """Return the least and the greatest value of an image of more than 8 bits."""
    with _judging() as check:
        image = _open(data, decoding, check)
    return extremes(image.colors) if isinstance(image, Deep) else {}


def header_of(data: bytes) -> tuple[int, int, int]:
    """Return the width and the height as they are stored, and the place in FORMATS."""
    if size := _size_if_plain_jpeg(data):
        return *size, FORMATS.index("JPEG")
    with _judging() as check:
        if tiff := open_tiff(data, None):
            return *tiff[0], FORMATS.index("TIFF")
        image = _open_in_pillow(data, check)
    return *image.size, FORMATS.index(image.format) if image.format in FORMATS else 0


def fitted_size_of(data: bytes, longest_side: int) -> tuple[int, int]:
    """The width and the height that decoding gives, in either order, from the header alone."""
    return _fitted_size(*header_of(data)[:2], longest_side)


def has_more_frames(data: bytes) -> bool:
    """Whether it is an animation or has several pages, of which only the first is decoded."""
    if data.startswith(_JPEG_START):
        return False
    with suppress(UnreadableImageError), _judging() as check:
        if TIFF.match(data):
            return has_more_pages(data)
        return bool(getattr(_open_in_pillow(data, check), "is_animated", False))
    return False


def limit_size(pixels: Bytes, longest_side: int) -> Bytes:
    """Scale down by area averaging, never up, until no side is above `longest_side`."""
    height, width = pixels.shape[:2]
    size = _fitted_size(width, height, longest_side)
    if size != (width, height):
        pixels = np.asarray(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA), np.uint8)
    return read_only(pixels)


def _decode(data: bytes, decoding: Decoding, check: _SizeCheck, is_mask: bool) -> Bytes:
    if (size := _size_if_plain_jpeg(data)) and max(size) <= decoding.longest_side:
        with suppress(ValueError):
            return read_only(simplejpeg.decode_jpeg(data))
    image, longest_side = _open(data, decoding, check), decoding.longest_side
    if isinstance(image, JpegImagePlugin.JpegImageFile):  # A HEIC would give its thumbnail.
        # A JPEG can be decoded at a half, a quarter or an eighth of its size for much less work.
        image.draft(None, _fitted_size(*(whole := image.size), longest_side))
        is_upright = _orientation(image) not in _TURNS
        if (image.format, image.mode, image.size) == ("JPEG", "RGB", whole) and is_upright:
            with suppress(ValueError):  # Pillow judges any file that is not flawless.
                return limit_size(simplejpeg.decode_jpeg(data), longest_side)
    return pixels_of(image, decoding, is_mask=is_mask)


def _size_if_plain_jpeg(data: bytes) -> tuple[int, int] | None:
    """A color JPEG without EXIF or XMP is upright, and Pillow is slow to find that out."""
    at = len(_JPEG_START)
    while data[at : at + 2] in _PLAIN_SEGMENTS:
        at += 2 + int.from_bytes(data[at + 2 : at + 4])
    if data.startswith(_JPEG_START) and data.startswith(_JPEG_SCAN, at):
        with suppress(ValueError):
            height, width, colors, _ = simplejpeg.decode_jpeg_header(data)
            return (width, height) if colors == "YCbCr" and width * height <= MAX_PIXELS else None
    return None


def _open(data: bytes, decoding: Decoding, check: _SizeCheck) -> Image.Image | Deep:
    if decoding.decoder == 1:
        return _open_in_pillow(data, check)
    if tiff := open_tiff(data, decoding.bands):
        size, read = tiff
        check(*size)
        return read()
    image = _open_in_pillow(data, check)
    deep = read_deep(data)
    return deep._replace(orientation=_orientation(image)) if deep else image


def _lacks_only_its_end(data: bytes) -> bool:
    """Whether it is a JPEG of a size within the limits whose every pixel is there."""
    if data.startswith(_JPEG_START) and not data.endswith(_JPEG_END):
        with suppress(UnreadableImageError), _judging() as check:
            _open_in_pillow(data, check)
            simplejpeg.decode_jpeg(data + _JPEG_END, strict=True, min_factor=8)
            return True
    return False


def _orientation(image: Image.Image) -> int:
    with _quietly(), suppress(*_FAULTS_OF_EXIF):
        orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
        return ord(orientation) if isinstance(orientation, bytes) else int(orientation)
    return 1


def _fitted_size(width: int, height: int, longest_side: int) -> tuple[int, int]:
    scale = min(1, longest_side / max(width, height))
    return max(1, round(width * scale)), max(1, round(height * scale))


def _open_in_pillow(data: bytes, check: _SizeCheck) -> Image.Image:
    if not data:
        raise UnreadableImageError("empty file")
    formats = _formats_with_heic() if data[4:8] == b"ftyp" else _FORMATS
    try:
        with _quietly():
            image = Image.open(io.BytesIO(data), formats=formats)
    except UnidentifiedImageError as error:
        _require_memory(0)
        start, flags = data[:1024], re.DOTALL | re.IGNORECASE
        reasons = (it for sign, it in _OTHER_THINGS.items() if re.match(sign, start, flags))
        raise UnreadableImageError(next(reasons, "not an image, or truncated")) from error
    check(*image.size)
    return image


@contextmanager
def _judging() -> Iterator[_SizeCheck]:
    """Turn any decoder's failure into a reason. Gives the check of the size in a header."""
    pixels = MAX_PIXELS  # until the header tells

    def check(width: int, height: int) -> None:
        nonlocal pixels
        if (pixels := width * height) > MAX_PIXELS:
            raise UnreadableImageError(f"{width}x{height} is {_TOO_LARGE}")
        if max(width, height) > MAX_SIDE:
            limit = f"the limit of {MAX_SIDE:,} pixels"
            raise UnreadableImageError(f"{width}x{height} has a side over {limit}")

    try:
        yield check
    except UnreadableImageError, MemoryError:
        raise
    except Image.DecompressionBombError as error:
        raise UnreadableImageError(_TOO_LARGE) from error
    except Exception as error:  # Each format's decoder has its own ways to fail.
        _require_memory(pixels)
        if isinstance(error, ImportError):  # The installation is at fault.
            raise
        raise UnreadableImageError("truncated or damaged image") from error


def _require_memory(pixels: int) -> None:
    """Raise MemoryError if it was short. Decoders report that just as they report damage."""
    np.empty(_WORKING_BYTES + _WORKING_BYTES_PER_PIXEL * pixels, np.uint8)  # It is never touched.


@contextmanager
def _quietly() -> Iterator[None]:
    """Pillow warns of odd metadata, and of sizes that are within our own limit."""
    with _FILTERING, warnings.catch_warnings(action="ignore"):
        yield


@cache
def _formats_with_heic() -> tuple[str, ...]:
    import pillow_heif  # Slow to import, and most corpora never need it.

    pillow_heif.register_heif_opener()
    return FORMATS


def _in_bytes(deep: Deep, levels: Levels) -> Image.Image:
    colors = to_bytes(deep.colors, levels)
    planes = [~colors if deep.is_inverted else colors]
    planes += [] if deep.alpha is None else [to_bytes(deep.alpha, {})]
    stacked = np.dstack(planes)
    return Image.fromarray(stacked[..., 0] if stacked.shape[2] == 1 else stacked)


def _as_first_released(image: Image.Image, is_mask: bool) -> Image.Image:
    """Keep the upper 8 bits, and lay all transparency on white."""
    if image.mode == "F":
        raise UnreadableImageError("floating-point pixels, which need a model trained anew")
    if image.mode.startswith("I"):
        # Pillow's own conversion would clip 16-bit gray to white. A mask may hold only 0 and 1.
        values = np.asarray(image).clip(0, 0xFFFF)
        shift = max(int(values.max()).bit_length() - 8, 0) if is_mask else 8
        image = Image.fromarray((values >> shift).astype(np.uint8))
    return on_white(image) if image.has_transparency_data else image
