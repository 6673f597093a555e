"""The order of a training run's stages, which the direct run and the Prefect flow both follow."""

from collections.abc import Collection
from functools import partial
from typing import Any

from bowdist.model.model import Model
from bowdist.pipeline.job import TrainJob
from bowdist.pipeline.planning import Plan, last_census, plan_run
from bowdist.pipeline.shards.shard_set import ShardSet, teaching_count
from bowdist.pipeline.stages.classifier import fit_model
from bowdist.pipeline.stages.codebooks import learn_codebooks
from bowdist.pipeline.stages.encoders import fit_encoders
from bowdist.pipeline.stages.evaluation import predict_test
from bowdist.pipeline.stages.extraction import Described, extract
from bowdist.pipeline.stages.histograms import store_histograms
from bowdist.pipeline.stages.illustration import illustrate
from bowdist.pipeline.stages.learned import Learned
from bowdist.pipeline.stages.promotion import promote
from bowdist.pipeline.stages.results import write_report, write_results
from bowdist.pipeline.stages.run import Run
from bowdist.pipeline.stages.weighting import choose_weights
from bowdist.pipeline.stages.words import assign_words
from bowdist.pipeline.staging import DIRECT, Host, Stages, staged
from bowdist.storage.folder import Folder
from bowdist.store.run_folder import RunFolder


def train(job: TrainJob, host: Host = DIRECT) -> dict[str, Any]:
    """Bring the run folder up to date with the job, and return its metrics."""
    with staged(job, host) as stage:
        return train_in(stage, job)


def train_in(stage: Stages, job: TrainJob, more_cues: Collection[str] = ()) -> dict[str, Any]:
    """Train on a cluster that may serve other runs too, which will need `more_cues`."""
    stage.cluster.reporter.stages.clear()
    plan = stage("corpus", plan_run, job)
    compute = partial(_compute, stage, job, plan, more_cues)
    out, run = RunFolder(job.out), plan.run(job, stage.cluster)
    return stage.work_in(out, run, plan.needs, compute, prunes=job.prune)


def _compute(
    stage: Stages, job: TrainJob, plan: Plan, more_cues: Collection[str], run: Run
) -> dict[str, Any]:
    out = RunFolder(job.out)
    described = stage("descriptors", extract, run, plan.corpus, more_cues, last_census(job))
    if plan.made_sides:
        out.record_sides(plan.made_sides, job.seed, job.test_share)
    learned = learn_encoders(stage, run, described, plan.kept)
    histograms, folder, model = learn_model(stage, run, described, learned, out.models)
    answers = stage("evaluation", predict_test, run, described.test, histograms, folder)
    gallery = stage("report", illustrate, run, described, folder, model, answers)
    version = stage("promotion", promote, run, out, described.test, folder.name, model, answers)
    metrics = write_results(run, out, described, model, version, answers)
    write_report(out, metrics, described, answers, gallery, learned.convergence())
    return metrics


def learn_encoders(
    stage: Stages, run: Run, described: Described, kept: Model | None = None
) -> Learned:
    fits = _fits(run, described.training)
    codebooks = stage("codebooks", learn_codebooks, run, fits, kept)
    words = stage("words", assign_words, run, described, codebooks)
    weights = stage("weighting", choose_weights, run, described.training, words, kept)
    return Learned(codebooks[0], stage("encoders", fit_encoders, run, fits, words, weights))


def learn_model(
    stage: Stages, run: Run, described: Described, learned: Learned, models: Folder
) -> tuple[Folder, Folder, Model]:
    """Returns the folders of the images' vectors and of the new version, and the model."""
    histograms = stage("histograms", store_histograms, run, described.shards, learned.encoders[0])
    fitted = stage("classifier", fit_model, run, described.training, learned, histograms, models)
    return histograms, *fitted


def _fits(run: Run, training: ShardSet) -> list[ShardSet]:
    """The images that the final encoder learns from, and then those for each fold's.

    An encoder that uses labels makes the images it learned from look easy. Each fold that the
    classifier holds out then needs one of its own, which has not seen that fold. A large corpus
    has enough images without its one fold, and then one encoder is both.
    """
    count = teaching_count(len(training.classes))
    masks = training.held_out(run.seed) if run.recipe.encoder_uses_labels else []
    blind = [training.without(mask).sample(count, run.seed) for mask in masks]
    has_enough = blind and len(blind[0].images) == count
    return [blind[0] if has_enough else training.sample(count, run.seed), *blind]
