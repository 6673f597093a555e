"""What changes past 50,000 files, on a corpus for which that limit and the samples are lowered."""

import tarfile

import numpy as np
import pandas as pd
import pytest

from bowdist.classify import validation
from bowdist.corpus.synthetic import draw_corpus
from bowdist.model.files import find_current, read_version
from bowdist.pipeline import listing, samples, sizes
from bowdist.pipeline.solvers import linear
from bowdist.pipeline.stages import audit, near_copies
from bowdist.pipeline.stages import corpus as planning
from bowdist.store import checkpoints
from tests.runs import assert_model_repeats_run, images_written, learned, read_rows, records
from tests.scenes import save, scene

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def synthetic(tmp_path_factory):
    draw_corpus(folder := tmp_path_factory.mktemp("large") / "corpus", images_per_class=30, side=64)
    return folder


@pytest.fixture(autouse=True)
def lowered_limits(monkeypatch):
    monkeypatch.setattr(planning, "LARGE", 100)
    monkeypatch.setattr(samples, "CODEBOOK_SAMPLE", 36)
    monkeypatch.setattr(samples, "VALIDATION_SAMPLE", 60)
    monkeypatch.setattr(sizes, "_MOST_KERNEL_BYTES", 1e4)
    monkeypatch.setattr(validation, "_ENOUGH_HELD_OUT", 10)
    monkeypatch.setattr(near_copies, "_IMAGES_PER_REGION", 50)
    monkeypatch.setattr(audit, "_IMAGES_PER_PART", 60)
    for module in validation, samples:
        monkeypatch.setattr(module, "MOST_HELD_OUT", 24)


def stored(folder, kind, before=()):
    return images_written(dict(before), folder / "cache" / kind)


def test_most_images_leave_only_a_thumbnail_and_a_short_vector(run, tmp_path, monkeypatch):
    metrics, folder = run(), tmp_path / "run"
    assert (metrics["chosen"]["solver"], metrics["accuracy"] > 0.8) == ("linear", True)
    kinds = "thumbnails", "histograms", "descriptors", "words", "patches"
    assert [stored(folder, it) for it in kinds] == [180, 180, 36, 4 * 36, 0]
    assert not any(folder.glob("cache/checkpoints/*"))
    images = pd.read_parquet(folder / "images.parquet")
    assert 20 <= images.fold.eq(0).sum() <= 26
    assert (folder / "cache" / images.vectors[0] / "block1/c/0/0").stat().st_size == (
        2 * 32 * images.vectors.eq(images.vectors[0]).sum()
    )

    for name, wish in {"none": False, "all": True}.items():
        run(out=name, store_descriptors=wish)
        assert learned(tmp_path / name) == learned(folder)
    monkeypatch.setattr(planning, "LARGE", 1000)
    usual = run(out="usual")
    assert usual["descriptors"] == metrics["descriptors"]
    assert usual["accuracy"] == pytest.approx(metrics["accuracy"], abs=0.05)
    assert_model_repeats_run(folder, near=0.01)


@pytest.mark.parametrize("recipe", ["bow", "fisher", "forest"])
def test_other_recipes_and_a_given_split(run, corpus, tmp_path, recipe):
    rows = [
        f"{it},{it.parent.name},{'train' if at % 4 else 'test'}"
        for at, it in enumerate(sorted(corpus.glob("*/*.jpg")))
    ]
    (manifest := tmp_path / "list.csv").write_text("\n".join(["path,label,split", *rows]))
    metrics = run(recipe=recipe, source=str(manifest))
    assert metrics["accuracy"] > 0.3
    before = records(tmp_path / "run")
    assert run(recipe=recipe, source=str(manifest), keep_codebook=recipe != "forest") == metrics
    assert records(tmp_path / "run") == before


