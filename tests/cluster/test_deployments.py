import json
import os
import re
import signal
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer, ThreadingHTTPServer
from pathlib import Path

import httpx
import pytest
from distributed import Client
from tenacity import retry, retry_if_result, stop_after_attempt, wait_fixed

from tests.cluster.keys import ACCESS_KEY, SECRET_KEY
from tests.scenes import save, scene

pytestmark = pytest.mark.slow

BOWDIST = sys.executable, "-m", "bowdist"
OFTEN = "--cron", "* * * * * */5", "--recipe", "bow", "--words", 16
QUICK_POLLS = {"PREFECT_RUNNER_POLL_FREQUENCY": "1", "PREFECT_WORKER_QUERY_SECONDS": "1"}
ENDED = "COMPLETED", "FAILED", "CRASHED", "CANCELLED"


class Api(httpx.Client):
    @retry(
        retry=retry_if_result(lambda it: it.status_code == 503),
        wait=wait_fixed(0.5),
        stop=stop_after_attempt(40),
    )
    def request(self, *arguments, **options):
        """As Prefect's own client does while the server's SQLite is locked."""
        return super().request(*arguments, **options)

    def find(self, kind, **query):
        return self.post(f"{kind}/filter", json=query).raise_for_status().json()

    def of_run(self, kind, flow_run):
        if kind == "logs":
            return self.find(kind, logs={"flow_run_id": {"any_": [flow_run]}})
        return self.find(kind, flow_runs={"id": {"any_": [flow_run]}})

    def start(self, flow, **job):
        deployment = self.get(f"deployments/name/{flow}/nightly").json()
        parameters = {"job": {**deployment["parameters"]["job"], **job}}
        address = f"deployments/{deployment['id']}/create_flow_run"
        return self.post(address, json={"parameters": parameters}).raise_for_status().json()["id"]

    def state(self, flow_run):
        return self.get(f"flow_runs/{flow_run}").json()["state"]


@pytest.fixture(scope="module")
def api(lasting_servers):
    (port,) = lasting_servers.free_ports(1)
    url, home = f"http://127.0.0.1:{port}/api", {"PREFECT_HOME": "home"}
    options = "--host", "127.0.0.1", "--port", port, "--no-ui"
    server = lasting_servers.start("prefect", "server", "start", *options, **home)
    with Api(base_url=url, trust_env=False, timeout=60) as client:
        lasting_servers.wait_for(server, lambda: client.get("health").is_success)
        client.variables = {"PREFECT_API_URL": url, **QUICK_POLLS}
        yield client


@pytest.fixture(scope="module")
def remote(lasting_servers, bucket):
    scheduler = lasting_servers.scheduler()
    lasting_servers.worker(scheduler)
    return scheduler


@pytest.fixture(scope="module")
def finish(lasting_servers, api, remote, wait_until):
    """Deploys infra/prefect.yaml to a work pool. Waits for a flow run, and gives its state."""
    variables = {**api.variables, "BOWDIST_ROOT": "s3://bucket", "BOWDIST_SCHEDULER": remote}
    pool = "--pool", "bowdist", "--type", "process"
    worker = lasting_servers.start("prefect", "worker", "start", *pool, **variables)
    lasting_servers.wait_for(worker, lambda: api.find("work_pools"))
    file = "--prefect-file", Path(__file__).parents[2] / "infra/prefect.yaml"
    deploying = lasting_servers.start(
        "prefect", "--no-prompt", "deploy", "--all", *file, **variables
    )
    assert deploying.wait() == 0, deploying.log.read_text()
    for deployment in api.find("deployments"):  # The tests may run at its very hour.
        api.post(f"deployments/{deployment['id']}/pause_deployment").raise_for_status()

    def wait(flow_run):
        wait_until(lambda: api.state(flow_run)["type"] in ENDED, 240)
        return api.state(flow_run)

    return wait


