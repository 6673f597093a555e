"""`bowdist inspect`"""

from typer import Context

from bowdist.cli import options
from bowdist.cli.output import say
from bowdist.pipeline.job import DEFAULT_TEST_SHARE, TrainJob


def inspect(
    context: Context,
    source: options.Source,
    split: options.Split = None,
    label_pattern: options.LabelPattern = None,
    columns: options.Columns = None,
    image_folder: options.ImageFolder = None,
    group_pattern: options.GroupPattern = None,
    ignore_groups: options.IgnoreGroups = False,
    test_share: options.TestShare = DEFAULT_TEST_SHARE,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Say how SOURCE would be read: its layout, its classes and what is left out."""
    from bowdist.corpus.split import check_trainable
    from bowdist.pipeline.resuming import cluster_for
    from bowdist.pipeline.stages.corpus import list_corpus

    job = options.job_of(TrainJob, context, out="")
    with cluster_for(job, None) as cluster:
        check_trainable(list_corpus(job, cluster, say))
