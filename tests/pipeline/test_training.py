import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from bowdist.corpus.inspection import find_images
from bowdist.corpus.source import read_corpus
from bowdist.corpus.table import ImageTable
from bowdist.errors import InputError
from bowdist.pipeline.job import LabelJob
from bowdist.pipeline.label import evaluate, open_model
from tests.runs import answers_of, contents_in, learned, read_rows, records, redone, splits


def test_shape_and_color_together_tell_classes_that_shape_alone_cannot(run):
    assert run()["mean_class_accuracy"] > 0.85
    assert 0.3 < run(recipe="bow", out="gray")["mean_class_accuracy"] < 0.75


def test_the_metrics_are_those_of_the_predictions(run, tmp_path):
    metrics = run(recipe="bow")
    rows = read_rows(tmp_path / "run/predictions.csv")
    assert metrics == json.loads((tmp_path / "run/metrics.json").read_text())
    assert metrics["images"] == {"train": 54, "test": 18, "skipped": 0}
    assert metrics["accuracy"] == np.mean([row["label"] == row["predicted"] for row in rows])
    assert metrics["descriptors"] == 72 * 11 * 11


@pytest.mark.slow
@pytest.mark.parametrize("solver", ["exact", "linear"])
@pytest.mark.parametrize("recipe", ["cl-ditc", "fisher"])
def test_one_and_three_workers_give_the_same_model_and_predictions(run, tmp_path, recipe, solver):
    for workers in (1, 3):
        options = {"recipe": recipe, "out": str(workers), "scheduler": None, "workers": workers}
        run(f"classifier.solver={solver}", **options)
    assert learned(tmp_path / "1") == learned(tmp_path / "3")
    assert read_rows(tmp_path / "1/predictions.csv") == read_rows(tmp_path / "3/predictions.csv")


def test_nothing_learned_depends_on_the_test_images(run, corpus, tmp_path, random):
    run()
    before = learned(tmp_path / "run")
    for key, split in splits(tmp_path / "run").items():
        if split == "test":
            Image.fromarray(random.integers(0, 256, (70, 50, 3), np.uint8)).save(corpus / key)
    assert run(out="other")["accuracy"] < 0.5
    assert learned(tmp_path / "other") == before


def test_the_same_job_again_computes_nothing(run, tmp_path):
    first = run()
    before = records(tmp_path / "run")
    again = run(scheduler="a cluster that would be an error to use")
    assert records(tmp_path / "run") == before
    assert {**again, "seconds": None} == {**first, "seconds": None}


@pytest.mark.parametrize(
    ("change", "kinds"),
    [
        ("classifier.kernel=rbf", "scores"),
        ("reduction.size=40", "encoders histograms scores"),
        ("codebooks.color.words=12", "codebooks words encoders histograms scores"),
    ],
)
def test_a_changed_setting_redoes_only_what_depends_on_it(run, tmp_path, change, kinds):
    run()
    before = records(tmp_path / "run")
    run(change)
    assert redone(before, tmp_path / "run") == set(kinds.split())
    run(change, out="fresh")
    assert learned(tmp_path / "run") == learned(tmp_path / "fresh")


def test_a_changed_test_image_leaves_the_model_alone(run, corpus, tmp_path):
    run()
    before = records(tmp_path / "run")
    key = next(key for key, split in splits(tmp_path / "run").items() if split == "test")
    Image.new("RGB", (40, 40)).save(corpus / key)
    run()
    assert redone(before, tmp_path / "run") == {
        "thumbnails",
        "patches",
        "descriptors",
        "copies",
        "words",
        "histograms",
        "scores",
    }
    assert len(list(tmp_path.glob("run/model/*/model.json"))) == 1


def test_a_corpus_that_changes_gives_the_model_of_a_fresh_run(run, corpus, tmp_path):
    run(test_share=0)
    before = records(tmp_path / "run")
    removed, changed, copied, *_ = sorted(corpus.glob("*/*.jpg"))
    removed.unlink()
    Image.open(copied).rotate(90).save(changed)
    Image.open(copied).rotate(180).save(copied.with_name("added.jpg"))
    run(test_share=0)
    new = records(tmp_path / "run/cache/descriptors").keys() - before.keys()
    assert [len(contents_in(path)) for path in new] == [2]
    assert run(out="fresh", test_share=0)["accuracy"] is None
    assert learned(tmp_path / "run") == learned(tmp_path / "fresh")


def test_images_keep_their_split_as_the_corpus_grows(run, corpus, tmp_path):
    run(recipe="bow")
    before = splits(tmp_path / "run")
    for path in sorted(corpus.glob("*/*.jpg"))[::2]:
        Image.open(path).rotate(90).save(path.with_stem(f"{path.stem}-turned"))
    run(recipe="bow")
    assert before.items() < splits(tmp_path / "run").items()


