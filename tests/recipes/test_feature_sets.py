import numpy as np
import pytest

from bowdist.codebook.kmeans import Centres
from bowdist.codebook.learned import Codebook, make_bags
from bowdist.encoding.encoder import Encoder, sources_of
from bowdist.errors import InputError
from bowdist.features.extractor import Extractor
from bowdist.features.feature_set import Picture
from bowdist.features.patches import FOREGROUND
from bowdist.recipes.loading import load_recipe

THREE_SETS = [
    "codebooks.feature.words=6",
    "feature_sets.coarse={patch_sizes=[24, 32], step=4}",
    "feature_sets.tiny={kind='thumbnail', side=2}",
    "codebooks.color={features='coarse', cues={hue=1}, words=4}",
    "weighting.size_power=2",
    "encoding={plain='color', vectors='tiny'}",
]


@pytest.fixture
def pictures(random):
    return [Picture(random.integers(0, 256, (side, 64, 3), np.uint8)) for side in (48, 80)]


def encode(recipe, pictures):
    """Encode with the first picture's first descriptors as words."""
    images = list(Extractor(recipe.sets, recipe.cues).describe(pictures))
    codebooks = {
        name: Codebook(spec, Centres(spec.join(images[0][spec.features])[: spec.words]))
        for name, spec in recipe.used_codebooks.items()
    }
    poolings = [
        it.pooling(codebooks[k], it.membership(None)) for k, it in sources_of(recipe.encoding)
    ]
    encoder = Encoder(recipe.encoding, recipe.patch_weights[0], tuple(poolings))

    def bags(patches):
        counted = {name: codebooks[name] for name in encoder.takes_words}
        words = {name: it.words(patches[it.spec.features]) for name, it in counted.items()}
        return make_bags(patches, codebooks, words, encoder.takes_descriptors)

    return encoder.encode(map(bags, images))


def test_each_feature_set_gives_the_block_that_it_would_alone(pictures):
    recipe = load_recipe("pyramid", THREE_SETS)
    shape, color, tiny = blocks = encode(recipe, pictures)
    assert recipe.block_names == ["feature", "plain color", "tiny"]
    assert [it.shape for it in blocks] == [(2, it.width) for it in recipe.blocks(classes=2)]

    coarse = ["features={patch_sizes=[24, 32], step=4}", "weighting.size_power=2"]
    coarse += ["codebooks.feature.cues={hue=1}"]
    assert np.array_equal(
        shape, encode(load_recipe("pyramid", ["weighting.size_power=2"], words=6), pictures)[0]
    )
    assert np.array_equal(color, encode(load_recipe("bow", coarse, words=4), pictures)[0])
    vectors = [it.vector for it in recipe.sets["tiny"].describe(pictures, {})]
    assert np.array_equal(tiny, np.vstack(vectors))


def test_a_feature_set_that_nothing_uses_is_not_computed(pictures):
    recipe = load_recipe(
        "bow", [*THREE_SETS, "codebooks.feature.features=coarse", "encoding.vectors=[]"]
    )
    described = Extractor(recipe.sets, recipe.cues).describe(pictures)
    assert [{k: set(it.descriptors) for k, it in own.items()} for own in described] == [
        {"coarse": {"hue", "sift"}}
    ] * 2


def test_the_users_masks_hold_for_every_feature_set(pictures):
    recipe = load_recipe("bow", [*THREE_SETS, "features.masks=somewhere"])
    left_half = np.zeros((8, 8, 3), np.uint8)
    left_half[:, :4] = 255
    (by_set,) = Extractor(recipe.sets, recipe.cues).describe([Picture(pictures[0].rgb, left_half)])
    for name in ("main", "coarse"):
        assert {0, 255} <= set(by_set[name].positions[:, FOREGROUND])


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        (["codebooks.color.features=fine"], r"needs a table \[feature_sets.fine\]"),
        (["encoding.vectors=small"], r"needs a table \[feature_sets.small\]"),
        (["encoding.vectors=coarse"], "'coarse' gives no vector"),
        (["encoding.vectors=['tiny', 'tiny']"], "'tiny' twice"),
        (["codebooks.color.features=tiny"], "'color' needs a feature set with patches"),
        (["feature_sets.main.step=4"], "other than 'main', not 'main'"),
        (["feature_sets.a/b.step=4"], "not 'a/b'"),
        (["feature_sets.coarse.longest_side=99"], r"only \[features\] can set longest_side"),
        (["feature_sets.tiny.kind=thumb"], "unknown feature set 'thumb'.*'thumbnail'"),
        (["feature_sets.tiny.step=4"], "unknown key 'feature_sets.tiny.step'"),
        (["encoding.kind=color-level"], "color-level needs codebooks of one feature set"),
        (
            ["feature_sets.coarse.detector=keypoints", "codebooks.color.align=centre"],
            "only the patches of the grid",
        ),
    ],
)
def test_feature_sets_that_do_not_fit_are_refused(changes, cause):
    with pytest.raises(InputError, match=cause):
        load_recipe("bow", [*THREE_SETS, *changes])
