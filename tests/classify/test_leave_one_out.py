import numpy as np
import pytest
from scipy.special import log_softmax

from bowdist.classify import leave_one_out
from bowdist.classify.kernels import BlockKernel
from bowdist.classify.leave_one_out import left_out_loss, predict_left_out, weigh_by_leaving_out


def grams_of(random, labels, signals):
    blocks = [random.normal(size=(len(labels), 40)) + it * np.eye(3, 40)[labels] for it in signals]
    return [BlockKernel.fit("linear", block.astype("f4"))[1] for block in blocks]


@pytest.mark.parametrize("count", [30, 19, 4])
def test_the_loss_is_that_of_refitting_without_each_group(random, count):
    labels, groups = np.arange(30) % 3, np.arange(30) % count
    grams = grams_of(random, labels, (2, 2))
    gram, targets = sum(grams) / 2 + 1 + 0.01 * np.eye(30), np.eye(3)[labels] - 1 / 3
    answers = np.array(
        [
            gram[left, rest] @ np.linalg.solve(gram[rest][:, rest], targets[rest])
            for left, rest in enumerate(groups != groups[:, None])
        ]
    )
    assert predict_left_out(sum(grams) / 2, labels, groups, 0.01) == pytest.approx(
        answers, abs=1e-3
    )
    expected = -log_softmax(np.e * answers, axis=1)[np.arange(30), labels].sum()
    assert left_out_loss(np.r_[1.0, 0, 0], grams, labels, groups)[0] == pytest.approx(
        expected, rel=1e-3
    )


@pytest.mark.parametrize("count", [40, 25, 6])
def test_the_gradient_is_the_slope_of_the_loss(random, count):
    labels, groups = random.integers(3, size=40), np.arange(40) % count
    grams, point = grams_of(random, labels, (3, 1, 0)), np.r_[1, 0.5, -0.3, 0]
    losses = [
        [left_out_loss(point + side * step, grams, labels, groups)[0] for side in (1, -1)]
        for step in 0.02 * np.eye(4)
    ]
    expected = np.subtract(*np.transpose(losses)) / 0.04
    assert left_out_loss(point, grams, labels, groups)[1] == pytest.approx(expected, abs=0.02)


def test_the_telling_block_gets_the_weight_and_a_flat_one_none(random, monkeypatch):
    monkeypatch.setattr(leave_one_out, "_MOST_IMAGES", 120)
    labels = np.repeat([0, 1, 2], [300, 20, 40])
    flat = np.zeros((360, 360), "f4")
    weights = weigh_by_leaving_out(
        [flat, *grams_of(random, labels, (0, 3, 0))], labels, np.arange(360)
    )
    assert weights[0] == 0
    assert weights[2] > 0.6
    assert weigh_by_leaving_out([flat, flat], labels, np.arange(360)).tolist() == [1, 0]
