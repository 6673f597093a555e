"""Images of cameras in laboratories and factories, and others that are not plain RGB."""

import io

import cv2
import imagecodecs
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, PngImagePlugin

from bowdist.corpus.decode import decode_image, extremes_of, fitted_size_of, has_more_frames
from bowdist.corpus.levels import levels_for
from bowdist.errors import UnreadableImageError
from bowdist.features.feature_set import Decoding

pytestmark = pytest.mark.filterwarnings("error")

RGB = np.random.default_rng(0).integers(50, 200, (20, 24, 3), np.uint8)
GRAY = RGB[..., 0]


def decode(data, **settings):
    return decode_image(data, Decoding(100, **settings))


def tiff(values, **options):
    options = {
        "photometric": "rgb" if values.shape[2:] in [(3,), (4,)] else "minisblack",
        **options,
    }
    tifffile.imwrite(file := io.BytesIO(), values, **options)
    return file.getvalue()


def pillow(values, file_format="PNG", **options):
    Image.fromarray(values).save(file := io.BytesIO(), file_format, **options)
    return file.getvalue()


def as_rgb(values):
    return np.broadcast_to(np.atleast_3d(values), RGB.shape)


WRITERS = {
    "tiff": tiff,
    "lzw": lambda it: tiff(it, compression="lzw", predictor=True, byteorder=">"),
    "png": imagecodecs.png_encode,
    "ppm": lambda it: cv2.imencode(".pnm", np.atleast_3d(it)[..., ::-1])[1].tobytes(),
    "jp2": lambda it: imagecodecs.jpeg2k_encode(it, reversible=True),
}


@pytest.mark.parametrize("write", WRITERS)
@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
@pytest.mark.parametrize("picture", [GRAY, RGB], ids=["gray", "rgb"])
def test_sixteen_bits_are_scaled_by_the_depth_that_is_used(write, bits, picture):
    data = bytes(WRITERS[write](picture.astype(np.uint16) << bits - 8))
    assert_array_equal(decode(data), as_rgb(picture))
    assert levels_for(extremes_of(data, Decoding(100))) == {"unsigned": (0, 2**bits - 1)}


def test_a_dark_image_stays_dark_under_its_corpus_levels():
    data = tiff(GRAY.astype(np.uint16))
    assert_array_equal(decode(data, levels={"unsigned": (0, 4095)}), as_rgb(GRAY >> 4))
    assert_array_equal(decode(data, levels={"float": (0, 1)}), as_rgb(GRAY))


def test_the_first_decoder_keeps_the_upper_bits_and_lays_all_on_white():
    for picture in (GRAY, RGB):
        data = bytes(imagecodecs.png_encode(picture.astype(np.uint16) << 4))
        assert_array_equal(decode(data, decoder=1), as_rgb(picture >> 4))
    assert decode(pillow(np.dstack([np.full_like(RGB, 255), GRAY])), decoder=1).min() == 255


NUMBERS = {
    "signed": tiff((GRAY.astype(np.int32) * 256 - 32768).astype(np.int16)),
    "signed, 12 bits": tiff(GRAY.astype(np.int16) * 16 - 2048),
    "white is zero": tiff(~(GRAY.astype(np.uint16) << 8), photometric="miniswhite"),
    "white is zero, 8 bits": tiff(~GRAY, photometric="miniswhite"),
    "32 bits": tiff(GRAY.astype(np.uint32) << 24),
    "0 to 1": tiff(GRAY / np.float32(255)),
    "half floats": tiff((GRAY / 255).astype(np.float16)),
    "-1 to 1": tiff(GRAY / 127.5 - 1),
    "0 to 255": tiff(GRAY.astype(np.float32)),
    "turned": tiff(GRAY[::-1, ::-1].astype(np.uint16), extratags=[(274, "H", 1, 3, True)]),
}


@pytest.mark.parametrize("name", NUMBERS)
def test_other_numbers_give_the_same_picture(name):
    assert_allclose(decode(NUMBERS[name]), as_rgb(GRAY), atol=1)


