import csv
import io
import os
import subprocess
import sys
import time
from contextlib import nullcontext

import numpy as np
import pytest

from bowdist.corpus.images import ImageFile
from bowdist.corpus.table import ImageTable
from bowdist.errors import InputError
from bowdist.pipeline.resuming import noting_refusal
from bowdist.storage.folder import Folder
from bowdist.store.splits import read_split, record_split
from bowdist.store.tables import csv_bytes
from bowdist.store.work_folder import WorkFolder


@pytest.mark.parametrize("name", ["notes.txt", ".git", "run.json"])
def test_a_folder_that_holds_something_else_is_refused_and_left_alone(tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(InputError, match="holds other files"), WorkFolder(str(tmp_path)).claim():
        pass
    assert [(it.name, it.read_text()) for it in tmp_path.iterdir()] == [(name, "{}")]


def test_a_second_run_is_refused_until_the_first_ends(tmp_path):
    run = WorkFolder(str(tmp_path))
    with run.claim(), pytest.raises(InputError, match="in use by another run"), run.claim():
        pass
    with run.claim():
        assert run.read_status()["state"] == "running"


def test_a_killed_run_leaves_no_lock(tmp_path):
    script = (
        "import os, sys; from bowdist.store.work_folder import WorkFolder\n"
        "with WorkFolder(sys.argv[1]).claim(): os._exit(9)"
    )
    assert subprocess.run([sys.executable, "-c", script, tmp_path]).returncode == 9
    run = WorkFolder(str(tmp_path))
    assert run.read_status()["state"] == "interrupted"
    with run.claim():
        assert len(list((tmp_path / "leases").iterdir())) == 1


@pytest.mark.parametrize("skew", [-3600, 0, 3600])
@pytest.mark.parametrize(("age", "state"), [(30, "running"), (90, "interrupted")])
def test_another_machines_lease_holds_for_a_minute_whatever_its_name_and_our_clock(
    tmp_path, monkeypatch, skew, age, state
):
    """The holder has this host name, and a process number that is not in use here."""
    script = (
        "import os, pathlib, sys; from bowdist.store.work_folder import WorkFolder\n"
        "read = pathlib.Path.read_text\n"
        "pathlib.Path.read_text = lambda it: 'another' if it.name == 'boot_id' else read(it)\n"
        "with WorkFolder(sys.argv[1]).claim(): os._exit(9)"
    )
    assert subprocess.run([sys.executable, "-c", script, tmp_path]).returncode == 9
    (lease,) = (tmp_path / "leases").iterdir()
    os.utime(lease, (time.time() - age,) * 2)
    monkeypatch.setattr(time, "time", lambda now=time.time: now() + skew)
    run = WorkFolder(str(tmp_path))
    assert run.read_status()["state"] == state
    with pytest.raises(InputError) if state == "running" else nullcontext(), run.claim():
        assert not lease.exists()


def test_text_that_a_spreadsheet_would_run_stays_text():
    rows = [("=a.jpg", "=SUM(1)", -0.5), ("b,\n.jpg", "-1", 1.0), ("-c.jpg", "@x", 0.0)]
    text = csv_bytes(("path", "label", "score"), rows).decode()
    assert list(csv.reader(io.StringIO(text)))[1:] == [
        ["./=a.jpg", "'=SUM(1)", "-0.5"],
        ["b,\n.jpg", "-1", "1.0"],
        ["./-c.jpg", "'@x", "0.0"],
    ]


def test_a_split_outlasts_runs_with_other_settings(tmp_path):
    run = Folder(str(tmp_path))
    for split, seed, share in [("test", 0, 0.25), ("train", 0, 0), ("train", 1, 0.25)]:
        made = ImageTable.of([ImageFile("a", "a", "a", 0, 1, split=split)])
        made = made.with_columns({"hash": np.ones(1, np.uint64)})
        record_split(run, seed, share, made, read_split(run, seed, share))
    first, unused = read_split(run, 0, 0.25), read_split(run, 0, 0.5)
    assert ([*first.texts("key"), *first.texts("split")], len(unused)) == (["a", "test"], 0)


def test_a_refusal_is_noted_only_in_a_jobs_own_folder_that_no_run_holds(tmp_path):
    def refuse(folder):
        with pytest.raises(InputError, match="no mount"), noting_refusal(folder):
            raise InputError("no mount")

    refuse(run := WorkFolder(str(tmp_path / "run")))
    assert not list(tmp_path.iterdir())
    with run.claim():
        run.write_status({"state": "finished", "stages": {}, "cache": "elsewhere"})
        refuse(run)
    refuse(WorkFolder(run.path, "index"))
    assert run.read_status()["state"] == "finished"
    refuse(run)
    status = run.read_status()
    assert [status[it] for it in ("state", "error", "cache")] == [
        "refused",
        "no mount",
        "elsewhere",
    ]
