"""The commands and the environment of compose.yaml, as processes on a host for each service."""

import json
import os
import shutil
import subprocess
import time

import httpx
import pytest

from tests.deployments.network import INFRA, PYTHON, require

pytestmark = pytest.mark.deployment

SECRETS = {
    "S3_ACCESS_KEY": "chosen-key",
    "S3_SECRET_KEY": "chosen-secret",
    "POSTGRES_PASSWORD": "chosen-for-postgres",
    "PREFECT_PASSWORD": "chosen-for-prefect",
}
FOLDERS = "/data", "/home/bowdist"  # of the images, for which a host's own folder stands in


def test_the_services_train_from_their_deployment(network, synthetic, wait_until):
    require("docker-compose", "weed", "initdb")
    rendering = "docker-compose", "--env-file", os.devnull, "config", "--format", "json"
    text = subprocess.check_output(rendering, cwd=INFRA, env=os.environ | SECRETS, text=True)
    for folder in FOLDERS:
        text = text.replace(folder, str(network.home))
    services, wait_for = json.loads(text)["services"], network.servers.wait_for
    network.add(*services, "laptop")

    def start(name, *entrypoint):
        own = services[name]
        shutil.copy(INFRA / "prefect.yaml", network.home / name)
        return network.start(name, *entrypoint, *own["command"], **own.get("environment", {}))

    def is_healthy(name):
        return network.start(name, *services[name]["healthcheck"]["test"][1:]).wait() == 0

    settings = services["postgres"]["environment"]
    network.start_postgres("postgres", settings["POSTGRES_USER"], settings["POSTGRES_PASSWORD"])
    assert is_healthy("postgres")
    start("s3", "weed")
    wait_for(start("prefect"), lambda: time.sleep(2) or is_healthy("prefect"))
    start("scheduler")
    worker, driver = start("worker"), start("driver")

    at, password = network.addresses, ("admin", SECRETS["PREFECT_PASSWORD"])
    api = httpx.Client(base_url=f"http://{at['prefect']}:4200/api", auth=password, trust_env=False)
    with network.seen_from("laptop"), api:
        wait_for(driver, lambda: "started!" in driver.log.read_text())
        wait_for(worker, lambda: "Registered to" in worker.log.read_text())
        assert api.post("flows/filter", auth=None).status_code == 401
        assert httpx.get(f"http://{at['s3']}:8333/bowdist", trust_env=False).status_code == 403

        synthetic.copy(network.home / "laptop/photos")
        storage = services["worker"]["environment"]
        upload = "import s3fs; s3fs.S3FileSystem().put('photos', 'bowdist/photos', recursive=True)"
        network.run("laptop", PYTHON, "-c", upload, **storage)
        deployment = api.get("deployments/name/bowdist-train/nightly").json()["id"]
        flow_run = api.post(f"deployments/{deployment}/create_flow_run", json={}).json()["id"]

        def state():
            time.sleep(1)
            return api.get(f"flow_runs/{flow_run}").json()["state_type"]

        wait_until(lambda: state() in ("COMPLETED", "FAILED", "CRASHED"), 600)
        assert state() == "COMPLETED", driver.log.read_text()
    image = "photos/blue_dots/000.jpg"
    answer = network.run("laptop", "bowdist", "predict", "s3://bowdist/run", image, **storage)
    assert "blue_dots" in answer.replace(image, "")
