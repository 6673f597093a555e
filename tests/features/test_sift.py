import cv2
import numpy as np
import pytest
from scipy.ndimage import correlate

from benchmarks.peers import vlfeat
from bowdist.features.cues.sift import CLAMP, CONTRAST_FLOOR, dense_sift
from bowdist.features.lattice import LENGTH, PEAK


def slow_sift(gray, stride, root):
    """Straight from the definition, one patch at a time."""
    dy, dx = np.gradient(np.pad(gray.astype(float), 8, mode="edge"))
    turn = np.arctan2(dy, dx) / (2 * np.pi) * 8
    tent = np.array([1, 2, 3, 4, 3, 2, 1]) / 16
    planes = [
        correlate(
            np.hypot(dx, dy) * np.maximum(0, 1 - abs((turn - k + 4) % 8 - 4)), np.outer(tent, tent)
        )
        for k in range(8)
    ]
    pooled = np.dstack(planes)[8:, 8:]
    window = [np.exp(-(((c + np.arange(-3, 4)) / 8) ** 2) / 2).mean() for c in (-6, -2, 2, 6)]
    descriptors = []
    for y in range(0, gray.shape[0] - 15, 4 * stride):
        for x in range(0, gray.shape[1] - 15, 4 * stride):
            cells = pooled[y + 2 : y + 16 : 4, x + 2 : x + 16 : 4]
            values = (cells * np.outer(window, window)[..., None]).ravel()
            length = np.linalg.norm(values)
            if length > 1e-9:
                values = np.minimum(values / length, CLAMP)
                values = np.sqrt(values / values.sum()) if root else values / np.linalg.norm(values)
            descriptors.append(np.minimum(values * LENGTH * min(1, length / CONTRAST_FLOOR), PEAK))
    return np.array(descriptors)


@pytest.mark.parametrize("root", [False, True])
@pytest.mark.parametrize("stride", [1, 2, 3])
@pytest.mark.parametrize("contrast", [1, 40])
def test_it_agrees_with_the_definition(picture, stride, root, contrast):
    gray = picture[..., 0] // contrast
    fast, slow = dense_sift(gray, stride, root=root), slow_sift(gray, stride, root)
    assert fast.shape == slow.shape
    errors = np.linalg.norm(fast - slow, axis=1)
    assert np.median(errors) < 3.3  # which is what rounding to bytes costs
    assert errors.max() < (9 if root else 5.5)  # with directions rounded to half a degree


@pytest.mark.skipif(not vlfeat.is_installed(), reason="needs VLFeat (Debian's libvlfeat1)")
def test_it_agrees_with_vlfeat(random):
    gray = cv2.resize(random.integers(0, 256, (14, 17), np.uint8), (122, 98))
    ours = dense_sift(gray, 2, root=False).reshape(11, 14, 128)
    theirs = vlfeat.DenseSift(*gray.shape)(gray).reshape(11, 14, 128)
    # The two treat the image's edge differently.
    assert np.abs(ours - theirs * LENGTH)[1:-1, 1:-1].max() < 2


def test_a_200_pixel_square_has_576_patches():
    assert dense_sift(np.zeros((200, 200), np.uint8), 2, root=False).shape == (576, 128)


@pytest.mark.parametrize("root", [False, True])
def test_a_flat_patch_beside_strong_edges_is_zero(random, root):
    gray = random.integers(0, 256, (64, 64), np.uint8)
    gray[13:35, 13:35] = 77
    assert not dense_sift(gray, 4, root=root).reshape(4, 4, 128)[1, 1].any()
