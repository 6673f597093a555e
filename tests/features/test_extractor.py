from typing import get_args

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bowdist.corpus.decode import limit_size
from bowdist.features.color_tables import COLORS
from bowdist.features.contrast import enhance
from bowdist.features.cues.color_names import NAMES
from bowdist.features.extractor import Extractor
from bowdist.features.feature_set import Picture
from bowdist.features.joining import join_cues
from bowdist.features.patches import FOREGROUND, Patches, X, Y, locate
from bowdist.features.segmentation import foreground_of_mask
from bowdist.features.sets.local import Detector, Features
from bowdist.features.sets.thumbnail import Thumbnail
from tests.cues import PIXEL_CUES


def describe(rgb, cues=("sift",), mask=None, table=None, **settings):
    extractor = Extractor({"main": Features(**settings)}, {"main": tuple(cues)}, table)
    (by_set,) = extractor.describe([Picture(limit_size(rgb, 1024), mask)])
    return by_set["main"]


def test_positions_are_the_patch_centres_at_each_scale():
    patches = describe(np.zeros((32, 64, 3), "u1"), patch_sizes=(32, 16), step=16)
    fine = [[x, y, 0, 255] for y in (64, 192) for x in (32, 96, 160, 224)]
    assert patches.positions[:, :4].tolist() == [*fine, [64, 128, 1, 255], [192, 128, 1, 255]]


@pytest.mark.parametrize("settings", [{"relative_to": 200}, {"resize": (240, 200)}])
def test_a_picture_can_be_seen_alike_at_any_size(picture, settings):
    small, large = (
        describe(cv2.resize(picture, None, fx=zoom, fy=zoom), patch_sizes=(32, 64), **settings)
        for zoom in (3, 6)
    )
    assert np.array_equal(small.positions, large.positions)
    difference = small.descriptors["sift"].astype(int) - large.descriptors["sift"]
    assert np.median(np.linalg.norm(difference, axis=1)) < 10


@given(
    size=st.tuples(st.integers(1, 70), st.integers(1, 70)),
    level=st.integers(0, 255),
    settings=st.fixed_dictionaries(
        {
            "relative_to": st.sampled_from([None, 300]),
            "detector": st.sampled_from(get_args(Detector)),
            "contrast": st.sampled_from(["none", "stretch", "clahe"]),
            "share": st.sampled_from([0.01, 1.0]),
            "segment": st.booleans(),
        }
    ),
)
def test_every_image_has_narrow_descriptors_for_each_position(size, level, settings):
    rgb = np.random.default_rng(0).integers(0, 2, (*size, 3), np.uint8) * np.uint8(level)
    with np.errstate(invalid="raise", divide="raise"):
        patches = describe(rgb, PIXEL_CUES, patch_sizes=(16, 24, 80), **settings)
    joined = join_cues(patches.descriptors, dict.fromkeys(PIXEL_CUES, 1.0))
    for rows in (*patches.descriptors.values(), joined):
        assert len(rows) == len(patches) > 0
        assert rows.max() <= 127
        assert np.linalg.norm(rows, axis=1).max() <= 255


def test_a_cue_does_not_depend_on_the_others(picture):
    alone, among = (
        describe(picture, cues, patch_sizes=(12, 22)) for cues in (["sift"], PIXEL_CUES)
    )
    assert np.array_equal(alone.descriptors["sift"], among.descriptors["sift"])


def test_joined_cues_have_lengths_in_proportion_to_their_weights(random):
    noise = random.integers(0, 256, (40, 40, 3), np.uint8)
    descriptors = describe(noise, ["sift", "color-names"]).descriptors
    joined = join_cues(descriptors, {"sift": 2, "color-names": 0.5})
    color, shape = (np.linalg.norm(part, axis=1) for part in np.split(joined, [11], axis=1))
    assert shape / color == pytest.approx(4, rel=0.03)


def test_a_share_is_the_same_patches_every_time(picture):
    every, some, again = (describe(picture, step=4, share=it) for it in (1.0, 0.25, 0.25))
    assert (len(every), len(some)) == (204, 51)
    rows = {
        tuple(at): tuple(row)
        for at, row in zip(every.positions, every.descriptors["sift"], strict=True)
    }
    assert [rows[tuple(at)] for at in some.positions] == list(map(tuple, again.descriptors["sift"]))


@pytest.mark.parametrize("detector", ["hessian", "keypoints"])
def test_keypoints_lie_on_blobs_and_see_their_color(detector):
    rgb = np.full((100, 200, 3), 128, np.uint8)
    cv2.circle(rgb, (50, 50), 8, (255, 0, 0), -1)
    cv2.circle(rgb, (150, 50), 8, (0, 0, 255), -1)
    patches = describe(cv2.GaussianBlur(rgb, (0, 0), 2), ["color-names"], detector=detector)
    on_red, on_blue = (
        patches.descriptors["color-names"][np.abs(patches.positions[:, :2] - at).max(axis=1) < 4]
        for at in np.array([[64, 128], [192, 128]])
    )
    red, blue = NAMES.index("red"), NAMES.index("blue")
    assert on_red[:, red].min() > on_blue[:, red].max()
    assert on_blue[:, blue].min() > on_red[:, blue].max()


@pytest.mark.parametrize("detector", ["hessian", "keypoints"])
def test_keypoint_sift_turns_with_the_image(picture, detector):
    large = cv2.resize(picture, None, fx=3, fy=3)
    upright, turned = (
        describe(it, detector=detector).descriptors["sift"].astype(int)
        for it in (large, np.rot90(large))
    )
    nearest = np.linalg.norm(upright[:, None] - turned, axis=2).min(axis=1)
    assert np.median(nearest) < 40


