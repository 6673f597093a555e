"""The training job: the order of its stages, for the direct run and the Prefect flow alike."""

from collections.abc import Callable
from functools import partial
from typing import Any

from bowdist.corpus.lookup import is_in
from bowdist.corpus.table import ImageTable
from bowdist.pipeline.disk import Cues
from bowdist.pipeline.growth import kept_encoder
from bowdist.pipeline.job import TrainJob
from bowdist.pipeline.resuming import cluster_for, plan_in, work_in
from bowdist.pipeline.run import Run
from bowdist.pipeline.samples import codebook_samples
from bowdist.pipeline.stages.audit import audit_images
from bowdist.pipeline.stages.classifier import Encoders, fit_model
from bowdist.pipeline.stages.codebooks import learn_codebooks
from bowdist.pipeline.stages.corpus import plan_run
from bowdist.pipeline.stages.cross_validation import cross_validate
from bowdist.pipeline.stages.descriptors import describe
from bowdist.pipeline.stages.encoders import fit_encoders
from bowdist.pipeline.stages.evaluation import predict_test
from bowdist.pipeline.stages.histograms import encode_files, store_vectors
from bowdist.pipeline.stages.near_copies import find_near_copies
from bowdist.pipeline.stages.promotion import promote
from bowdist.pipeline.stages.report import illustrate
from bowdist.pipeline.stages.results import measure_run, write_results
from bowdist.pipeline.stages.split import add_test_images, can_wait, refuse_losses, split_images
from bowdist.pipeline.stages.weighting import choose_weights
from bowdist.pipeline.stages.words import assign_words
from bowdist.report.page import Convergence, render_report
from bowdist.runtime.cluster import Cluster
from bowdist.runtime.progress import Reporter
from bowdist.store.work_folder import REPORT, WorkFolder


def train(job: TrainJob, reporter: Reporter | None = None) -> dict[str, Any]:
    """Bring the run folder up to date with the job, and return its metrics."""
    with cluster_for(job, reporter) as cluster:
        return train_on(cluster, job)


def train_on(cluster: Cluster, job: TrainJob, cues: Cues | None = None) -> dict[str, Any]:
    """Train on a cluster that may serve other runs too, for which all `cues` are to be stored."""
    cluster.reporter.stages.clear()
    out = WorkFolder(job.out)
    run, images = plan_in(out, cluster, partial(plan_run, job, cluster, cues=cues))
    return work_in(out, run, partial(_train, job, images), prunes=job.prune)


def _train(job: TrainJob, listed: ImageTable, run: Run) -> dict[str, Any]:
    stage, out = run.cluster.reporter.run, WorkFolder(job.out)
    late = listed[waits := can_wait(job, listed)]
    first = stage("descriptors", describe, run, listed[~waits])
    skipped = refuse_losses(job, first, late)
    near_copies = stage("copies", find_near_copies, run, first)
    images, ungrouped = stage("split", split_images, job, first, near_copies)
    folded = job.folds and stage("folds", cross_validate, run, images, job.folds, learn_encoders)
    images, encoders, convergence = learn_encoders(run, images, stage)
    images, vectors = stage("histograms", store_vectors, run, images, *encoders[0])
    training = images.training
    if late:
        late = stage("test images", encode_files, run, late, *encoders[0], vectors)
        skipped = refuse_losses(job, first, late)
        images, near_copies = stage("leaks", add_test_images, run, training, late, near_copies)
    del first  # The driver's memory peaks in the next stage.
    folder, model = stage("classifier", fit_model, run, training, encoders, vectors, out.models)
    test = stage("evaluation", predict_test, run, images.test, folder, model, vectors)
    audit = stage("audit", audit_images, run, images, near_copies, vectors)
    gallery = stage("report", illustrate, run, training, test, audit, folder, model)
    version = stage("promotion", promote, run, out.models, images, test, folder.name, model)
    metrics = measure_run(run, out.folder, images, test, model) | {
        "cross_validation": folded,
        "ungrouped_classes": ungrouped,
        "model": {"version": version.name, "objection": version.objection},
    }
    metrics = write_results(run, out.folder, metrics, test, skipped, vectors, audit)
    page = render_report(out.folder.name, metrics, test, skipped, audit, gallery, convergence)
    out.folder.write(REPORT, page)
    return metrics


def _within_stage(name: str, work: Callable[..., Any], *arguments: Any) -> Any:
    return work(*arguments)


def learn_encoders(
    run: Run, images: ImageTable, stage: Callable[..., Any] = _within_stage
) -> tuple[ImageTable, Encoders, Convergence]:
    """Return the table with the images' words, and the final encoder, then any for each fold."""
    images, kept = kept_encoder(run, images) or (images, None)
    images, codebooks, distortions = stage("codebooks", learn_codebooks, run, images)
    where, uses_labels = None, run.recipe.encoder_uses_labels
    if run.is_large:  # Other images' words would be read only once.
        sample = codebook_samples(images.training, uses_labels)[0].column("content")
        where = is_in(images.column("content"), sample) & uses_labels & (kept is None)
    images, words = stage("words", assign_words, run, images, codebooks, where)
    if kept:
        return images, [(it, kept) for it in words], Convergence({}, {})
    weights = stage("weighting", choose_weights, run, images.training, words)
    samples = codebook_samples(images.training, uses_labels)
    encoders, losses = stage("encoders", fit_encoders, run, samples, words, weights)
    return images, list(zip(words, encoders, strict=True)), Convergence(distortions, losses)
