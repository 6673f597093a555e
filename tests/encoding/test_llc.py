import numpy as np
import pytest

from bowdist.codebook.kmeans import Centres
from bowdist.codebook.learned import Bag, Codebook
from bowdist.codebook.spec import CodebookSpec
from bowdist.encoding.base import BlockShape
from bowdist.encoding.encoder import Encoder
from bowdist.encoding.kinds.llc import Llc
from bowdist.encoding.weighting import PatchWeights
from bowdist.errors import InputError
from bowdist.recipes.loading import load_recipe

WEIGHTS = PatchWeights(5.0, 0.3, (1.0, 2.0))


def draw_positions(random, patches):
    return random.integers(0, (256, 256, 2, 256), (patches, 4)).astype(np.uint8)


def encode(encoding, centres, descriptors, positions):
    spec = CodebookSpec(cues={"sift": 1}, words=len(centres))
    membership = encoding.membership(None)
    pooling = encoding.pooling(Codebook(spec, Centres(centres)), membership)
    bag = Bag(positions, {}, {"feature": descriptors})
    (block,) = Encoder(encoding, {"main": WEIGHTS}, (pooling,)).encode([{"main": bag}])
    (shape,) = encoding.shapes("feature", spec, membership.shape[1])
    assert (block.shape, block.dtype) == ((1, shape.width), np.float32)
    return block[0]


def slow_llc(centres, descriptors, positions, levels=2, power=1):
    codes, weights = np.zeros((len(descriptors), len(centres))), WEIGHTS(positions)
    for code, descriptor in zip(codes, descriptors, strict=True):
        offsets = centres.astype(float) - descriptor
        near = np.argsort((offsets**2).sum(axis=1), kind="stable")[:5]
        covariance = offsets[near] @ offsets[near].T
        covariance += 1e-4 * np.trace(covariance) * np.eye(len(near))
        solution = np.linalg.solve(covariance, np.ones(len(near)))
        code[near] = solution / solution.sum()
    codes *= weights[:, None] / weights.max()
    x, y = positions[:, :2].T / 256
    cells = [
        codes[(y * side // 1 == row) & (x * side // 1 == column)].max(axis=0, initial=0)
        for side in 2 ** np.arange(levels + 1)
        for row in range(side)
        for column in range(side)
    ]
    vector = np.transpose(cells).ravel() ** power
    return vector / np.linalg.norm(vector)


@pytest.mark.parametrize(
    ("words", "width", "values"),
    [
        pytest.param(1024, 128, range(40), id="several blocks"),
        pytest.param(200, 11, range(256), id="padded"),
        pytest.param(300, 12, range(2), id="many ties"),
        pytest.param(70, 600, range(252, 256), id="too long for float32"),
        pytest.param(3, 16, range(128), id="fewer words than neighbours"),
    ],
)
def test_the_vector_is_that_of_the_slow_method(random, words, width, values):
    centres, rows = (random.choice(values, (n, width)).astype(np.uint8) for n in (words, 600))
    arguments = centres, rows, draw_positions(random, 600)
    assert encode(Llc(power=1), *arguments) == pytest.approx(slow_llc(*arguments), abs=1e-6)


def test_levels_and_power_are_honoured_and_empty_cells_are_zero(random):
    centres, rows = random.integers(0, 128, (2, 30, 24), np.uint8)
    arguments = centres, rows, draw_positions(random, 30)
    expected = slow_llc(*arguments, levels=3, power=0.5)
    assert encode(Llc(levels=3, power=0.5), *arguments) == pytest.approx(expected, abs=1e-6)


def test_the_order_of_the_patches_makes_no_difference(random):
    centres, rows = random.integers(0, 40, (2, 1000, 128), np.uint8)
    positions, order = draw_positions(random, 1000), random.permutation(1000)
    shuffled = encode(Llc(), centres, rows[order], positions[order])
    assert np.array_equal(shuffled, encode(Llc(), centres, rows, positions))


def test_a_patch_that_equals_all_its_words_is_shared_among_them():
    flat = np.zeros((8, 16), np.uint8)
    vector = encode(Llc(), flat, flat[:1], np.zeros((1, 4), np.uint8)).reshape(8, -1)
    assert vector[:, 0] == pytest.approx([15**-0.5] * 5 + [0] * 3)


def test_the_recipe_has_one_built_block_and_counts_no_words():
    recipe = load_recipe("llc")
    assert recipe.blocks(classes=2) == [BlockShape("feature", 21 * 1024)]
    assert not recipe.counted_codebooks


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("codebooks.feature.trees=2", "llc needs a k-means codebook"),
        ("codebooks.feature.residuals=vlad", "llc needs a k-means codebook"),
        ("reduction.kind=ditc", "histograms, which llc lacks"),
    ],
)
def test_parts_that_llc_cannot_use_are_refused(change, cause):
    with pytest.raises(InputError, match=cause):
        load_recipe("llc", [change])
