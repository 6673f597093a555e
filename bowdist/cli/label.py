"""`bowdist label`"""

from typing import Annotated

from typer import Context, Option

from bowdist.cli import options
from bowdist.cli.launch import launch, prepare
from bowdist.cli.output import say, say_counts
from bowdist.pipeline.job import LabelJob


def label(
    context: Context,
    model: options.ModelPath,
    source: options.Images,
    out: Annotated[
        str, Option(metavar="DIR", help="For labels.csv: new, empty, or an earlier one.")
    ],
    top: options.TopLabels = 1,
    masks: options.Masks = None,
    columns: options.Columns = None,
    image_folder: options.ImageFolder = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    allow_shrink: options.AllowShrink = False,
    prune: options.Prune = False,
    prefect: options.Prefect = None,
) -> None:
    """Label a large corpus. The same command resumes, and reads only new and changed images."""
    job = prepare(LabelJob, context)
    from bowdist.pipeline.label import LABELS, label_corpus

    flow = "bowdist_flows.labelling:label_flow"
    say_counts(counts := launch(job, prefect, direct=label_corpus, flow=flow))
    if counts["unknown"] is not None:
        say(f"unknown      {counts['unknown']:,} ({counts['unknown_share']:.1%})")
    if counts["drift"]:
        say(f"drift        {counts['drift']}")
    say(f"labels       {out.rstrip('/')}/{LABELS}")
