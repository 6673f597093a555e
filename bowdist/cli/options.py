"""Arguments that several commands take."""

from typing import Annotated

from typer import Argument, Option

Source = Annotated[
    str,
    Argument(
        metavar="SOURCE",
        help="Class folders, split folders, a CSV manifest, or an Oxford Flowers folder.",
    ),
]
ModelPath = Annotated[str, Argument(metavar="MODEL", help="A run folder, or the model in it.")]
Split = Annotated[int | None, Option(metavar="N", help="Which of Flowers 17's three splits.")]
Workers = Annotated[
    int | None, Option(metavar="N", min=1, help="Local workers. [default: one a core]")
]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Use a running Dask scheduler.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
