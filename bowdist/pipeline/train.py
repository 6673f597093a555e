"""The training job: the order of its stages, for the direct run and the Prefect flow alike."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from bowdist.corpus.table import ImageTable
from bowdist.encoding.encoder import Encoder
from bowdist.model.model import Model
from bowdist.pipeline.job import TrainJob
from bowdist.pipeline.resuming import cluster_for, inspector, work_in
from bowdist.pipeline.run import Run, Words
from bowdist.pipeline.samples import codebook_samples
from bowdist.pipeline.stages.classifier import fit_model
from bowdist.pipeline.stages.codebooks import learn_codebooks
from bowdist.pipeline.stages.corpus import Plan, last_census, plan_run
from bowdist.pipeline.stages.descriptors import describe, open_descriptors
from bowdist.pipeline.stages.encoders import fit_encoders
from bowdist.pipeline.stages.evaluation import predict_test
from bowdist.pipeline.stages.histograms import store_vectors
from bowdist.pipeline.stages.promotion import promote
from bowdist.pipeline.stages.report import illustrate
from bowdist.pipeline.stages.results import write_results
from bowdist.pipeline.stages.split import split_images
from bowdist.pipeline.stages.weighting import choose_weights
from bowdist.pipeline.stages.words import assign_words
from bowdist.report.page import Convergence, render_report
from bowdist.runtime.cluster import Cluster
from bowdist.runtime.progress import Reporter
from bowdist.store.cache import Cache
from bowdist.store.work_folder import REPORT, WorkFolder

type Cues = Mapping[str, tuple[str, ...]]  # by feature set


def train(job: TrainJob, reporter: Reporter | None = None) -> dict[str, Any]:
    """Bring the run folder up to date with the job, and return its metrics."""
    with cluster_for(job, reporter) as cluster:
        return train_on(cluster, job)


def train_on(cluster: Cluster, job: TrainJob, cues: Cues | None = None) -> dict[str, Any]:
    """Train on a cluster that may serve other runs too, for which all `cues` are to be stored."""
    cluster.reporter.stages.clear()
    plan = cluster.reporter.run("corpus", plan_run, job, inspector(cluster, job.source))
    return run_plan(cluster, job, plan, partial(_train, job, plan), cues)


def run_plan[Result](
    cluster: Cluster,
    job: TrainJob,
    plan: Plan,
    compute: Callable[[Run], Result],
    cues: Cues | None = None,
) -> Result:
    out = WorkFolder(job.out)
    cache = Cache(out.cache_folder(job.cache))
    descriptors = open_descriptors(
        cache, plan.extractor, (cues or plan.recipe.cues) if job.store_descriptors else {}
    )
    run = Run(
        cluster=cluster, cache=cache, recipe=plan.recipe, descriptors=descriptors, seed=job.seed
    )
    return work_in(out, run, plan.needs, compute, prunes=job.prune)


def _train(job: TrainJob, plan: Plan, run: Run) -> dict[str, Any]:
    stage, out = run.cluster.reporter.run, WorkFolder(job.out)
    listed = stage("descriptors", describe, run, plan.images)
    images = stage("split", split_images, job, listed, last_census(job))
    images, encoders, convergence = learn_encoders(run, images, plan.kept)
    images, vectors = stage("histograms", store_vectors, run, images, *encoders[0])
    folder, model = stage(
        "classifier", fit_model, run, images.training, encoders, vectors, out.models
    )
    test = stage("evaluation", predict_test, run, images.test, folder, model, vectors)
    gallery = stage("report", illustrate, run, images.training, test, folder, model)
    version = stage("promotion", promote, run, out.models, test, folder.name, model)
    metrics = write_results(run, out.folder, images, test, listed.unusable, vectors, model, version)
    page = render_report(out.folder.name, metrics, test, listed.unusable, gallery, convergence)
    out.folder.write(REPORT, page)
    return metrics


def learn_encoders(
    run: Run, images: ImageTable, kept: Model | None = None
) -> tuple[ImageTable, Sequence[tuple[Words, Encoder]], Convergence]:
    """Return the table with the images' words, and the final encoder, then any for each fold."""
    stage = run.cluster.reporter.run
    codebooks, distortions = stage("codebooks", learn_codebooks, run, images.training, kept)
    images, words = stage("words", assign_words, run, images, codebooks)
    weights = stage("weighting", choose_weights, run, images.training, words, kept)
    samples = codebook_samples(images.training, run.recipe.encoder_uses_labels)
    encoders, losses = stage("encoders", fit_encoders, run, samples, words, weights)
    return images, list(zip(words, encoders, strict=True)), Convergence(distortions, losses)
