import errno
import json
import os
import shutil
import signal
import subprocess
from contextlib import suppress

import pytest

from bowdist import BowdistWarning
from bowdist.store.cache import Cache
from bowdist.store.work_folder import WorkFolder
from tests.runs import records

pytestmark = pytest.mark.slow


def train_versions(run, *costs):
    return [run(f"classifier.costs={it}", recipe="bow")["model"]["version"] for it in costs]


def stored_versions(folder):
    return {it.parent.name for it in folder.glob("model/*/model.json")}


@pytest.fixture
def small_disk(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=20m,nr_inodes=2000", "tmpfs", disk]
    if not shutil.which("mount") or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("needs the right to mount a small disk")
    yield disk
    subprocess.run(["umount", disk], check=True)


@pytest.mark.parametrize("of_inodes", [False, True])
def test_rollback_and_prune_work_on_a_full_disk(bowdist, run, tmp_path, small_disk, of_inodes):
    run(recipe="bow", words=20)
    *_, previous, _ = train_versions(run, 3, 4, 5)
    folder = shutil.copytree(tmp_path / "run", small_disk / "run")
    with pytest.raises(OSError, match=os.strerror(errno.ENOSPC)):
        (small_disk / "filling").write_bytes(bytes(30_000_000))
    with suppress(OSError):
        for number in range(2000 * of_inodes):
            (small_disk / str(number)).touch()
    process = bowdist("rollback", folder)
    assert process.returncode == 0, process.stderr
    assert json.loads((folder / "model/current.json").read_text())["current"] == previous
    process = bowdist("prune", folder, "--keep-models", 1)
    assert process.returncode == 0, process.stderr
    assert len(stored_versions(folder)) == 3
    assert shutil.disk_usage(small_disk).free > 0


def test_keeping_few_models_still_allows_a_rollback(bowdist, run, tmp_path):
    _, previous, current = train_versions(run, 3, 4, 5)
    assert bowdist("prune", tmp_path / "run", "--keep-models", 1).returncode == 0
    assert stored_versions(tmp_path / "run") == {previous, current}
    assert previous[:8] in bowdist("rollback", tmp_path / "run").stdout


def test_the_version_that_a_labelling_uses_is_not_pruned(
    bowdist, run, corpus, tmp_path, scheduler, wait_until
):
    (used,), folder = train_versions(run, 3), tmp_path / "run"
    process = bowdist.start("label", folder, corpus, "--out", tmp_path / "labels", "--workers", 1)
    try:
        wait_until((tmp_path / "labels/status.json").exists)
        process.send_signal(signal.SIGSTOP)
        newer = train_versions(run, 4, 5)
        assert bowdist("prune", folder, "--keep-models", 1).returncode == 0
    finally:
        process.send_signal(signal.SIGCONT)
    assert process.wait() == 0
    assert stored_versions(folder) == {used, *newer}
    assert bowdist("prune", folder, "--keep-models", 1).returncode == 0
    assert stored_versions(folder) == set(newer)


def test_a_run_prunes_its_own_cache_and_no_model(run, tmp_path):
    for words in (20, 21, 22):
        run(recipe="bow", words=words, prune=True)
    run(recipe="bow", words=22, out="fresh")
    assert len(records(tmp_path / "run")) == len(records(tmp_path / "fresh"))
    assert len(stored_versions(tmp_path / "run")) == 3


@pytest.mark.parametrize("cache", ["shared", "run/cache"])
def test_a_run_leaves_a_shared_cache_alone(run, tmp_path, cache):
    options = {"recipe": "bow", "cache": str(tmp_path / cache)}
    run(words=20, **options)
    run(out="other", **options)
    before = records(tmp_path / cache)
    run(prune=True, **options)
    assert records(tmp_path / cache) == before


def test_a_prune_that_is_refused_does_not_fail_the_run(run, tmp_path):
    run(recipe="bow", words=20)
    with (
        Cache(WorkFolder(str(tmp_path / "run")).cache_folder()).lease(),
        pytest.warns(BowdistWarning, match="not pruned.* in use"),
    ):
        assert run(recipe="bow", prune=True)["vector_length"] == 32
