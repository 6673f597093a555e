"""From the bytes of an image file to upright RGB pixels.

Pillow reads every format. For the usual JPEG, simplejpeg gives the same pixels sooner.
"""

import io
import struct
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache

import cv2
import numpy as np
import simplejpeg
from PIL import ExifTags, Image, JpegImagePlugin, UnidentifiedImageError

from bowdist.arrays import Bytes, read_only
from bowdist.errors import UnreadableImageError
from bowdist.features.feature_set import Decoding

MAX_PIXELS = 120_000_000
MAX_SIDE = 1_000_000

# Naming the formats keeps out Pillow's exotic ones, some of which run other programs.
# Pillow loads its remaining plugins only on reaching a format past the first five.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "WEBP", "TIFF", "AVIF")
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


def decode_image(data: bytes, decoding: Decoding, *, is_mask: bool = False) -> Bytes:
    """Decode to a read-only (height, width, 3) RGB array with no side above `longest_side`.

    Raises UnreadableImageError, whose message is the reason, for bytes that are no whole image,
    and MemoryError if the memory at hand is too little to tell.
    """
    longest_side = decoding.longest_side
    with _opened(data) as image:
        # A JPEG can be decoded at a half, a quarter or an eighth of its size for much less work.
        whole = image.size
        if isinstance(image, JpegImagePlugin.JpegImageFile):  # A HEIC would give its thumbnail.
            image.draft(None, _fitted_size(*whole, longest_side))
        if (image.format, image.mode, image.size) == ("JPEG", "RGB", whole) and _turn(
            image
        ) is None:
            with suppress(ValueError):  # Pillow judges any file that is not flawless.
                return limit_size(simplejpeg.decode_jpeg(data), longest_side)
        return pixels_of(image, longest_side, is_mask=is_mask)


def pixels_of(image: Image.Image, longest_side: int, *, is_mask: bool = False) -> Bytes:
    """The same from an image that Pillow has opened, which is left as it is."""
    image.load()
    # Pillow's `exif_transpose` also writes the tags anew, and fails if any one is mistyped.
    if (turn := _turn(image)) is not None:
        image = image.transpose(turn)
    return limit_size(_to_rgb(image, is_mask), longest_side)


def fitted_size_of(data: bytes, longest_side: int) -> tuple[int, int]:
    """The width and the height that decoding gives, in either order, from the header alone."""
    with _opened(data) as image:
        return _fitted_size(image.width, image.height, longest_side)


def limit_size(pixels: Bytes, longest_side: int) -> Bytes:
    """Scale down by area averaging, never up, until no side is above `longest_side`."""
    height, width = pixels.shape[:2]
    size = _fitted_size(width, height, longest_side)
    if size != (width, height):
        pixels = np.asarray(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA), np.uint8)
    return read_only(pixels)


def _turn(image: Image.Image) -> Image.Transpose | None:
    with _quietly(), suppress(*_FAULTS_OF_EXIF):
        orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
        return _TURNS.get(ord(orientation) if isinstance(orientation, bytes) else int(orientation))
    return None


def _fitted_size(width: int, height: int, longest_side: int) -> tuple[int, int]:
    scale = min(1, longest_side / max(width, height))
    return max(1, round(width * scale)), max(1, round(height * scale))


@contextmanager
def _opened(data: bytes) -> Iterator[Image.Image]:
    if not data:
        raise UnreadableImageError("empty file")
    pixels = MAX_PIXELS  # until the header tells
    try:
        formats = _formats_with_heic() if data[4:8] == b"ftyp" else _FORMATS
        with _quietly():
            image = Image.open(io.BytesIO(data), formats=formats)
        pixels, size = image.width * image.height, f"{image.width}x{image.height}"
        if pixels > MAX_PIXELS:
            raise UnreadableImageError(f"{size} is {_TOO_LARGE}")
        if max(image.size) > MAX_SIDE:
            raise UnreadableImageError(f"{size} has a side over the limit of {MAX_SIDE:,} pixels")
        yield image
    except UnreadableImageError, MemoryError:
        raise
    except UnidentifiedImageError as error:
        _require_memory(0)
        raise UnreadableImageError("not an image, or truncated") from error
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
    return (*_FORMATS, "HEIF")


def _to_rgb(image: Image.Image, is_mask: bool) -> Bytes:
    if image.mode == "F":
        raise UnreadableImageError("floating-point pixels, whose range is unknown")
    if image.mode.startswith("I"):
        # Pillow's own conversion would clip 16-bit gray to white. A mask may hold only 0 and 1.
        values = np.asarray(image).clip(0, 0xFFFF)
        shift = max(int(values.max()).bit_length() - 8, 0) if is_mask else 8
        image = Image.fromarray((values >> shift).astype(np.uint8))
    if image.has_transparency_data:
        foreground = image.convert("RGBA")
        image = Image.new("RGB", image.size, "white")
        image.paste(foreground, mask=foreground)
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))
