"""Runs whose figures and answers can be believed: groups, unknown images, the audit, folds."""

import json
import shutil
from collections import defaultdict

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageEnhance

import bowdist as api
from bowdist.corpus.synthetic import draw_corpus
from bowdist.pipeline.job import LabelJob
from bowdist.pipeline.label import label_corpus
from tests.runs import learned, read_rows, records, redone
from tests.scenes import augmented, save, scene

pytestmark = pytest.mark.slow


@pytest.fixture
def shots(tmp_path):
    """Two classes that only memory tells apart: twelve scenes each, at four exposures."""
    for number in range(24):
        exposures = {
            f"{number}_{it}": ImageEnhance.Brightness(scene(number, (128, 96))).enhance(
                0.85 + it / 20
            )
            for it in range(4)
        }
        save(tmp_path / "shots" / "ab"[number % 2], exposures)
    return tmp_path / "shots"


def images_of(run_folder):
    images = pd.read_parquet(run_folder / "images.parquet")
    return images.assign(subject=images.path.str.extract(r"(\d+)(?:_\d+)?\.jpg$")[0])


def write_list(path, images, **columns):
    pd.DataFrame({"path": images, "label": [it.parent.name for it in images], **columns}).to_csv(
        path, index=False
    )
    return str(path)


def findings(run_folder):
    found = defaultdict(dict)
    for row in read_rows(run_folder / "audit.csv"):
        found[row["finding"]]["/".join(row["path"].split("/")[-2:])] = row["detail"]
    return found


@pytest.mark.parametrize("recipe", ["bow", "fisher", "lrff"])
def test_exposures_of_one_subject_stay_in_one_split_and_fold(run, shots, tmp_path, recipe):
    metrics = run(source=str(shots), recipe=recipe, words=16, folds=3)
    assert set(
        images_of(tmp_path / "run").groupby("subject")[["group", "split", "fold"]].nunique().max()
    ) == {1}
    assert (metrics["groups"], metrics["without_near_copies"]) == ({"train": 18, "test": 6}, None)
    for figures in metrics, metrics["validation"], metrics["cross_validation"]:
        low, high = figures["intervals"]["accuracy"]
        assert low < 0.55
        assert high - low > 0.3


def test_a_crowd_of_augmented_copies_and_a_video_are_one_group_each(run, tmp_path):
    for number in range(8):
        wide = scene(number, (420, 160))
        frames = [wide.crop((8 * it, 0, 8 * it + 160, 160)) for it in range(30)]
        own = frames if number < 2 else [augmented(scene(number), it) for it in range(30)]
        save(
            tmp_path / "crowd" / "ab"[number % 2],
            {f"{number}_{at}": it for at, it in enumerate(own)},
        )
    assert run(source=str(tmp_path / "crowd"), recipe="bow")["groups"] == {"train": 6, "test": 2}


def test_a_class_that_is_all_near_copies_falls_back_to_bytes(run, shots, tmp_path):
    save(shots / "c", {f"99_{it}": augmented(scene(99), it) for it in range(16)})
    with pytest.warns(api.BowdistWarning, match="images of 'c' are so alike"):
        metrics = run(source=str(shots), recipe="bow")
    assert (metrics["ungrouped_classes"], metrics["by_class"]["c"]["images"]) == (["c"], 4)
    images = images_of(tmp_path / "run")
    assert images.groupby("label").group.nunique().tolist() == [12, 12, 16]
    assert images[images.label == "c"].fold.nunique() == 5
    assert metrics["without_near_copies"]["images"] < metrics["images"]["test"]


