from types import SimpleNamespace

import numpy as np
import pytest

from bowdist.classify.metrics import Tally
from bowdist.model.gate import Trial, object_to


def validated(random, classes, accuracy):
    labels = np.arange(20 * classes) % classes
    tally = Tally.of(random.random(len(labels)) < accuracy, labels, classes)
    return SimpleNamespace(
        classes=tuple(map(str, range(classes))),
        classifier=SimpleNamespace(choice=SimpleNamespace(tally=tally, accuracy=accuracy)),
        training_hashes=np.arange(len(labels)),
        training_groups=len(labels),
    )


def share_put_in_use(classes, new_accuracy, old_on_test):
    """The current model had 96% in validation."""
    random, labels, count = np.random.default_rng(classes), np.arange(7 * classes) % classes, 0
    for _ in range(100):
        new, old = (validated(random, classes, it) for it in (new_accuracy, 0.96))
        right = (random.random(len(labels)) < it for it in (new_accuracy, old_on_test))
        count += object_to(new, old, "old", Trial(labels, np.arange(len(labels)), *right)) is None
    return count / 100


@pytest.mark.parametrize("classes", [2, 4, 10])
def test_luck_on_scrambled_labels_does_not_put_a_model_in_use(classes):
    assert share_put_in_use(classes, 1 / classes, 1 / classes) <= 0.01


@pytest.mark.parametrize(("new", "old"), [(0.96, 0.96), (0.6, 0.1)], ids=["alike", "harder"])
def test_a_model_that_is_no_worse_on_todays_images_is_put_in_use(new, old):
    assert share_put_in_use(10, new, old) >= 0.95
