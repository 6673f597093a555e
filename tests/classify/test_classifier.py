import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score
from sklearn.svm import SVC

from bowdist.classify.calibration import Calibration, calibrate
from bowdist.classify.classifier import Classification
from bowdist.classify.kernels import BlockKernel
from bowdist.classify.metrics import measure
from bowdist.classify.rules import RULES, Rule
from bowdist.classify.svm import fit_machines
from bowdist.classify.validation import Fold, Validation, hold_out


def draw(random, images, classes=3, signal=1.0):
    """Histograms in which each class favours its own words."""
    labels = np.arange(images) % classes
    rates = 1 + signal * (np.arange(30) % classes == labels[:, None])
    return random.poisson(rates).astype(np.float32), labels


def fit(blocks, labels, **settings):
    held_out = [(mask, blocks) for mask in hold_out(labels, *[np.arange(len(labels))] * 2)]
    return Classification(**settings).fit(blocks, labels, np.arange(len(labels)), held_out)


def test_nearest_gives_the_class_of_the_nearest_training_row(random):
    vectors, labels = random.random((90, 5), "f4"), np.arange(60) % 4
    scores = fit([vectors[:60]], labels, rule="nearest").score([vectors[60:]])
    distances = np.abs(vectors[60:, None] - vectors[:60]).sum(axis=2)
    assert np.array_equal(scores.argmax(axis=1), labels[distances.argmin(axis=1)])


@pytest.mark.parametrize("classes", [2, 5])
def test_the_machines_are_those_of_libsvm(random, classes):
    vectors, labels = draw(random, 150, classes)
    _, gram = BlockKernel.fit("intersection", vectors)
    fitted, costs = np.arange(150) < 110, (0.1, 1, 30)
    for cost, machines in zip(costs, fit_machines(gram, labels, costs, fitted), strict=True):
        assert not machines.coefficients[:, ~fitted].any()
        for label in range(classes):
            reference = SVC(C=cost, kernel="precomputed", tol=1e-6)
            reference.fit(gram[fitted][:, fitted], labels[fitted] == label)
            expected = reference.decision_function(gram[:, fitted])
            np.testing.assert_allclose(machines.decide(gram)[:, label], expected, atol=0.01)


@pytest.mark.parametrize(("least", "stops_early"), [(0.01, True), (1e-6, False)])
def test_costs_are_tried_until_the_best_is_past(random, least, stops_early):
    vectors, labels = draw(random, 600, signal=0.5)
    folds = [Fold(np.arange(600) < 300, [BlockKernel.fit("intersection", vectors)[1]])]
    costs, tried = [least * 10**it for it in range(5)], []

    def solve(*arguments):
        for machines in RULES["svm"].fit(*arguments):
            tried.append(machines)
            yield machines

    chosen = Validation(folds, labels, Rule(solve)).best_cost(np.ones(1), costs)
    each = [Validation(folds, labels).best_cost(np.ones(1), [it]).log_loss for it in costs]
    assert chosen.log_loss == pytest.approx(min(each), rel=0.005)
    assert (len(tried) < len(costs)) == stops_early


def test_past_a_cost_of_one_a_flat_loss_ends_the_search(random):
    vectors, labels = draw(random, 90, signal=0.5)
    gram, tried = BlockKernel.fit("intersection", vectors)[1], []

    def unchanging(gram, labels, costs, fitted):
        (machines,) = fit_machines(gram, labels, [1], fitted)
        return (tried.append(it) or machines for it in costs)

    validation = Validation([Fold(np.arange(90) < 30, [gram])], labels, Rule(unchanging))
    validation.best_cost(np.ones(1), [0.3, 1, 3, 10, 30])
    assert tried == [0.3, 1, 3]


def test_calibration_recovers_the_true_inverse_temperature(random):
    decisions = random.normal(size=(4000, 4))
    labels = random.multinomial(1, Calibration(2.5, np.zeros(4))(decisions)).argmax(axis=1)
    calibration, _ = calibrate(decisions, labels, np.ones(4))
    assert calibration.inverse_temperature == pytest.approx(2.5, rel=0.06)


