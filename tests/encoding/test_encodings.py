import numpy as np
import pytest
from sklearn.metrics import mutual_info_score

from bowdist.blocks import side_by_side
from bowdist.codebook.learned import Bag
from bowdist.encoding import pooling as pooling_module
from bowdist.encoding.base import Evidence
from bowdist.encoding.class_sums import ClassSums
from bowdist.encoding.encoder import Encoder
from bowdist.encoding.kinds.color_attention import ColorAttention
from bowdist.encoding.kinds.color_level import ColorLevel
from bowdist.encoding.kinds.plain import Plain
from bowdist.encoding.kinds.pyramid import Pyramid
from bowdist.encoding.pooling import HistogramPooling, uncompressed
from bowdist.encoding.weighting import PatchWeights, Weighting
from bowdist.features.sets.local import Features

WORDS, COLORS, CLASSES, LEVELS = 20, 30, 4, 3
WEIGHTS = PatchWeights(5.0, 0.3, (1.0, 2.0))


def draw_bag(random, patches=200):
    positions = random.integers(0, (256, 256, 2, 256), (patches, 4)).astype(np.uint8)
    sizes = {"feature": WORDS, "color": COLORS}
    return Bag(
        positions, {k: random.integers(0, n, (patches, 1), np.uint16) for k, n in sizes.items()}
    )


def histogram(bag, chosen=slice(None)):
    return np.bincount(bag.words["feature"][chosen, 0], WEIGHTS(bag.positions)[chosen], WORDS)


def encode(encoding, bag, evidence=None):
    """The vector part by part, and without its square root."""
    pooling = uncompressed(encoding.membership(evidence), WORDS)
    blocks = Encoder(encoding, {"main": WEIGHTS}, (pooling,)).encode(
        [{"main": draw_bag(np.random.default_rng(1), 9)}, {"main": bag}]
    )
    return side_by_side(blocks)[1].reshape(WORDS, -1).T.ravel() ** 2


def explicit_color_level(bag, depths):
    """Split the image for each class, level by level, as the paper describes."""
    histograms = []
    for depth in depths:
        remaining = np.ones(len(bag.positions), bool)
        histograms.append(histogram(bag))
        for level in range(1, LEVELS + 1):
            kept = remaining & np.isin(bag.words["color"][:, 0], np.flatnonzero(depth >= level))
            histograms += [histogram(bag, kept), histogram(bag, remaining & ~kept)]
            remaining = kept
    return np.concatenate(histograms)


@pytest.fixture
def evidence(random):
    return Evidence(random.gamma(0.5, size=(24, COLORS)), np.arange(24) % CLASSES)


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


@pytest.mark.parametrize("widest_built", [1, 10**6])
def test_color_level_is_the_explicit_vector(random, evidence, monkeypatch, widest_built):
    monkeypatch.setattr(pooling_module, "WIDEST_BUILT", widest_built)
    bag = draw_bag(random)
    explicit = explicit_color_level(bag, ColorLevel().depths(evidence))
    assert len(explicit) == CLASSES * WORDS * (2 * LEVELS + 1)
    assert encode(ColorLevel(), bag, evidence) == pytest.approx(explicit, rel=1e-5)


def test_fused_pooling_is_the_explicit_vector_summed_by_cluster(random, evidence):
    bag, size = draw_bag(random), 17
    explicit = explicit_color_level(bag, ColorLevel().depths(evidence))
    clusters = random.integers(0, size + 1, len(explicit), np.uint32)  # some bins are dropped
    targets = clusters.reshape(-1, WORDS).T.copy()
    pooling = HistogramPooling(ColorLevel().membership(evidence), targets, size)
    ((fused,),) = Encoder(ColorLevel(power=1), {"main": WEIGHTS}, (pooling,)).encode(
        [{"main": bag}]
    )
    assert fused == pytest.approx(np.bincount(clusters, explicit)[:size], rel=1e-5)


def test_each_level_keeps_the_most_telling_of_the_best_colors(random):
    counts = random.multinomial(9000, random.dirichlet([0.7] * COLORS, CLASSES))
    own, others = counts[0], counts[1:].sum(axis=0)
    depths = ColorLevel().depths(Evidence(counts.astype(float), np.arange(CLASSES)))[0]
    kept = np.argsort(-own / others)
    for level in range(1, LEVELS + 1):
        splits = [np.split(kept, [m]) for m in range(1, len(kept) + 1)]
        tables = [np.array([[own[it].sum(), others[it].sum()] for it in pair]) for pair in splits]
        kept = splits[np.argmax([mutual_info_score(None, None, contingency=t) for t in tables])][0]
        assert set(np.flatnonzero(depths >= level)) == set(kept)


