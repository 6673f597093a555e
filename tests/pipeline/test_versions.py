import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

from bowdist.errors import InputError
from bowdist.model.files import find_current, read_version
from bowdist.model.history import History, Version
from bowdist.model.upkeep import switch_version
from bowdist.pipeline.pruning import prune_folder
from bowdist.store.cache import Cache
from bowdist.store.work_folder import WorkFolder
from tests.runs import images_written, learned, records, splits

pytestmark = pytest.mark.slow


def current(tmp_path):
    return find_current(str(tmp_path / "run")).name


def add_turned(corpus, step=6):
    paths = sorted(corpus.glob("*/*.jpg"))[::step]
    for path in paths:
        Image.open(path).rotate(90).save(path.with_stem(f"{path.stem}-turned"))
    return len(paths)


def test_a_worse_model_is_kept_but_not_used_until_it_is_promoted(run, corpus, tmp_path, bowdist):
    good = run(recipe="late-fusion")["model"]["version"]
    add_turned(corpus, step=2)  # The old model has yet to see some of the test images.
    worse = run(recipe="bow")
    assert worse["model"]["objection"].startswith(
        f"its mean class accuracy on {worse['images']['test']} test images is "
        f"{worse['mean_class_accuracy']:.1%}, and that of version {good[:8]} "
    )
    assert current(tmp_path) == good
    status = bowdist("status", tmp_path / "run").stdout
    assert "kept, but not in use" in status
    assert bowdist("promote", tmp_path / "run", worse["model"]["version"][:8]).returncode == 0
    assert current(tmp_path) == worse["model"]["version"]
    assert "not in use" not in bowdist("status", tmp_path / "run").stdout
    assert good[:8] in bowdist("rollback", tmp_path / "run").stdout
    assert current(tmp_path) == good


def test_a_rollback_stands_until_there_is_a_new_model(run, corpus, tmp_path):
    first, second = (
        run(f"classifier.costs={it}", recipe="bow")["model"]["version"] for it in (3, 4)
    )
    assert current(tmp_path) == second
    switch_version(str(tmp_path / "run"), None)
    assert run("classifier.costs=4", recipe="bow")["model"]["objection"] == "rolled back"
    for path in corpus.glob("*/*.jpg"):
        path.touch()
    assert run("classifier.costs=4", recipe="bow")["model"]["objection"] == "rolled back"
    assert current(tmp_path) == first
    with pytest.raises(InputError, match="no earlier version"):
        switch_version(str(tmp_path / "run"), None)
    assert run("classifier.costs=5", recipe="bow")["model"]["version"] == current(tmp_path)
    assert switch_version(str(tmp_path / "run"), None).name == first


def test_a_version_that_another_displaced_is_not_said_to_be_in_use(run, tmp_path, bowdist):
    first, _ = (run(f"classifier.costs={it}", recipe="bow")["model"]["version"] for it in (3, 4))
    switch_version(str(tmp_path / "run"), first)
    objection = f"version {first[:8]} was put in use instead"
    assert objection in bowdist("status", tmp_path / "run").stdout
    assert run("classifier.costs=4", recipe="bow")["model"]["objection"] == objection


def test_rollbacks_retrace_the_versions_that_were_in_use():
    history, (a, b, c, d) = History(), (Version(name=it * 32) for it in "abcd")
    for version in (a, b, c):
        history.add(version)
    history.promote(a)
    history.add(d)
    assert [history.roll_back() for _ in range(3)] == [a, c, b]


def test_a_reader_always_finds_a_whole_model(run, tmp_path):
    run(recipe="bow")
    costs = set()
    with ThreadPoolExecutor(1) as pool:
        training = pool.submit(
            lambda: [run(f"classifier.costs={it}", recipe="bow") for it in (4, 5)]
        )
        while not training.done():
            costs.add(read_version(find_current(str(tmp_path / "run"))).classifier.choice.cost)
    assert training.result()
    assert 4 in costs


