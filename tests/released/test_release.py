"""What releases stored opens with today's code, and gives the answers that it gave."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import bowdist as api
from tests.runs import read_rows, scramble

HERE = Path(__file__).parent
RELEASE = "b010f93"
SAID = json.loads((HERE / f"{RELEASE}.json").read_text())
WITHIN = 0.01


@pytest.fixture(autouse=True)
def stored(tmp_path, monkeypatch):
    shutil.unpack_archive(HERE / f"{RELEASE}.tar.xz", tmp_path)
    monkeypatch.chdir(tmp_path)


def history():
    return json.loads(Path("run/model/current.json").read_text())


def assert_same_matches(process, expected):
    assert process.returncode == 0, process.stderr
    found = [json.loads(line)["matches"] for line in process.stdout.splitlines()]
    assert [[(it["path"], it["score"]) for it in own] for own in found] == [
        [(it["path"], pytest.approx(it["score"], abs=WITHIN)) for it in own["matches"]]
        for own in expected
    ]


@pytest.mark.parametrize("path", SAID["predict"])
def test_a_model_keeps_its_answers(path):
    model, expected = api.load(path), SAID["predict"][path]
    queries = [it["path"] for it in expected]
    assert model.predict(queries) == [it["label"] for it in expected]
    assert {(it.unknown, it.familiarity) for it in model.classify(queries)} == {(None, None)}
    for scores, answer in zip(model.predict_proba(queries), expected, strict=True):
        assert [scores[model.classes.index(it["label"])] for it in answer["top"]] == pytest.approx(
            [it["score"] for it in answer["top"]], abs=WITHIN
        )


@pytest.mark.parametrize("path", SAID["search"])
@pytest.mark.slow
def test_an_index_keeps_its_matches_through_pruning_and_an_update(bowdist, scheduler, path):
    search = "search", path, "queries", "--top", 3, "--json"
    assert bowdist("prune", path).returncode == 0
    assert_same_matches(bowdist(*search), SAID["search"][path])
    assert bowdist("index", "photos", "--out", path, "--scheduler", scheduler).returncode == 0
    assert_same_matches(bowdist(*search), SAID["search"][path])


@pytest.mark.parametrize("keep_codebook", [False, True])
@pytest.mark.slow
def test_retraining_keeps_the_split_and_the_history(bowdist, scheduler, keep_codebook):
    def tested(run):
        return {row["path"] for row in read_rows(Path(run, "predictions.csv"))}

    before, earlier = tested("run"), history()
    job = {"recipe": "late-fusion", "words": 16, "scheduler": scheduler}
    new = api.train("photos", "run", keep_codebook=keep_codebook, **job).metrics["model"]
    api.train("photos", "fresh", **job)
    assert tested("run") == before != tested("fresh")
    names = [it["name"] for it in earlier["versions"]]
    assert [it["name"] for it in history()["versions"]] == [*names, new["version"]]
    assert history()["current"] == new["version"]
    for name in reversed(names):
        assert name[:8] in bowdist("rollback", "run").stdout
        assert history()["current"] == name


@pytest.mark.slow
def test_the_first_night_after_an_upgrade_is_guarded_too(bowdist, scheduler):
    before = history()["current"]
    with scramble(Path("photos")), pytest.warns(api.BowdistWarning, match="its accuracy in valid"):
        api.train(
            "photos", "run", recipe="late-fusion", words=16, test_share=0, scheduler=scheduler
        )
    assert history()["current"] == before
    shutil.unpack_archive(HERE / f"{RELEASE}.tar.xz")
    for folder in Path("photos").glob("*_dots"):
        shutil.rmtree(folder)
    for command, out in (
        (["train"], "run"),
        (["label", "run"], "labels"),
        (["index"], "indexes/codes"),
    ):
        process = bowdist(*command, "photos", "--out", out)
        assert (process.returncode, "blue_dots' is gone" in process.stderr) == (2, True)


def test_labelling_again_gives_the_same_table(bowdist, scheduler):
    before = read_rows(Path("labels/labels.csv"))
    process = bowdist("label", "run", "photos", "--out", "labels", "--scheduler", scheduler)
    assert process.returncode == 0, process.stderr
    after = read_rows(Path("labels/labels.csv"))
    assert [(it["path"], it["label"], float(it["score"])) for it in after] == [
        (it["path"], it["label"], pytest.approx(float(it["score"]), abs=WITHIN)) for it in before
    ]


def test_a_model_keeps_the_upper_bits_and_the_white_ground():
    model, picture = api.load("run"), np.asarray(Image.open(min(Path("queries").glob("*/*"))))
    drawing = np.dstack([np.full_like(picture, 255), picture[..., 0]])
    found = model.predict_proba([picture.astype(np.uint16) << 4, drawing])
    np.testing.assert_array_equal(found, model.predict_proba([picture >> 4, drawing[..., :3]]))
