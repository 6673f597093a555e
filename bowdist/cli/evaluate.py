"""`bowdist evaluate`"""

import json
from functools import partial

from typer import Context

from bowdist.cli import options
from bowdist.cli.options import AsJson, Masks, ModelPath, Scheduler, Source, Workers, job_of
from bowdist.cli.output import say, say_accuracy
from bowdist.pipeline.job import LabelJob


def evaluate(
    context: Context,
    model: ModelPath,
    source: Source,
    as_json: AsJson = False,
    split: options.Split = None,
    label_pattern: options.LabelPattern = None,
    columns: options.Columns = None,
    image_folder: options.ImageFolder = None,
    group_pattern: options.GroupPattern = None,
    ignore_groups: options.IgnoreGroups = False,
    masks: Masks = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Measure a model on the test images of SOURCE, or on all of them if it has no split."""
    from bowdist.corpus.source import read_corpus
    from bowdist.pipeline import label

    job = job_of(LabelJob, context, out="")
    saved = label.open_model(job)
    corpus = read_corpus(source, hints=job.hints, tell=partial(say, err=True))
    metrics, skipped = label.evaluate(job, saved, corpus)
    for file in skipped:
        say(f"skipped {file.path}: {file.reason}", err=True)
    if left_out := metrics["training_images"]["left_out"]:
        say(
            f"left out {left_out:,} images that the model was trained on, or on their group",
            err=True,
        )
    if metrics["training_images"]["measured"]:
        say(
            "the model was trained on all these images, or their groups: new ones will score lower",
            err=True,
        )
    if as_json:
        print(json.dumps(metrics))
    else:
        say_accuracy(metrics)
