import cv2
import numpy as np
import pytest
from scipy import ndimage

from benchmarks.detector import WARPS, compare, opencv_keypoints, own_keypoints
from bowdist.features.hessian import detect
from bowdist.features.scale_space import FAINTEST, FIRST_SIGMA, STEPS, ScaleSpace, sample
from tests.scenes import copy_of, scene

SIGMAS = FIRST_SIGMA * 2 ** (np.arange(STEPS + 2) / STEPS)


def gray_of(image):
    return np.asarray(image.convert("L"))


def first_octave(space):
    return space.octave(0)[:, :, : space.shapes[0, 2]].astype(float)


@pytest.mark.parametrize("size", [(64, 40), (97, 53), (33, 70)])
def test_each_level_is_the_image_under_its_gaussian(size):
    gray = gray_of(scene(0).resize(size))
    space = ScaleSpace.of(gray)
    for level, sigma in zip(first_octave(space), SIGMAS, strict=True):
        slow = ndimage.gaussian_filter(gray * 1.0, np.sqrt(sigma**2 - 0.25), mode="nearest")
        assert np.abs(level - slow)[6:-6, 6:-6].max() < 0.6
    second = space.octave(1)[0, :, : space.shapes[1, 2]]
    assert np.array_equal(second, first_octave(space)[STEPS, ::2, ::2])


def test_extrema_are_those_of_a_plain_search(random):
    space = ScaleSpace.of(
        cv2.resize(random.integers(256, size=(40, 60), dtype=np.uint8), (131, 90))
    )
    levels, second = first_octave(space), [1, -2, 1]
    xx, yy = (ndimage.correlate1d(levels, second, axis) for axis in (2, 1))
    xy = ndimage.correlate(levels, np.outer([-1, 0, 1], [-1, 0, 1])[None] / 4)
    responses = np.abs(xx * yy - xy**2) * SIGMAS[:, None, None] ** 4
    is_peak = (responses == ndimage.maximum_filter(responses, 3)) & (responses > FAINTEST**2)
    level, y, x = np.argwhere(is_peak[1:-1, 3:-3, 3:-3]).T + np.c_[[1, 3, 3]]
    found = ScaleSpace(space.values, space.shapes[:1]).extrema()
    assert len(found) == len(x) > 100
    order = np.lexsort((x, level, y))
    assert np.abs(found[:, :2] - np.c_[x, y][order]).max() <= 0.5
    assert np.abs(STEPS * np.log2(found[:, 2] / FIRST_SIGMA) - level[order]).max() <= 0.501
    np.testing.assert_allclose(found[:, 3], np.sqrt(responses[level, y, x][order]), atol=0.01)


def test_a_sampled_grid_is_bilinear_and_repeats_the_edge():
    space, grid = ScaleSpace.of(gray_of(scene(2))), np.empty((24, 16), np.float32)
    sample(space, np.float32(9.3), np.float32(190.6), SIGMAS[1], 1.4, 0.7, grid)
    rows, columns = np.mgrid[-11.5:12, -7.5:8]
    points = 9.3 + 190.6j + 1.4 * np.exp(0.7j) * (columns + 1j * rows)
    slow = ndimage.map_coordinates(
        first_octave(space)[1], [points.imag, points.real], order=1, mode="nearest"
    )
    assert np.abs(grid - slow).max() < 0.3


@pytest.mark.parametrize("warp", WARPS)
def test_it_repeats_and_matches_as_well_as_opencv(real_data, warp):
    paths = sorted(real_data.glob("flowers17/jpg/*.jpg"))[::340]
    images = [cv2.imread(str(it), cv2.IMREAD_COLOR_RGB) for it in paths]
    own, theirs = (
        np.mean([compare(detector, it, 500, WARPS[warp]) for it in images], axis=0)
        for detector in (own_keypoints, opencv_keypoints)
    )
    assert (own > 0.9 * theirs).all(), (own, theirs)


@pytest.mark.parametrize("warp", WARPS)
def test_it_matches_a_drawn_scene_as_well_as_opencv(warp):
    image = np.asarray(scene(3, (400, 320)))
    own, theirs = (compare(it, image, 300, WARPS[warp]) for it in (own_keypoints, opencv_keypoints))
    assert own[1] > 0.85 * theirs[1] > 50


@pytest.mark.parametrize("shape", [(1, 1), (2, 500), (500, 3), (11, 11), (16, 16)])
def test_a_tiny_image_has_few_keypoints_or_none(random, shape):
    frames, tiles = detect(random.integers(256, size=shape, dtype=np.uint8), 50, 576, True)
    assert len(frames) == len(tiles) <= 50
    assert ((frames[:, :2] > -1) & (frames[:, :2] < shape[::-1])).all()


def test_a_shrunk_image_gives_frames_in_its_own_pixels():
    image = scene(4)
    small, _ = detect(gray_of(image), 30)
    large, _ = detect(gray_of(image.resize((720, 600))), 60, largest=219)
    errors = np.abs((small[:, None, :3] + (0.5, 0.5, 0)) * 3 - (large[:, :3] + (0.5, 0.5, 0)))
    assert np.median(errors.max(axis=2).min(axis=1)) < 1


def test_spreading_keeps_a_caption_from_taking_most_keypoints():
    gray = gray_of(copy_of(scene(5, (400, 320)).point(lambda it: 64 + it // 2), "captioned"))
    shares = [
        (abs(detect(gray, 250, spread=it)[0][:, 1] / 320 - 0.5) < 0.25).mean()
        for it in (False, True)
    ]
    assert shares[1] > 1.3 * shares[0]