def test_a_few_right_answers_do_not_make_scores_certain():
    decisions, labels = 2 * np.eye(2)[[0, 1] * 4] - 1, np.array([0, 1] * 4)
    calibration, _ = calibrate(decisions, labels, np.bincount(labels))
    assert calibration(decisions).max() == pytest.approx(0.9, abs=0.01)


@pytest.mark.parametrize("sizes", [(120, 6), (120, 30, 6)])
def test_a_class_with_few_images_is_still_found(random, sizes):
    def draw_wide(labels):
        return (random.normal(size=(len(labels), 900)) + 0.4 * means[labels]).astype("f4")

    classes = np.arange(len(sizes))
    means, labels, tested = random.normal(size=(3, 900)), classes.repeat(sizes), classes.repeat(100)
    scores = fit([draw_wide(labels)], labels, kernel="linear").score([draw_wide(tested)])
    assert (scores.argmax(axis=1) == tested).reshape(-1, 100).mean(axis=1).min() > 0.9


def test_scores_on_new_images_are_as_often_right_as_they_say(random):
    vectors, labels = draw(random, 2400, signal=0.6)
    scores = fit([vectors[:600]], labels[:600]).score([vectors[600:]])
    accuracy = (scores.argmax(axis=1) == labels[600:]).mean()
    assert 0.6 < accuracy < 0.9
    assert scores.max(axis=1).mean() == pytest.approx(accuracy, abs=0.05)


@pytest.mark.parametrize("telling", [0, 1, 2])
def test_the_telling_block_gets_the_weight(random, telling):
    blocks, labels = zip(*(draw(random, 240, signal=n == telling) for n in range(3)), strict=True)
    assert fit(blocks, labels[0]).choice.weights[telling] > 0.6


@pytest.mark.parametrize(("sizes", "count"), [([2, 2], 4), ([2, 3, 50], 4), ([20] * 102, 1)])
def test_folds_are_disjoint_and_leave_every_class_something_to_fit(random, sizes, count):
    labels = random.permutation(np.repeat(np.arange(len(sizes)), sizes))
    masks = hold_out(labels, random.permutation(len(labels)), np.arange(len(labels)))
    assert len(masks) == count
    assert np.sum(masks, axis=0).max() == 1
    assert all(mask.any() and len(set(labels[~mask])) == len(sizes) for mask in masks)


def test_copies_are_held_out_together_unless_they_are_all_of_their_class(random):
    labels, hashes = np.repeat([0, 1, 2], [12, 12, 3]), np.arange(27) // 3
    masks = np.array(hold_out(labels, random.permutation(27), hashes)).reshape(-1, 9, 3)
    assert np.array_equal(masks.all(axis=2), masks.any(axis=2))
    assert masks[..., 0].sum(axis=0).tolist() == [1] * 8 + [0]


def test_metrics_count_only_the_classes_that_were_tested():
    labels, predicted = np.array([0, 0, 0, 1]), np.array([0, 0, 1, 1])
    metrics = measure(labels, predicted, np.arange(len(labels)), "abc")
    assert metrics["accuracy"] == 0.75
    assert metrics["mean_class_accuracy"] == balanced_accuracy_score(labels, predicted)
    assert metrics["by_class"]["b"] == {"images": 1, "precision": 0.5, "recall": 1}
    assert metrics["by_class"]["c"] == {"images": 0, "precision": None, "recall": None}


def test_weights_are_searched_on_the_validation_sample_and_the_machines_fitted_on_all(random):
    (telling, labels), (noise, _) = draw(random, 480), draw(random, 480, signal=0)
    sample, is_sampled = np.arange(120), np.c_[np.arange(480) < 120]
    blocks = [np.where(is_sampled, telling, noise), np.where(is_sampled, noise, telling)]
    held_out = [(mask, blocks) for mask in hold_out(labels, *[np.arange(480)] * 2)]
    sampled, whole = (
        Classification().fit(blocks, labels, np.arange(480), held_out, it) for it in (sample, None)
    )
    assert sampled.choice.weights[1] < whole.choice.weights[1]
    assert len(sampled.rule.support) > len(sample)
