"""Near copies by thumbnails and signatures, as training finds them."""

from itertools import combinations

import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageEnhance
from scipy.ndimage import affine_transform

from bowdist.search import alignment, neighbours
from bowdist.search.alignment import are_near_copies
from bowdist.search.neighbours import Cells
from bowdist.search.thumbnails import Miniature, summarise
from tests.scenes import augmented, on_ground, scene


def summaries(pictures):
    return summarise([Miniature.of(np.asarray(it)) for it in pictures])


def thumbnails(images):
    return summaries(it.convert("RGB") for it in images)[0].reshape(-1, 64, 64)


def copies_among(images):
    pairs = np.array(list(combinations(range(len(images)), 2)))
    return pairs[are_near_copies(thumbnails(images), pairs)].tolist()


def with_a_moving_ball(image, step):
    ImageDraw.Draw(image := image.copy()).circle((60 + 40 * step, 100), 25, "white")
    return image


CHANGES = {
    "darker": lambda it: ImageEnhance.Brightness(it).enhance(0.15),
    "overexposed": lambda it: ImageEnhance.Brightness(it).enhance(1.7),
    "gray": lambda it: it.convert("L"),
    "stretched": lambda it: it.resize((96, 160)),
    "mirrored and turned": lambda it: it.transpose(Image.Transpose.TRANSVERSE),
    "tilted": lambda it: it.rotate(17, Image.Resampling.BILINEAR),
    "cropped": lambda it: it.crop((30, 10, 230, 175)),
    "augmented": lambda it: augmented(it, 0),
    "a burst": lambda it: with_a_moving_ball(it, 1).crop((3, 2, 240, 200)),
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_a_changed_picture_is_a_near_copy_of_its_original_alone(change):
    originals = [scene(it) for it in range(4)]
    assert copies_among([*originals, *map(change, originals)]) == [[it, it + 4] for it in range(4)]


def noise(random):
    return Image.fromarray(cv2.blur(random.integers(256, size=(128, 128), dtype=np.uint8), (3, 3)))


def weave(random):
    y, x = np.indices((128, 128)) / 2.5 + random.uniform(0, 7, (2, 1, 1))
    return Image.fromarray(
        (128 + 60 * np.sin(x) * np.sin(y) + random.normal(0, 8, x.shape)).astype("u1")
    )


def disc(random):
    image = Image.new("RGB", (128, 128), "white")
    ImageDraw.Draw(image).circle(
        random.integers(40, 88, 2).tolist(), int(random.integers(12, 30)), "red"
    )
    return image


def product_shot(random):
    return on_ground(scene(int(random.integers(2**30))))


@pytest.mark.parametrize("draw", [noise, weave, disc, product_shot])
def test_distinct_pictures_of_one_texture_or_ground_are_not(random, draw):
    images = [draw(random) for _ in range(14)]
    assert copies_among([*images, ImageEnhance.Brightness(images[0]).enhance(0.8)]) == [[0, 14]]


def test_signatures_ignore_mirroring_and_right_angles_and_are_zero_if_blank(random):
    turned = [scene(0, (256, 256)).transpose(it) for it in Image.Transpose]
    blanks = random.integers(99, 103, (90, 70, 3), np.uint8), np.zeros((1, 1, 3), np.uint8)
    _, signatures = summaries([*turned, *blanks])
    assert np.ptp(signatures[:-2], axis=0).max() <= 2 < np.ptp(signatures[0])
    assert not signatures[-2:].any()
    assert np.array_equal(summaries(turned[3:4])[1], signatures[3:4])


def test_warping_is_scipys(random):
    gray, affine = (
        random.random((32, 32), "f4"),
        np.array([[0.9, 0.2, 0.1], [-0.1, 1.1, -0.203], [0, 0, 1]]),
    )
    laid, inside = alignment._warp(gray, affine)
    matrix = affine[1::-1, 1::-1]
    expected = affine_transform(
        gray, matrix, 15.5 - matrix @ [15.5, 15.5] + 16 * affine[1::-1, 2], order=1
    )
    assert 0.5 < inside.mean() < 1
    np.testing.assert_allclose(laid, expected * inside, atol=1e-4)


def test_refining_finds_a_known_map(random):
    gray = cv2.GaussianBlur(random.normal(0, 6, (32, 32)).astype("f4"), (0, 0), 2)
    affine = np.array([[0.88, 0.04, 0.03], [-0.03, 0.9, -0.02], [0, 0, 1]])
    correlation, found = alignment._refine(gray, alignment._warp(gray, affine)[0], np.eye(3))
    assert correlation > 0.98
    np.testing.assert_allclose(found, affine, atol=0.01)


def test_pairs_are_the_nearest_outside_each_group(random, monkeypatch):
    monkeypatch.setattr(neighbours, "_STANDING_OUT", 2)
    signatures, groups = random.integers(1, 99, (300, 128), np.uint8), np.arange(300) // 3
    signatures[7] = 0
    cells = Cells.of(signatures)
    products = np.where(groups == groups[:, None], -np.inf, cells.rows @ cells.rows.T.astype(float))
    products[:, 7] = -np.inf
    nearest = np.argsort(-products, axis=1, kind="stable")[:, :2]
    expected = [[it, other] for it in range(300) if it != 7 for other in nearest[it]]
    assert cells.pairs(np.arange(300), groups, 2).tolist() == expected


def test_copies_are_found_across_many_cells_and_few_others_are_tried(random, monkeypatch):
    monkeypatch.setattr(neighbours, "_CELL", 50)
    originals = random.integers(20, 200, (1500, 128))
    signatures = np.concatenate([originals, originals[:500] + random.integers(-15, 16, (500, 128))])
    pairs = Cells.of(signatures.astype(np.uint8)).pairs(rows := np.arange(2000), rows, 3)
    assert np.isin(rows[:500], np.sort(pairs)[np.ptp(pairs, axis=1) == 1500]).mean() > 0.98
    assert len(pairs) < 1300


@pytest.mark.parametrize("shape", [(1, 1), (20, 33), (64, 64), (100, 517)])
def test_a_miniature_averages_the_interpolated_picture(random, shape):
    rgb = random.integers(0, 256, (*shape, 3), "u1")
    expected = rgb @ [0.299, 0.587, 0.114]
    for length in shape:
        fine = (np.arange(64 * 200) + 0.5) / (64 * 200) * length - 0.5
        lines = [np.interp(fine, np.arange(length), it) for it in expected.T]
        expected = np.reshape(lines, (-1, 64, 200)).mean(axis=2)
    np.testing.assert_allclose(Miniature.of(rgb).gray, expected, atol=0.05)


def test_the_poses_that_are_tried_are_those_that_correlate_best(random):
    firsts, middles = random.normal(size=(48 * 48, 16)), random.normal(1, 1, (64, 16))
    found = alignment._best_poses(firsts.astype("f4"), middles.astype("f4"), alignment._SAMPLED)
    for lane in range(16):
        fits = np.corrcoef(middles[:, lane], firsts[alignment._SAMPLED, lane])[0, 1:]
        np.testing.assert_allclose(fits[found[1:, lane]], np.sort(fits)[:-3:-1], atol=1e-4)
    assert not found[0].any()
