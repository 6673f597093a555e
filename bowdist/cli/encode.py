"""`bowdist encode`"""

from typing import Annotated

from typer import Context, Option

from bowdist.cli import options
from bowdist.cli.launch import prepare
from bowdist.cli.output import say, say_counts, say_skipped
from bowdist.pipeline.job import LabelJob


def encode(
    context: Context,
    model: options.ModelPath,
    source: options.Images,
    out: Annotated[
        str, Option(metavar="DIR", help="For vectors.parquet: new, empty, or an earlier one.")
    ],
    masks: options.Masks = None,
    label_pattern: options.LabelPattern = None,
    columns: options.Columns = None,
    image_folder: options.ImageFolder = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    allow_shrink: options.AllowShrink = False,
    prune: options.Prune = False,
) -> None:
    """Write a model's vector of each image, with its path and label, for use in other tools."""
    job = prepare(LabelJob, context)
    from bowdist.pipeline.encode import VECTORS, encode_corpus

    say_counts(counts := encode_corpus(job))
    if counts["skipped"]:
        say_skipped(out)
    say(f"vectors      {out.rstrip('/')}/{VECTORS}")
