import numpy as np

import bowdist
from bowdist.corpus.synthetic import draw_corpus
from bowdist.encoding.base import Evidence
from bowdist.encoding.class_sums import ClassSums
from bowdist.model.files import find_current, read_version
from bowdist.pipeline.sizes import Sizes
from bowdist.pipeline.stages.encoders import _join_classes
from bowdist.recipes.loading import load_recipe


def test_joined_sums_are_those_of_the_joined_labels(random):
    images = [(it % 7, *random.integers(0, 5, (2, 30)), np.ones(30)) for it in range(21)]
    families = np.array([0, 1, 2, 0, 2, 2, 1])
    relabelled = [(families[label], *rest) for label, *rest in images]
    found = ClassSums.of_images(images, classes=7, words=5, contexts=5).joined(families)
    expected = ClassSums.of_images(relabelled, classes=3, words=5, contexts=5)
    assert np.array_equal(found.by_bin(np.eye(5)), expected.by_bin(np.eye(5)))
    assert found.by_word().sum(axis=1).tolist() == [180, 180, 270]


def test_classes_of_like_colors_become_one_family(random):
    labels = np.arange(120) % 12
    mass = random.random((120, 9)) + 9 * np.eye(3).repeat(3, axis=1)[labels % 3]
    families = _join_classes(Evidence(mass, labels).class_shares, 3).reshape(4, 3)
    assert (families == families[0]).all()
    assert sorted(families[0]) == [0, 1, 2]


def test_the_defaults_table_does_not_grow_with_the_classes():
    few, many = (Sizes(load_recipe("cl-ditc"), it, 20_000) for it in (100, 2000))
    assert few.ditc_bins * few.families == many.ditc_bins * many.families < 10**7


def test_a_model_of_families_still_tells_its_classes_apart(tmp_path):
    draw_corpus(tmp_path / "corpus", images_per_class=12, side=96)
    settings = {"encoding.most_families": 3}
    bowdist.train(tmp_path / "corpus", tmp_path / "run", words=40, settings=settings, workers=1)
    model = read_version(find_current(str(tmp_path / "run")))
    blue, orange = map(set, np.split(np.array(model.encoder.families), 2))
    assert sorted([*blue, *orange]) == [0, 1, 2]
    assert model.encoder.poolings[0].membership.shape[1] == 3 * 7
    assert model.classifier.choice.accuracy > 0.9
