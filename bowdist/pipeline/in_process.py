"""Learning from listed images with no cluster, and leaving no run folder behind."""

from collections.abc import Callable
from functools import partial
from tempfile import TemporaryDirectory

from bowdist.corpus.images import Corpus
from bowdist.model.model import Describer, Model
from bowdist.pipeline.job import TrainJob
from bowdist.pipeline.planning import plan_run
from bowdist.pipeline.stages.extraction import Described, extract
from bowdist.pipeline.stages.run import Run
from bowdist.pipeline.staging import DIRECT, Stages
from bowdist.pipeline.training import learn_encoders, learn_model
from bowdist.pipeline.workers.progress import Reporter
from bowdist.pipeline.workers.thread_cluster import ThreadCluster
from bowdist.simd.jit import THREADS
from bowdist.storage.folder import Folder
from bowdist.store.run_folder import RunFolder

# Lists the images, and may first save some of them in the folder.
Lister = Callable[[Folder], Corpus]


def describer_of(job: TrainJob, lister: Lister) -> Describer:
    def learn(stage: Stages, run: Run, described: Described, _: Folder) -> Describer:
        return learn_encoders(stage, run, described).describer(run.extractor)

    return _in_scratch(learn, job, lister)


def model_of(job: TrainJob, lister: Lister) -> Model:
    def learn(stage: Stages, run: Run, described: Described, models: Folder) -> Model:
        return learn_model(stage, run, described, learn_encoders(stage, run, described), models)[-1]

    return _in_scratch(learn, job, lister)


def _in_scratch[Result](
    learn: Callable[[Stages, Run, Described, Folder], Result], job: TrainJob, lister: Lister
) -> Result:
    with TemporaryDirectory(prefix="bowdist-") as scratch:
        job = job.model_copy(update={"out": f"{scratch}/run", "test_share": 0})
        out, plan = RunFolder(job.out), plan_run(job, lister(Folder.at(job.cache or scratch)))

        def compute(stage: Stages, run: Run) -> Result:
            described = stage("descriptors", extract, run, plan.corpus)
            if described.skipped:  # The caller has no other way to hear of it.
                raise described.skipped[0].error()
            return learn(stage, run, described, out.models)

        with ThreadCluster(job.workers or THREADS, Reporter(quiet=True)) as cluster:
            stage = Stages(cluster, DIRECT)
            return stage.work_in(out, plan.run(job, cluster), plan.needs, partial(compute, stage))
