"""Applying a saved model to files: `predict`, `evaluate` and `label`, which keeps its scores."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

import numpy as np

from bowdist.classify.familiarity import UNKNOWN_SHARE
from bowdist.classify.metrics import measure
from bowdist.corpus.groups import joined_groups
from bowdist.corpus.images import Skipped
from bowdist.corpus.inspection import Mapper
from bowdist.corpus.lookup import is_in
from bowdist.corpus.masks import attach_masks
from bowdist.corpus.names import normal
from bowdist.corpus.source import read_unlabelled
from bowdist.corpus.table import ImageTable
from bowdist.errors import InputError, warn
from bowdist.model.files import find_current, read_version
from bowdist.model.model import Model
from bowdist.model.prediction_table import labelled_paths, table_bytes
from bowdist.model.predictions import Answer, Prediction, has_drifted
from bowdist.model.upkeep import using
from bowdist.pipeline.job import LabelJob
from bowdist.pipeline.listing import MOST_FILES_HERE, inspector
from bowdist.pipeline.resuming import cluster_for, count_images, plan_in, work_in
from bowdist.pipeline.shrinkage import count_by_folder, refuse_shrinkage
from bowdist.pipeline.sizes import worker_bytes
from bowdist.pipeline.stages.scores import score_images, stored_answers
from bowdist.printing import count_of
from bowdist.runtime.cluster import Cluster
from bowdist.runtime.mapping import Workspace, cut_by_bytes, map_step
from bowdist.runtime.needs import Needs, folders_of
from bowdist.runtime.progress import Reporter
from bowdist.runtime.step import Step
from bowdist.runtime.thread_cluster import ThreadCluster
from bowdist.simd.jit import THREADS
from bowdist.storage.folder import Folder
from bowdist.store.cache import Cache
from bowdist.store.shards import Store
from bowdist.store.work_folder import WorkFolder

LABELS = "labels.csv"

_MOST_IMAGES_FOR_THREADS = 2000  # Past this, Dask's start-up costs less than sharing the GIL.

type Saved = tuple[Folder, Model]  # a version's folder, and what it holds


def open_model(job: LabelJob) -> Saved:
    model = read_version(version := find_current(job.model))
    model.check_masks(job.masks)
    return version, model


def predict(job: LabelJob, saved: Saved, images: ImageTable) -> Iterator[Prediction | Skipped]:
    """Yield an answer for each file, in order."""
    for files, answers in _score(job, saved, images):
        yield from _rank(files, iter(answers), saved[1].classes, job.top)


def evaluate(
    job: LabelJob, saved: Saved, corpus: ImageTable
) -> tuple[dict[str, Any], list[Skipped]]:
    """Measure on the corpus's test images, or on all if it has none; and list those skipped.

    Images that the model was trained on are left out with their groups, unless that is all.
    """
    _, model = saved
    images, has_split = corpus.usable, bool(corpus.usable.test)
    if has_split:  # The other images of the test's groups are read only to know their bytes.
        groups = np.setdiff1d(images.test.column("group"), [0])
        images = images[images.has("split", "test") | is_in(images.column("group"), groups)]
    images = images.renamed("label", {normal(it): it for it in model.classes})
    images = ImageTable(images[images.reading_order()].columns, model.classes)
    if unknown := images.counts("label").keys() - set(model.classes):
        raise InputError(f"the model does not know the class {min(unknown)!r}")
    skipped, parts = list(corpus.skipped()), []
    for files, answers in _score(job, saved, images):
        skipped += files.skipped()
        predicted = np.array([it.scores.argmax() for it in answers], int)
        parts.append(
            files.usable.select("label", "split", "hash", "group").with_columns(
                {"predicted": predicted}
            )
        )
    if not (images := ImageTable.concat(parts, model.classes)):
        raise InputError(f"no image is readable ({skipped[0].error()})")
    groups = joined_groups(images)
    is_seen = is_in(groups, groups[is_in(images.column("hash"), model.training_hashes)])
    rows = images.has("split", "test") | (not has_split)
    images, groups, is_seen = images[rows], groups[rows], is_seen[rows]
    is_measured = is_seen if is_seen.all() else ~is_seen
    seen = {"left_out": int((~is_measured).sum()), "measured": int(is_seen[is_measured].sum())}
    measured = images[is_measured]
    metrics = measure(
        measured.labels, measured.column("predicted"), groups[is_measured], model.classes
    )
    counts = {"test": int(is_measured.sum()), "skipped": len(skipped)}
    return {**metrics, "images": counts, "training_images": seen}, skipped


def label_corpus(job: LabelJob, reporter: Reporter | None = None) -> dict[str, Any]:
    """Write labels.csv, and count the images: labelled, new, skipped, unknown, and by label."""
    out = WorkFolder(job.out, "labelling")
    table = (out.folder / LABELS).address

    def compute(space: Workspace, saved: Saved, images: ImageTable) -> dict[str, Any]:
        stage = space.cluster.reporter.run
        scored, store = stage("scores", score_images, space, images, *saved)
        refuse_shrinkage(scored, before())
        top = min(job.top, len(classes := saved[1].classes))
        rows = partial(_tabulate, store, classes, top)
        by_label, counts = stage(
            "table", _write_labels, space.cluster, out.folder, scored, rows, top
        )
        unknown = (
            _judge_drift(counts) if saved[1].familiarity else dict.fromkeys(_judge_drift(counts))
        )
        return {**count_images(scored), **unknown, "by_label": dict(by_label.most_common())}

    before = cache(lambda: count_by_folder(() if job.allow_shrink else labelled_paths(table)))
    list_images = partial(read_unlabelled, job.source, hints=job.hints)
    return apply_model(job, out, reporter, list_images, before, compute)


def apply_model[Result](
    job: LabelJob,
    out: WorkFolder,
    reporter: Reporter | None,
    list_images: Callable[[Mapper], ImageTable],
    before: Callable[[], Counter[str]],
    compute: Callable[[Workspace, Saved, ImageTable], Result],
) -> Result:
    """Run a job that keeps a model's results in a folder. `before` counts its last run's images."""

    def plan() -> tuple[Saved, ImageTable]:
        out.check_usable()
        saved, images = open_model(job), list_images(inspector(cluster, job.source, stored))
        refuse_shrinkage(images, before())
        return saved, attach_masks(images, job.masks)

    with cluster_for(job, reporter) as cluster:
        stored = Cache(out.cache_folder())
        saved, images = plan_in(out, cluster, plan)
        space = Workspace(cluster, stored, _needs(saved, images))
        with using(saved[0]):
            return work_in(out, space, lambda it: compute(it, saved, images), prunes=job.prune)


def _needs(saved: Saved, images: ImageTable) -> Needs:
    version, model = saved
    return Needs((version.address, *folders_of(images)), worker_bytes(model))


def _score(
    job: LabelJob, saved: Saved, images: ImageTable
) -> Iterator[tuple[ImageTable, list[Answer]]]:
    """Yield each partition with its hashes and faults, and its usable images' answers."""
    (version, model), images, frames = saved, attach_masks(images, job.masks), 0
    cluster: Cluster = ThreadCluster(job.workers or THREADS, Reporter(quiet=True))
    step = Step(model.answer, (), model.decoding)
    if job.scheduler or len(images) > _MOST_IMAGES_FOR_THREADS:
        cluster = cluster_for(job, None)
        step = Step(Model.answer, (), model.decoding, partial(read_version, version))
    with cluster, using(version), cluster.reporter.stage("predict"):
        cluster.require(_needs(saved, images))
        tasks = cut_by_bytes(cluster, images, np.arange(len(images)))
        for files, answers in map_step(cluster, step, images, tasks):
            frames += int(files.column("has_frames").sum())
            yield files, answers
    if frames:
        warn(f"only the first frame or page was read of {count_of(frames, 'file')}")