def test_a_given_split_that_leaks_is_kept_and_told(bowdist, run, shots, tmp_path):
    paths = sorted(shots.glob("*/*.jpg"))
    is_test = [it.stem.endswith("_0") or it.stem[:2] in ("0_", "1_") for it in paths]
    metrics = run(
        source=write_list(tmp_path / "l.csv", paths, split=np.where(is_test, "test", "train")),
        recipe="bow",
    )
    assert (metrics["images"]["test"], metrics["without_near_copies"]["images"]) == (30, 8)
    rows = [
        it
        for it in read_rows(tmp_path / "run/predictions.csv")
        if "/0_" in it["path"] or "/1_" in it["path"]
    ]
    assert metrics["without_near_copies"]["accuracy"] == np.mean(
        [it["label"] == it["predicted"] for it in rows]
    )
    assert "/a/2_" in findings(tmp_path / "run")["across split"]["a/2_0.jpg"]
    assert "leak         22 test images" in (said := bowdist("status", tmp_path / "run").stdout)
    assert "without them" in said


def test_a_column_of_groups_decides_the_split_and_outlasts_its_images(
    bowdist, run, corpus, tmp_path
):
    def train(paths, **options):
        source = write_list(tmp_path / "l.csv", paths, group=[int(it.stem) % 6 for it in paths])
        metrics = run(source=source, recipe="bow", **options)
        images = images_of(tmp_path / options.get("out", "run"))
        return metrics, images[["split", "fold"]].groupby(images.subject.astype(int) % 6)

    paths = sorted(corpus.glob("*/*.jpg"))
    _, first = train(paths)
    assert set(first.nunique().max()) == {1}
    draw_corpus(corpus, images_per_class=24, side=96)
    _, later = train(sorted(set(corpus.glob("*/*.jpg")) - set(paths)))
    assert later.first().split.equals(first.first().split)

    ignoring, cut = train(paths, out="other", ignore_groups=True)
    assert cut.nunique().split.max() == 2
    metrics, kept = train(paths, out="other")
    assert kept.split.value_counts().equals(cut.split.value_counts())
    assert ignoring["without_near_copies"] is None
    assert metrics["without_near_copies"]["images"] < metrics["images"]["test"]

    refused = bowdist("train", corpus, "--group-pattern", "^[^/]+", "--out", tmp_path / "no")
    assert (refused.returncode, "--ignore-groups" in refused.stderr) == (2, True)
    assert not (tmp_path / "no").exists()


@pytest.mark.parametrize("share", [0, 0.25])
def test_an_honest_model_is_not_held_back_for_one_whose_folds_leaked(
    run, corpus, monkeypatch, share
):
    for path in list(corpus.glob("*/*.jpg")):
        for quality in 92, 94, 96:
            Image.open(path).save(path.with_stem(f"{path.stem}_{quality}"), quality=quality)
    with monkeypatch.context() as patch:
        patch.setattr(
            "bowdist.pipeline.train.find_near_copies", lambda *_: np.empty((0, 2), np.uint64)
        )
        leaking = run(recipe="bow", test_share=share)
    honest = run(recipe="bow", test_share=share, seed=1)
    assert leaking["validation"]["accuracy"] > honest["validation"]["accuracy"] + 0.25
    assert honest["model"]["objection"] is None


