"""The Dockerfile, built without a daemon. No registry is asked: its base is made here."""

import json
import os
import shutil
import ssl
import subprocess
import sys

import pytest

from tests.deployments.network import INFRA, require

pytestmark = pytest.mark.deployment

BASE = "docker.io/library/python:3.14-slim"
# What Python itself needs, as in that image.
LIBRARIES = "ca-certificates,libbz2-1.0,libffi8,liblzma5,libsqlite3-0,libssl3,libzstd1,tzdata"
CERTIFICATES = "/etc/ssl/certs/ca-certificates.crt"
ENVIRONMENT = (
    "PATH=/usr/local/bin:/usr/sbin:/usr/bin",
    "PYTHONTZPATH=/usr/share/zoneinfo",  # This Python may have been built to look elsewhere.
    f"PIP_CERT={CERTIFICATES}",
)


def test_the_image_trains_as_its_own_user(synthetic, tmp_path):
    require("buildah", "debootstrap")
    if os.geteuid():
        pytest.skip("debootstrap needs root")

    def run(*command):
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
        return done.stdout.strip()

    def buildah(*arguments):
        return run(
            "buildah", "--root", tmp_path / "images", "--runroot", tmp_path / "run", *arguments
        )

    root = tmp_path / "root"
    run("debootstrap", "--variant=minbase", f"--include={LIBRARIES}", "bookworm", root)
    others = shutil.ignore_patterns("site-packages", "test", "*.a")
    shutil.copytree(sys.base_prefix, root / "usr/local", True, others, dirs_exist_ok=True)
    run("chroot", root, "ldconfig")
    # pip must trust whatever this machine does.
    shutil.copy(ssl.get_default_verify_paths().cafile, f"{root}{CERTIFICATES}")
    base = buildah("from", "scratch")
    buildah("copy", base, root, "/")
    for it in ENVIRONMENT:
        buildah("config", "--env", it, base)
    buildah("commit", "--rm", base, BASE)

    options = "--isolation=chroot", "--pull-never", "--file", INFRA / "Dockerfile"
    buildah("build", *options, "--tag", "bowdist", INFRA.parent)
    container = buildah("from", "--pull-never", "bowdist")
    buildah("copy", "--chown", "1000", container, synthetic, "photos")
    inside = "run", "--isolation=chroot", container, "--"
    kernels = "find", ".cache/numba", "-name", "*.nbc"
    compiled = buildah(*inside, *kernels)
    buildah(*inside, "bowdist", "train", "photos", "--out", "run", "--prefect")
    assert json.loads(buildah(*inside, "cat", "run/metrics.json"))["accuracy"] > 0.8
    assert buildah(*inside, "stat", "--format=%U", "run/metrics.json") == "bowdist"
    assert sorted(buildah(*inside, *kernels).split()) == sorted(compiled.split()) != []
    buildah("rm", "--all")
