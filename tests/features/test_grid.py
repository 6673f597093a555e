import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bowdist.features.cues import CUES, join_cues
from bowdist.features.grid import Features


def test_positions_are_the_patch_centres_at_each_scale():
    patches = Features(patch_sizes=(32, 16), step=16).describe(
        np.zeros((32, 64, 3), "u1"), ["sift"]
    )
    fine = [[x, y, 0] for y in (64, 192) for x in (32, 96, 160, 224)]
    assert patches.positions.tolist() == [*fine, [64, 128, 1], [192, 128, 1]]


def test_relative_patches_see_a_picture_alike_at_any_size(picture):
    features = Features(patch_sizes=(32, 64), relative_to=200)
    small, large = (
        features.describe(cv2.resize(picture, None, fx=zoom, fy=zoom), ["sift"]) for zoom in (3, 6)
    )
    assert np.array_equal(small.positions, large.positions)
    difference = small.descriptors["sift"].astype(int) - large.descriptors["sift"]
    assert np.median(np.linalg.norm(difference, axis=1)) < 10


@given(st.integers(1, 70), st.integers(1, 70), st.sampled_from([0, 300]), st.integers(1, 255))
def test_every_image_has_narrow_descriptors_for_each_position(height, width, relative_to, levels):
    rgb = np.random.default_rng(0).integers(0, 2, (height, width, 3), np.uint8) * np.uint8(levels)
    patches = Features(patch_sizes=(16, 24, 80), relative_to=relative_to).describe(rgb, CUES)
    assert len(patches.positions) >= 3
    joined = join_cues(patches.descriptors, dict.fromkeys(CUES, 1.0))
    for rows in (*patches.descriptors.values(), joined):
        assert len(rows) == len(patches.positions)
        assert rows.max() <= 127
        assert np.linalg.norm(rows, axis=1).max() <= 255


def test_joined_cues_have_lengths_in_proportion_to_their_weights(picture):
    descriptors = Features().describe(picture[26:], ["sift", "color-names"]).descriptors
    joined = join_cues(descriptors, {"sift": 2, "color-names": 0.5})
    color, shape = (np.linalg.norm(part, axis=1) for part in np.split(joined, [11], axis=1))
    assert shape / color == pytest.approx(4, rel=0.03)
