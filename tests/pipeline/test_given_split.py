"""The images of a given test split wait for the encoder, and are then read once."""

from collections import Counter

import pytest
from PIL import Image

from bowdist.corpus import reading
from bowdist.errors import InputError
from bowdist.pipeline import resuming
from bowdist.runtime.progress import Reporter
from bowdist.runtime.thread_cluster import ThreadCluster
from tests.runs import assert_model_repeats_run, images_written, learned, read_rows, records, redone


@pytest.fixture
def tested(corpus):
    """Move a quarter of each class to `test`, and the rest to `train`."""
    for number, path in enumerate(sorted(corpus.glob("*/*.jpg"))):
        folder = corpus / ("train" if number % 4 else "test") / path.parent.name
        folder.mkdir(parents=True, exist_ok=True)
        path.move_into(folder)
    for emptied in [it for it in corpus.iterdir() if not any(it.iterdir())]:
        emptied.rmdir()
    return sorted(corpus.glob("test/*/*.jpg"))


@pytest.mark.parametrize("recipe", ["cl-ditc", "fisher"])
def test_each_file_is_decoded_once_and_no_test_descriptor_is_stored(
    run, tested, tmp_path, monkeypatch, recipe
):
    decoded, decode = Counter(), reading.decode_image

    def counting(data, *others, **more):
        decoded[data] += 1
        return decode(data, *others, **more)

    monkeypatch.setattr(reading, "decode_image", counting)
    monkeypatch.setattr(resuming, "DaskCluster", lambda *_: ThreadCluster(2, Reporter(quiet=True)))
    monkeypatch.setattr("bowdist.pipeline.stages.report.worst_mistakes", lambda it: it[:0])
    monkeypatch.setattr(
        "bowdist.report.findings.Audit.pictured", property(lambda it: it.images[:0])
    )
    assert run(recipe=recipe)["images"] == {"train": 54, "test": 18, "skipped": 0}
    assert {decoded[it.read_bytes()] for it in tested} == {1}
    assert images_written({}, tmp_path / "run/cache/descriptors") == 54
    assert_model_repeats_run(tmp_path / "run")


@pytest.mark.parametrize("change", ["encoding.kind=pyramid", "codebooks.feature.words=20"])
def test_a_changed_setting_gives_the_answers_of_a_fresh_run(run, tested, tmp_path, change):
    run(recipe="bow")
    before = records(tmp_path / "run")
    for out in "run", "fresh":
        run(change, recipe="bow", out=out)
    assert not redone(before, tmp_path / "run") & {"patches", "descriptors", "copies"}
    assert read_rows(tmp_path / "run/predictions.csv") == read_rows(
        tmp_path / "fresh/predictions.csv"
    )


def test_a_near_copy_among_them_is_a_leak_and_leaves_the_model_alone(run, corpus, tested, tmp_path):
    run(recipe="bow", out="clean")
    Image.open(min(corpus.glob("train/*/*.jpg"))).rotate(90).save(tested[0], quality=95)
    tested[1].write_text("not found")
    metrics = run(recipe="bow")
    assert learned(tmp_path / "run") == learned(tmp_path / "clean")
    assert (metrics["without_near_copies"]["images"], metrics["images"]["skipped"]) == (16, 1)


def test_losing_them_is_refused_before_a_model_is_written(run, tested, tmp_path):
    run(recipe="bow")
    for number, path in enumerate(tested):
        path.write_text(f"not found: {number}")
    with pytest.raises(InputError, match="54 usable images, where the last finished run had 72"):
        run("classifier.costs=2", recipe="bow")
    assert len(list(tmp_path.glob("run/model/*/model.json"))) == 1
