"""Results follow the content of files, and what parts compute: not names, times or source text."""

import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import bowdist
from bowdist.corpus.inspection import find_images
from bowdist.features.cues import CUES
from bowdist.pipeline.index import update_index
from bowdist.pipeline.job import IndexJob, LabelJob
from bowdist.pipeline.label import label_corpus
from bowdist.pipeline.pruning import prune_folder
from bowdist.recipes.loading import load_recipe
from tests.runs import contents_in, learned, matches_of, read_rows, records, redone

pytestmark = pytest.mark.slow


def touch(corpus):
    for path in corpus.glob("*/*.jpg"):
        path.touch()
    return corpus


def rename(corpus):
    for number, path in enumerate(sorted(corpus.glob("*/*.jpg"), reverse=True)):
        path.rename(path.with_stem(f"renamed-{number}"))
    return corpus


def move(corpus):
    moved = shutil.copytree(corpus, corpus.with_name("moved"), copy_function=shutil.copy)
    shutil.rmtree(corpus)
    return moved


def stored_contents(folder):
    return {it for path in folder.rglob("record.json") for it in contents_in(path)}


@pytest.mark.parametrize("change", [touch, rename, move])
def test_the_same_pictures_elsewhere_are_not_described_again(
    run, corpus, tmp_path, scheduler, change
):
    def index(source):
        return update_index(
            IndexJob(source=str(source), out=str(tmp_path / "index"), scheduler=scheduler)
        )

    first, before = run(recipe="bow"), records(tmp_path / "run")
    index(corpus)
    corpus = change(corpus)
    again = run(recipe="bow", source=str(corpus))
    assert redone(before, tmp_path / "run") == set()
    assert (again["model"]["version"], again["by_class"]) == (
        first["model"]["version"],
        first["by_class"],
    )
    assert all(Path(row["path"]).exists() for row in read_rows(tmp_path / "run/predictions.csv"))
    assert index(corpus) == {"images": 72, "read": 0, "skipped": 0, "dropped": 0}


def test_files_of_one_size_and_time_that_swap_names_are_noticed(run, corpus, tmp_path, scheduler):
    run(recipe="late-fusion")
    photos, classes = tmp_path / "photos", sorted(it.name for it in corpus.iterdir())
    photos.mkdir()
    for number, name in enumerate(classes):
        Image.open(corpus / name / "000.jpg").save(photos / f"{number}.bmp")
        os.utime(photos / f"{number}.bmp", (1_600_000_000, 1_600_000_000))

    def update():
        job = {"source": str(photos), "scheduler": scheduler, "model": str(tmp_path / "run")}
        label_corpus(LabelJob(out=str(tmp_path / "labels"), **job))
        update_index(IndexJob(out=str(tmp_path / "index"), **job))
        return [row["label"] for row in read_rows(tmp_path / "labels/labels.csv")]

    before = update()
    assert len(set(before)) > 4
    for number in range(1, 6):
        (photos / f"{number}.bmp").replace(photos / f"{number - 1}.bmp")
    assert update() == before[1:]
    queries = find_images([str(photos)])
    found = matches_of(tmp_path / "index", queries, 1)
    assert [it[0] for it in found] == [(it.path, pytest.approx(1, abs=2e-3)) for it in queries]


def test_a_comment_edited_in_every_source_file_recomputes_nothing(run, corpus, tmp_path):
    run(recipe="bow")
    before = records(tmp_path / "run")
    copy = shutil.copytree(Path(bowdist.__file__).parent, tmp_path / "edited/bowdist")
    for path in copy.rglob("*.py"):
        path.write_text(f"{path.read_text()}# a remark\n")
    command = [sys.executable, "-m", "bowdist", "train", corpus, "--out", tmp_path / "run"]
    command += ["--recipe", "bow", "--words", "32", "--scheduler", "one that is an error to use"]
    process = subprocess.run(command, cwd=copy.parent, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    assert records(tmp_path / "run") == before


def test_a_new_version_of_a_cue_is_computed_again(run, tmp_path, monkeypatch):
    run(recipe="bow")
    before = records(tmp_path / "run")
    (name,) = load_recipe("bow").codebooks["feature"].cues
    monkeypatch.setitem(CUES, name, replace(CUES[name], version=CUES[name].version + 1))
    run(recipe="bow")
    assert {"descriptors", "codebooks"} <= redone(before, tmp_path / "run")


def test_pruning_takes_a_removed_image_out_of_the_cache_and_the_index(
    run, corpus, tmp_path, scheduler
):
    job = IndexJob(source=str(corpus), out=str(tmp_path / "index"), scheduler=scheduler)
    run(recipe="bow")
    update_index(job)
    removed = min(corpus.glob("*/*.jpg"))
    content = (
        pd.read_parquet(tmp_path / "run/images.parquet").set_index("path").content[str(removed)]
    )
    removed.unlink()
    run(recipe="bow")
    update_index(job)
    model = learned(tmp_path / "run")
    for folder in (tmp_path / "run", tmp_path / "index"):
        assert content in stored_contents(folder)
        prune_folder(str(folder), None, dry_run=False)
        assert content not in stored_contents(folder)
    run(recipe="bow", scheduler="one that is an error to use")
    assert learned(tmp_path / "run") == model
    queries = find_images([str(corpus)])
    found = matches_of(job.out, queries, 1)
    assert [it[0] for it in found] == [(it.path, pytest.approx(1, abs=2e-3)) for it in queries]


def test_thirty_nights_on_a_changing_corpus_level_off(run, corpus, tmp_path, random):
    """Each night a sixth of the images change. Without pruning the cache would grow sixfold."""
    paths, sizes = sorted(corpus.glob("*/*.jpg")), []
    for _ in range(30):
        run(
            "weighting.background=1",
            "classifier.costs=4",
            recipe="bow",
            keep_codebook=True,
            prune=True,
        )
        sizes.append(
            sum(it.stat().st_size for it in (tmp_path / "run/cache").rglob("*") if it.is_file())
        )
        for path in random.choice(paths, 12, replace=False):
            shift = random.integers(1, 96, 2)
            Image.fromarray(np.roll(Image.open(path), shift, (0, 1))).save(path, quality=90)
    assert max(sizes) < 2 * sizes[0]
    assert np.mean(sizes[20:]) < 1.1 * np.mean(sizes[10:20])