def test_runs_share_a_cache(run, tmp_path):
    run(recipe="bow", cache=str(tmp_path / "shared/cache"))
    before = records(tmp_path / "shared")
    run("encoding.kind=pyramid", recipe="bow", out="other", cache=str(tmp_path / "shared/cache"))
    assert redone(before, tmp_path / "shared") == {"histograms", "scores"}


@pytest.mark.parametrize("lost", ["c", "root-sift", "positions"])
def test_lost_chunks_are_computed_again_and_never_read_as_zeros(run, tmp_path, lost):
    run()
    before = learned(tmp_path / "run"), read_rows(tmp_path / "run/predictions.csv")
    for chunks in list((tmp_path / "run/cache").rglob(lost)):
        shutil.rmtree(chunks)
    shutil.rmtree(tmp_path / "run/cache/words")
    shutil.rmtree(tmp_path / "run/cache/scores")
    shutil.rmtree(tmp_path / "run/model")
    run()
    assert (learned(tmp_path / "run"), read_rows(tmp_path / "run/predictions.csv")) == before


def test_a_damaged_model_is_refused_until_it_is_trained_again(run, tmp_path):
    run(recipe="bow")
    before = learned(tmp_path / "run")
    for path in sorted((tmp_path / "run/model").glob("*/*"))[::3]:
        path.write_bytes(path.read_bytes()[:-9] + b"different")
        with pytest.raises(InputError, match="is damaged"):
            answers_of(tmp_path / "run", ImageTable.of([]))
        run(recipe="bow")
        assert learned(tmp_path / "run") == before


def test_unreadable_images_are_listed_and_odd_ones_used(run, corpus, tmp_path):
    first = min(corpus.glob("*/*.jpg"))
    first.with_name("half.jpg").write_bytes(first.read_bytes()[:1500])
    first.with_name("empty\udcff.png").write_bytes(b"")
    for size in [(1, 1), (900, 3), (64, 64)]:
        Image.new("RGB", size).save(first.with_name(f"flat{size}.png"))
    counts = run()["images"]
    assert (counts["train"] + counts["test"], counts["skipped"]) == (75, 2)
    assert read_rows(tmp_path / "run/skipped.csv") == [
        {"path": str(first.with_name("empty\\xff.png")), "reason": "empty file"},
        {"path": str(first.with_name("half.jpg")), "reason": "truncated or damaged image"},
    ]


@pytest.mark.parametrize(("lost", "cause"), [(12, "no readable image"), (40, "40 of 72 images")])
def test_losing_a_class_or_most_images_stops_the_run(run, corpus, lost, cause):
    for number, path in enumerate(sorted(corpus.glob("*/*.jpg"))[:lost]):
        path.write_text(f"not found: {number}")
    with pytest.raises(InputError, match=cause):
        run(recipe="bow")


def test_fewer_descriptors_than_words_is_refused_and_as_many_is_not(run):
    with pytest.raises(InputError, match=r"6,534 descriptors, fewer than the 6,535 words"):
        run(recipe="bow", words=6535)
    assert run(recipe="bow", words=6534)["vector_length"] == 6534


def test_evaluating_leaves_out_the_images_that_the_model_trained_on(
    run, corpus, tmp_path, scheduler
):
    trained = run(recipe="bow")
    corpus = corpus.rename(tmp_path / "moved")
    for address in (None, scheduler):
        job = LabelJob(model=str(tmp_path / "run"), source=str(corpus), out="", scheduler=address)
        measured, _ = evaluate(job, open_model(job), read_corpus(str(corpus)))
        assert measured["by_class"] == trained["by_class"]
        assert measured["training_images"] == {"left_out": 54, "measured": 0}


def test_a_file_that_vanishes_before_it_is_labelled_is_reported(run, corpus, tmp_path):
    run(recipe="bow")
    first, second, *_ = find_images([str(corpus)])
    Path(first.path).unlink()
    lost, found = answers_of(tmp_path / "run", ImageTable.of([first, second]))
    assert (lost.reason, found.path) == ("removed during the run", second.path)


def test_test_images_that_copy_a_training_image_are_counted(run, corpus, tmp_path):
    paths = sorted(corpus.glob("*/*.jpg"))
    copy = shutil.copy(paths[0], tmp_path / "copy.jpg")
    rows = [
        f"{it},{it.parent.name},{'test' if n % 4 == 3 else 'train'}" for n, it in enumerate(paths)
    ]
    rows = ["path,label,split", *rows, f"{copy},{paths[0].parent.name},test"]
    (tmp_path / "list.csv").write_text("\n".join(rows))
    assert run(recipe="bow", source=str(tmp_path / "list.csv"))["test_copies"] == 1


@pytest.mark.parametrize(("loss", "background"), [(0.98, 1), (0.96, 0.05)])
def test_the_background_counts_fully_unless_less_is_clearly_better(
    run, monkeypatch, loss, background
):
    def judge(trial, sample, words, weights):
        return 1.0 if weights["main"].background == 1 else loss

    monkeypatch.setattr("bowdist.pipeline.stages.weighting._loss", judge)
    assert run(recipe="late-fusion")["chosen"]["background"] == background
