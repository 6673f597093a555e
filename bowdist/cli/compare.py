"""`bowdist compare`"""

from typing import Annotated

from typer import Context, Option

from bowdist.cli import options
from bowdist.cli.launch import prepare
from bowdist.cli.output import say
from bowdist.pipeline.job import DEFAULT_RECIPE, DEFAULT_TEST_SHARE, TrainJob


def compare(
    context: Context,
    source: options.Source,
    out: Annotated[str, Option(metavar="DIR", help="For the runs, the table and the plot.")],
    recipes: Annotated[
        list[str] | None, Option("--recipe", metavar="NAME|FILE.toml", help="May be repeated.")
    ] = None,
    sweeps: Annotated[
        list[str] | None, Option("--sweep", metavar="KEY=V1,V2,...", help="Try each value.")
    ] = None,
    seeds: Annotated[int, Option(metavar="N", min=1, help="Repeat with so many seeds.")] = 1,
    splits: Annotated[
        list[int] | None, Option("--split", metavar="N", help="Repeat on these Flowers 17 splits.")
    ] = None,
    label_pattern: options.LabelPattern = None,
    columns: options.Columns = None,
    image_folder: options.ImageFolder = None,
    group_pattern: options.GroupPattern = None,
    ignore_groups: options.IgnoreGroups = False,
    words: options.Words = None,
    kernel: options.Kernel = None,
    changes: options.Changes = None,
    seed: options.Seed = 0,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    cache: options.Cache = None,
    test_share: options.TestShare = DEFAULT_TEST_SHARE,
    folds: options.Folds = None,
    store_descriptors: options.StoreDescriptors = True,
    allow_shrink: options.AllowShrink = False,
) -> None:
    """Train several recipes, or one over a list of values, computing nothing twice."""
    common = prepare(TrainJob, context)
    from bowdist.compare import plot, table
    from bowdist.compare.trials import Sweep, list_variants, run_trials
    from bowdist.storage.folder import Folder

    swept = [Sweep.parse(text) for text in sweeps or ()]
    variants = list_variants(recipes or [DEFAULT_RECIPE], swept)
    results = run_trials(common, variants, sorted(set(splits)) if splits else [None], seeds)
    for line in table.as_lines(results):
        say(line)
    Folder.at(out).write("comparison.csv", table.as_csv(results))
    Folder.at(out).write("comparison.png", plot.as_png(results, swept))
    say(f"Saved as comparison.csv and comparison.png in {out}")
