"""Arguments that several commands take."""

from typing import Annotated, Literal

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
Masks = Annotated[str | None, Option(metavar="DIR", help="Masks of the images' foreground.")]
Words = Annotated[int | None, Option(metavar="N", help="Size of the feature codebooks.")]
Kernel = Annotated[
    Literal["intersection", "rbf", "chi2", "linear"] | None, Option(help="The SVM's kernel.")
]
Changes = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a key of the recipe.")
]
Seed = Annotated[int, Option(metavar="N", min=0, help="Seeds the split, samples and folds.")]
Cache = Annotated[
    str | None, Option(metavar="DIR", help="A cache that runs share. [default: inside --out]")
]
TestShare = Annotated[float, Option(metavar="X", help="Share to test on, if SOURCE has no split.")]
