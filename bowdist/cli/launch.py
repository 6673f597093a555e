"""Running a job directly, or as a Prefect flow."""

import os
import re
from pathlib import Path
from typing import Any

from bowdist.errors import BowdistError
from bowdist.pipeline.job import Job
from bowdist.pipeline.planning import plan_run
from bowdist.pipeline.training import train

_NO_TELEMETRY = {"PREFECT_SERVER_ANALYTICS_ENABLED": "false", "DO_NOT_TRACK": "1"}


def launch(job: Job, use_prefect: bool | None) -> dict[str, Any]:
    """With no preference, Prefect is used if its API is configured."""
    os.environ.update(_NO_TELEMETRY)
    # The command reports progress and errors itself, and the API still gets Prefect's logs.
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    if use_prefect is False:
        return train(job)
    if url := _configured_api():
        _check_reachable(url)
        return _run_flow(job)
    if not use_prefect:
        return train(job)

    from bowdist_flows.embedded import embedded_server

    plan_run(job)  # Bad input need not wait for a server.
    with embedded_server():
        return _run_flow(job)


def _run_flow(job: Job) -> dict[str, Any]:
    from bowdist_flows.training import train_flow

    metrics: dict[str, Any] = train_flow(job)
    return metrics


def _configured_api() -> str | None:
    # Prefect takes seconds to import, so it is asked only if it has somewhere to find an address.
    home = Path(os.environ.get("PREFECT_HOME", "~/.prefect"))
    profiles = Path(os.environ.get("PREFECT_PROFILES_PATH", home / "profiles.toml")).expanduser()
    files = profiles, Path(".env"), Path("prefect.toml"), Path("pyproject.toml")
    texts = (path.read_bytes() for path in files if path.is_file())
    hint = re.compile(rb"prefect_api_url|\bapi\b", re.IGNORECASE)
    if "PREFECT_API_URL" not in os.environ and not any(map(hint.search, texts)):
        return None

    from prefect.settings import get_current_settings

    return get_current_settings().api.url


def _check_reachable(url: str) -> None:
    from prefect import get_client

    if error := get_client(sync_client=True).api_healthcheck():
        shown = re.sub(r"//[^/]*@", "//", url)  # It may hold a password.
        raise BowdistError(
            f"cannot reach the Prefect API at {shown} ({type(error).__name__}); "
            "--no-prefect runs without it"
        )
