"""Applying a saved model to image files: in this process if they are few, otherwise on Dask."""

from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from bowdist.classify.metrics import measure
from bowdist.codebook.vocabulary import Bag
from bowdist.corpus.addresses import reason_for
from bowdist.corpus.images import Corpus, ImageFile, Listed, Skipped
from bowdist.corpus.masks import attach_masks
from bowdist.errors import InputError, UnreadableImageError
from bowdist.model.answers import Answer, Prediction
from bowdist.model.files import find_current, read_version
from bowdist.model.model import Model
from bowdist.pipeline.batches import cut_batches, read_image
from bowdist.pipeline.cluster import Cluster
from bowdist.pipeline.progress import Reporter
from bowdist.simd.jit import THREADS

_MOST_IMAGES_FOR_THREADS = 2000  # Past this, Dask's start-up costs less than sharing the GIL.


class Labeller:
    def __init__(
        self,
        model: str,
        workers: int | None = None,
        scheduler: str | None = None,
        masks: str | None = None,
    ) -> None:
        self._version = find_current(model)
        self.model = read_version(self._version)
        self._workers, self._scheduler, self._masks = workers, scheduler, masks
        if masks is not None and not self.model.recipe.features.finds_foreground:
            raise InputError(
                "--masks is of no use to a model trained without masks or segmentation"
            )

    def label(self, files: Sequence[Listed], top: int = 1) -> Iterator[Answer]:
        """An answer for each file, in order."""
        if self._masks is not None:
            files = attach_masks(files, self._masks)
        images = [file for file in files if isinstance(file, ImageFile)]
        with closing(self._label(images, top)) as answers:
            for file in files:
                yield file if isinstance(file, Skipped) else next(answers)

    def _label(self, images: Sequence[ImageFile], top: int) -> Generator[Answer, None, None]:
        batches, reporter = list(cut_batches(images)), Reporter()
        with Cluster(self._workers, self._scheduler, reporter) as cluster:
            if self._scheduler or len(images) > _MOST_IMAGES_FOR_THREADS:
                with reporter.stage("predict"):
                    loaded = cluster.submit(read_version, self._version)
                    answers = cluster.map(label_batch, batches, loaded, top)
                yield from chain.from_iterable(answers)
                return
        with ThreadPoolExecutor(self._workers or THREADS) as pool:
            for batch in pool.map(partial(label_batch, model=self.model, top=top), batches):
                yield from batch

    def evaluate(self, corpus: Corpus) -> tuple[dict[str, Any], list[Skipped]]:
        """Measure on the corpus's test images, or on all if it has none.

        Images that the model was trained on are left out, unless there are no others.
        """
        images = [image for image in corpus.images if image.side == "test"] or corpus.images
        if unknown := {str(image.label) for image in images} - set(self.model.classes):
            raise InputError(f"the model does not know the class {min(unknown)!r}")
        answers = list(self.label(images))
        readable = [it for it in answers if isinstance(it, Prediction)]
        predictions = [it for it in readable if not it.was_trained_on] or readable
        skipped = [*corpus.skipped, *(it for it in answers if isinstance(it, Skipped))]
        if not predictions:
            raise InputError(f"no image is readable ({skipped[0].path}: {skipped[0].reason})")
        label_of = {image.path: image.label for image in images}
        labels = [label_of[it.path] for it in predictions]
        predicted = [it.top[0][0] for it in predictions]
        return {
            **measure(labels, predicted, self.model.classes),
            "images": {"test": len(predictions), "skipped": len(skipped)},
            "training_images": {
                "left_out": len(readable) - len(predictions),
                "measured": sum(it.was_trained_on for it in predictions),
            },
        }, skipped


def label_batch(images: Sequence[ImageFile], model: Model, top: int) -> list[Answer]:
    answers: dict[ImageFile, Answer] = {}
    bags: dict[ImageFile, Bag] = {}
    trained_on = {}
    for image in images:
        try:
            pixels, mask, mark = read_image(image, model.recipe.features.longest_side)
        except UnreadableImageError as error:
            answers[image] = Skipped(image.path, str(error))
        except OSError as error:
            answers[image] = Skipped(image.path, reason_for(error))
        else:
            bags[image] = model.bag(pixels, mask)
            trained_on[image] = np.uint64(mark) in model.training_marks
    if bags:
        scores = model.score(model.encoder.encode(list(bags.values())))
        for image, row in zip(bags, scores, strict=True):
            ranked = Prediction.rank(image.path, row, model.classes, top)
            answers[image] = replace(ranked, was_trained_on=trained_on[image])
    return [answers[image] for image in images]
