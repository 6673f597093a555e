"""Applying a saved model to image files: in this process if they are few, otherwise on Dask."""

from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from typing import Any

from bowdist.classify.metrics import measure
from bowdist.corpus.images import Corpus, ImageFile, Listed, Skipped
from bowdist.corpus.masks import attach_masks
from bowdist.errors import InputError
from bowdist.model.answers import Answer, Prediction
from bowdist.model.files import find_current, read_version
from bowdist.model.upkeep import using
from bowdist.pipeline.shards.batches import cut_batches
from bowdist.pipeline.stages.prediction import label_batch, label_on
from bowdist.pipeline.stages.sizes import worker_bytes
from bowdist.pipeline.workers.dask_cluster import DaskCluster
from bowdist.pipeline.workers.needs import Needs, folders_of
from bowdist.pipeline.workers.progress import Reporter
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
        self.version = find_current(model)
        self.model = read_version(self.version)
        self._workers, self._scheduler, self._masks = workers, scheduler, masks
        self.model.check_masks(masks)

    def with_masks[File: (ImageFile, Listed)](self, files: Sequence[File]) -> Sequence[File]:
        return files if self._masks is None else attach_masks(files, self._masks)

    def needs(self, images: Sequence[ImageFile]) -> Needs:
        return Needs((self.version.address, *folders_of(images)), worker_bytes(self.model))

    def label(self, files: Sequence[Listed], top: int = 1) -> Iterator[Answer]:
        """An answer for each file, in order."""
        files = self.with_masks(files)
        images = [file for file in files if isinstance(file, ImageFile)]
        with closing(self._label(images, top)) as answers:
            for file in files:
                yield file if isinstance(file, Skipped) else next(answers)

    def _label(self, images: Sequence[ImageFile], top: int) -> Generator[Answer]:
        with DaskCluster(self._workers, self._scheduler, Reporter()) as cluster:
            if self._scheduler or len(images) > _MOST_IMAGES_FOR_THREADS:
                cluster.require(self.needs(images))
                with using(self.version), cluster.reporter.stage("predict"):
                    answers = label_on(cluster, self.version, images, top)
                yield from answers
                return
        with ThreadPoolExecutor(self._workers or THREADS) as pool:
            batches = cut_batches(images)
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
