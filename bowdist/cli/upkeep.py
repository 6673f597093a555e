"""`bowdist rollback`, `bowdist promote` and `bowdist prune`"""

from typing import Annotated

from typer import Argument, Option

from bowdist.cli.options import ModelPath
from bowdist.cli.output import say, say_version


def rollback(model: ModelPath) -> None:
    """Go back to the version that was in use before the current one."""
    from bowdist.model.upkeep import switch_version

    say_version(switch_version(model, None), is_current=True)


def promote(
    model: ModelPath,
    version: Annotated[str, Argument(metavar="VERSION", help="As `bowdist status` lists it.")],
) -> None:
    """Put any version in use: an earlier one, or one that was held back."""
    from bowdist.model.upkeep import switch_version

    say_version(switch_version(model, version), is_current=True)


def prune(
    path: Annotated[str, Argument(metavar="RUN", help="A run, an index, or a shared cache.")],
    keep_models: Annotated[
        int | None,
        Option(metavar="N", min=1, help="Keep the N latest, the current and the one before."),
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only say how much would go.")] = False,
) -> None:
    """Remove the stored data that no finished run uses."""
    from bowdist.pipeline.pruning import prune_folder

    size = prune_folder(path, keep_models, dry_run=dry_run)
    say(f"{'would remove' if dry_run else 'removed'} {size / 1e6:,.1f} MB")
