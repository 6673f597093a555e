"""Training on corpora as they are published, and applying the model to the same."""

import csv
import json
import os

import numpy as np
import pytest
import tifffile
from PIL import Image

from bowdist import load
from tests.packing import as_parquet, as_webdataset, as_zip
from tests.runs import read_rows


def by_split(corpus, val="val"):
    """Move a quarter of each class to a split of this name, and the rest to `train`."""
    for number, path in enumerate(sorted(corpus.glob("*/*.jpg"))):
        folder = corpus / ("train" if number % 4 else val) / path.parent.name
        folder.mkdir(parents=True, exist_ok=True)
        path.rename(folder / path.name)


def test_val_is_tested_on_unless_the_share_is_0_or_the_run_is_older(run, corpus, tmp_path, capsys):
    by_split(corpus)
    assert run(recipe="bow")["images"] == {"train": 54, "test": 18, "skipped": 0}
    assert "val is tested on" in capsys.readouterr().err
    metrics = run(recipe="bow", test_share=0)
    assert metrics["images"]["train"] == 72
    del metrics["always_trains_on_val"]  # as the first release wrote it
    (tmp_path / "run/metrics.json").write_text(json.dumps(metrics))
    for _ in range(2):
        assert run(recipe="bow")["images"]["train"] == 72
    assert "as it always was in this run folder" in capsys.readouterr().err


@pytest.mark.parametrize("suffix", ["zip", "tar", "parquet"])
def test_archives_give_the_folders_model(run, corpus, tmp_path, suffix):
    by_split(corpus, "test")
    (packed := tmp_path / "packed").mkdir()
    for split in ("train", "test"):
        paths = sorted(corpus.glob(f"{split}/*/*.jpg"))
        samples = [(f"{at:03}", it.read_bytes(), it.parent.name) for at, it in enumerate(paths)]
        if suffix == "zip":
            data = as_zip({f"{label}/{name}.jpg": it for name, it, label in samples})
        else:
            data = (as_webdataset if suffix == "tar" else as_parquet)(samples)
        (packed / f"{split}.{suffix}").write_bytes(data)
    options = {"recipe": "bow", "store_descriptors": False}
    expected, found = run(**options), run(source=str(packed), out="packed run", **options)
    assert (found["by_class"], found["model"]) == (expected["by_class"], expected["model"])
    rows = read_rows(tmp_path / "packed run/predictions.csv")
    assert all(row["path"].startswith(f"{packed}/test.{suffix}/") for row in rows)
    model = load(tmp_path / "packed run")
    assert model.predict([it["path"] for it in rows]) == [it["predicted"] for it in rows]


def test_a_model_keeps_the_depth_of_its_training_images(run, corpus, tmp_path):
    paths = sorted(corpus.glob("*/*.jpg"))
    pictures = [np.asarray(Image.open(it)) for it in paths[::9]]
    deep = [it.astype(np.uint16) << 4 for it in pictures]
    run(recipe="late-fusion", out="shallow")
    model = load(tmp_path / "shallow")
    np.testing.assert_array_equal(model.predict_proba(deep), model.predict_proba(pictures))

    for path in paths:
        tifffile.imwrite(path.with_suffix(".tif"), np.asarray(Image.open(path)).astype("u2") << 4)
        path.unlink()
    metrics = run(recipe="late-fusion")
    assert metrics["recipe"]["features"]["levels"] == {"unsigned": [0, 4095]}
    assert metrics["accuracy"] > 0.8
    model = load(tmp_path / "run")
    dark = model.predict_proba([it.astype(np.uint16) for it in pictures])
    np.testing.assert_array_equal(dark, model.predict_proba([it >> 4 for it in pictures]))


def test_frames_are_counted_and_odd_names_leave_the_tables_readable(run, corpus, tmp_path):
    first = Image.open(path := min(corpus.glob("*/*.jpg")))
    first.save(path.with_name("moving.gif"), save_all=True, append_images=[first.rotate(90)])
    path.with_name(os.fsdecode(b"caf\xe9.jpg")).write_bytes(b"")
    assert run(recipe="bow")["first_frames_only"] == 1
    path.with_name("moving.gif").rename(path.with_name("moved.gif"))
    assert run(recipe="bow")["first_frames_only"] == 1
    with (tmp_path / "run/skipped.csv").open(encoding="utf-8") as file:
        assert [it["path"][-11:] for it in csv.DictReader(file)] == ["caf\\xe9.jpg"]


def test_inspect_says_what_training_does_and_writes_nothing(bowdist, run, corpus, tmp_path, capsys):
    (tmp_path / "here").mkdir()
    told = bowdist("inspect", corpus, "--label-pattern", "_(.*)/", cwd=tmp_path / "here")
    assert (told.returncode, list((tmp_path / "here").iterdir())) == (0, [])
    assert "with 72 images" in told.stdout
    run(recipe="bow", label_pattern="_(.*)/")
    assert capsys.readouterr().err.startswith(told.stdout)
