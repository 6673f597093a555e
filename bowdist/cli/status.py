"""`bowdist status`"""

from typing import Annotated

from typer import Argument

from bowdist.cli.output import say, say_summary, say_version
from bowdist.errors import InputError


def status(run: Annotated[str, Argument(metavar="RUN", help="A run folder.")]) -> None:
    """Show how far a run has come, its result, and its model's versions."""
    from bowdist.model.history import DamagedHistoryError, History
    from bowdist.store.work_folder import METRICS, WorkFolder

    if (out := WorkFolder.find(run)) is None:
        raise InputError(f"{run} is no bowdist run")
    latest = out.read_status()
    say(f"state        {latest['state']}")
    if "time" in latest:
        say(f"as of        {latest['time']}")
    if "error" in latest:
        say(f"error        {latest['error']}")
    for name, stage in latest["stages"].items():
        say(f"{name:<12} {'done' if stage['finished'] else 'unfinished'}: {stage['progress']}")
    if latest["state"] == "interrupted":
        say("The same command resumes it.")
    if out.kind != "run":
        return
    try:
        history = History.read(out.models)
    except DamagedHistoryError:
        for version in History.of_stored(out.models).versions:
            say_version(version, is_current=False)
        raise
    if metrics := out.folder.read_json(METRICS):
        say()
        if latest["state"] != "finished":
            say("The last run that finished:")
        # It may have been promoted or rolled back since.
        metrics["model"]["objection"] = history.objection_to(metrics["model"]["version"])
        say_summary(metrics, run)
        say()
    for version in history.versions:
        say_version(version, is_current=version.name == history.current)