def test_a_scheduled_run_completes_on_a_separate_scheduler(servers, api, bucket, remote):
    job = "s3://bucket/photos", "--out", "s3://bucket/scheduled", "--scheduler", remote
    process = servers.start(*BOWDIST, "schedule", *job, *OFTEN, **api.variables)
    completed = {"state": {"type": {"any_": ["COMPLETED"]}}}
    servers.wait_for(process, lambda: api.find("flow_runs", flow_runs=completed))
    (flow_run, *_) = api.find("flow_runs", flow_runs=completed, sort="START_TIME_ASC")
    assert flow_run["auto_scheduled"]
    assert flow_run["parameters"]["job"]["prune"]

    artifacts = api.of_run("artifacts", flow_run["id"])
    tables = {
        it["description"]: json.loads(it["data"]) for it in artifacts if it["type"] == "table"
    }
    metrics = json.loads(bucket.cat("bucket/scheduled/metrics.json"))
    assert tables["result"][0]["accuracy"] == metrics["accuracy"]
    assert [row["class"] for row in tables["by class"]] == metrics["classes"]
    bars = {
        it["description"].partition(":")[0]: it["data"]
        for it in artifacts
        if it["type"] == "progress"
    }
    assert (bars["descriptors"], bars["histograms"]) == (100, 100)
    kept = json.dumps(
        [flow_run, artifacts, api.of_run("logs", flow_run["id"]), api.find("deployments")]
    )
    assert (ACCESS_KEY in kept, SECRET_KEY in kept) == (False, False)


def test_a_schedule_needs_no_server_and_ctrl_c_leaves_no_process(servers, synthetic, wait_until):
    job = synthetic, "--out", "run", "--workers", 1
    process = servers.start(*BOWDIST, "schedule", *job, *OFTEN, PREFECT_HOME="home", **QUICK_POLLS)
    servers.wait_for(process, lambda: "Result: {'accuracy'" in process.log.read_text())
    assert "distributed." not in process.log.read_text()
    family = process.children(recursive=True)
    os.killpg(process.pid, signal.SIGINT)
    process.wait(90)
    wait_until(lambda: not any(it.is_running() and it.status() != "zombie" for it in family), 30)


def test_the_deployments_train_label_and_index(api, bucket, finish, synthetic):
    bucket.put(str(synthetic / "blue_dots"), "bucket/inbox", recursive=True)
    assert finish(api.start("bowdist-train", recipe="bow", words=16))["type"] == "COMPLETED"
    runs = api.start("bowdist-label"), api.start("bowdist-index", model="s3://bucket/run")
    assert [finish(it)["type"] for it in runs] == ["COMPLETED"] * 2
    for flow_run, images in zip(runs, (12, 72), strict=True):
        (result,) = (
            it for it in api.of_run("artifacts", flow_run) if it["description"] == "result"
        )
        (counts,) = json.loads(result["data"])
        assert [counts[it] for it in ("images", "read", "skipped")] == [images, images, 0]


def test_a_workers_error_fails_the_flow_run(servers, api, finish):
    scheduler = servers.scheduler()
    broken = (
        "from bowdist.corpus.reading import FileContent\n"
        "FileContent.decode = lambda *_: {}['on the worker']"
    )
    servers.worker(scheduler, "--preload", broken)
    state = finish(api.start("bowdist-train", out="s3://bucket/failed", scheduler=scheduler))
    assert state["type"] == "FAILED"
    assert "KeyError: 'on the worker'" in state["message"]


def test_cancelling_a_flow_run_stops_its_tasks(servers, api, bucket, finish, wait_until):
    scheduler = servers.scheduler()
    slow = "import time, bowdist.corpus.reading as it\n"
    slow += "it.FileContent.decode = lambda *_: time.sleep(600)"
    servers.worker(scheduler, "--preload", slow)
    flow_run = api.start("bowdist-train", out="s3://bucket/cancelled", scheduler=scheduler)
    with Client(scheduler, set_as_default=False) as client:

        def tasks():
            return client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks))

        wait_until(lambda: tasks() > 3)
        api.post(f"flow_runs/{flow_run}/set_state", json={"state": {"type": "CANCELLING"}})
        assert finish(flow_run)["type"] == "CANCELLED"
        wait_until(lambda: tasks() == 0, 30)


