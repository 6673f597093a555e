import csv
import io
import subprocess
import sys
import time

import pytest

from bowdist.errors import InputError
from bowdist.store.run_folder import RunFolder
from bowdist.store.tables import csv_bytes


@pytest.mark.parametrize("name", ["notes.txt", ".git", "run.json"])
def test_a_folder_that_holds_something_else_is_refused_and_left_alone(tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(InputError, match="holds other files"), RunFolder(str(tmp_path)).claim():
        pass
    assert [(it.name, it.read_text()) for it in tmp_path.iterdir()] == [(name, "{}")]


def test_a_second_run_is_refused_until_the_first_ends(tmp_path):
    run = RunFolder(str(tmp_path))
    with run.claim(), pytest.raises(InputError, match="in use by another run"), run.claim():
        pass
    with run.claim():
        assert run.read_status()["state"] == "running"


def test_a_killed_run_leaves_no_lock(tmp_path):
    script = (
        "import os, sys; from bowdist.store.run_folder import RunFolder\n"
        "with RunFolder(sys.argv[1]).claim(): os._exit(9)"
    )
    assert subprocess.run([sys.executable, "-c", script, tmp_path]).returncode == 9
    run = RunFolder(str(tmp_path))
    assert run.read_status()["state"] == "interrupted"
    with run.claim():
        assert len(list((tmp_path / "leases").iterdir())) == 1


@pytest.mark.parametrize(("seconds", "state"), [(30, "running"), (-1, "interrupted")])
def test_a_lease_from_another_machine_holds_until_it_expires(tmp_path, seconds, state):
    run = RunFolder(str(tmp_path))
    with run.claim():
        lease = {"machine": ["elsewhere", ""], "pid": 1, "expires": time.time() + seconds}
        (run.folder / "leases").write_json("other.json", lease)
    assert run.read_status()["state"] == state


def test_text_that_a_spreadsheet_would_run_stays_text():
    rows = [("=a.jpg", "=SUM(1)", -0.5), ("b,\n.jpg", "-1", 1.0), ("-c.jpg", "@x", 0.0)]
    text = csv_bytes(("path", "label", "score"), rows).decode()
    assert list(csv.reader(io.StringIO(text)))[1:] == [
        ["./=a.jpg", "'=SUM(1)", "-0.5"],
        ["b,\n.jpg", "-1", "1.0"],
        ["./-c.jpg", "'@x", "0.0"],
    ]


def test_a_split_outlasts_runs_with_other_settings(tmp_path):
    run = RunFolder(str(tmp_path))
    for side, seed, share in [("test", 0, 0.25), ("train", 0, 0), ("train", 1, 0.25)]:
        run.record_sides({"a": side}, seed, share)
    assert (run.recorded_sides(0, 0.25), run.recorded_sides(0, 0.5)) == ({"a": "test"}, {})
