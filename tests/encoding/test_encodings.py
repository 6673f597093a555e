import numpy as np
import pytest
from sklearn.metrics import mutual_info_score

from bowdist.codebook.vocabulary import Bag
from bowdist.encoding.class_sums import ClassSums
from bowdist.encoding.color_level import ColorLevel, color_depths
from bowdist.encoding.encoder import Encoder
from bowdist.encoding.plain import Plain
from bowdist.encoding.pooling import Pooling
from bowdist.encoding.pyramid import Pyramid
from bowdist.encoding.weighting import PatchWeights, Weighting

WORDS, COLORS, CLASSES, LEVELS = 20, 30, 4, 3
WEIGHTS = PatchWeights(5.0, (1.0, 2.0))


def draw_bag(random, patches=200):
    positions = random.integers(0, (256, 256, 2), (patches, 3)).astype(np.uint8)
    sizes = {"feature": WORDS, "color": COLORS}
    return Bag(positions, {k: random.integers(0, n, patches, np.uint16) for k, n in sizes.items()})


def histogram(bag, chosen=slice(None)):
    return np.bincount(bag.words["feature"][chosen], WEIGHTS(bag.positions)[chosen], WORDS)


def encode(encoding, bag, class_mass=None):
    pooling = Pooling.uncompressed(encoding.membership(class_mass).astype("f4"), WORDS)
    return Encoder(encoding, WEIGHTS, (pooling,)).encode(bag)


def explicit_color_level(bag, depths):
    """Split the image for each class, level by level, as the paper describes."""
    histograms = []
    for depth in depths:
        remaining = np.ones(len(bag.positions), bool)
        histograms.append(histogram(bag))
        for level in range(1, LEVELS + 1):
            kept = remaining & np.isin(bag.words["color"], np.flatnonzero(depth >= level))
            histograms += [histogram(bag, kept), histogram(bag, remaining & ~kept)]
            remaining = kept
    return np.concatenate(histograms)


@pytest.fixture
def class_mass(random):
    return random.gamma(0.5, size=(CLASSES, COLORS))


def test_plain_is_the_weighted_share_of_each_word(random):
    bag = draw_bag(random)
    assert encode(Plain(), bag) == pytest.approx(histogram(bag), rel=1e-5)


def test_the_pyramid_weighs_its_cells_a_quarter_a_quarter_and_a_half(random):
    bag = draw_bag(random)
    x, y = bag.positions[:, :2].T / 256
    expected = [
        weight * histogram(bag, (y * side // 1 == row) & (x * side // 1 == column))
        for side, weight in ((1, 0.25), (2, 0.25), (4, 0.5))
        for row in range(side)
        for column in range(side)
    ]
    assert encode(Pyramid(), bag) == pytest.approx(np.concatenate(expected), rel=1e-5)


def test_color_level_is_the_explicit_vector(random, class_mass):
    bag = draw_bag(random)
    explicit = explicit_color_level(bag, color_depths(class_mass, LEVELS))
    assert len(explicit) == CLASSES * WORDS * (2 * LEVELS + 1)
    assert encode(ColorLevel(), bag, class_mass) == pytest.approx(explicit, rel=1e-5)


def test_fused_pooling_is_the_explicit_vector_summed_by_cluster(random, class_mass):
    bag, size = draw_bag(random), 17
    explicit = explicit_color_level(bag, color_depths(class_mass, LEVELS))
    clusters = random.integers(0, size + 1, len(explicit), np.uint32)  # some bins are dropped
    pooling = Pooling(
        ColorLevel().membership(class_mass), clusters.reshape(-1, WORDS).T.copy(), size
    )
    fused = Encoder(ColorLevel(), WEIGHTS, (pooling,)).encode(bag)
    assert fused == pytest.approx(np.bincount(clusters, explicit)[:size], rel=1e-5)


def test_each_level_keeps_the_most_telling_of_the_best_colors(random):
    counts = random.multinomial(9000, random.dirichlet([0.7] * COLORS, CLASSES))
    own, others = counts[0], counts[1:].sum(axis=0)
    depths = color_depths(counts.astype(float), LEVELS)[0]
    kept = np.argsort(-own / others)
    for level in range(1, LEVELS + 1):
        splits = [np.split(kept, [m]) for m in range(1, len(kept) + 1)]
        tables = [np.array([[own[it].sum(), others[it].sum()] for it in pair]) for pair in splits]
        kept = splits[np.argmax([mutual_info_score(None, None, contingency=t) for t in tables])][0]
        assert set(np.flatnonzero(depths >= level)) == set(kept)


def sum_classes(bags, labels):
    images = (
        (label, bag.words["feature"], bag.words["color"], WEIGHTS(bag.positions))
        for bag, label in zip(bags, labels, strict=True)
    )
    return ClassSums.of_images(images, classes=CLASSES, words=WORDS, contexts=COLORS)


def test_class_sums_give_the_summed_vectors_of_each_class(random):
    bags, labels = [draw_bag(random) for _ in range(12)], np.arange(12) % CLASSES
    sums = sum_classes(bags, labels.tolist())
    depths = color_depths(sums.by_context(), LEVELS)
    vectors = np.array([explicit_color_level(bag, depths) for bag in bags])
    table = sums.by_bin(ColorLevel().membership(sums.by_context()))
    by_part = table.reshape(WORDS, -1, CLASSES).transpose(2, 1, 0).reshape(CLASSES, -1)
    assert by_part == pytest.approx(np.eye(CLASSES)[labels].T @ vectors, rel=1e-4)
    colors = [np.bincount(it.words["color"], WEIGHTS(it.positions), COLORS) for it in bags]
    assert sums.by_context() == pytest.approx(np.eye(CLASSES)[labels].T @ colors)


def test_class_sums_do_not_depend_on_the_order_of_adding(random):
    bags, labels = [draw_bag(random, 999) for _ in range(30)], [0, 1] * 15
    split = sum_classes(bags[:10:-1], labels[:10:-1]) + sum_classes(bags[:11], labels[:11])
    assert np.array_equal(sum_classes(bags, labels).mass.toarray(), split.mass.toarray())


def test_patches_count_by_their_place_and_their_size():
    (weigh,) = Weighting(centre=(12.5,), size_power=2).candidates([32, 16])
    middle, edge, large = weigh(np.array([[128, 128, 0], [0, 128, 0], [128, 128, 1]], np.uint8))
    assert edge / middle == pytest.approx(np.exp(-(0.5**2) / (2 * 0.2**2)), rel=0.03)
    assert large / middle == pytest.approx(4)
    assert middle + edge + large == pytest.approx(1)
