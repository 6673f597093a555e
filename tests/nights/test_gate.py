import shutil

import pytest
from PIL import Image

import bowdist
from bowdist.corpus.synthetic import draw_corpus
from tests.runs import scramble, splits

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(("first_share", "share"), [(0, 0), (0, 0.25), (0.25, 0.25)])
def test_scrambled_labels_do_not_replace_a_good_model(run, corpus, tmp_path, first_share, share):
    run(recipe="late-fusion", test_share=first_share)
    paths = sorted(corpus.glob("*/*.jpg"))
    before = bowdist.load(tmp_path / "run").predict(paths)
    with scramble(corpus):
        objection = run(recipe="late-fusion", test_share=share)["model"]["objection"]
    assert "its mean class accuracy in validation is" in objection
    assert bowdist.load(tmp_path / "run").predict(paths) == before


def test_without_test_images_a_sound_model_is_still_put_in_use(run, corpus, tmp_path):
    (corpus / "blue_dots").rename(tmp_path / "later")
    run(recipe="late-fusion", test_share=0)
    (tmp_path / "later").rename(corpus / "blue_dots")
    assert run(recipe="late-fusion", test_share=0)["model"]["objection"] is None
    draw_corpus(corpus, images_per_class=14, side=96)
    (corpus / "blue_dots").rename(corpus / "renamed")
    assert run(recipe="late-fusion", test_share=0)["model"]["objection"] is None


def test_a_model_that_gives_up_a_small_class_is_held_back(run, corpus, tmp_path):
    draw_corpus(corpus, images_per_class=60, side=96)
    for name in ("blue_grid", "orange_grid", "orange_dots"):
        shutil.rmtree(corpus / name)
    for path in sorted(corpus.glob("blue_dots/*"))[12:]:
        path.unlink()
    assert run(recipe="late-fusion")["by_class"]["blue_dots"]["recall"] == 1
    for shade, (key, split) in enumerate(splits(tmp_path / "run").items()):
        if split == "train" and key.startswith("blue_dots"):
            Image.new("RGB", (96, 96), (shade, 0, 0)).save(corpus / key)
    worse = run(recipe="late-fusion")
    assert worse["accuracy"] > 0.9
    assert "never gets class 'blue_dots' right" in worse["model"]["objection"]


def test_validation_gives_the_mean_over_the_classes(run, corpus):
    for name in ("blue_grid", "blue_stripes", "orange_stripes"):
        shutil.rmtree(corpus / name)
    for path in sorted(corpus.glob("orange_dots/*"))[3:]:
        path.unlink()
    figures = run(recipe="bow", test_share=0)["validation"]
    tallies = [(a, b, c) for a in range(13) for b in range(4) for c in range(13)]
    assert figures["mean_class_accuracy"] != pytest.approx(figures["accuracy"])
    assert (figures["accuracy"], figures["mean_class_accuracy"]) in [
        pytest.approx(((a + b + c) / 27, (a / 12 + b / 3 + c / 12) / 3)) for a, b, c in tallies
    ]
