"""Applying a saved model to files: `predict`, `evaluate` and `label`, which keeps its scores."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from bowdist.arrays import Floats
from bowdist.classify.metrics import measure
from bowdist.corpus.images import Skipped
from bowdist.corpus.masks import attach_masks
from bowdist.corpus.source import read_unlabelled
from bowdist.corpus.table import ImageTable
from bowdist.errors import InputError
from bowdist.model.files import find_current, read_version
from bowdist.model.prediction_table import labelled_paths, table_bytes
from bowdist.model.predictions import Prediction
from bowdist.model.upkeep import using
from bowdist.pipeline.job import LabelJob
from bowdist.pipeline.resuming import MOST_FILES_HERE, cluster_for, count_images, inspector, work_in
from bowdist.pipeline.shrinkage import Census, refuse_shrinkage
from bowdist.pipeline.sizes import worker_bytes
from bowdist.pipeline.stages.scores import SCORES, score_images, scores_of
from bowdist.runtime.cluster import Cluster
from bowdist.runtime.dask_cluster import DaskCluster
from bowdist.runtime.mapping import Workspace, cut_by_bytes, map_step
from bowdist.runtime.needs import Needs, folders_of
from bowdist.runtime.progress import Reporter
from bowdist.runtime.step import Step
from bowdist.runtime.thread_cluster import ThreadCluster
from bowdist.simd.jit import THREADS
from bowdist.store.cache import Cache
from bowdist.store.shards import Store
from bowdist.store.work_folder import WorkFolder

LABELS = "labels.csv"

_MOST_IMAGES_FOR_THREADS = 2000  # Past this, Dask's start-up costs less than sharing the GIL.


class SavedModel:
    """The version that MODEL names, and how a command is to apply it."""

    def __init__(
        self,
        path: str,
        masks: str | None = None,
        workers: int | None = None,
        scheduler: str | None = None,
    ) -> None:
        self.version = find_current(path)
        self.model = read_version(self.version)
        self.model.check_masks(masks)
        self._masks, self._workers, self._scheduler = masks, workers, scheduler

    def with_masks(self, images: ImageTable) -> ImageTable:
        return images if self._masks is None else attach_masks(images, self._masks)

    def needs(self, images: ImageTable) -> Needs:
        return Needs((self.version.address, *folders_of(images)), worker_bytes(self.model))

    def predict(self, images: ImageTable, top: int = 1) -> Iterator[Prediction | Skipped]:
        """Yield an answer for each file, in order."""
        for files, scores in self._score(images):
            yield from _rank(files, iter(scores), self.model.classes, top)

    def evaluate(self, corpus: ImageTable) -> tuple[dict[str, Any], list[Skipped]]:
        """Measure on the corpus's test images, or on all if it has none; and list those skipped.

        Images that the model was trained on are left out, unless there are no others.
        """
        images = ImageTable((corpus.usable.test or corpus.usable).columns, self.model.classes)
        if unknown := images.counts("label").keys() - set(self.model.classes):
            raise InputError(f"the model does not know the class {min(unknown)!r}")
        skipped, parts = list(corpus.skipped()), []
        for files, scores in self._score(images):
            skipped += files.skipped()
            parts.append(
                (files.usable.labels, [it.argmax() for it in scores], files.usable.column("hash"))
            )
        labels, predicted, hashes = map(np.concatenate, zip(*parts, strict=True))
        if not len(labels):
            raise InputError(f"no image is readable ({skipped[0].error()})")
        is_seen = np.isin(hashes, self.model.training_hashes)
        is_measured = is_seen if is_seen.all() else ~is_seen
        return {
            **measure(labels[is_measured], predicted[is_measured].astype(int), self.model.classes),
            "images": {"test": int(is_measured.sum()), "skipped": len(skipped)},
            "training_images": {
                "left_out": int((~is_measured).sum()),
                "measured": int(is_seen[is_measured].sum()),
            },
        }, skipped

    def _score(self, images: ImageTable) -> Iterator[tuple[ImageTable, list[Floats]]]:
        """Yield each partition with its hashes and faults, and its usable images' scores."""
        images, step = (
            self.with_masks(images),
            Step(scores_of, (), self.model.longest_side, partial(read_version, self.version)),
        )
        tasks, cluster = cut_by_bytes(images, np.arange(len(images))), self._cluster(len(images))
        if isinstance(cluster, ThreadCluster):
            step = Step(partial(scores_of, self.model), (), self.model.longest_side)
        with cluster, using(self.version), cluster.reporter.stage("predict"):
            cluster.require(self.needs(images))
            for rows, outcome in zip(tasks, map_step(cluster, step, images, tasks), strict=True):
                files = images[rows].with_columns({"hash": outcome.hashes})
                yield files.with_texts("fault", outcome.faults), outcome.results

    def _cluster(self, images: int) -> Cluster:
        cluster = DaskCluster(self._workers, self._scheduler, Reporter())
        if self._scheduler or images > _MOST_IMAGES_FOR_THREADS:
            return cluster
        return ThreadCluster(self._workers or THREADS, Reporter(quiet=True))