def test_a_users_table_replaces_the_color_names(picture):
    all_red = np.eye(11, dtype=np.uint8)[[8] * COLORS] * np.uint8(255)
    names = describe(picture, ["color-names"], table=all_red).descriptors["color-names"]
    assert np.array_equal(np.unique(names, axis=0), [[0] * 8 + [127, 0, 0]])


def test_the_foreground_follows_an_object_that_reaches_off_centre(random):
    rgb = random.integers((0, 90, 0), (60, 200, 60), (128, 128, 3)).astype(np.uint8)
    rgb[40:88, 30:112] = 220, 40, 40
    positions = describe(rgb, segment=True).positions
    share = {(x // 2, y // 2): it for x, y, it in positions[:, [X, Y, FOREGROUND]].tolist()}
    assert share[104, 64] > 200
    assert share[64, 24] < 50, "which is as near to the middle"


@pytest.mark.parametrize("white", [1, 255])
def test_a_mask_of_any_size_and_brightness_gives_the_foreground(picture, white):
    mask = np.zeros((10, 10, 3), np.uint8)
    mask[:, :5] = white
    positions = describe(picture, mask=mask, masks="somewhere").positions
    assert set(positions[positions[:, X] < 100, FOREGROUND]) == {255}
    assert set(positions[positions[:, X] > 156, FOREGROUND]) == {0}


def test_contrast_enhancement_spreads_a_dull_picture(picture):
    dull = np.dstack([picture[..., 0] // 8 + 100] * 3)
    stretched = enhance(dull, "stretch")
    assert (stretched.min(), stretched.max()) == (0, 255)
    assert np.corrcoef(stretched.ravel(), dull.ravel())[0, 1] > 0.99
    large = cv2.resize(dull, None, fx=6, fy=6)
    assert enhance(large, "clahe").std() > 1.3 * large.std()


def test_a_frame_marks_the_patches_at_the_edge_and_no_others():
    rows = describe(np.full((48, 48, 3), 200, np.uint8), frame=True).descriptors["sift"]
    assert np.array_equal(
        rows.any(axis=1).reshape(5, 5), np.pad(np.zeros((3, 3)), 1, constant_values=1)
    )


def test_a_patchs_foreground_is_the_mean_of_its_middle_half(random):
    bright = random.integers(0, 2, (256, 256), np.uint8) * np.uint8(255)
    foreground = foreground_of_mask(np.dstack([bright] * 3))
    x, y = np.array([0, 0.3, 1]), np.array([[0.01], [0.6]])
    for position in locate(x, y, (0.25, 0.125), 0, foreground).astype(int):
        left, top = position[X] - 16, position[Y] - 8
        box = bright[max(top, 0) : top + 16, max(left, 0) : left + 32]
        assert position[FOREGROUND] == pytest.approx(box.mean(), abs=0.5)


def test_a_fine_pattern_may_have_more_keypoints_than_opencv_resamples_at_once():
    dots = np.tile(np.pad(np.full((3, 3), 255, np.uint8), (1, 1)), (204, 204))
    assert 5000 < len(describe(np.dstack([dots] * 3), detector="keypoints")) < 2**15


@pytest.mark.parametrize("detector", get_args(Detector)[1:])
def test_frames_give_each_keypoints_place_size_and_angle(detector):
    rgb = np.full((100, 200, 3), 128, np.uint8)
    cv2.circle(rgb, (50, 30), 5, (0, 0, 0), -1)
    cv2.circle(rgb, (140, 60), 15, (0, 0, 0), -1)
    patches = describe(cv2.GaussianBlur(rgb, (0, 0), 1), detector=detector)
    frames = patches.frames
    assert (frames.shape, frames.dtype) == ((len(patches), 4), np.float32)
    assert np.abs(frames[:, :2] / (200, 100) * 256 - patches.positions[:, :2] - 0.5).max() < 0.501
    small, large = (
        frames[np.abs(frames[:, :2] - centre).max(axis=1) < 1.5, 2].max()
        for centre in ((50, 30), (140, 60))
    )
    assert large / small == pytest.approx(3, rel=0.2)
    assert not frames[:, 3].any() if "upright" in detector else frames[:, 3].max() > 180


def test_frames_stay_with_their_patches_and_the_grid_has_none(picture):
    every, some = (describe(picture, detector="keypoints", share=it) for it in (1.0, 0.5))
    rows = dict(zip(map(tuple, every.frames), every.descriptors["sift"].tolist(), strict=True))
    restored = Patches.of_arrays(some.arrays())
    assert [rows[tuple(it)] for it in restored.frames] == some.descriptors["sift"].tolist()
    assert describe(picture).frames is None


def test_a_thumbnail_is_the_mean_color_of_each_cell_and_has_no_patches(random):
    colors, thumbnail = random.integers(0, 256, (2, 4, 4, 3), np.uint8), Thumbnail(side=4)
    pictures = [Picture(it.repeat(8, axis=0).repeat(16, axis=1)) for it in colors]
    for patches, expected in zip(thumbnail.describe(pictures, {}), colors, strict=True):
        assert (len(patches), patches.vector.dtype) == (0, thumbnail.dtype)
        assert patches.vector.shape == (1, thumbnail.vector_width)
        assert patches.vector == pytest.approx(expected.reshape(1, -1) / 255)
