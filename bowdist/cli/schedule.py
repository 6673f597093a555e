"""`bowdist schedule`"""

from typing import Annotated

from typer import Context, Option

from bowdist.cli import options
from bowdist.cli.output import say
from bowdist.pipeline.job import DEFAULT_RECIPE, DEFAULT_TEST_SHARE, TrainJob


def schedule(
    context: Context,
    source: options.Source,
    out: options.RunOut,
    cron: Annotated[str, Option(metavar="WHEN", help='For example "0 2 * * *".')],
    timezone: Annotated[str, Option(metavar="ZONE", help="That of --cron.")] = "UTC",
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
    prune: options.Prune = True,
) -> None:
    """Train on a schedule, for as long as this command runs."""
    from bowdist.cli.launch import configured_api, prefect_api
    from bowdist.pipeline.stages.corpus import plan_run

    job = options.job_of(TrainJob, context)
    plan_run(job)  # A fault shows now, and not in the night.
    api = configured_api()
    from bowdist_flows.scheduling import parse_schedule, serve_training

    when = parse_schedule(cron, timezone)
    with prefect_api(keeps_schedules=True):
        server = "the configured Prefect server" if api else "an embedded Prefect server"
        say(f"Training at {cron} ({timezone}), through {server}. Ctrl-C stops it.", err=True)
        serve_training(job, when)