def test_floats_of_any_range_keep_their_contrast_beside_missing_values():
    kelvins = 280 + GRAY / np.float32(10)
    kelvins[0, :2] = np.nan, -9999
    pixels = decode(tiff(kelvins, extratags=[(42113, "s", 0, "-9999", True)]))[1:, :, 0]
    assert np.corrcoef(pixels.ravel(), GRAY[1:].ravel())[0, 1] > 0.999
    assert np.ptp(pixels) > 180


@pytest.mark.parametrize("planes", ["contig", "separate"])
def test_many_bands_are_counted_and_three_can_be_picked(planes):
    bands = np.dstack([GRAY * 0, RGB[..., ::-1], *[GRAY] * 9]).astype(np.uint16) << 4
    data = tiff(bands if planes == "contig" else np.moveaxis(bands, 2, 0), planarconfig=planes)
    with pytest.raises(UnreadableImageError, match=r"13 bands.*features\.bands"):
        decode(data)
    assert_array_equal(decode(data, bands=(4, 3, 2)), RGB)
    assert fitted_size_of(data, 100) == (24, 20)
    with pytest.raises(UnreadableImageError, match=r"13 bands.* band 14"):
        decode(data, bands=(1, 2, 14))


def test_three_bands_are_rgb_whatever_their_mark():
    assert_array_equal(decode(tiff(RGB, photometric="minisblack", planarconfig="contig")), RGB)


@pytest.mark.parametrize("write", [tiff, pillow, lambda it: tiff(it.astype(np.uint16) << 4)])
def test_an_infrared_band_is_no_alpha(write):
    assert_array_equal(decode(write(np.dstack([RGB, GRAY // 3]))), RGB)


@pytest.mark.parametrize("write", [tiff, pillow])
@pytest.mark.parametrize(("ink", "paper"), [(255, 0), (0, 255), (120, 255)])
def test_a_drawing_is_laid_on_white_unless_it_is_white(write, ink, paper):
    is_ink = GRAY > 140
    drawing = np.dstack([np.full_like(RGB, ink), np.uint8(255) * is_ink])
    assert_array_equal(decode(write(drawing)), as_rgb(np.where(is_ink, ink, paper)))


@pytest.mark.parametrize("progressive", [False, True])
def test_a_jpeg_may_lack_its_end_marker_but_no_pixel(progressive):
    data = pillow(RGB, "JPEG", progressive=progressive)
    assert_array_equal(decode(data[:-2]), decode(data))
    with pytest.raises(UnreadableImageError, match="truncated"):
        decode(data[:-12])


def test_jpeg_2000_and_a_png_with_long_metadata_are_read():
    (notes := PngImagePlugin.PngInfo()).add_text("history", "x" * 5_000_000, zip=True)
    for data in (pillow(RGB, "JPEG2000"), pillow(RGB, pnginfo=notes)):
        assert_array_equal(decode(data), RGB)


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\n", "Git LFS pointer"),
        (b"\n<!DOCTYPE html><title>404</title>", "web page"),
        (bytes(128) + b"DICM", "format that bowdist does not read"),
        (bytes(5000), "zeros"),
        (tiff(RGB.astype(np.uint16))[:-500], "truncated"),
        (bytes(imagecodecs.png_encode(RGB.astype(np.uint16)))[:-500], "truncated"),
    ],
    ids=range(6),
)
def test_reasons_are_true(data, reason, capfd):
    with pytest.raises(UnreadableImageError, match=reason):
        decode(data)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("file_format", ["GIF", "PNG", "WEBP", "TIFF"])
def test_further_frames_are_noticed(file_format):
    more = {"save_all": True, "append_images": [Image.fromarray(~RGB)]}
    assert has_more_frames(pillow(RGB, file_format, **more))
    assert not has_more_frames(pillow(RGB, file_format))


@pytest.mark.parametrize("missing", [-9999, np.finfo(np.float32).min, np.inf])
@pytest.mark.parametrize("white", [1, 1e-4])
def test_floats_keep_their_contrast_however_small_and_beside_untagged_gaps(missing, white):
    values = GRAY * np.float32(white / 255)
    values[0] = missing
    pixels = decode(tiff(values))[..., 0]
    assert not pixels[0].any()
    assert np.ptp(pixels[1:]) > 140


def test_an_alpha_of_nothing_but_zeros_hides_no_picture():
    assert_array_equal(decode(pillow(np.dstack([RGB, GRAY * 0]))), RGB)
