"""`bowdist status`"""

from typing import Annotated

from typer import Argument

from bowdist.cli.output import say, say_summary


def status(run: Annotated[str, Argument(metavar="RUN", help="A run folder.")]) -> None:
    """Show how far a run has come, and its result."""
    from bowdist.store.run_folder import METRICS, RunFolder

    out = RunFolder(run)
    latest = out.read_status()
    say(f"state        {latest['state']}")
    if "error" in latest:
        say(f"error        {latest['error']}")
    for name, stage in latest["stages"].items():
        say(f"{name:<12} {'done' if stage['finished'] else 'unfinished'}: {stage['progress']}")
    if latest["state"] == "interrupted":
        say("The same train command resumes it.")
    if metrics := out.folder.read_json(METRICS):
        say()
        if latest["state"] != "finished":
            say("The last run that finished:")
        say_summary(metrics, run)
