"""Running a job directly, or as a Prefect flow."""

import os
import pkgutil
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from typer import Context

from bowdist.cli.options import job_of
from bowdist.errors import BowdistError, InputError, warn
from bowdist.pipeline.job import ClusterJob
from bowdist.runtime.processes import start_importing

_NO_TELEMETRY = {"PREFECT_SERVER_ANALYTICS_ENABLED": "false", "DO_NOT_TRACK": "1"}


def prepare[AnyJob: ClusterJob](kind: type[AnyJob], context: Context) -> AnyJob:
    """The command's job. If it surely has work for local workers, they get a head start."""
    job = job_of(kind, context)
    if job.scheduler is None and not any(Path(job.out).glob("*")):
        start_importing()
    return job


def launch[AnyJob: ClusterJob, Result](
    job: AnyJob,
    use_prefect: bool | None,
    *,
    direct: Callable[[AnyJob], Result],
    flow: str,
    check: Callable[[AnyJob], object] = lambda job: None,
) -> Result:
    """`flow` names the flow that wraps `direct`. With no preference, it runs if an API is set."""
    # The command reports progress and errors itself, and the API still gets Prefect's logs.
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    if use_prefect is False or not (configured_api() or use_prefect):
        return direct(job)
    if not configured_api():
        check(job)  # Bad input need not wait for a server.
    import httpx

    with prefect_api():
        try:
            result: Result = pkgutil.resolve_name(flow)(job)
        except httpx.HTTPError as error:  # Only Prefect's client raises these.
            warn(f"lost the Prefect API ({type(error).__name__}); finishing without it")
            result = direct(job)  # It finds whatever the flow had done.
    return result


@contextmanager
def prefect_api(*, keeps_schedules: bool = False) -> Iterator[None]:
    """The configured one, or else an embedded server."""
    if url := configured_api():
        _check_reachable(url)
        yield
        return
    from bowdist_flows.embedded import embedded_server

    with embedded_server(keeps_schedules=keeps_schedules):
        yield


def configured_api() -> str | None:
    os.environ.update(_NO_TELEMETRY)
    # Prefect takes seconds to import, so it is asked only if it has somewhere to find an address.
    home = Path(os.environ.get("PREFECT_HOME", "~/.prefect"))
    profiles = Path(os.environ.get("PREFECT_PROFILES_PATH", home / "profiles.toml")).expanduser()
    files = profiles, Path(".env"), Path("prefect.toml"), Path("pyproject.toml")
    texts = (path.read_bytes() for path in files if path.is_file())
    hint = re.compile(rb"prefect_api_url|\bapi\b.*\burl\b", re.IGNORECASE | re.DOTALL)
    if "PREFECT_API_URL" not in os.environ and not any(map(hint.search, texts)):
        return None

    from prefect.settings import get_current_settings

    return get_current_settings().api.url


def _check_reachable(url: str) -> None:
    import httpx
    from prefect import get_client

    shown = re.sub(r"//[^/]*@", "//", url)  # It may hold a password.
    try:
        get_client(sync_client=True).api_version()  # Its health check needs no password.
    except Exception as error:
        if isinstance(error, httpx.HTTPStatusError) and error.response.status_code in (401, 403):
            raise InputError(
                f"the Prefect API at {shown} refused the password, or none was given: "
                "set PREFECT_API_AUTH_STRING or PREFECT_API_KEY, or use --no-prefect"
            ) from None
        raise BowdistError(
            f"cannot reach the Prefect API at {shown} ({type(error).__name__}); "
            "--no-prefect runs without it"
        ) from None
