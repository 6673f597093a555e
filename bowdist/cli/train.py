"""`bowdist train`"""

from typer import Context

from bowdist.cli import options
from bowdist.cli.launch import launch, prepare
from bowdist.cli.output import say_summary
from bowdist.pipeline.job import DEFAULT_RECIPE, DEFAULT_TEST_SHARE, TrainJob


def train(
    context: Context,
    source: options.Source,
    out: options.RunOut,
    recipe: options.Recipe = DEFAULT_RECIPE,
    words: options.Words = None,
    kernel: options.Kernel = None,
    changes: options.Changes = None,
    split: options.Split = None,
    label_pattern: options.LabelPattern = None,
    columns: options.Columns = None,
    image_folder: options.ImageFolder = None,
    group_pattern: options.GroupPattern = None,
    ignore_groups: options.IgnoreGroups = False,
    seed: options.Seed = 0,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    cache: options.Cache = None,
    test_share: options.TestShare = DEFAULT_TEST_SHARE,
    folds: options.Folds = None,
    keep_codebook: options.KeepCodebook = False,
    store_descriptors: options.StoreDescriptors = None,
    allow_shrink: options.AllowShrink = False,
    prune: options.Prune = False,
    prefect: options.Prefect = None,
) -> None:
    """Train a model and test it. The same command resumes, and redoes only what has changed."""
    job = prepare(TrainJob, context)
    from bowdist.pipeline.resuming import noting_refusal
    from bowdist.pipeline.stages.corpus import plan_run
    from bowdist.pipeline.train import train as run_job
    from bowdist.store.work_folder import WorkFolder

    flow = "bowdist_flows.training:train_flow"
    check = noting_refusal(WorkFolder(out))(plan_run)
    metrics = launch(job, prefect, direct=run_job, flow=flow, check=check)
    say_summary(metrics, out)
