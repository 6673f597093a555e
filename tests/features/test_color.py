import numpy as np
import pytest
from matplotlib.colors import XKCD_COLORS, to_rgb
from numpy.lib.stride_tricks import sliding_window_view
from scipy.linalg import hadamard
from scipy.ndimage import gaussian_filter1d

from bowdist.features.cues import CUES, color_names, hue, sift
from bowdist.features.opponent import to_opponent


def patches_of(rgb):
    corners = [(y, x) for y in range(0, len(rgb) - 15, 8) for x in range(0, rgb.shape[1] - 15, 8)]
    return [rgb[y : y + 16, x : x + 16].reshape(-1, 3).astype(int) for y, x in corners]


def test_color_names_are_the_patch_mean_of_the_table(picture):
    table = color_names.stored_probabilities() / 255
    means = [table[(patch // 8) @ [1, 32, 1024]].mean(axis=0) for patch in patches_of(picture)]
    fast = CUES["color-names"].describe(picture, 2)
    assert np.abs(fast - np.sqrt(means) * color_names.LENGTH).max() < 0.6


def test_hue_agrees_with_the_definition(picture):
    expected = []
    for patch in patches_of(picture):
        r, g, b = (patch // 8 * 8 + 3.5).T
        angle = np.arctan2(r + g - 2 * b, np.sqrt(3) * (r - g))
        saturation = np.sqrt(2 / 3 * (r * r + g * g + b * b - r * g - r * b - g * b))
        fine = np.bincount(np.rint(angle / (2 * np.pi) * 3600).astype(int) % 3600, saturation, 3600)
        votes = gaussian_filter1d(fine, 100 * hue.SMOOTHING, mode="wrap", truncate=8)[::100] * 100
        expected.append(np.sqrt(votes / (votes.sum() + (r + g + b).sum() / 3)))
    cue = CUES["hue"]
    assert np.abs(cue.describe(picture, 2) - np.array(expected) * cue.length).max() < 3


@pytest.mark.parametrize(
    ("rgb", "name"),
    [((0, 0, 0), "black"), ((255, 0, 0), "red"), ((0, 0, 255), "blue"), ((255, 255, 0), "yellow")],
)
def test_a_plain_color_gets_its_name(rgb, name):
    (descriptor,) = CUES["color-names"].describe(np.full((16, 16, 3), rgb, np.uint8), 2)
    assert color_names.NAMES[descriptor.argmax()] == name


def test_gray_has_no_hue():
    assert not CUES["hue"].describe(np.full((16, 16, 3), 99, np.uint8), 2).any()


def test_the_stored_table_is_the_one_derived_from_the_survey():
    survey = {name.removeprefix("xkcd:"): to_rgb(code) for name, code in XKCD_COLORS.items()}
    derived = color_names.derive_probabilities(survey).astype(int)
    assert np.abs(derived - color_names.stored_probabilities()).max() <= 2


@pytest.mark.parametrize("stride", [1, 2])
def test_color_moments_agree_with_the_definition(picture, stride):
    r, g, b = picture.astype(float).transpose(2, 0, 1)
    channels = np.rint(np.dstack([(r + g + b) / 3 - 128, (r - g) / 2, (r + g - 2 * b) / 4]))
    windows = sliding_window_view(channels * [0.4, 1, 1], (16, 16), axis=(0, 1))
    quarters = windows[:: 4 * stride, :: 4 * stride].reshape(-1, 3, 2, 8, 2, 8)
    means, deviations = quarters.mean(axis=(3, 5)), quarters.std(axis=(3, 5))
    moments = np.hstack([28 + 2.4 * np.sign(means) * np.sqrt(abs(means)), 6 * np.sqrt(deviations)])
    haar = hadamard(4) @ moments.transpose(0, 2, 3, 1).reshape(-1, 4, 6) / 4
    expected = np.hstack([haar[:, :1], 28 + np.clip(3 * haar[:, 1:], -28, 28)]).reshape(-1, 24)
    errors = np.abs(CUES["color-moments"].describe(picture, stride) - expected)
    assert np.quantile(errors, 0.95) < 0.6
    assert errors.max() < 2.5  # A channel's half may round either way, and the root is steep at 0.


def test_chroma_sift_sees_an_edge_of_color_and_none_of_intensity():
    edge = np.zeros((16, 16, 3), np.uint8)
    edge[:, 8:] = 200
    assert not CUES["chroma-sift"].describe(edge, 2).any()
    edge[:, :8], edge[:, 8:] = (50, 150, 100), (150, 50, 100)
    red_green, yellow_blue = CUES["chroma-sift"].describe(edge, 2).reshape(2, 16, 8)
    assert np.flatnonzero(red_green.any(axis=0)).tolist() == [0], "red rises to the right"
    assert not yellow_blue.any()


@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize("contrast", [1, 30])
def test_chroma_quarters_are_the_roots_of_sums_of_four_cells(picture, stride, contrast):
    rgb, channels = picture // contrast, []
    for plane in to_opponent(rgb, 2).transpose(2, 0, 1)[1:]:
        cells = sift.pool_gradients(plane.copy())[1:-1, 1:-1].clip(0) / sift.POOLING_GAIN
        windows = sliding_window_view(cells, (4, 4), axis=(0, 1))[::stride, ::stride]
        sums = windows.reshape(-1, 8, 2, 2, 2, 2).sum(axis=(3, 5)).transpose(0, 2, 3, 1)
        sums = sums.reshape(-1, 32)
        faintness = np.minimum(np.linalg.norm(sums, axis=1) / (2.7 * sift.CONTRAST_FLOOR), 1)
        channels.append(np.sqrt(sums / (sums.sum(axis=1, keepdims=True) + 1e-9)) * np.c_[faintness])
    expected = np.minimum(np.hstack(channels) * 248 / np.sqrt(2), 127)
    assert np.abs(CUES["chroma-quarters"].describe(rgb, stride) - expected).max() < 0.51
