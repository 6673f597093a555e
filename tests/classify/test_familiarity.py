import numpy as np
import pytest
from scipy.spatial.distance import cdist

from bowdist.classify.familiarity import UNKNOWN_SHARE, Familiarity, distances_among, sketch
from bowdist.model.predictions import has_drifted


def draw(random, images, kinds=(0, 1, 2)):
    rates = 1 + 4 * (np.arange(200) % 5 == random.choice(kinds, (images, 1)))
    return [np.sqrt(random.poisson(rates)).astype("f4") for _ in range(2)]


@pytest.mark.parametrize(("width", "error"), [(900, 0.002), (30_000, 0.1)])
def test_sketches_keep_the_mean_cosine_of_the_blocks(random, width, error):
    shared = random.normal(size=(20, 1)) * random.normal(size=width)
    blocks = [
        (shared + random.normal(size=(20, width))).astype("f4"),
        random.integers(-99, 99, (20, width), np.int8),
    ]
    expected = np.mean([cdist(it, it, "cosine") for it in blocks], axis=0)
    np.testing.assert_allclose(distances_among(sketch(blocks)), expected, atol=error)


def test_images_like_the_training_ones_have_an_even_familiarity_and_others_are_unknown(random):
    familiarity = Familiarity.fit([0, 1], sketch(draw(random, 900)), np.arange(900))
    own = familiarity(blocks := draw(random, 2000))
    assert np.quantile(own, [0.1, 0.5, 0.9]) == pytest.approx([0.1, 0.5, 0.9], abs=0.06)
    assert 0.005 < np.mean(own < UNKNOWN_SHARE) < 0.04
    assert familiarity(draw(random, 50, kinds=[3])).max() < 1e-4
    assert familiarity([it[5:6] for it in blocks]) == own[5]


def test_near_copies_in_training_do_not_make_new_images_unknown(random):
    copies = [
        it.repeat(5, axis=0) + random.random((750, 200), "f4") / 9 for it in draw(random, 150)
    ]
    grouped, leaking = (
        Familiarity.fit([0, 1], sketch(copies), np.arange(750) // it) for it in (5, 1)
    )
    new = [it + random.random(it.shape, "f4") / 9 for it in draw(random, 300)]
    assert np.mean(grouped(new) < UNKNOWN_SHARE) < 0.06
    assert np.mean(leaking(new) < UNKNOWN_SHARE) > 0.9


def test_a_tiny_or_uniform_sample_can_still_tell(random):
    few = Familiarity.fit([0, 1], sketch(draw(random, 12, kinds=[0, 1])), np.arange(12))
    assert few(draw(random, 9, kinds=[3])).max() < UNKNOWN_SHARE
    same = [np.ones((4, 9), "f4")]
    uniform = Familiarity.fit([0], sketch(same), np.zeros(4, int))
    assert uniform([np.eye(9, dtype="f4")]).max() < UNKNOWN_SHARE < uniform(same).min()


@pytest.mark.parametrize(
    ("unknown", "images", "expected"),
    [
        (0, 0, False),
        (1, 1, False),
        (2, 10, False),
        (5, 10, True),
        (900, 10_000, False),
        (1100, 10_000, True),
    ],
)
def test_drift_is_far_above_the_expected_share_and_beyond_chance(unknown, images, expected):
    assert has_drifted(unknown, images) == expected
