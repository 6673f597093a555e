"""Prefect's embedded server, for as long as one command needs it.

Prefect can start this server itself, but only after importing it twice in a row, and it outlives a
caller that is killed. Here it loads while the caller does, and ends when its standard input does.
"""

import os
import secrets
import socket
import subprocess
import sys
import tempfile
import threading
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from bowdist.errors import BowdistError

_START_SECONDS = 300
_STOP_SECONDS = 20
_SERVER_SETTINGS = {"PREFECT_UI_ENABLED": "false", "PREFECT_SERVER_ANALYTICS_ENABLED": "false"}


@contextmanager
def embedded_server(*, keeps_schedules: bool = False) -> Iterator[str]:
    """Serve on loopback from Prefect's usual database, and send the flows run meanwhile there."""
    # Other users of the machine can reach loopback, and a deployment says what code to run.
    password = f"bowdist:{secrets.token_urlsafe()}"
    settings = {**_SERVER_SETTINGS, "PREFECT_SERVER_API_AUTH_STRING": password}
    with tempfile.TemporaryFile() as log:
        with socket.create_server(("127.0.0.1", 0)) as listener:
            url = f"http://127.0.0.1:{listener.getsockname()[1]}/api"
            server = subprocess.Popen(
                [
                    sys.executable,
                    "-P",
                    "-m",
                    __name__,
                    str(listener.fileno()),
                    str(keeps_schedules),
                ],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                pass_fds=[listener.fileno()],
                start_new_session=True,  # After Ctrl-C it must still record the flow run's end.
                env={**os.environ, **settings},
            )
        try:
            with _sending_to(url, password, log):
                yield url
        finally:
            try:
                server.communicate(timeout=_STOP_SECONDS)
            except subprocess.TimeoutExpired:
                server.kill()
                server.wait()


@contextmanager
def _sending_to(url: str, password: str, log: IO[bytes]) -> Iterator[None]:
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker
    from prefect.settings import PREFECT_API_AUTH_STRING, PREFECT_API_URL, temporary_settings

    without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        # The socket is already listening, so this waits until the server is ready or has died.
        without_proxy.open(f"{url}/health", timeout=_START_SECONDS).close()
    except OSError as error:
        log.seek(0)
        cause = log.read().decode(errors="replace").strip().rpartition("\n")[2] or error
        raise BowdistError(f"Prefect's embedded server did not start: {cause}") from error
    with temporary_settings({PREFECT_API_URL: url, PREFECT_API_AUTH_STRING: password}):
        try:
            yield
        finally:
            # Left until exit, these would find the server gone and print tracebacks.
            APILogWorker.drain_all()
            EventsWorker.drain_all()


def _serve(listener: socket.socket, keeps_schedules: bool) -> None:
    import uvicorn
    from prefect.server.api.server import create_app

    app = create_app(ephemeral=not keeps_schedules)
    server = uvicorn.Server(uvicorn.Config(app, log_level="error"))

    def stop_with_caller() -> None:
        os.read(sys.stdin.fileno(), 1)
        server.should_exit = True

    threading.Thread(target=stop_with_caller, daemon=True).start()
    server.run([listener])


if __name__ == "__main__":
    _serve(socket.socket(fileno=int(sys.argv[1])), sys.argv[2] == "True")
