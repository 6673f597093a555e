"""The command line. Commands import what they need when they run, so that help is instant."""

import gc
import io
import logging
import sys
import warnings

import typer

from bowdist.cli import (
    compare,
    download,
    duplicates,
    encode,
    evaluate,
    explain,
    inspect,
    label,
    predict,
    recipes,
    schedule,
    search,
    status,
    train,
    upkeep,
)
from bowdist.cli.output import say
from bowdist.errors import BowdistError, InputError
from bowdist.printing import plain

_OBJECTS_BETWEEN_COLLECTIONS = 100_000  # With Python's default, imports take longer.

app = typer.Typer(
    help="Learn to classify and search images with bags of visual words, on CPUs.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    inspect.inspect,
    train.train,
    predict.predict,
    explain.explain,
    evaluate.evaluate,
    compare.compare,
    label.label,
    encode.encode,
    search.index,
    search.search,
    duplicates.duplicates,
    recipes.recipes,
    download.download,
    schedule.schedule,
    status.status,
    upkeep.rollback,
    upkeep.promote,
    upkeep.prune,
):
    app.command()(command)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")  # as file names are
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    warnings.formatwarning = lambda message, *_, **__: f"warning: {plain(str(message))}\n"
    logging.getLogger("asyncio").addFilter(_is_no_abandoned_wait)
    try:
        app()
    except MemoryError:
        say("error: out of memory; the same command resumes where there is more", err=True)
        sys.exit(1)
    except (BowdistError, OSError) as error:
        say(f"error: {error}", err=True)
        sys.exit(2 if isinstance(error, InputError) else 1)
    finally:
        gc.freeze()  # Python would search all its objects for garbage on the way out.


def _is_no_abandoned_wait(record: logging.LogRecord) -> bool:
    """Dask ends the waits that Ctrl-C leaves behind with an error, which asyncio would print."""
    return not (record.exc_info and type(record.exc_info[1]).__name__ == "AllExit")
