"""A trained model in a program."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import numpy as np

from bowdist.api.images import (
    AnyImage,
    Images,
    Source,
    encode_sources,
    in_batches,
    list_sources,
    read_source,
)
from bowdist.arrays import Floats
from bowdist.corpus.images import ImageFile
from bowdist.errors import InputError
from bowdist.model.files import find_current, read_version
from bowdist.model.model import Model
from bowdist.model.predictions import Answer, Prediction
from bowdist.report.explanation import Explanation
from bowdist.simd.jit import THREADS


@dataclass(frozen=True, eq=False)
class TrainedModel:
    """Its methods take paths, RGB arrays or PIL images, alone or in a list.

    Attributes:
        metrics: The content of metrics.json, if `train` returned this model.
    """

    _model: Model = field(repr=False)
    metrics: dict[str, Any] | None = field(default=None, repr=False)
    masks: str | None = None
    threads: int = THREADS

    def __post_init__(self) -> None:
        self._model.check_masks(self.masks)

    @property
    def classes(self) -> tuple[str, ...]:
        return self._model.classes

    def predict(self, images: Images) -> list[str]:
        """The likeliest label of each image."""
        return [self.classes[at] for at in self.predict_proba(images).argmax(axis=1)]

    def predict_proba(self, images: Images) -> Floats:
        """The (images, classes) probabilities."""
        scores = in_batches(self._score, list_sources(images, self.masks), self.threads)
        return np.concatenate([np.empty((0, len(self.classes))), *scores])

    def classify(self, images: Images, top: int = 1) -> list[Prediction]:
        """Each image's `label` and `score`, its `top` few, its `familiarity`, and if `unknown`."""
        if top < 1:
            raise InputError(f"top must be at least 1, not {top}")
        sources = list_sources(images, self.masks)
        answers = chain(*in_batches(self._answer, sources, self.threads))
        paths = (it.path if isinstance(it, ImageFile) else None for it in sources)
        return [Prediction.rank(*it, self.classes, top) for it in zip(paths, answers, strict=True)]

    def explain(self, image: AnyImage, label: str | None = None) -> Explanation:
        """Which regions speak for a label, by default the likeliest."""
        if label is not None and label not in self.classes:
            raise InputError(f"the model does not know the class {label!r}")
        (source,) = list_sources([image], self.masks)
        return Explanation.of(self._model, read_source(source, self._model.decoding), label)

    def _answer(self, sources: Sequence[Source]) -> list[Answer]:
        return self._model.answer(read_source(it, self._model.decoding) for it in sources)

    def _score(self, sources: Sequence[Source]) -> Floats:
        return self._model.score(encode_sources(self._model, sources))


def load(
    path: str | os.PathLike[str], *, masks: str | os.PathLike[str] | None = None
) -> TrainedModel:
    """Open the model in use of a run folder, or of the `model` folder in it."""
    model = read_version(find_current(os.fspath(path)))
    return TrainedModel(model, masks=None if masks is None else os.fspath(masks))
