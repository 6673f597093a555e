"""The order of a training run's stages, which the direct run and the Prefect flow both follow."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any, ParamSpec, TypeVar

from bowdist.corpus.images import Corpus
from bowdist.errors import DamagedDataError
from bowdist.model.files import make_current
from bowdist.pipeline.classifier import fit_model
from bowdist.pipeline.cluster import Cluster
from bowdist.pipeline.codebooks import learn_codebooks
from bowdist.pipeline.encoders import fit_encoders
from bowdist.pipeline.evaluation import predict_test
from bowdist.pipeline.extraction import extract
from bowdist.pipeline.histograms import store_histograms
from bowdist.pipeline.job import Job
from bowdist.pipeline.planning import plan_run
from bowdist.pipeline.progress import Reporter
from bowdist.pipeline.results import write_results
from bowdist.pipeline.run import Run
from bowdist.pipeline.shards import ShardSet
from bowdist.pipeline.weighting import choose_weights
from bowdist.pipeline.words import assign_words
from bowdist.store.folder import Folder
from bowdist.store.run_folder import RunFolder

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

# Runs one stage, given its name and its work, and returns what the work does.
Runner = Callable[[str, Callable[[], Any]], Any]


def run_directly(name: str, work: Callable[[], Any]) -> Any:
    return work()


def train(job: Job, runner: Runner = run_directly) -> dict[str, Any]:
    """Bring the run folder up to date with the job, and return its metrics."""
    with Cluster(job.workers, job.scheduler, Reporter()) as cluster:
        return train_on(cluster, job, runner)


def train_on(
    cluster: Cluster, job: Job, runner: Runner = run_directly, more_cues: Collection[str] = ()
) -> dict[str, Any]:
    """Train on a cluster that may serve other runs too, which will need `more_cues`."""
    reporter, out = cluster.reporter, RunFolder(job.out)
    reporter.start_run()
    stage = _Stages(runner, reporter)
    plan = stage("corpus", plan_run, job)
    cache = Folder.at(job.cache) if job.cache else out.default_cache
    run = Run(plan.recipe, plan.extractor, job.seed, cache, cluster, reporter)
    with out.claim(), _recording_status(out, reporter):
        if plan.made_sides:
            out.record_sides(plan.made_sides, job.seed, job.test_share)
        try:
            return _compute(run, out, plan.corpus, more_cues, stage)
        except DamagedDataError as error:
            reporter.note(f"{error}; checking all stored data, and computing what is lost")
        return _compute(replace(run, verifies=True), out, plan.corpus, more_cues, stage)


def _compute(
    run: Run, out: RunFolder, corpus: Corpus, more_cues: Collection[str], stage: "_Stages"
) -> dict[str, Any]:
    described = stage("descriptors", extract, run, corpus, more_cues)
    training, fits = described.training, _fits(run, described.training)
    codebooks = stage("codebooks", learn_codebooks, run, fits)
    words = stage("words", assign_words, run, described, codebooks)
    weights = stage("weighting", choose_weights, run, training, words)
    encoders = stage("encoders", fit_encoders, run, fits, words, weights)
    histograms = stage("histograms", store_histograms, run, described.shards, encoders[0])
    version, model = stage(
        "classifier", fit_model, run, training, codebooks[0], encoders, histograms, out.models
    )
    answers = stage("evaluation", predict_test, run, described.test, histograms, version)
    seconds = {name: it.seconds for name, it in run.reporter.stages.items()}
    metrics = write_results(run, out, described, model, answers, seconds)
    make_current(out.models, version)
    return metrics


def _fits(run: Run, training: ShardSet) -> list[ShardSet]:
    """The images that the final encoder learns from, and then those for each fold's.

    An encoder that uses labels makes the images it learned from look easy. Each fold that the
    classifier holds out then needs one of its own, which has not seen that fold.
    """
    masks = training.held_out(run.seed) if run.recipe.encoder_uses_labels else []
    return [training, *map(training.without, masks)]


class _Stages:
    def __init__(self, runner: Runner, reporter: Reporter) -> None:
        self._runner = runner
        self._reporter = reporter

    def __call__(
        self,
        name: str,
        work: Callable[Arguments, Result],
        *arguments: Arguments.args,
        **keywords: Arguments.kwargs,
    ) -> Result:
        with self._reporter.stage(name):
            result: Result = self._runner(name, partial(work, *arguments, **keywords))
        return result


@contextmanager
def _recording_status(out: RunFolder, reporter: Reporter) -> Iterator[None]:
    def record(state: str, **details: str) -> None:
        stages = {
            name: {"finished": stage.finished, "progress": stage.describe()}
            for name, stage in reporter.stages.items()
        }
        out.write_status({"state": state, "stages": stages, **details})

    reporter.on_report = partial(record, "running")
    try:
        yield
    except Exception as error:
        with suppress(OSError):  # The storage may be what failed.
            record("failed", error=str(error))
        raise
    record("finished")
