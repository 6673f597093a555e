"""Hosts on a network of their own, from which nothing else can be reached.

Each has a network namespace and a name, and sees its own folder where the others have theirs.
"""

import os
import shutil
import subprocess
import sys
import uuid
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

INFRA = Path(__file__).parents[2] / "infra"
PYTHON = sys.executable
SUBNET = "10.87.0"

ARRIVAL = """
hostname "$0"
mount --bind "$HOME/$0/hosts" /etc/hosts
mount --bind "$HOME/$0" "$HOME"
cd "$HOME"
exec "$@"
"""


def require(*programs):
    if missing := [it for it in programs if not shutil.which(it)]:
        pytest.skip(f"needs {', '.join(missing)}")


def ip(*arguments):
    subprocess.run(["ip", *arguments], check=True)


class Network(ExitStack):
    def __init__(self, servers, home):
        super().__init__()
        require("ip", "unshare")
        self.servers, self.home, self.addresses = servers, home, {}
        self._prefix = f"bowdist-{uuid.uuid4().hex[:6]}"
        self._switch = self._add_namespace("switch")
        ip("-n", self._switch, "link", "add", "bridge", "up", "type", "bridge")

    def add(self, *names):
        for name in names:
            own, address = self._add_namespace(name), f"{SUBNET}.{len(self.addresses) + 1}"
            peer = "peer", "name", "eth0", "netns", own
            ip("-n", self._switch, "link", "add", name, "master", "bridge", "type", "veth", *peer)
            ip("-n", own, "address", "add", f"{address}/24", "dev", "eth0")
            for space, link in (own, "lo"), (own, "eth0"), (self._switch, name):
                ip("-n", space, "link", "set", link, "up")
            ip("-n", own, "route", "add", "default", "dev", "eth0")  # Dask finds its address so.
            self.addresses[name] = address
            (self.home / name).mkdir(parents=True)
        lines = ["127.0.0.1 localhost", *(f"{it} {name}" for name, it in self.addresses.items())]
        for name in self.addresses:
            (self.home / name / "hosts").write_text("\n".join(lines) + "\n")

    def start(self, host, *command, **variables):
        entering = "ip", "netns", "exec", f"{self._prefix}-{host}", "unshare", "--mount", "--uts"
        own = {"HOME": str(self.home), "PREFECT_HOME": str(self.home / "prefect-home")}
        process = self.servers.start(
            *entering, "sh", "-ec", ARRIVAL, host, *command, **own, **variables
        )
        self.callback(self.servers.kill, process)
        return process

    def run(self, host, *command, **variables):
        process = self.start(host, *command, **variables)
        assert process.wait(600) == 0, process.log.read_text()
        return process.log.read_text()

    def start_postgres(self, host, user, password, *settings):
        """As its official image does: a superuser with a database of the same name."""
        (folder := self.home / host).chmod(0o777)
        (folder / "password").write_text(password)
        script = f"""
            mkdir data; chown -R nobody .; mount --bind . /mnt; cd /mnt
            alias as='setpriv --reuid nobody --regid nogroup --clear-groups'
            as initdb -D data -U {user} --pwfile password --auth scram-sha-256
            echo 'create database {user}' | as postgres --single -D data postgres
            echo 'host{"ssl" * bool(settings)} all all all scram-sha-256' > data/pg_hba.conf
            as postgres -D data -k '' -h 0.0.0.0 "$@"
        """
        process = self.start(host, "sh", "-ec", script, "postgres", *settings)
        self.servers.wait_for(process, lambda: "ready to accept" in process.log.read_text())

    @contextmanager
    def cut(self, host):
        """The host is not told, as when a switch fails."""
        ip("-n", self._switch, "link", "set", host, "nomaster")
        yield
        ip("-n", self._switch, "link", "set", host, "master", "bridge")

    @contextmanager
    def seen_from(self, host):
        """Meanwhile, this thread's new connections are that host's."""
        with (
            Path("/proc/thread-self/ns/net").open() as own,
            Path(f"/run/netns/{self._prefix}-{host}").open() as other,
        ):
            os.setns(other.fileno())
            try:
                yield
            finally:
                os.setns(own.fileno())

    def _add_namespace(self, name):
        ip("netns", "add", space := f"{self._prefix}-{name}")
        self.callback(ip, "netns", "delete", space)
        return space
