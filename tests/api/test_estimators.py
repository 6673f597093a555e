import pickle

import numpy as np
import pytest
from PIL import Image
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from bowdist import BagOfWordsClassifier, BagOfWordsTransformer, DitcTransformer, InputError
from bowdist.features.feature_set import MAIN
from bowdist.pipeline.pruning import prune_folder
from tests.runs import contents_in

SMALL = {"words": 32, "settings": {"codebooks.color.words": 16}}


@pytest.fixture(scope="module")
def data(synthetic):
    paths = sorted(synthetic.glob("*/*.jpg"))
    return paths, np.array([path.parent.name for path in paths])


def test_paths_and_arrays_give_one_classifier_whatever_the_threads(data, capfd):
    paths, names = data
    labels = 5 * np.unique(names, return_inverse=True)[1] - 15  # These sort otherwise as text.
    arrays = np.stack([Image.open(path) for path in paths])
    first = BagOfWordsClassifier(**SMALL).fit(paths[::2], labels[::2])
    second = clone(first).set_params(n_jobs=1).fit(arrays[::2], labels[::2])
    second = pickle.loads(pickle.dumps(second))
    np.testing.assert_allclose(first.predict_proba(paths), second.predict_proba(arrays), atol=1e-5)
    assert first.classes_.tolist() == sorted(set(labels))
    assert first.score(paths[1::2], labels[1::2]) > 0.7
    assert capfd.readouterr() == ("", "")


def test_a_grid_search_describes_each_image_once(data, tmp_path):
    classifier = BagOfWordsClassifier("late-fusion", cache=tmp_path, **SMALL)
    search = GridSearchCV(classifier, {"words": np.array([16, 32])}, cv=2, error_score="raise")
    assert search.fit(*data).best_score_ > 0.6
    records = tmp_path.glob("descriptors/*/*/record.json")
    assert sum(len(contents_in(it)) for it in records) == 72


def test_the_transformers_feed_any_classifier(data):
    steps = BagOfWordsTransformer(**SMALL), DitcTransformer(48), RidgeClassifier(0.1)
    assert cross_val_score(make_pipeline(*steps), *data, cv=2, error_score="raise").mean() > 0.6


def test_the_transformer_needs_labels_only_if_its_recipe_does(data):
    paths, _ = data
    transformer = BagOfWordsTransformer(**SMALL).fit(paths[::6] * 2, range(24))
    vectors = transformer.transform(paths[:3])
    assert vectors.shape == (3, 3 * 32 + 16) == (3, len(transformer.get_feature_names_out()))
    assert (vectors**2).sum(axis=1) == pytest.approx([4] * 3, abs=1e-3)
    with pytest.raises(InputError, match="at least two classes"):
        BagOfWordsTransformer("cl-ditc").fit(paths)


def test_the_transformer_weighs_the_background_by_any_classes_that_it_is_given(data, random):
    """Only the middle of each image tells its class."""
    paths, labels = data
    images = [np.array(Image.open(paths[it])) for it in random.permutation(len(paths))]
    for image, path in zip(images, paths, strict=True):
        image[26:70, 26:70] = np.asarray(Image.open(path))[26:70, 26:70]
    fits = (BagOfWordsTransformer(**SMALL).fit(images, it) for it in (labels, None))
    assert [it.describer_.encoder.weights[MAIN].background for it in fits] == [0.05, 1]


def test_shortlists_need_a_large_sample_and_do_not_depend_on_the_threads(data):
    def quantiser(paths, n_jobs):
        settings = {"encoding.codebooks": "feature"}
        transformer = BagOfWordsTransformer(words=400, settings=settings, n_jobs=n_jobs)
        return transformer.fit(paths).describer_.codebooks["feature"].quantiser

    first, second = (quantiser(data[0], it) for it in (1, 3))
    assert np.array_equal(first.centres, second.centres)
    assert np.array_equal(first.shortlists.listed, second.shortlists.listed)
    assert first.shortlists.listed.mean() < 0.5
    assert quantiser(data[0][:5], 1).shortlists is None


def test_faults_are_raised_and_no_image_is_dropped(data):
    paths, labels = data
    with pytest.raises(NotFittedError):
        BagOfWordsClassifier().predict(paths)
    with pytest.raises(InputError, match="not rows of features"):
        BagOfWordsClassifier().fit(np.zeros((72, 900)), labels)
    with pytest.raises(InputError, match="72 images, but 71 labels"):
        BagOfWordsClassifier().fit(paths, labels[1:])
    with pytest.raises(InputError, match=r"test_estimators\.py: not an image"):
        BagOfWordsClassifier("bow").fit([__file__, *paths[1:]], labels)


def test_ditc_passes_scikit_learns_checks():
    check_estimator(DitcTransformer(), on_skip=None)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_ditc_adds_up_the_columns_that_say_the_same(form):
    counts = np.array([[8, 0, 4, 0, 0], [0, 6, 0, 3, 0], [6, 1, 3, 1, 0]])
    ditc = DitcTransformer(2).fit(form(counts), ["a", "b", "a"])
    a, b = ditc.clusters_[:2]
    assert ditc.clusters_.tolist() == [a, b, a, b, -1]
    assert ditc.transform(form(counts + 1))[:, [a, b]].tolist() == [[14, 2], [2, 11], [11, 4]]


def test_pruning_a_cache_removes_the_copies_of_arrays(random, tmp_path):
    arrays = list(random.integers(256, size=(4, 64, 64, 3), dtype="u1"))
    BagOfWordsTransformer("bow", words=8, cache=tmp_path).fit(arrays)
    assert len(list(tmp_path.rglob("*.ppm"))) == 4
    prune_folder(str(tmp_path), None, dry_run=False)
    assert not list(tmp_path.rglob("*.ppm"))


@pytest.mark.parametrize("kind", [BagOfWordsClassifier, BagOfWordsTransformer, DitcTransformer])
def test_a_fit_that_fails_leaves_the_estimator_unfitted(kind):
    estimator = kind()
    with pytest.raises((InputError, ValueError)):
        estimator.fit(-np.ones((2, 2)) if kind is DitcTransformer else ["a.jpg", "b.jpg"], [0, 1])
    assert vars(estimator) == vars(kind())
