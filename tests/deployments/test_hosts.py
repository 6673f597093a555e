"""Every server on a host of its own, with no folder in common, and TLS between them all."""

import json
import shutil
import ssl
import subprocess
import time

import botocore.session
import httpx
import pytest
from botocore.exceptions import BotoCoreError, ClientError

from tests.cluster.keys import ACCESS_KEY, SECRET_KEY
from tests.deployments.network import PYTHON, require

pytestmark = pytest.mark.deployment

WORKERS = "steady", "unlucky", "late"
OPTIONS = "--words", 32, "--set", "codebooks.color.words=16", "--set", "reduction.size=64"
# Work must last long enough for things to happen in the middle of it.
DAWDLING = """
import pathlib, time
from bowdist.corpus.reading import FileContent
def decode(*arguments, decode=FileContent.decode):
    pathlib.Path("decoded").touch()
    time.sleep(1.5 if pathlib.Path("dawdle").exists() else 0)
    return decode(*arguments)
FileContent.decode = decode
"""


def hand_out_keys(network):
    """One certificate for all the hosts, which is also its own authority."""
    names = ",".join(f"DNS:{name},IP:{it}" for name, it in network.addresses.items())
    key, certificate = network.home / "key.pem", network.home / "certificate.pem"
    request = "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=bowdist"
    files = "-addext", f"subjectAltName={names}", "-keyout", key, "-out", certificate
    subprocess.run(["openssl", *request, *files], check=True, capture_output=True)
    for host in network.addresses:
        for it in key, certificate:
            shutil.copy(it, network.home / host)
    return str(key), str(certificate)


def test_a_schedule_survives_a_cut_link_and_gives_the_model_of_a_local_run(
    network, synthetic, bowdist, tmp_path, wait_until
):
    require("weed", "initdb", "openssl")
    network.add("postgres", "prefect", "s3", "scheduler", "driver", "laptop", *WORKERS)
    (key, certificate), servers, at = hand_out_keys(network), network.servers, network.addresses
    variables = {
        "AWS_ACCESS_KEY_ID": ACCESS_KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
        "AWS_ENDPOINT_URL": "https://s3:8333",
        "AWS_CA_BUNDLE": certificate,
        "PREFECT_API_URL": "https://prefect:4200/api",
        "PREFECT_API_SSL_CERT_FILE": certificate,
        "PREFECT_RUNNER_POLL_FREQUENCY": "2",
        "SSL_CERT_FILE": certificate,
        "DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION": "True",
        "DASK_DISTRIBUTED__COMM__TLS__CA_FILE": certificate,
    }
    for role in "CLIENT", "SCHEDULER", "WORKER":
        name = f"DASK_DISTRIBUTED__COMM__TLS__{role}"
        variables |= {f"{name}__KEY": key, f"{name}__CERT": certificate}

    def start_worker(host):
        (network.home / host / "dawdle").touch()
        options = "tls://scheduler:8786", "--nthreads", 1, "--no-dashboard", "--preload", DAWDLING
        process = network.start(host, "dask", "worker", *options, **variables)
        servers.wait_for(process, lambda: "Registered to" in process.log.read_text())

    tls = "--ssl=on", "--ssl_key_file=../key.pem", "--ssl_cert_file=../certificate.pem"
    network.start_postgres("postgres", "prefect", "secret", *tls)
    app = "--factory", "prefect.server.api.server:create_app", "--host", "0.0.0.0", "--port", 4200
    prefect = network.start(
        "prefect",
        *(PYTHON, "-m", "uvicorn", *app, "--ssl-keyfile", key, "--ssl-certfile", certificate),
        PREFECT_SERVER_DATABASE_CONNECTION_URL="postgresql+asyncpg://prefect:secret@postgres/prefect",
        PREFECT_SERVER_UI_ENABLED="false",
        PREFECT_SERVER_SERVICES_SCHEDULER_LOOP_SECONDS="5",
    )
    weed = "weed", "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3"
    weed += "-s3.ip.bind=0.0.0.0", f"-s3.key.file={key}", f"-s3.cert.file={certificate}"
    weed += "-master.telemetry=false", "-master.volumeSizeLimitMB=64", "-volume.max=100"
    weed += "-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"
    s3 = network.start("s3", *weed, **variables)
    network.start("scheduler", "dask", "scheduler", "--protocol", "tls", **variables)
    start_worker("steady")
    start_worker("unlucky")

    keys = {"aws_access_key_id": ACCESS_KEY, "aws_secret_access_key": SECRET_KEY}
    store = botocore.session.Session().create_client(
        "s3", "us-east-1", endpoint_url=f"https://{at['s3']}:8333", verify=certificate, **keys
    )
    trust = ssl.create_default_context(cafile=certificate)
    api = httpx.Client(base_url=f"https://{at['prefect']}:4200/api", verify=trust, trust_env=False)

    def has_bucket():
        try:
            return store.create_bucket(Bucket="bucket")
        except BotoCoreError, ClientError:
            return False

    def read(name):
        return store.get_object(Bucket="bucket", Key=f"run/{name}")["Body"].read()

    def upload(numbers):
        """The split is given, since one that bowdist makes would follow the corpus's history."""
        for path in (it for number in numbers for it in synthetic.glob(f"*/{number:03}.jpg")):
            name = f"photos/{'train' if int(path.stem) % 4 else 'test'}/{path.parent.name}"
            (tmp_path / name).mkdir(parents=True, exist_ok=True)
            shutil.copy(path, tmp_path / name)
            store.put_object(Bucket="bucket", Key=f"{name}/{path.name}", Body=path.read_bytes())

    def ended():
        time.sleep(1)
        assert schedule.poll() is None, schedule.log.read_text()
        kinds = {"state": {"type": {"any_": ["COMPLETED", "FAILED", "CRASHED"]}}}
        runs = api.post("flow_runs/filter", json={"flow_runs": kinds}).json()
        assert all(it["state_type"] == "COMPLETED" for it in runs), schedule.log.read_text()
        return runs

    with network.seen_from("laptop"), api:
        servers.wait_for(s3, has_bucket)
        servers.wait_for(prefect, lambda: api.get("health").is_success)
        upload(range(8))
        job = "s3://bucket/photos", "--out", "s3://bucket/run", *OPTIONS
        job += "--scheduler", "tls://scheduler:8786", "--cron", "* * * * * */30"
        schedule = network.start("driver", "bowdist", "schedule", *job, **variables)
        wait_until((network.home / "unlucky/decoded").exists, 300)
        with network.cut("unlucky"):
            start_worker("late")
            time.sleep(20)
        for host in WORKERS:
            (network.home / host / "dawdle").unlink()
        wait_until(ended, 600)
        assert json.loads(read("metrics.json"))["images"]["train"] == 36
        upload(range(8, 12))
        wait_until(
            lambda: ended() and json.loads(read("metrics.json"))["images"]["train"] == 54, 600
        )
        wait_until(lambda: len(ended()) > 1)
        assert all(it["auto_scheduled"] for it in ended())
        version = json.loads(read("metrics.json"))["model"]["version"]
        model = read(f"model/{version}/model.json")  # which has its arrays' checksums

    assert all((network.home / it / "decoded").exists() for it in WORKERS)
    local = bowdist("train", tmp_path / "photos", "--out", tmp_path / "run", *OPTIONS)
    assert local.returncode == 0, local.stderr
    assert (tmp_path / f"run/model/{version}/model.json").read_bytes() == model
