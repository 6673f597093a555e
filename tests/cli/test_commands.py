import csv
import json
import os
import pty
import re
import shutil
import subprocess
import sys

import pytest

from bowdist.model.prediction_table import table_bytes
from bowdist.model.predictions import Prediction

HEAVY = {"dask", "distributed", "pandas", "prefect", "zarr"}


def imported_by(bowdist, *arguments):
    process = bowdist(*arguments, env={**os.environ, "PYTHONPROFILEIMPORTTIME": "1"})
    assert process.returncode == 0
    return set(re.findall(r"\| +(\w+)$", process.stderr, re.MULTILINE))


def test_results_go_to_standard_output_and_progress_to_standard_error(trained):
    folder, process = trained
    metrics = json.loads((folder / "metrics.json").read_text())
    assert f"mean class accuracy {metrics['mean_class_accuracy']:.1%}" in process.stdout
    assert "54 train, 18 test, 0 skipped" in process.stdout
    assert re.search(r"descriptors +72 images, [\d.]+/s", process.stderr)
    assert "Dask dashboard: http://127.0.0.1:" in process.stderr
    assert "\x1b" not in process.stderr
    assert {"descriptors", "codebooks", "classifier"} < metrics["seconds"].keys()


def test_a_terminal_gets_bars(trained, training):
    reader, terminal = pty.openpty()
    command = [sys.executable, "-m", "bowdist", *map(str, training), trained[0]]
    process = subprocess.Popen(command, stderr=terminal, env={**os.environ, "TERM": "xterm"})
    shown = b""
    while b"evaluation" not in shown:
        shown += os.read(reader, 4096)
    assert process.wait() == 0
    assert "━".encode() in shown


def test_help_and_predict_import_only_what_they_need(bowdist, trained, synthetic):
    assert not imported_by(bowdist, "train", "--help") & {*HEAVY, "numpy", "numba", "cv2"}
    imported = imported_by(bowdist, "predict", trained[0], min(synthetic.glob("*/*")))
    assert "numba" in imported
    assert not imported & HEAVY


def test_predict_goes_on_past_unreadable_images(bowdist, trained, synthetic, tmp_path):
    image = min(synthetic.glob("*/*"))
    shutil.copy(image, tmp_path / "=photo.jpg")
    (tmp_path / "bad.jpg").write_text("no")
    arguments = "bad.jpg", "=photo.jpg", "absent.jpg", "--top", 99, "--json", "--out", "all.csv"
    earlier = Prediction("earlier.jpg", [("a", 1), ("b", 0)], 0.5)
    (tmp_path / "all.csv").write_bytes(table_bytes([earlier], 2))
    process = bowdist("predict", trained[0] / "model", *arguments, cwd=tmp_path)
    bad, good, absent = map(json.loads, process.stdout.splitlines())
    assert process.returncode == 2
    assert bad == {"path": "bad.jpg", "error": "not an image, or truncated"}
    assert absent == {"path": "absent.jpg", "error": "no such file or folder"}
    assert (good["path"], good["label"]) == ("=photo.jpg", image.parent.name)
    scores = [it["score"] for it in good["top"]]
    assert scores == sorted(scores, reverse=True)
    assert (len(scores), scores[0], sum(scores)) == (6, good["score"], pytest.approx(1, abs=1e-5))
    rows = list(csv.DictReader((tmp_path / "all.csv").read_text().splitlines()))
    assert [(row["path"], row["label"], bool(row["error"])) for row in rows] == [
        ("bad.jpg", "", True),
        ("./=photo.jpg", image.parent.name, False),
        ("absent.jpg", "", True),
    ]


def test_control_characters_in_a_name_do_not_reach_the_terminal(
    bowdist, trained, synthetic, tmp_path
):
    shutil.copy(min(synthetic.glob("*/*")), tmp_path / "\x1b[2J\n.jpg")
    process = bowdist("predict", trained[0], ".", cwd=tmp_path)
    assert process.stdout.split("\t")[0] == r"./\x1b[2J\n.jpg"


def test_evaluate_and_status_repeat_the_result(bowdist, trained, synthetic):
    folder, process = trained
    measured = json.loads(bowdist("evaluate", folder, synthetic, "--json").stdout)
    assert measured["accuracy"] == json.loads((folder / "metrics.json").read_text())["accuracy"]
    status = bowdist("status", folder).stdout
    assert "state        finished" in status
    assert process.stdout.splitlines()[0] in status


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("train absent --out new", "cannot read .*absent: no such file"),
        ("train absent --out new --prefect", "cannot read .*absent: no such file"),
        ("train lone --out new", "at least two classes"),
        ("train good --out new --set features.stp=4", "unknown key 'features.stp'"),
        ("train good --out new --test-share 1", "test share"),
        ("train good --out new --workers 1 --scheduler x", "not both"),
        ("train good --out lone", "lone is no bowdist run"),
        ("train good --out note/run", "note is a file"),
        ("train good --out new --cache note", "note is a file"),
        ("compare good --out note", "note is a file"),
        ("predict lone good --out note/all.csv", "note is a file"),
        ("predict lone good --out mine.csv", "mine.csv is a file that this command did not"),
        ("predict lone good", "no model in lone"),
        ("predict lone good --out photo.jpg", "must name a .csv file"),
        ("train s3://me:secret@bucket/photos --out new", "holds a password"),
        ("schedule good --out new --cron nightly", "is no schedule"),
        ("index good --out lone", "lone is no bowdist index"),
        ("search lone good", "lone is no bowdist index"),
        ("label lone good --out new", "no model in lone"),
        ("encode lone good --out new", "no model in lone"),
        ("encode lone good --out lone", "lone is no bowdist"),
        ("rollback lone", "no model in lone"),
        ("prune lone", "lone is no bowdist run"),
        ("status lone", "lone is no bowdist run"),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(
    bowdist, synthetic, tmp_path, arguments, cause
):
    (tmp_path / "good").symlink_to(synthetic)
    shutil.copytree(min(synthetic.iterdir()), tmp_path / "lone/class")
    (tmp_path / "note").touch()
    (tmp_path / "mine.csv").write_text("path,label\n")
    before = set(tmp_path.rglob("*"))
    process = bowdist(*arguments.split(), cwd=tmp_path)
    assert (process.returncode, process.stdout) == (2, "")
    account = r"(layout .*\nclasses .*\n( .*\n)+)?"
    assert re.fullmatch(f"{account}error: .*{cause}.*\n", process.stderr)
    assert set(tmp_path.rglob("*")) == before
