"""`bowdist duplicates`"""

from posixpath import join
from typing import Annotated

from typer import Context, Option

from bowdist.cli import options
from bowdist.cli.launch import launch, prepare
from bowdist.cli.output import say, say_counts, say_skipped
from bowdist.pipeline.job import ClusterJob


def duplicates(
    context: Context,
    source: options.Images,
    out: Annotated[str, Option(metavar="DIR", help="New, empty, or this command's earlier one.")],
    columns: options.Columns = None,
    image_folder: options.ImageFolder = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    prefect: options.Prefect = None,
) -> None:
    """List the groups of copies and near copies in a corpus. It deletes nothing."""
    job = prepare(ClusterJob, context)
    from bowdist.pipeline.duplicates import GROUPS_SHOWN, SHEET, TABLE, find_duplicates

    flow = "bowdist_flows.indexing:duplicates_flow"
    counts = launch(job, prefect, direct=find_duplicates, flow=flow)
    say_counts(counts)
    if counts["skipped"]:
        say_skipped(out)
    say(f"groups       {counts['groups']:,}, of {counts['grouped']:,} images")
    say(f"table        {join(out, TABLE)}")
    if counts["groups"]:
        shown = f", of the {GROUPS_SHOWN} largest" * (counts["groups"] > GROUPS_SHOWN)
        say(f"sheet        {join(out, SHEET)}{shown}")
