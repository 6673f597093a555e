import numpy as np
import pytest
from PIL import Image

from bowdist.corpus.masks import attach_masks
from bowdist.corpus.reading import read_or_skip
from bowdist.corpus.source import read_corpus
from bowdist.errors import InputError
from bowdist.features.feature_set import Decoding


@pytest.fixture
def pair(tmp_path, make_files):
    def masks_by_image(*masks):
        corpus = read_corpus(make_files(tmp_path / "images", "a/1.jpg", "a/2.jpg", "b/1.jpg"))
        paired = attach_masks(corpus, make_files(tmp_path / "masks", *masks))
        return {
            image.key: image.mask.removeprefix(f"{tmp_path}/masks/")
            for image in paired
            if image.mask
        }

    return masks_by_image


def test_a_mask_is_found_by_the_end_of_its_images_path(pair):
    assert pair("b/1.png", "2.bmp", "3.png") == {"a/2.jpg": "2.bmp", "b/1.jpg": "b/1.png"}


@pytest.mark.parametrize(
    ("masks", "cause"),
    [
        (["1.png"], "fits both"),
        (["2.png", "2.gif"], "masks of the same image"),
        (["9.png"], "no mask in"),
        ([], "cannot read the masks"),
    ],
)
def test_masks_that_are_ambiguous_or_fit_nothing_are_refused(pair, masks, cause):
    with pytest.raises(InputError, match=cause):
        pair(*masks)


@pytest.mark.parametrize("value", [1, 255, 256, 4095, 65535])
def test_a_mask_of_sixteen_bits_may_use_any_part_of_their_range(tmp_path, value):
    bright = np.tri(32, dtype=bool)
    for name, pixels in {"images/a": bright, "masks/a": bright * np.uint16(value)}.items():
        (tmp_path / name).mkdir(parents=True)
        Image.fromarray(pixels).save(tmp_path / name / "1.png")
    (image,) = attach_masks(read_corpus(f"{tmp_path}/images"), f"{tmp_path}/masks")
    assert np.array_equal(read_or_skip(image, Decoding(32)).mask.any(axis=2), bright)