def test_evaluate_and_compare_tell_of_a_given_split_that_cuts_every_group(
    bowdist, run, corpus, scheduler, tmp_path
):
    paths = sorted(corpus.glob("*/*.jpg"))
    groups, splits = [at // 4 for at in range(72)], ["train", "train", "train", "test"] * 18
    source = write_list(tmp_path / "l.csv", paths, group=groups, split=splits)
    assert run(source=source, recipe="bow")["without_near_copies"]["images"] == 0
    assert "none is left" in bowdist("status", tmp_path / "run").stdout
    measured = json.loads(bowdist("evaluate", tmp_path / "run", source, "--json").stdout)
    assert (measured["images"]["test"], measured["training_images"]["measured"]) == (18, 18)
    options = "--recipe", "bow", "--words", 16, "--scheduler", scheduler
    assert "none left" in bowdist("compare", source, "--out", tmp_path / "c", *options).stdout


def test_a_blank_image_is_unknown_unless_a_class_is_blank(run, corpus, tmp_path):
    blanks = {it: Image.new("RGB", (96, 96), (it, it, it)) for it in range(12)}
    save(corpus / "blue_dots", {it: blanks[it] for it in range(5)})
    run(recipe="bow", test_share=0)
    assert api.load(tmp_path / "run").classify(blanks[11])[0].familiarity == 0
    save(corpus / "empty", {it: blanks[it] for it in range(5, 11)})
    run(recipe="bow", test_share=0, out="other")
    assert not api.load(tmp_path / "other").classify(blanks[11])[0].unknown


def test_the_estimators_take_groups(synthetic):
    paths = sorted(synthetic.glob("*/*.jpg"))
    labels, groups = [it.parent.name for it in paths], [int(it.stem) // 3 for it in paths]
    classifier = api.BagOfWordsClassifier("bow", words=16)
    assert classifier.fit(paths, labels, groups=groups).model_._model.training_groups == 4
    for estimator in classifier, api.BagOfWordsTransformer("pyramid-ditc"):
        with pytest.raises(api.InputError, match="fit without `groups`"):
            estimator.fit(paths, labels, groups=labels)
        with pytest.raises(api.InputError, match="72 images, but groups for 2"):
            estimator.fit(paths, labels, groups=[1, 2])


@pytest.mark.parametrize(
    ("recipe", "changes"),
    [
        ("cl-ditc", []),
        ("cl-ditc", ["encoding.plain=[]"]),
        ("cl-ditc", ["classifier.solver=linear"]),
        ("fisher", []),
    ],
)
def test_other_pictures_are_unknown_and_new_ones_of_the_classes_are_not(
    run, corpus, tmp_path, recipe, changes
):
    draw_corpus(corpus, images_per_class=25, side=96)
    run(*changes, recipe=recipe, words=8 if recipe == "fisher" else 64, test_share=0)
    draw_corpus(tmp_path / "new", images_per_class=15, side=96, seed=1)
    model = api.load(tmp_path / "run")
    assert np.mean([it.unknown for it in model.classify(sorted(tmp_path.glob("new/*/*")))]) < 0.08
    assert np.mean([it.unknown for it in model.classify([scene(it) for it in range(20)])]) >= 0.9


def test_every_interface_tells_the_same_of_an_unknown_image(
    bowdist, run, corpus, scheduler, tmp_path
):
    run()
    strange = save(tmp_path / "strange", {"0": scene(0)}) / "0.jpg"
    own = read_rows(tmp_path / "run/predictions.csv")[0]
    expected = api.load(tmp_path / "run").classify([own["path"], strange])
    assert [it.unknown for it in expected] == [False, True]
    assert float(own["familiarity"]) == pytest.approx(expected[0].familiarity, abs=1e-4)

    (table := tmp_path / "table.csv").write_bytes(b"path,label,score,error\r\n")
    lines = bowdist(
        "predict", tmp_path / "run", own["path"], strange, "--json", "--out", table
    ).stdout
    said = [(it["unknown"], it["familiarity"]) for it in map(json.loads, lines.splitlines())]
    assert said == [(it.unknown, it.familiarity) for it in expected]
    assert [list(it.items())[-2:] for it in read_rows(table)] == [
        [("unknown", json.dumps(it.unknown)), ("familiarity", str(it.familiarity))]
        for it in expected
    ]
    plain = bowdist("predict", tmp_path / "run", strange)
    assert (len(plain.stdout.split("\t")), "unknown" in plain.stderr) == (3, True)

    job = LabelJob(
        model=str(tmp_path / "run"),
        source=str(corpus),
        out=str(tmp_path / "l"),
        scheduler=scheduler,
    )
    draw_corpus(corpus, images_per_class=30, side=96)
    before = label_corpus(job)
    assert before["drift"] is None
    save(corpus / "tonight", {it: scene(it) for it in range(8)})
    after = label_corpus(job)
    assert after["drift"].startswith(f"{after['unknown'] - before['unknown']} of 8 new images")
    assert after["unknown"] == round(188 * after["unknown_share"])


def test_the_audit_names_what_was_planted_and_little_else(run, corpus, tmp_path):
    draw_corpus(corpus, images_per_class=24, side=96)
    clean = run("weighting.background=1", words=64, out="clean")
    assert sum(clean["audit"].values()) <= 2
    (corpus / "blue_dots/000.jpg").rename(corpus / "orange_stripes/wrong.jpg")
    shutil.copy(corpus / "blue_grid/001.jpg", corpus / "blue_dots/twin.jpg")
    Image.open(corpus / "blue_grid/002.jpg").resize((120, 120)).save(
        corpus / "blue_dots/larger.jpg"
    )
    save(
        corpus / "blue_grid",
        {"blank": Image.new("RGB", (96, 96), "gray"), "stray": scene(0, (96, 96))},
    )
    for path in corpus.glob("orange_dots/*.jpg"):
        Image.open(path).resize((100, 100)).save(path.with_suffix(".png"))
        path.unlink()
    metrics = run("weighting.background=1", words=64)
    found = findings(tmp_path / "run")
    assert {k: it for k, it in metrics["audit"].items() if it} == {
        k: len(it) for k, it in found.items()
    }
    assert "looks like 'blue_dots'" in found["doubtful label"]["orange_stripes/wrong.jpg"]
    assert set(found["two labels"]) == {
        "blue_grid/001.jpg",
        "blue_grid/002.jpg",
        "blue_dots/twin.jpg",
        "blue_dots/larger.jpg",
    }
    assert list(found["blank"]) == ["blue_grid/blank.jpg"]
    assert next(iter(found["outlier"])) == "blue_grid/stray.jpg"
    for kind in "size shortcut", "format shortcut":
        assert ["'orange_dots'" in it and "100x100 PNG" in it for it in found[kind].values()] == [
            True
        ]
    assert len(found["doubtful label"]) + len(found["outlier"]) <= 7


def test_a_large_corpus_is_audited_in_parts(run, corpus, tmp_path, monkeypatch):
    monkeypatch.setattr("bowdist.pipeline.stages.audit._IMAGES_PER_PART", 100)
    draw_corpus(corpus, images_per_class=48, side=96)
    for name in "000", "a20", "z40":
        (corpus / f"blue_dots/0{name[1:]}.jpg").rename(corpus / f"orange_stripes/{name}x.jpg")
    run(words=64)
    assert {it[-8:-5] for it in findings(tmp_path / "run")["doubtful label"]} >= {
        "000",
        "a20",
        "z40",
    }


def test_folds_test_every_image_once_and_leave_the_model_alone(
    bowdist, run, corpus, scheduler, tmp_path
):
    run(test_share=0)
    model, before = learned(tmp_path / "run"), records(tmp_path / "run")
    folded = run(test_share=0, folds=3)["cross_validation"]
    assert (folded["folds"], folded["images"]) == (3, 72)
    assert {it["images"] for it in folded["by_class"].values()} == {12}
    assert 0.6 < folded["accuracy"] <= folded["intervals"]["accuracy"][1]
    assert learned(tmp_path / "run") == model
    assert "descriptors" not in redone(before, tmp_path / "run") > {"codebooks", "folds"}
    before = records(tmp_path / "run")
    assert run(test_share=0, folds=3)["cross_validation"] == folded
    assert records(tmp_path / "run") == before

    options = (
        "--recipe",
        "bow",
        "--words",
        16,
        "--test-share",
        0,
        "--folds",
        2,
        "--scheduler",
        scheduler,
    )
    assert "95% interval" in bowdist("compare", corpus, "--out", tmp_path / "c", *options).stdout
    (row,) = read_rows(tmp_path / "c/comparison.csv")
    assert (
        float(row["interval_low"]) < float(row["mean_class_accuracy"]) < float(row["interval_high"])
    )
    assert float(row["baseline"]) == pytest.approx(1 / 6, abs=1e-5)
