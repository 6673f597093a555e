import json
import os
import socket

import httpx
import pytest
from bowdist_flows.embedded import embedded_server
from prefect.settings import get_current_settings


@pytest.mark.slow
def test_the_flow_runs_a_task_for_each_stage(bowdist, training, trained, tmp_path, wait_until):
    run = tmp_path / "run"
    embedded = bowdist(*training, run, "--prefect")
    assert embedded.returncode == 0
    assert (run / "predictions.csv").read_text() == (trained[0] / "predictions.csv").read_text()
    stages = json.loads((run / "metrics.json").read_text())["seconds"].keys()
    headings = {line.partition(" ")[0] for line in embedded.stderr.splitlines()} - {""}
    assert headings == {*stages, "Dask", "layout", "classes"}

    with embedded_server() as url, httpx.Client(base_url=url, trust_env=False) as api:
        assert api.post("flow_runs/filter").status_code == 401
        password = get_current_settings().api.auth_string.get_secret_value()
        api.auth = tuple(password.split(":"))
        (tmp_path / "prefect.toml").write_text(
            f'api = {{url = "{url}", auth_string = "{password}"}}'
        )
        configured = {**os.environ, "PREFECT_API_URL": url, "PREFECT_API_AUTH_STRING": password}
        assert bowdist(*training, run, cwd=tmp_path).returncode == 0
        assert bowdist(*training, run, "--no-prefect", env=configured).returncode == 0
        locked_out = bowdist(*training, run, env={**os.environ, "PREFECT_API_URL": url})
        assert (locked_out.returncode, locked_out.stderr.count("\n")) == (2, 1)
        assert "PREFECT_API_AUTH_STRING" in locked_out.stderr
        refused = bowdist(*training, run, "--split", 2, env=configured)
        assert (refused.returncode, len(refused.stderr.splitlines())) == (2, 1)

        flows = api.post("flow_runs/filter", json={"sort": "START_TIME_ASC"}).json()
        assert [it["state_type"] for it in flows] == ["COMPLETED", "COMPLETED", "FAILED"]

        def completed_tasks(flow):
            query = {"flow_runs": {"id": {"any_": [flow["id"]]}}}
            tasks = api.post("task_runs/filter", json=query).json()
            return {it["name"] for it in tasks if it["state_type"] == "COMPLETED"}

        wait_until(
            lambda: all(completed_tasks(flow) == stages - {"cluster"} for flow in flows[:2]), 30
        )


def test_an_api_that_does_not_answer_is_named(bowdist, training, tmp_path):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}/api"
        configured = {**os.environ, "PREFECT_API_URL": f"http://me:secret@{address}"}
        process = bowdist(*training, tmp_path, env=configured)
    assert process.returncode == 1
    assert process.stderr.startswith(f"error: cannot reach the Prefect API at http://{address} ")
    assert "secret" not in process.stderr
