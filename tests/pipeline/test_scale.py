import shutil
import subprocess
import sys

import distributed.system
import numpy as np
import pandas as pd
import pytest

from bowdist.classify.validation import Validation
from bowdist.corpus.synthetic import draw_corpus
from bowdist.errors import InputError
from bowdist.pipeline import samples, sizes
from bowdist.pipeline.solvers import linear
from bowdist.pipeline.stages import corpus as planning
from bowdist.pipeline.stages import descriptors
from bowdist.recipes.loading import load_recipe
from tests.runs import assert_model_repeats_run, images_written, learned, read_rows

pytestmark = pytest.mark.slow

LINEAR = "classifier.solver=linear"
# A process starts with the peak of its parent, so that must be a small one.
PEAK_OF = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def size_of(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


@pytest.mark.parametrize("recipe", ["cl-ditc", "fisher"])
def test_without_stored_descriptors_the_model_is_the_same(run, tmp_path, recipe):
    run(recipe=recipe)
    run(recipe=recipe, out="lean", store_descriptors=False)
    assert learned(tmp_path / "run") == learned(tmp_path / "lean")
    assert [(tmp_path / it / "cache/descriptors").exists() for it in ("run", "lean")] == [1, 0]


@pytest.mark.parametrize(("wish", "stored"), [(None, 36), (True, 72)])
def test_of_a_large_corpus_only_the_samples_descriptors_are_stored(
    run, tmp_path, monkeypatch, wish, stored
):
    monkeypatch.setattr(samples, "CODEBOOK_SAMPLE", 36)
    monkeypatch.setattr(descriptors, "MOSTLY_SAMPLE", 60)
    run(recipe="late-fusion", store_descriptors=wish)
    run(recipe="late-fusion", out="lean", store_descriptors=False)
    assert learned(tmp_path / "run") == learned(tmp_path / "lean")
    assert images_written({}, tmp_path / "run/cache/descriptors") == stored
    assert pd.read_parquet(tmp_path / "run/images.parquet").descriptors.ne("").sum() == stored


@pytest.mark.parametrize(
    ("recipe", "kernel"),
    [("cl-ditc", None), ("fisher", None), ("late-fusion", "chi2"), ("late-fusion", "linear")],
)
def test_the_linear_solver_answers_as_the_exact_one_does(run, tmp_path, recipe, kernel):
    options = {"recipe": recipe, "kernel": kernel, "cache": str(tmp_path / "cache")}
    assert run(out="exact", **options)["chosen"]["solver"] == "exact"
    assert run(LINEAR, **options)["chosen"]["solver"] == "linear"
    exact, mapped = (read_rows(tmp_path / it / "predictions.csv") for it in ("exact", "run"))
    assert sum(a["predicted"] != b["predicted"] for a, b in zip(exact, mapped, strict=True)) <= 2
    assert_model_repeats_run(tmp_path / "run")


def test_a_large_corpus_is_sampled_and_fitted_in_parts_whatever_its_shards(
    run, corpus, tmp_path, monkeypatch
):
    monkeypatch.setattr(samples, "CODEBOOK_SAMPLE", 36)
    monkeypatch.setattr(samples, "VALIDATION_SAMPLE", 48)
    monkeypatch.setattr(sizes, "_MOST_KERNEL_BYTES", 1e4)
    monkeypatch.setattr("bowdist.classify.validation._ENOUGH_HELD_OUT", 10)
    monkeypatch.setattr(linear, "_TILE_IMAGES", 11)
    monkeypatch.setattr(linear, "_FEWEST_IMAGES", 8)
    monkeypatch.setattr(linear, "_FEWEST_PER_CLASS", 1)
    metrics = run()
    assert (metrics["chosen"]["solver"], metrics["accuracy"] > 0.8) == ("linear", True)
    assert len(list(tmp_path.glob("run/cache/encoders/*"))) == 1, "which is blind to the fold"

    monkeypatch.setattr(linear, "_SHARE_IMAGES", 7)
    run(out="other", seed=1, cache=str(tmp_path / "other shards"))
    run(out="again", cache=str(tmp_path / "other shards"))
    assert learned(tmp_path / "run") == learned(tmp_path / "again")


@pytest.mark.parametrize("solver", ["exact", "linear"])
def test_of_many_classes_some_make_the_choices_and_all_are_validated(run, monkeypatch, solver):
    seen, search = [], Validation.search_weights
    monkeypatch.setattr(samples, "VALIDATION_CLASSES", 3)
    monkeypatch.setattr(
        Validation, "search_weights", lambda it, cost: seen.append(it.labels) or search(it, cost)
    )
    metrics = run(f"classifier.solver={solver}")
    assert [np.bincount(it).tolist() for it in seen] == [[9, 9, 9]]
    assert metrics["validation"]["baselines"]["mean_class_accuracy"] == 1 / 6
    assert metrics["accuracy"] > 0.8


@pytest.mark.parametrize(("recipe", "classes"), [("cl-ditc", 102), ("late-fusion", 1000)])
def test_the_solver_follows_the_size_of_the_job(recipe, classes):
    small, large = (sizes.Sizes(load_recipe(recipe), classes, it) for it in (7000, 80_000))
    assert (small.is_linear, large.is_linear) == (False, True)


def test_the_drivers_estimate_is_near_its_measured_memory(scheduler, tmp_path):
    """With 5,400 training images, kernel matrices are over half of it."""
    draw_corpus(tmp_path / "large", images_per_class=900, side=32)
    options = "--recipe", "bow", "--words", 32, "--test-share", 0, "--scheduler", scheduler
    command = (
        sys.executable,
        "-m",
        "bowdist",
        "train",
        tmp_path / "large",
        "--out",
        tmp_path / "run",
    )
    peak = subprocess.check_output([sys.executable, "-c", PEAK_OF, *map(str, (*command, *options))])
    estimate = sizes.Sizes(load_recipe("bow", words=32), 6, 5400).driver
    assert 0.6 * estimate < 1024 * int(peak) < 1.1 * estimate


def test_a_thousand_classes_are_refused_with_the_recipe_to_use(run, tmp_path):
    for number in range(2000):
        (tmp_path / f"many/{number // 2}").mkdir(parents=True, exist_ok=True)
        (tmp_path / f"many/{number // 2}/{number}.jpg").touch()
    with pytest.raises(InputError, match=r"by 1,000 classes .* use the default recipe"):
        run("encoding.most_families=none", source=str(tmp_path / "many"), words=None, test_share=0)
    assert not (tmp_path / "run").exists()


def test_a_job_too_large_for_the_driver_is_refused_at_the_start(run, tmp_path, monkeypatch):
    monkeypatch.setattr(planning, "SURELY_FITS", 0)
    monkeypatch.setattr(distributed.system, "MEMORY_LIMIT", 1e8)
    with pytest.raises(InputError, match=r"need about 0.4 GB of memory here, where there are 0.1"):
        run()
    assert not (tmp_path / "run").exists()


def test_a_small_disk_does_without_descriptors_and_a_tiny_one_is_refused(
    run, tmp_path, monkeypatch, capsys
):
    roomy = run(out="measured")
    needed, usage = size_of(tmp_path / "measured/cache"), shutil.disk_usage(tmp_path)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=1000))
    with pytest.raises(InputError, match="72 images need about"):
        run()
    assert not any(tmp_path.glob("run/cache/*/*/*/record.json"))
    capsys.readouterr()
    for name, share in ("run", 0.9), ("enough", 1.5):
        room = usage._replace(free=share * needed)
        monkeypatch.setattr(shutil, "disk_usage", lambda _, room=room: room)
        assert run(out=name)["model"] == roomy["model"]
        assert ("no further descriptors" in capsys.readouterr().err) == (share < 1)
        assert any(tmp_path.glob(f"{name}/cache/descriptors/*/*")) == (share > 1)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=1000))
    for change in ("reduction.size=50", "codebooks.feature.words=20"):
        with pytest.raises(InputError, match="72 images need about"):
            run(change)
