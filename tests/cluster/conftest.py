"""Real servers, each a process of its own on loopback, in a folder of its own."""

import os
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import psutil
import pytest
import s3fs

from tests.cluster.keys import ACCESS_KEY, SECRET_KEY


class Servers(ExitStack):
    def __init__(self, folders, wait_until):
        super().__init__()
        self._folders, self._wait_until = folders, wait_until

    def start(self, *command, **variables):
        folder = self._folders.mktemp("server")
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        with (folder / "log").open("w") as log:
            process = psutil.Popen(
                list(map(str, command)),
                cwd=folder,
                env={**os.environ, "PATH": path, "TMPDIR": str(folder), **variables},
                stdout=log,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        process.log = folder / "log"
        self.callback(self.kill, process)
        return process

    def kill(self, process):
        with suppress(ProcessLookupError, psutil.NoSuchProcess):
            for member in [process, *process.children(recursive=True)]:
                member.send_signal(signal.SIGKILL)
        process.wait()

    def free_ports(self, count):
        with ExitStack() as stack:
            held = [
                stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
            ]
            return [it.getsockname()[1] for it in held]

    def wait_for(self, process, is_ready):
        def answers():
            assert process.poll() is None, process.log.read_text()
            with suppress(OSError, httpx.HTTPError):
                return is_ready()

        self._wait_until(answers)

    def scheduler(self, protocol="tcp", **variables):
        (port,) = self.free_ports(1)
        options = "--host", "127.0.0.1", "--port", port, "--dashboard-address", "127.0.0.1:0"
        process = self.start("dask", "scheduler", *options, "--protocol", protocol, **variables)
        self.wait_for(process, lambda: "Scheduler at" in process.log.read_text())
        return f"{protocol}://127.0.0.1:{port}"

    def worker(self, scheduler, *options, **variables):
        own = "--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--nthreads", 1
        process = self.start("dask", "worker", scheduler, *own, "--no-nanny", *options, **variables)
        self.wait_for(process, lambda: "Registered to" in process.log.read_text())
        return process

    def s3(self):
        """SeaweedFS, or moto's server where that is not installed."""
        port, *others = self.free_ports(8)
        command = ["moto_server", "--host", "127.0.0.1", "--port", port]
        if shutil.which("weed"):
            names = [
                f"{it}.port{grpc}"
                for it in ("s3", "master", "volume", "filer")
                for grpc in ("", ".grpc")
            ]
            command = ["weed", "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3"]
            command += [f"-{name}={it}" for name, it in zip(names, (port, *others), strict=True)]
            command += ["-master.telemetry=false", "-master.raftHashicorp", "-s3.port.iceberg=0"]
            command += ["-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"]
            command += ["-master.volumeSizeLimitMB=64", "-volume.max=100", "-volume.minFreeSpace=0"]
        process, url = self.start(*command), f"http://127.0.0.1:{port}"
        self.wait_for(process, lambda: httpx.get(url, trust_env=False))
        return url


@pytest.fixture
def servers(tmp_path_factory, wait_until):
    with Servers(tmp_path_factory, wait_until) as started:
        yield started


@pytest.fixture(scope="module")
def lasting_servers(tmp_path_factory, wait_until):
    with Servers(tmp_path_factory, wait_until) as started:
        yield started


@pytest.fixture(scope="module")
def bucket(lasting_servers, synthetic):
    """A store that holds the corpus as s3://bucket/photos, and the environment to reach it."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_ACCESS_KEY_ID", ACCESS_KEY)
        patch.setenv("AWS_SECRET_ACCESS_KEY", SECRET_KEY)
        patch.setenv("AWS_ENDPOINT_URL", lasting_servers.s3())
        s3fs.S3FileSystem.clear_instance_cache()
        store = s3fs.S3FileSystem(use_listings_cache=False)
        store.mkdir("bucket")
        store.put(str(synthetic), "bucket/photos", recursive=True)
        yield store