def test_a_stage_is_retried_only_after_a_fault_that_may_pass(servers, api):
    script = """
from prefect import flow
from bowdist.errors import InputError, PassingStorageError
from bowdist_flows import hosting

def attempts(error):
    errors = [error] * 2
    def work():
        if errors:
            raise errors.pop()
    flow(lambda: hosting.PrefectReporter().run("stage", work), name="retried")(return_state=True)
    return 2 - len(errors)

hosting.RETRY_SECONDS[:] = 0, 0
assert [attempts(it) for it in (PassingStorageError(), InputError())] == [2, 1]
"""
    process = servers.start(sys.executable, "-c", script, **api.variables)
    assert process.wait() == 0, process.log.read_text()


def test_the_manuals_automation_hears_of_drift_and_of_a_model_that_was_not_put_in_use(
    servers, api, run, corpus, tmp_path, scheduler, wait_until
):
    run(recipe="late-fusion")
    manual = (Path(__file__).parents[2] / "docs/clusters.md").read_text()
    (example,) = (
        it for it in re.findall(r"```python\n(.*?)```", manual, re.S) if "Automation" in it
    )
    heard = []

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            heard.append(self.rfile.read(int(self.headers["Content-Length"])).decode())
            self.send_response(200)
            self.end_headers()

    job = {"source": str(corpus), "out": str(tmp_path / "run"), "scheduler": scheduler}
    strange = save(tmp_path / "strange", {it: scene(it) for it in range(8)})
    labelling = job | {"model": job["out"], "source": str(strange), "out": str(tmp_path / "labels")}
    night = f"""
from bowdist.pipeline.job import LabelJob, TrainJob
from bowdist_flows.labelling import label_flow
from bowdist_flows.training import train_flow
import time; time.sleep(2)  # The server loads the automation.
assert train_flow(TrainJob(**{job}, recipe="bow", words=4))["model"]["objection"]
assert label_flow(LabelJob(**{labelling}))["drift"]
"""
    with HTTPServer(("127.0.0.1", 0), Hook) as hook:
        threading.Thread(target=hook.serve_forever, daemon=True).start()
        own = example.replace(
            "https://chat.example.org/hook", f"http://127.0.0.1:{hook.server_port}"
        )
        process = servers.start(sys.executable, "-c", own + night, **api.variables)
        assert process.wait() == 0, process.log.read_text()
        wait_until(lambda: len(heard) == 2, 60)
        hook.shutdown()
    for automation in api.find("automations"):
        api.delete(f"automations/{automation['id']}")
    drifted, held_back = sorted(heard)
    assert re.search(r"Drifted: . of 8 images .* are unlike", drifted)
    assert re.search(r"NotPromoted: .*mean class accuracy", held_back)


@pytest.mark.parametrize("comes_back", [True, False])
def test_an_outage_of_prefect_does_not_fail_the_work(
    bowdist, api, synthetic, scheduler, tmp_path, comes_back
):
    is_down, refused = threading.Event(), []

    class Gateway(BaseHTTPRequestHandler):
        def forward(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if "artifacts" in self.path:
                is_down.set()
            elif comes_back:
                is_down.clear()
            if is_down.is_set():
                refused.append(self.path)
                return  # The connection closes with no answer.
            kind = {"Content-Type": "application/json"}
            answer = api.request(
                self.command, self.path.removeprefix("/api"), content=body, headers=kind
            )
            self.send_response(answer.status_code)
            self.end_headers()
            self.wfile.write(answer.content)

        do_GET = do_POST = do_PATCH = forward  # noqa: N815

    with ThreadingHTTPServer(("127.0.0.1", 0), Gateway) as gateway:
        threading.Thread(target=gateway.serve_forever, daemon=True).start()
        variables = {
            **os.environ,
            "PREFECT_API_URL": f"http://127.0.0.1:{gateway.server_port}/api",
            "PREFECT_CLIENT_MAX_RETRIES": "0",
        }
        options = "--recipe", "bow", "--words", 16, "--scheduler", scheduler
        process = bowdist("train", synthetic, "--out", tmp_path, *options, env=variables)
        gateway.shutdown()
    assert (process.returncode, "Traceback" in process.stderr) == (0, False), process.stderr
    assert len(refused) > 2
    assert ("lost the Prefect API" in process.stderr) != comes_back
