"""A classifier and a transformer for scikit-learn, which run in threads of the calling process."""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, Self

import numpy as np
from joblib import effective_n_jobs
from sklearn.base import (
    BaseEstimator,
    ClassifierMixin,
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
)
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import check_is_fitted, column_or_1d

from bowdist.api.fitting import all_or_nothing
from bowdist.api.images import Images, Source, as_table, encode_sources, in_batches, list_sources
from bowdist.api.trained import TrainedModel
from bowdist.arrays import Array, Floats
from bowdist.blocks import side_by_side
from bowdist.corpus.groups import group_number
from bowdist.corpus.split import MIN_TRAINING_IMAGES
from bowdist.corpus.table import ImageTable
from bowdist.errors import InputError
from bowdist.model.model import Model
from bowdist.model.predictions import Prediction
from bowdist.pipeline.in_process import learn
from bowdist.pipeline.job import DEFAULT_RECIPE, TrainJob
from bowdist.pipeline.stages.corpus import recipe_of
from bowdist.storage.folder import Folder


class _BagOfWords(BaseEstimator):  # type: ignore[misc]
    def __init__(
        self,
        recipe: str | os.PathLike[str] | None = None,
        *,
        words: int | None = None,
        kernel: str | None = None,
        settings: Mapping[str, Any] | None = None,
        cache: str | os.PathLike[str] | None = None,
        n_jobs: int | None = -1,
        random_state: int = 0,
    ) -> None:
        self.recipe, self.words, self.kernel, self.settings = recipe, words, kernel, settings
        self.cache, self.n_jobs, self.random_state = cache, n_jobs, random_state

    @property
    def _threads(self) -> int:
        return int(effective_n_jobs(self.n_jobs))

    def _job(self, default_recipe: str) -> TrainJob:
        return TrainJob.of(
            source="",
            out="",
            recipe=self.recipe or default_recipe,
            words=self.words,
            kernel=self.kernel,
            settings=self.settings,
            cache=self.cache,
            seed=self.random_state,
            workers=self._threads,
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.one_d_array = tags.input_tags.string = True
        return tags


class BagOfWordsClassifier(ClassifierMixin, _BagOfWords):  # type: ignore[misc]
    """Classifies images, given as paths, RGB arrays or PIL images.

    Args:
        recipe: The name of a built-in recipe, by default `cl-ditc`, or a TOML file.
        words: The size of the feature codebooks.
        kernel: The SVM's.
        settings: Changes to the recipe, by dotted keys.
        cache: A folder in which fits share their descriptors, codebooks and words.
        n_jobs: Threads; -1 is one for each core.
        random_state: Seeds the samples and the folds.
    """

    @all_or_nothing
    def fit(self, X: Images, y: Any, groups: Any = None) -> Self:
        """Images with equal `groups` stay in one fold, when it validates and calibrates."""
        job, self.classes_ = self._job(DEFAULT_RECIPE), np.unique(y := column_or_1d(y))
        model = learn(job, _lister(job, _sources(X), y, groups), classifies=True)
        assert isinstance(model, Model)
        self.model_ = TrainedModel(model, threads=self._threads)
        return self

    def predict_proba(self, X: Images) -> Floats:
        check_is_fitted(self)
        columns = [self.model_.classes.index(str(label)) for label in self.classes_]
        return self.model_.predict_proba(_sources(X))[:, columns]

    def predict(self, X: Images) -> Array:
        likeliest = self.predict_proba(X).argmax(axis=1)
        labels: Array = self.classes_[likeliest]
        return labels

    def classify(self, X: Images, top: int = 1) -> list[Prediction]:
        """Each image's `label` and `score`, its `top` few, its `familiarity`, and if `unknown`."""
        check_is_fitted(self)
        labels = {str(it): it for it in self.classes_}
        return [
            it._replace(top=[(labels[name], score) for name, score in it.top])
            for it in self.model_.classify(_sources(X), top)
        ]


class BagOfWordsTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, _BagOfWords):  # type: ignore[misc]
    """Turns images into the vectors of a recipe's encoding, with its blocks side by side.

    It takes the classifier's arguments. The default recipe, `late-fusion`, needs no labels.
    """

    @all_or_nothing
    def fit(self, X: Images, y: Any = None, groups: Any = None) -> Self:
        job, sources = self._job("late-fusion"), _sources(X)
        recipe, labels = recipe_of(job), None
        may_choose = len(recipe.patch_weights) > 1 and _can_be_validated(y)
        if y is not None and (recipe.encoder_uses_labels or may_choose):
            labels = column_or_1d(y)
        self.describer_ = learn(job, _lister(job, sources, labels, groups), classifies=False)
        self._n_features_out = self._encode(sources[:1]).shape[1]
        return self

    def transform(self, X: Images) -> Floats:
        check_is_fitted(self)
        vectors = in_batches(self._encode, _sources(X), self._threads)
        return np.concatenate([np.empty((0, self._n_features_out), np.float32), *vectors])

    def _encode(self, sources: Sequence[Source]) -> Floats:
        return side_by_side(encode_sources(self.describer_, sources)).astype(np.float32, copy=False)


def _can_be_validated(y: Any) -> bool:
    if y is None or type_of_target(y) not in ("binary", "multiclass"):
        return False
    _, counts = np.unique(y, return_counts=True)
    return len(counts) > 1 and bool(counts.min() >= MIN_TRAINING_IMAGES)


def _sources(images: Any) -> list[Source]:
    """Here the first axis of an array always counts the images."""
    if hasattr(images, "__array__") and (array := np.asarray(images)).dtype.kind not in "OU":
        if array.ndim < 3:
            raise InputError(
                f"X must hold images, and not rows of features: its shape is {array.shape}"
            )
        images = list(array)
    return list_sources(images)


def _lister(
    job: TrainJob, sources: Sequence[Source], labels: Array | None, groups: Any
) -> Callable[[Folder], ImageTable]:
    features, names = recipe_of(job).features, [""] * len(sources)
    if features.masks is not None:
        raise InputError("the estimators take no masks, since they could not predict with them")
    if not sources:
        raise InputError("there are no images to fit")
    if labels is not None:
        if len(labels) != len(sources):
            raise InputError(f"there are {len(sources):,} images, but {len(labels):,} labels")
        check_classification_targets(labels)
        if "" in (names := list(map(str, labels))):
            raise InputError("a label is empty")
    numbers = (
        [0] * len(sources) if groups is None else list(map(group_number, column_or_1d(groups)))
    )
    if len(numbers) != len(sources):
        raise InputError(f"there are {len(sources):,} images, but groups for {len(numbers):,}")
    return partial(as_table, sources, names, numbers, decoding=features.decoding)
