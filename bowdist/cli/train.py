"""`bowdist train`"""

from typing import Annotated

from typer import Option

from bowdist.cli import options
from bowdist.cli.output import say_summary
from bowdist.pipeline.job import DEFAULT_RECIPE, DEFAULT_TEST_SHARE, Job


def train(
    source: options.Source,
    out: Annotated[str, Option(metavar="RUN", help="The run folder: new, empty, or a run.")],
    recipe: Annotated[
        str, Option(metavar="NAME|FILE.toml", help="The method: see `bowdist recipes`.")
    ] = DEFAULT_RECIPE,
    words: options.Words = None,
    kernel: options.Kernel = None,
    changes: options.Changes = None,
    split: options.Split = None,
    seed: options.Seed = 0,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    cache: options.Cache = None,
    test_share: options.TestShare = DEFAULT_TEST_SHARE,
    prefect: Annotated[
        bool | None, Option(help="Run as a Prefect flow. [default: if an API is configured]")
    ] = None,
) -> None:
    """Train a model and test it. The same command resumes, and redoes only what has changed."""
    from bowdist.cli.launch import launch

    job = Job(
        source=source,
        out=out,
        recipe=recipe,
        words=words,
        kernel=kernel,
        changes=tuple(changes or ()),
        split=split,
        seed=seed,
        test_share=test_share,
        cache=cache,
        workers=workers,
        scheduler=scheduler,
    )
    say_summary(launch(job, prefect), out)