def test_with_its_codebook_kept_a_grown_corpus_costs_what_was_added(
    run, corpus, tmp_path, capsys, monkeypatch
):
    folder, (first, second, *_) = tmp_path / "run", sorted(corpus.iterdir())
    late = [it.rename(tmp_path / it.name) for it in sorted(first.iterdir())[:3]]
    save(first, {"view": scene(1)})
    run()
    run(keep_codebook=True, prune=True)  # A quiet night must leave what the next goes on from.
    before, old = records(folder), read_version(find_current(str(folder)))

    for it in late:
        it.rename(first / it.name)
    save(second, {"view again": scene(1).crop((3, 3, 300, 220))})
    capsys.readouterr()
    posed, fit_map = [], linear.fit_map
    monkeypatch.setattr(linear, "fit_map", lambda *it: posed.append(it) or fit_map(*it))
    metrics = run(keep_codebook=True)
    assert [stored(folder, it, before) for it in ("thumbnails", "histograms", "words")] == [4, 4, 0]
    examined = next(it for it in capsys.readouterr().err.splitlines() if it.startswith("audit"))
    assert int(examined.split()[1]) <= 64
    images = pd.read_parquet(folder / "images.parquet")
    assert images[images.path.str.contains("view")].group.nunique() == 1
    assert metrics["audit"]["two labels"] == 2
    held_out = images.hash[images.fold == 0]
    assert set(held_out) & set(old.training_hashes) == set(old.held_out_hashes)
    assert posed == []

    before = records(folder)
    assert run(keep_codebook=True) == metrics
    assert records(folder) == before


def test_findings_follow_their_images_from_one_night_to_the_next(run, corpus, tmp_path):
    def blanks():
        rows = read_rows(tmp_path / "run/audit.csv")
        return sorted(it["path"].rpartition("/")[2] for it in rows if it["finding"] == "blank")

    first, *_ = sorted(corpus.iterdir())
    save(first, {"gone": scene(0).point(lambda _: 0), "kept": scene(0).point(lambda _: 99)})
    run()
    next(first.glob("gone*")).unlink()
    save(first, {"new": scene(0).point(lambda _: 200)})
    run(keep_codebook=True)
    assert [it.partition(".")[0] for it in blanks()] == ["kept", "new"]


def test_an_interrupted_solver_goes_on_from_its_last_pass(run, tmp_path, monkeypatch):
    monkeypatch.setattr(linear, "_SLOW_PASS", 0)
    write, written, most = checkpoints.write_value, [], [np.inf]

    def write_some(*arguments):
        if len(written) >= most[0]:
            raise KeyboardInterrupt
        written.append(write(*arguments))

    monkeypatch.setattr(checkpoints, "write_value", write_some)
    run(out="whole")
    passes, most[0] = len(written), len(written) + 4
    with pytest.raises(KeyboardInterrupt):
        run()
    most[0] = np.inf
    run()
    assert len(written) == 2 * passes
    assert learned(tmp_path / "run") == learned(tmp_path / "whole")


def test_an_archive_is_listed_again_only_when_it_changes(run, corpus, tmp_path, monkeypatch):
    def pack(number, paths):
        with tarfile.open(tmp_path / f"shards/part-{number}.tar", "w") as archive:
            for it in paths:
                archive.add(it, it.relative_to(corpus))

    def counting(archive):
        listed.append(archive.file.key)
        return list_archive(archive)

    paths, listed, list_archive = sorted(corpus.glob("*/*.jpg")), [], listing._list_archive
    monkeypatch.setattr(listing, "_list_archive", counting)
    (tmp_path / "shards").mkdir()
    for number in range(3):
        pack(number, paths[number::3])
    options = {"source": str(tmp_path / "shards"), "recipe": "bow"}
    assert run(**options) == run(**options)
    pack(1, paths[4::3])
    assert sum(run(**options)["images"].values()) == 179
    assert listed == ["part-0.tar", "part-1.tar", "part-2.tar", "part-1.tar"]
