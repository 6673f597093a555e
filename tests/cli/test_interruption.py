import os
import signal

import psutil
import pytest

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("stop", "status"),
    [
        pytest.param(lambda pid: os.killpg(pid, signal.SIGINT), 130, id="ctrl-c"),
        pytest.param(lambda pid: os.kill(pid, signal.SIGKILL), -signal.SIGKILL, id="kill"),
    ],
)
def test_an_interrupted_run_resumes(bowdist, training, trained, tmp_path, wait_until, stop, status):
    process = bowdist.start(*training, tmp_path)
    wait_until(lambda: any(tmp_path.glob("cache/descriptors/*/*/record.json")))
    family = [process, *process.children(recursive=True)]
    sockets = [it for member in family for it in member.net_connections()]
    assert {it.laddr.ip for it in sockets if it.status == psutil.CONN_LISTEN} == {"127.0.0.1"}

    stop(process.pid)
    _, errors = process.communicate(timeout=60)
    assert process.returncode == status
    assert "Traceback" not in errors
    wait_until(lambda: not any(it.is_running() and it.status() != "zombie" for it in family), 20)
    assert "interrupted" in bowdist("status", tmp_path).stdout

    done = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("record.json")}
    assert bowdist(*training, tmp_path).returncode == 0
    assert done == {path: path.stat().st_mtime_ns for path in done}
    assert (tmp_path / "predictions.csv").read_text() == (
        trained[0] / "predictions.csv"
    ).read_text()
