import numpy as np
import pytest

from bowdist.codebook.spec import CodebookSpec
from bowdist.features.cues import CUES
from bowdist.features.feature_set import Picture
from bowdist.features.patches import OCTANT
from bowdist.features.sets.local import Features
from bowdist.features.symmetry import OCTANTS, Symmetry, octant_of
from tests.cues import PIXEL_CUES


def moved(pixels, octant):
    pixels = pixels[:: -1 if octant & 2 else 1, :: -1 if octant & 1 else 1]
    return pixels.swapaxes(0, 1) if octant & 4 else pixels


def describe(rgb, mask=None, **settings):
    picture = Picture(np.ascontiguousarray(rgb), mask)
    return Features(step=4, **settings).describe([picture], PIXEL_CUES)[0]


def square_for(cue, picture):
    """8 by 8 patches that lie alike however it is turned. SIFT's cells are centred on pixels."""
    side = 44 if cue in ("color-moments", "color-names", "hue") else 45
    return picture[:side, :side]


@pytest.mark.parametrize("cue", PIXEL_CUES)
def test_turning_descriptors_is_describing_the_turned_image(picture, cue):
    square = square_for(cue, picture)
    rows = describe(square).descriptors[cue]
    for octant in range(OCTANTS):
        turned = CUES[cue].symmetry.turn(rows, np.full(len(rows), octant, np.uint8))
        expected = describe(moved(square, octant)).descriptors[cue].reshape(8, 8, -1)
        errors = moved(turned.reshape(8, 8, -1), octant).astype(int) - expected
        assert np.linalg.norm(errors, axis=2).mean() < 0.03 * np.linalg.norm(rows, axis=1).mean()


@pytest.mark.parametrize("cue", ["root-sift", "color-moments"])
def test_the_gradient_of_a_ramp_is_in_its_octant(cue):
    y, x = np.indices((16, 16)) - 8
    for angle in np.radians(np.arange(22.5, 360, 45)):
        ramp = (128 + 8 * (x * np.cos(angle) + y * np.sin(angle))).astype(np.uint8)
        rows = describe(np.dstack([ramp] * 3)).descriptors[cue]
        assert CUES[cue].symmetry.gradient_octants(rows) == octant_of(np.cos(angle), np.sin(angle))


@pytest.mark.parametrize("align", ["gradient", "centre"])
@pytest.mark.parametrize("cues", [("root-sift", "chroma-sift"), ("color-moments", "hue")])
def test_aligned_patches_are_alike_however_the_image_is_turned(picture, cues, align):
    def distances(spec, octant):
        first, second = (spec.join(describe(it)) for it in (square, moved(square, octant)))
        errors = moved(first.reshape(8, 8, -1), octant).astype(int) - second.reshape(8, 8, -1)
        return np.median(np.linalg.norm(errors, axis=2))

    square, cues = square_for(cues[0], picture), dict.fromkeys(cues, 1)
    aligned, upright = CodebookSpec(cues=cues, align=align), CodebookSpec(cues=cues)
    assert all(distances(aligned, it) < 0.2 * distances(upright, it) for it in range(1, OCTANTS))


def test_octants_are_about_the_centre_of_the_foreground(picture):
    mask = np.zeros((44, 44, 3), np.uint8)
    mask[:16, :16] = 255
    octants = (
        describe(picture[:44, :44], mask, masks="somewhere").positions[:, OCTANT].reshape(8, 8)
    )
    assert [octants[3, 7], octants[7, 3], octants[0, 3]] == [0, 4, 2]


@pytest.mark.parametrize("width", [1, 11, 16, 24, 47, 152])
def test_turning_moves_and_negates_as_its_tables_say(random, width):
    sources = np.array([random.permutation(width) for _ in range(OCTANTS)])
    pivots = random.choice([0, 56, 127], sources.shape)
    rows, octants = random.integers(0, 128, (99, width), "u1"), random.integers(0, 8, 99, "u1")
    turned = Symmetry(sources, pivots, np.zeros((2, width))).turn(rows, octants)
    expected = abs(pivots[octants] - np.take_along_axis(rows, sources[octants], axis=1))
    assert np.array_equal(turned, expected)
