"""`bowdist train`"""

from typing import Annotated, Literal

from typer import Option

from bowdist.cli.options import Scheduler, Source, Split, Workers
from bowdist.cli.output import say_summary
from bowdist.pipeline.job import DEFAULT_RECIPE, DEFAULT_TEST_SHARE, Job


def train(
    source: Source,
    out: Annotated[str, Option(metavar="RUN", help="The run folder: new, empty, or a run.")],
    recipe: Annotated[
        str, Option(metavar="NAME|FILE.toml", help="The method: bow, pyramid, cl-ditc, or a file.")
    ] = DEFAULT_RECIPE,
    words: Annotated[int | None, Option(metavar="N", help="Size of the feature codebook.")] = None,
    kernel: Annotated[
        Literal["intersection", "rbf", "chi2", "linear"] | None, Option(help="The SVM's kernel.")
    ] = None,
    changes: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a key of the recipe.")
    ] = None,
    split: Split = None,
    seed: Annotated[int, Option(metavar="N", min=0, help="Seeds all that is random.")] = 0,
    workers: Workers = None,
    scheduler: Scheduler = None,
    cache: Annotated[
        str | None, Option(metavar="DIR", help="A cache that runs share. [default: RUN/cache]")
    ] = None,
    test_share: Annotated[
        float, Option(metavar="X", help="Share to test on, if SOURCE has no split.")
    ] = DEFAULT_TEST_SHARE,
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
