import io
import struct
import subprocess
import sys

import numpy as np
import pillow_heif
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import ExifTags, Image, ImageOps

from bowdist.corpus.decode import decode_image, header_of, limit_size
from bowdist.errors import UnreadableImageError
from bowdist.features.feature_set import Decoding

pytestmark = pytest.mark.filterwarnings("error")

LOSSLESS = ["PNG", "TIFF", "BMP", "GIF", "PPM"]
FORMATS = [*LOSSLESS, "JPEG", "WEBP", "AVIF", "HEIF"]
QUARTERS = np.uint8([[[200, 30, 30], [30, 200, 30]], [[30, 30, 200], [220, 220, 40]]])
PICTURE = QUARTERS.repeat(32, axis=0).repeat(48, axis=1)


def encode(image, file_format, **options):
    image = Image.fromarray(image) if isinstance(image, np.ndarray) else image
    file = io.BytesIO()
    if file_format == "HEIF":  # Without registering the plugin, which is the decoder's job.
        pillow_heif.from_pillow(image).save(file, **options)
    else:
        image.save(file, file_format, **options)
    return file.getvalue()


def assert_looks_like(pixels, expected):
    assert pixels.shape == expected.shape
    assert np.abs(pixels.astype(int) - expected).mean() < 5


@pytest.mark.parametrize("file_format", FORMATS)
def test_every_format_gives_the_same_kind_of_array(file_format):
    pixels = decode_image(encode(PICTURE, file_format), Decoding(100))
    assert pixels.dtype == np.uint8
    assert pixels.flags.c_contiguous
    assert_looks_like(pixels, PICTURE)
    if file_format in LOSSLESS:
        assert_array_equal(pixels, PICTURE)