def _judge_drift(counts: Counter[str]) -> dict[str, Any]:
    """Judge the new images apart, too: in a large corpus the earlier ones would hide them."""
    drift = None
    for kind in "images", "new images":
        unknown, images = counts[f"unknown {kind}"], counts[kind]
        if drift is None and has_drifted(unknown, images):
            drift = (
                f"{unknown:,} of {images:,} {kind} ({unknown / images:.0%}) are unlike the "
                f"training images, where about {UNKNOWN_SHARE:.0%} are expected"
            )
    unknown = counts["unknown images"]
    return {"unknown": unknown, "unknown_share": unknown / max(1, counts["images"]), "drift": drift}


def _write_labels(
    cluster: Cluster,
    out: Folder,
    images: ImageTable,
    tabulate: Callable[[ImageTable], tuple[bytes, Counter[str], Counter[str]]],
    top: int,
) -> tuple[Counter[str], Counter[str]]:
    by_label, counts = Counter[str](), Counter[str]()
    with out.writing(LABELS) as file:
        file.write(table_bytes((), top))
        for rows, labels, own in cluster.map_light(tabulate, images.partitions(), MOST_FILES_HERE):
            file.write(rows)
            by_label += labels
            counts += own
    return by_label, counts


def _tabulate(
    store: Store, classes: tuple[str, ...], top: int, files: ImageTable
) -> tuple[bytes, Counter[str], Counter[str]]:
    """Return the table's rows, their counts by label, and the counts that tell of drift."""
    rows = list(_rank(files, stored_answers(files.usable, store), classes, top))
    predictions, counts = [it for it in rows if isinstance(it, Prediction)], Counter[str]()
    for it, is_new in zip(predictions, files.usable.column("is_new").tolist(), strict=True):
        for kind in ("images", "new images")[: 1 + is_new]:
            counts[kind] += 1
            counts[f"unknown {kind}"] += bool(it.unknown)
    return table_bytes(rows, top, header=False), Counter(it.label for it in predictions), counts


def _rank(
    files: ImageTable, answers: Iterator[Answer], classes: tuple[str, ...], top: int
) -> Iterator[Prediction | Skipped]:
    for it in files:
        if it.fault:
            yield Skipped(it.path, it.fault)
        else:
            yield Prediction.rank(it.path, next(answers), classes, top)
