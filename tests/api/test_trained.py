import csv
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import numpy as np
import pytest
from nbclient import NotebookClient
from PIL import Image, ImageOps

import bowdist as api

MANUAL = Path(__file__).parents[2] / "docs/python.md"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("api") / "run"


@pytest.fixture(scope="module")
def model(synthetic, scheduler, folder):
    settings = {"codebooks.color": {"words": np.int64(16)}, "classifier.costs": (1, 3.0)}
    return api.train(synthetic, folder, words=32, settings=settings, scheduler=scheduler)


@pytest.fixture(scope="module")
def photo(synthetic):
    return min(synthetic.glob("*/*"))


def test_a_loaded_model_repeats_the_run(model, folder):
    assert model.metrics == json.loads((folder / "metrics.json").read_text())
    assert model.metrics["recipe"]["classifier"]["costs"] == [1, 3]
    rows = list(csv.DictReader((folder / "predictions.csv").read_text().splitlines()))
    loaded, paths = api.load(folder), [row["path"] for row in rows]
    assert loaded.predict(paths) == [row["predicted"] for row in rows]
    scores = loaded.predict_proba(iter(paths)).max(axis=1)
    assert scores == pytest.approx([float(row["score"]) for row in rows], abs=1e-4)
    assert loaded.predict([]) == []


def test_an_image_scores_alike_however_it_is_held(model, photo):
    rgb = np.array(Image.open(photo))
    turned = Image.fromarray(np.rot90(rgb))
    turned.getexif()[0x0112] = 6
    opaque = np.dstack([rgb, np.full(rgb.shape[:2], 255, np.uint8)])
    forms = [
        str(photo),
        rgb,
        rgb / 255,
        rgb * np.uint16(257),
        opaque,
        np.asfortranarray(rgb),
        turned,
    ]
    expected = model.predict_proba(photo)
    for form in (*forms, forms, np.stack([rgb] * 3), np.array([[str(photo)]] * 2)):
        scores = model.predict_proba(form)
        np.testing.assert_allclose(scores, expected.repeat(len(scores), 0), atol=1e-5)
    assert turned.getexif()[0x0112] == 6
    assert rgb.flags.writeable

    gray = np.array(ImageOps.grayscale(Image.open(photo)))
    scores = model.predict_proba([gray, gray[..., None], np.dstack([gray] * 3)])
    np.testing.assert_allclose(scores, model.predict_proba(np.stack([gray] * 5))[:3], atol=1e-5)


@pytest.mark.parametrize("shape", [(1, 1), (1, 5000), (5000, 3), (17, 17), (300, 300)])
def test_flat_tiny_and_thin_images_get_probabilities_and_explanations(model, shape):
    flat = np.full((*shape, 3), 90, np.uint8)
    assert model.predict_proba(flat).sum() == pytest.approx(1)
    explanation = model.explain(flat)
    assert np.isfinite(explanation.evidence).all()
    assert explanation.draw().height == len(explanation.rgb)


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        ("absent.jpg", "absent.jpg: no such file"),
        (__file__, "not an image"),
        (np.full((9, 9), 200.0), "floats from 0 to 1, not float64 from 200.0"),
        (np.full((9, 9), np.nan), "from nan"),
        ([np.zeros((9, 9, 2), np.uint8)], r"not \(9, 9, 2\)"),
        (np.zeros((0, 9), np.uint8), r"not \(0, 9\)"),
        (np.zeros((3, 9, 9), np.uint8), "or the channels of one"),
        (7, "not int"),
    ],
)
def test_what_is_no_image_is_named(model, image, cause):
    with pytest.raises(api.InputError, match=cause):
        model.predict(image)


@pytest.mark.parametrize(("options", "cause"), [({"seed": -1}, "seed"), ({"word": 9}, "word")])
def test_a_wrong_option_is_named(synthetic, tmp_path, options, cause):
    with pytest.raises(api.InputError, match=f"^{cause}: "):
        api.train(synthetic, tmp_path / "run", **options)


def test_loading_runs_nothing_that_is_in_the_files(model, folder, tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "sprung"),)

    copy = shutil.copytree(folder / "model", tmp_path / "model")
    for path in copy.glob("*/*.npy"):
        np.save(path, np.array([Trap()]), allow_pickle=True)
    with pytest.raises(api.InputError, match="damaged"):
        api.load(copy)
    assert not (tmp_path / "sprung").exists()


def test_a_tilde_is_the_home_folder(model, folder, monkeypatch):
    monkeypatch.setenv("HOME", str(folder.parent))
    assert api.load("~/run").classes == model.classes


def test_each_half_of_an_image_speaks_for_its_own_class(model, synthetic):
    labels = "blue_dots", "orange_stripes"
    both = np.hstack([np.array(Image.open(synthetic / it / "001.jpg")) for it in labels])
    for label, sign in zip(labels, (1, -1), strict=True):
        left, right = np.hsplit(model.explain(both, label).evidence, 2)
        assert sign * left.mean() > 0 > sign * right.mean()
    assert [model.explain(both).label] == model.predict(both)


def test_the_command_explains_but_replaces_no_picture_of_the_users(
    bowdist, model, folder, photo, tmp_path
):
    for _ in range(2):
        process = bowdist("explain", folder, photo, cwd=tmp_path)
        assert process.stdout.split("\t")[1::2] == [photo.parent.name, "000-explained.png\n"]
    assert Image.open(tmp_path / "000-explained.png").size == (200, 96)
    Image.open(photo).save(own := tmp_path / "own.png")
    process = bowdist("explain", folder, photo, "--out", own)
    assert (process.returncode, Image.open(own).size) == (2, (96, 96))


@pytest.fixture
def examples(synthetic, photo, tmp_path):
    """The manual's code, in a folder with the files that it names."""
    for name in ("blue_dots", "orange_grid"):
        shutil.copytree(synthetic / name, tmp_path / "photos" / name)
    shutil.copy(photo, tmp_path / "new.jpg")
    return re.findall(r"```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)


@pytest.mark.slow
def test_the_manuals_examples_run_as_a_script_with_no_guard(examples, tmp_path):
    (tmp_path / "script.py").write_text("\n".join(['print("started")', *examples]))
    process = subprocess.run(
        [sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True, timeout=380
    )
    assert process.returncode == 0, process.stderr
    assert process.stdout.count("started") == 1
    assert "['blue_dots']" in process.stdout


@pytest.mark.slow
def test_training_works_in_a_notebook(examples, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(examples[0])])
    NotebookClient(notebook, timeout=300).execute(cwd=tmp_path)
    assert "['blue_dots']" in "".join(it.get("text", "") for it in notebook.cells[0].outputs)


def test_masks_may_be_a_path_and_an_array_needs_none(model, folder, synthetic, tmp_path):
    pixels = np.asarray(Image.open(next(synthetic.glob("*/*.jpg"))))
    assert api.load(folder, masks=tmp_path).predict(pixels) == model.predict(pixels)


def test_half_a_pil_image_is_a_fault_of_the_input(model, synthetic, tmp_path):
    (tmp_path / "half.jpg").write_bytes(next(synthetic.glob("*/*.jpg")).read_bytes()[:900])
    with (
        Image.open(tmp_path / "half.jpg") as half,
        pytest.raises(api.InputError, match="truncated"),
    ):
        model.predict(half)