@pytest.mark.parametrize(
    ("recipe", "encoded"), [("late-fusion", "histograms"), ("cl-ditc", "words")]
)
def test_with_the_codebook_kept_only_new_images_are_encoded(run, corpus, tmp_path, recipe, encoded):
    run(recipe=recipe, keep_codebook=True)
    before, old = records(tmp_path / "run"), read_version(find_current(str(tmp_path / "run")))
    (
        corpus / next(key for key, split in splits(tmp_path / "run").items() if split == "train")
    ).unlink()
    added = add_turned(corpus)
    assert run(recipe=recipe, keep_codebook=True)["accuracy"] > 0.8
    new = read_version(find_current(str(tmp_path / "run")))
    assert len(new.training_hashes) > len(old.training_hashes)
    assert np.array_equal(*(it.codebooks["feature"].quantiser.centres for it in (old, new)))
    assert images_written(before, tmp_path / "run/cache/descriptors") == added
    results = len(list((tmp_path / "run/cache" / encoded).iterdir()))
    assert images_written(before, tmp_path / "run/cache" / encoded) == results * added
    with pytest.raises(InputError, match="other features, codebooks or weighting"):
        run(recipe=recipe, keep_codebook=True, words=20)


def test_a_kept_codebook_brings_its_features_unless_others_are_set(run, corpus, tmp_path):
    run("features.step=12", recipe="bow")
    add_turned(corpus)
    assert run(recipe="bow", keep_codebook=True)["descriptors"] == 84 * 7 * 7
    with pytest.raises(InputError, match="other features"):
        run("features.step=8", recipe="bow", keep_codebook=True)


def test_pruning_leaves_what_finished_runs_use_and_what_is_not_ours(run, corpus, tmp_path):
    cache, options = tmp_path / "shared", {"recipe": "bow", "cache": str(tmp_path / "shared")}
    run(**options, out="other", seed=1)
    run(**options, out="deleted", seed=2)
    shutil.rmtree(tmp_path / "deleted")
    run("features.step=12", **options)
    run(**options)
    (cache / "words/mine.txt").write_text("mine")
    before, model = records(cache), learned(tmp_path / "run")

    size = prune_folder(str(tmp_path / "run"), None, dry_run=True)
    assert records(cache) == before
    assert prune_folder(str(tmp_path / "run"), None, dry_run=False) == size > 0
    left = records(cache)
    assert [len(list((cache / it).iterdir())) for it in ("descriptors", "codebooks")] == [1, 2]
    assert (cache / "words/mine.txt").exists()
    assert prune_folder(str(cache), None, dry_run=False) == 0
    with pytest.raises(InputError, match="for the folder of a training run"):
        prune_folder(str(cache), 1, dry_run=False)
    for job in ({}, {"out": "other", "seed": 1}):
        run(**options, **job, scheduler="a cluster that would be an error to use")
    assert records(cache) == left

    assert len(list(tmp_path.glob("run/model/*/model.json"))) == 2
    assert learned(tmp_path / "run") == model


def test_pruning_spares_finished_versions_that_a_damaged_pointer_no_longer_lists(run, tmp_path):
    for cost in (3, 4):
        run(f"classifier.costs={cost}", recipe="bow")
    (tmp_path / "run/model/current.json").write_text("{")
    unfinished = tmp_path / "run/model" / ("0" * 32)
    unfinished.mkdir()
    (unfinished / "0-centres.npy").touch()
    with pytest.raises(InputError, match=r"current\.json is damaged"):
        prune_folder(str(tmp_path / "run"), 1, dry_run=False)
    prune_folder(str(tmp_path / "run"), None, dry_run=False)
    assert (len(list(tmp_path.glob("run/model/*/model.json"))), unfinished.exists()) == (2, False)


def test_a_moved_run_keeps_its_cache_and_a_cache_in_use_is_not_pruned(run, tmp_path):
    run(recipe="bow")
    moved = str((tmp_path / "run").rename(tmp_path / "moved"))
    assert prune_folder(moved, None, dry_run=False) == 0
    with Cache(WorkFolder(moved).cache_folder()).lease(), pytest.raises(InputError, match="in use"):
        prune_folder(moved, None, dry_run=False)