@pytest.mark.parametrize("file_format", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF"])
def test_a_photograph_is_turned_upright(file_format):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    data = encode(np.rot90(PICTURE), file_format, exif=exif.tobytes())
    assert_looks_like(decode_image(data, Decoding(100)), PICTURE)


@pytest.mark.parametrize("file_format", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_mistyped_tag_does_not_lose_the_orientation(file_format, orientation):
    turned = struct.pack("<HHIHH", ExifTags.Base.Orientation, 3, 1, orientation, 0)
    text_for_a_number = struct.pack("<HHI4s", ExifTags.Base.XResolution, 2, 4, b"abc\0")
    sound, mistyped = (
        encode(
            PICTURE,
            file_format,
            exif=b"Exif\0\0II*\0" + struct.pack("<IH", 8, len(tags)) + b"".join(tags) + bytes(4),
        )
        for tags in ([turned], [turned, text_for_a_number])
    )
    expected = ImageOps.exif_transpose(Image.open(io.BytesIO(sound)))
    assert_looks_like(decode_image(mistyped, Decoding(100)), np.asarray(expected))


def test_a_heic_is_not_read_from_its_thumbnail():
    noise = np.random.default_rng(0).integers(256, size=(64, 64, 3), dtype=np.uint8)
    picture = noise.repeat(8, axis=0).repeat(8, axis=1)
    plain, with_thumbnail = (encode(picture, "HEIF", thumbnails=it) for it in ([], [128]))
    assert_array_equal(
        decode_image(with_thumbnail, Decoding(100)), decode_image(plain, Decoding(100))
    )


@pytest.mark.parametrize("file_format", ["JPEG", "PNG"])
@pytest.mark.parametrize("exif", [b"Exif\0\0nonsense", b"Exif\0\0II*\0\x08\0\0\0\x09\0"])
def test_damaged_exif_is_ignored(file_format, exif):
    assert_looks_like(decode_image(encode(PICTURE, file_format, exif=exif), Decoding(100)), PICTURE)


@pytest.mark.parametrize("file_format", ["JPEG", "TIFF"])
def test_cmyk_becomes_rgb(file_format):
    data = encode(Image.fromarray(PICTURE).convert("CMYK"), file_format)
    assert_looks_like(decode_image(data, Decoding(100)), PICTURE)


@pytest.mark.parametrize("file_format", ["PNG", "TIFF", "PPM"])
@pytest.mark.parametrize("white", [np.uint8(255), np.uint16(65535)])
def test_gray_of_either_depth_keeps_its_shades(file_format, white):
    shades = np.uint8([[0, 100, 255]])
    data = encode(shades * (white // 255), file_format)
    assert_array_equal(decode_image(data, Decoding(100)), np.dstack([shades] * 3))


@pytest.mark.parametrize("mode", ["RGBA", "LA"])
def test_transparency_is_laid_on_white(mode):
    black = Image.fromarray(np.uint8([[[0, 0, 0, 0], [0, 0, 0, 55], [0, 0, 0, 255]]]))
    pixels = decode_image(encode(black.convert(mode), "PNG"), Decoding(100))
    assert pixels.tolist() == [[[255] * 3, [200] * 3, [0] * 3]]


@pytest.mark.parametrize("file_format", ["GIF", "PNG"])
def test_a_transparent_palette_entry_is_white(file_format):
    data = encode(Image.new("P", (1, 1), (9, 9, 9)), file_format, transparency=0)
    assert decode_image(data, Decoding(100)).tolist() == [[[255] * 3]]


def test_a_large_jpeg_is_decoded_at_reduced_size(monkeypatch):
    data = encode(PICTURE.repeat(10, axis=0).repeat(10, axis=1), "JPEG")
    assert_looks_like(decode_image(data, Decoding(96)), PICTURE)
    monkeypatch.setattr("bowdist.corpus.decode.limit_size", lambda pixels, _: pixels)
    assert decode_image(data, Decoding(96)).shape == (80, 120, 3)


@pytest.mark.parametrize(
    ("shape", "limited"),
    [((1, 1), (1, 1)), ((30, 50), (30, 50)), ((200, 100), (50, 25)), ((1, 5000), (1, 50))],
)
def test_size_is_limited_but_never_raised(shape, limited):
    data = encode(np.zeros(shape, np.uint8), "JPEG")
    assert decode_image(data, Decoding(50)).shape == (*limited, 3)


def test_scaling_averages_areas():
    pixels = np.random.default_rng(0).integers(256, size=(12, 12, 3), dtype=np.uint8)
    assert_allclose(limit_size(pixels, 3), pixels.reshape(3, 4, 3, 4, 3).mean((1, 3)), atol=0.5)


@pytest.mark.parametrize("longest_side", [10, 100])
def test_the_result_is_read_only_but_the_input_is_left_alone(longest_side):
    assert not limit_size(PICTURE, longest_side).flags.writeable
    assert PICTURE.flags.writeable


def test_a_view_is_made_contiguous():
    assert limit_size(PICTURE[..., ::-1], 100).flags.c_contiguous


@pytest.mark.parametrize("file_format", FORMATS)
def test_half_a_file_is_refused_quietly(file_format, capfd):
    noise = np.random.default_rng(0).integers(256, size=(64, 64, 3), dtype=np.uint8)
    data = encode(noise, file_format)
    with pytest.raises(UnreadableImageError, match="truncated"):
        decode_image(data[: len(data) // 2], Decoding(100))
    assert capfd.readouterr().err == ""


def test_stray_bytes_in_a_jpeg_pass_quietly(capfd):
    data = encode(PICTURE, "JPEG")
    assert_looks_like(
        decode_image(data[:-2] + b"stray bytes" * 3 + data[-2:], Decoding(100)), PICTURE
    )
    assert capfd.readouterr().err == ""


def bitmap_header(side):
    header = bytearray(encode(PICTURE, "BMP")[:54])
    struct.pack_into("<ii", header, 18, side, side)
    return bytes(header)


REFUSED = {
    "empty file": b"",
    "90000000x1 has a side over the limit": encode(Image.new("1", (90_000_000, 1)), "PNG"),
    "not an image": b"<html>Not found</html>",
    "11000x11000 is larger than the limit": bitmap_header(11_000),
    "larger than the limit of 120 megapixels": bitmap_header(60_000),
}


@pytest.mark.parametrize("reason", REFUSED)
def test_a_refusal_gives_its_reason(reason):
    with pytest.raises(UnreadableImageError, match=reason):
        decode_image(REFUSED[reason], Decoding(100))


def test_an_image_past_the_limit_is_refused_without_memory_for_it(tmp_path):
    Image.new("1", (12_000, 11_000)).save(tmp_path / "huge.png")
    script = """
import resource, psutil, sys
from bowdist.corpus.decode import Decoding, decode_image
data, cap = open(sys.argv[1], "rb").read(), psutil.Process().memory_info().vms + 50_000_000
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
decode_image(data, Decoding(100))
"""
    command = [sys.executable, "-c", script, tmp_path / "huge.png"]
    assert b"12000x11000 is larger than" in subprocess.run(command, capture_output=True).stderr


@pytest.mark.parametrize("progressive", [False, True])
@pytest.mark.parametrize("rotation", [1, 6])
def test_a_jpegs_rotation_is_found_behind_other_segments(progressive, rotation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = rotation
    data = encode(PICTURE, "JPEG", progressive=progressive, exif=exif if rotation > 1 else b"")
    comment = b"\xff\xfe\x00\x04\xff\xda"  # Its text looks like the start of the pixels.
    data = data[:2] + 2 * comment + data[2:]
    assert header_of(data) == (96, 64, 0)
    assert_looks_like(decode_image(data, Decoding(100)), np.rot90(PICTURE, -(rotation > 1)))


def test_a_jpeg_that_ends_in_its_header_is_unreadable():
    data = encode(PICTURE, "JPEG")
    for length in range(data.index(b"\xff\xda") + 14):
        with pytest.raises(UnreadableImageError):
            decode_image(data[:length], Decoding(100))