def label_corpus(job: LabelJob, reporter: Reporter | None = None) -> dict[str, Any]:
    """Write labels.csv, and return the numbers of images: labelled, new, skipped, and by label."""
    out = WorkFolder(job.out, "labelling")

    def plan() -> tuple[SavedModel, ImageTable]:
        out.check_usable()
        saved, images = (
            SavedModel(job.model, job.masks),
            read_unlabelled(job.source, inspector(cluster, job.source)),
        )
        refuse_shrinkage(_last_census(job), images)
        return saved, saved.with_masks(images)

    def compute(space: Workspace) -> dict[str, Any]:
        scored, store = cluster.reporter.run(
            "scores", score_images, space, images, saved.version, saved.model
        )
        refuse_shrinkage(_last_census(job), scored)
        by_label = cluster.reporter.run(
            "table", _write_labels, cluster, out, scored, store, saved.model.classes, job.top
        )
        return {**count_images(scored), "by_label": dict(by_label.most_common())}

    with cluster_for(job, reporter) as cluster:
        saved, images = cluster.reporter.run("corpus", plan)
        space = Workspace(cluster=cluster, cache=Cache(out.cache_folder()))
        with using(saved.version):
            return work_in(out, space, saved.needs(images), compute, prunes=job.prune)


def _last_census(job: LabelJob) -> Census | None:
    table = WorkFolder(job.out).folder / LABELS
    return None if job.allow_shrink else Census.of_paths(labelled_paths(table.address))


def _write_labels(
    cluster: Cluster,
    out: WorkFolder,
    images: ImageTable,
    store: Store,
    classes: tuple[str, ...],
    top: int,
) -> Counter[str]:
    counts, top = Counter[str](), min(top, len(classes))
    with out.folder.writing(LABELS) as file:
        file.write(table_bytes((), top))
        for rows, own in cluster.map_light(
            partial(_tabulate, store, classes, top), images.partitions(), MOST_FILES_HERE
        ):
            file.write(rows)
            counts += own
    return counts


def _tabulate(
    store: Store, classes: tuple[str, ...], top: int, files: ImageTable
) -> tuple[bytes, Counter[str]]:
    answers = list(_rank(files, iter(store.gather(files.usable, SCORES)), classes, top))
    counts = Counter(it.top[0][0] for it in answers if isinstance(it, Prediction))
    return table_bytes(answers, top, header=False), counts


def _rank(
    files: ImageTable, scores: Iterator[Floats], classes: tuple[str, ...], top: int
) -> Iterator[Prediction | Skipped]:
    for it in files:
        yield (
            Skipped(it.path, it.fault)
            if it.fault
            else Prediction.rank(it.path, next(scores), classes, top)
        )
