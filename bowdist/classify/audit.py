"""What deserves a look among labelled images: doubtful labels, outliers, and shortcuts."""

import numpy as np

from bowdist.arrays import Array, Floats, Integers
from bowdist.classify.calibration import log_softmax
from bowdist.classify.kernels import Standard, invert_spread
from bowdist.classify.leave_one_out import predict_left_out

_RIDGE = 0.3
_INVERSE_TEMPERATURES, _PRIOR_POWERS, _NOISE = (0.1, 100), (0.01, 1.5), (1e-3, 0.2)
_FIRM = 0.3  # the chance that a label is wrong, above which it is worth a look
_FENCE = 3  # interquartile ranges above the upper quartile
_LEAST_RATIO = 2  # of an outlier's distance to the median
_NEIGHBOURS = 3
_TELLING, _LEAST_DEVIATIONS = 0.5, 4  # Cohen's kappa, and its distance from chance


def out_of_fold_probabilities(
    distances: Floats, labels: Integers, groups: Integers
) -> tuple[Floats, Floats]:
    """Return each image's probabilities of its true class, and the chance that its label is wrong.

    The probabilities come from a regression on the other groups. They are calibrated together with
    the share of labels that are wrong, which are taken to be drawn at random.
    """
    from scipy.optimize import minimize  # Slow to import, and only training needs it.

    gram = np.exp(distances * -invert_spread(distances.mean(dtype=np.float64), 1))
    decisions = predict_left_out(Standard.of(gram).apply(gram), labels, groups, _RIDGE)
    shares, rows = np.bincount(labels) / len(labels), np.arange(len(labels))

    def chances(parameters: Floats) -> tuple[Floats, Floats, Floats]:
        """The probabilities; and those of each label as the true class, and as a mistake."""
        inverse_temperature, prior_power, noise = np.exp(parameters)
        logits = inverse_temperature * decisions + prior_power * np.log(shares)
        probabilities = np.exp(log_softmax(logits))
        own = probabilities[rows, labels]
        return (
            probabilities,
            (1 - noise) * own,
            noise * (1 - own) * shares[labels] / (1 - shares @ shares),
        )

    def loss(parameters: Floats) -> float:
        _, right, wrong = chances(parameters)
        return float(-np.log(right + wrong).mean())

    bounds = np.log([_INVERSE_TEMPERATURES, _PRIOR_POWERS, _NOISE])
    probabilities, right, wrong = chances(
        minimize(loss, np.log([8, 0.5, 0.02]), bounds=bounds, tol=1e-5).x
    )
    return probabilities, wrong / (right + wrong)


def has_enough_groups(labels: Integers, groups: Integers) -> Array:
    """Whether each class could be judged."""
    return np.bincount(np.unique(np.c_[labels, groups], axis=0)[:, 0]) > _NEIGHBOURS


def is_doubtful(probabilities: Floats, doubts: Floats, labels: Integers, groups: Integers) -> Array:
    """Whether another class is clearly likelier.

    A class is not judged if it has few groups, or if most of its images look like another's.
    """
    agrees = probabilities.argmax(axis=1) == labels
    is_judged = has_enough_groups(labels, groups) & (np.bincount(labels, agrees - 0.5) > 0)
    is_contradicted: Array = (doubts > _FIRM) & ~agrees & is_judged[labels]
    return is_contradicted


def is_outlier(distances: Floats) -> Array:
    """Whether an image is unusually far from its nearest, by Tukey's outer fence."""
    lower, median, upper = np.quantile(distances, (0.25, 0.5, 0.75))
    is_far: Array = distances > max(upper + _FENCE * (upper - lower), _LEAST_RATIO * median)
    return is_far


def shortcuts(traits: Floats, labels: Integers, groups: Integers) -> dict[int, tuple[float, float]]:
    """Find the classes that some (images, any) traits give away, with the precision and the recall.

    Each image gets the label that its nearest in other groups, and any as near, favour most.
    """
    distances = sum(abs(it - it[:, None]) for it in traits.astype(np.float32).T)
    distances = np.where(groups == groups[:, None], np.inf, distances)
    place = min(_NEIGHBOURS, len(labels)) - 1
    is_near = (distances <= np.partition(distances, place, axis=1)[:, [place]]) & np.isfinite(
        distances
    )
    truth = labels[:, None] == np.arange(labels.max() + 1)
    sizes = truth.sum(axis=0)
    votes = is_near.astype(np.float32) @ truth.astype(np.float32) / sizes.clip(1)
    said = (votes == votes.max(axis=1, keepdims=True)) & is_near.any(axis=1, keepdims=True)
    said = said / said.sum(axis=1, keepdims=True).clip(1)  # A tie is shared.
    right, chosen = (said * truth).sum(axis=0), said.sum(axis=0)
    by_chance = chosen * sizes / len(labels)
    kappas = (right - by_chance) / ((chosen + sizes) / 2 - by_chance + 1e-9)
    is_telling = (kappas > _TELLING) & (
        kappas * np.sqrt(len(np.unique(groups))) > _LEAST_DEVIATIONS
    )
    return {
        label: (float(right[label] / chosen[label]), float(right[label] / sizes[label]))
        for label in np.flatnonzero(is_telling & (right > _NEIGHBOURS)).tolist()
    }