def sum_classes(bags, labels):
    images = (
        (label, *ColorLevel().votes(bag, "feature", WEIGHTS(bag.positions)))
        for bag, label in zip(bags, labels, strict=True)
    )
    return ClassSums.of_images(images, classes=CLASSES, words=WORDS, contexts=COLORS)


def test_class_sums_give_the_summed_vectors_of_each_class(random, evidence):
    bags, labels = [draw_bag(random) for _ in range(12)], np.arange(12) % CLASSES
    sums = sum_classes(bags, labels.tolist())
    depths = ColorLevel().depths(evidence)
    vectors = np.array([explicit_color_level(bag, depths) for bag in bags])
    table = sums.by_bin(ColorLevel().membership(evidence))
    by_part = table.reshape(WORDS, -1, CLASSES).transpose(2, 1, 0).reshape(CLASSES, -1)
    assert by_part == pytest.approx(np.eye(CLASSES)[labels].T @ vectors, rel=1e-4)


def test_class_sums_do_not_depend_on_the_order_of_adding(random):
    bags, labels = [draw_bag(random, 999) for _ in range(30)], [0, 1] * 15
    split = sum_classes(bags[:10:-1], labels[:10:-1]) + sum_classes(bags[:11], labels[:11])
    assert np.array_equal(sum_classes(bags, labels).mass.toarray(), split.mass.toarray())


def test_patches_count_by_their_place_size_and_foreground():
    weighting = Weighting(centre=(12.5,), background=(0.1,), size_power=2)
    (by_set,) = weighting.candidates({"main": Features(patch_sizes=(32, 16), segment=True)})
    positions = [[128, 128, 0, 255], [0, 128, 0, 255], [128, 128, 1, 255], [128, 128, 0, 0]]
    weights = by_set["main"](np.array(positions, np.uint8))
    at_the_edge = np.exp(-(0.5**2) / (2 * 0.2**2))
    assert weights / weights[0] == pytest.approx([1, at_the_edge, 4, 0.1], rel=0.03)
    assert weights.sum() == pytest.approx(1)


def test_dropping_the_background_spares_an_image_that_has_nothing_else():
    weigh = PatchWeights(0, 0, (1,))
    assert weigh(np.array([[9, 9, 0, 0], [9, 9, 0, 200]], np.uint8)).tolist() == [0, 1]
    assert weigh(np.zeros((2, 4), np.uint8)).tolist() == [0.5, 0.5]


def test_a_patch_votes_once_in_each_tree():
    bag = Bag(np.zeros((2, 4), np.uint8), {"feature": np.array([[0, 10], [0, 11]], np.uint16)})
    assert encode(Plain(), bag)[[0, 10, 11]] == pytest.approx([1, 0.5, 0.5])


def test_color_attention_weighs_a_patch_by_what_its_color_says_of_the_class(random, evidence):
    bag, shares = draw_bag(random), evidence.class_shares
    attention = (shares / shares.sum(axis=0))[:, bag.words["color"][:, 0]] ** 2
    weights = attention * WEIGHTS(bag.positions)
    expected = np.concatenate(
        [np.bincount(bag.words["feature"][:, 0], it, WORDS) for it in weights]
    )
    assert encode(ColorAttention(gamma=2), bag, evidence) == pytest.approx(expected, rel=0.02)


def test_the_papers_objective_keeps_the_colors_that_best_unite_the_class(evidence):
    depths, is_own = ColorLevel(objective="intersection").depths(evidence)[0], evidence.labels == 0
    kept = np.arange(COLORS)
    for level in range(1, LEVELS + 1):
        rows = evidence.mass[:, kept] / evidence.mass[:, kept].sum(axis=1, keepdims=True)
        joint = rows[is_own].sum(axis=0) / len(rows)
        order = np.argsort(-joint * np.log(joint / (is_own.mean() * rows.mean(axis=0))))
        likeness = np.minimum(rows[is_own, None], rows)[..., order].cumsum(axis=2)
        within = likeness[:, is_own][~np.eye(is_own.sum(), dtype=bool)].mean(axis=0)
        kept = kept[order[: (within - likeness[:, ~is_own].mean(axis=(0, 1))).argmax() + 1]]
        assert set(np.flatnonzero(depths >= level)) == set(kept)
