"""Arguments that several commands take, and the jobs that they make."""

from typing import Annotated, Any, Literal

from typer import Argument, Context, Option

from bowdist.pipeline.job import ClusterJob

Source = Annotated[
    str,
    Argument(
        metavar="SOURCE",
        help="A folder or an archive of labelled images, or a list of images and labels.",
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
Images = Annotated[str, Argument(metavar="SOURCE", help="A folder, archive or list of images.")]
LabelPattern = Annotated[
    str | None,
    Option(metavar="REGEX", help="Take labels from the paths: the part in brackets."),
]
Columns = Annotated[
    list[str] | None,
    Option(
        "--column", metavar="ROLE=NAME", help="A list's column for path, label, split or group."
    ),
]
GroupPattern = Annotated[
    str | None,
    Option(metavar="REGEX", help="Keep in one split the paths that share the part in brackets."),
]
IgnoreGroups = Annotated[
    bool, Option("--ignore-groups", help="Ignore the groups of a column or a pattern.")
]
Folds = Annotated[
    int | None, Option(metavar="K", min=2, help="Also cross-validate on all the images.")
]
ImageFolder = Annotated[
    str | None, Option(metavar="DIR", help="Where a list's paths start. [default: its folder]")
]
RunOut = Annotated[str, Option(metavar="RUN", help="The run folder: new, empty, or a run.")]
Recipe = Annotated[str, Option(metavar="NAME|FILE.toml", help="The method: see `bowdist recipes`.")]
TopLabels = Annotated[int, Option(metavar="K", min=1, help="How many labels to give.")]
KeepCodebook = Annotated[
    bool, Option("--keep-codebook", help="Keep the current model's, and encode only new images.")
]
StoreDescriptors = Annotated[
    bool | None,
    Option(help="Store those of all the images, or of none. By default, those that save time."),
]
AllowShrink = Annotated[
    bool,
    Option("--allow-shrink", help="Accept a source that lost classes, or a fifth of its images."),
]
Prune = Annotated[bool, Option(help="Afterwards, remove what it did not use from its own cache.")]
Prefect = Annotated[
    bool | None, Option(help="Run as a Prefect flow. [default: if an API is configured]")
]


def job_of[AnyJob: ClusterJob](kind: type[AnyJob], context: Context, **given: Any) -> AnyJob:
    """From the command's arguments that have the names of its fields, and those `given`."""
    return kind.of(**{name: context.params.get(name) for name in kind.model_fields} | given)
