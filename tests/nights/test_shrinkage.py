import shutil

import pytest

from bowdist import InputError
from tests.runs import read_rows, snapshot

pytestmark = pytest.mark.slow

COMMANDS = "train", "label", "index"


def test_a_half_mounted_source_changes_only_the_status_until_it_is_accepted(
    bowdist, night, corpus, tmp_path
):
    assert [night(it).returncode for it in COMMANDS] == [0, 0, 0]
    for folder in corpus.glob("orange_*"):
        shutil.rmtree(folder)
    before = snapshot(tmp_path)
    for command in COMMANDS:
        process = night(command)
        *account, refusal = process.stderr.splitlines()
        assert (process.returncode, process.stdout) == (2, "")
        assert all(it.startswith(("layout", "classes", " ")) for it in account)
        assert "orange_dots' is gone" in refusal
        assert "--allow-shrink" in refusal
        state, time, error = bowdist("status", tmp_path / command).stdout.splitlines()[:3]
        assert (state.split(), time.split()[-1]) == (["state", "refused"], "UTC")
        assert "orange_dots' is gone" in error
    assert snapshot(tmp_path) == before
    assert [night(it, "--allow-shrink").returncode for it in COMMANDS] == [0, 0, 0]
    assert [night(it).returncode for it in COMMANDS] == [0, 0, 0]
    assert len(read_rows(tmp_path / "label/labels.csv")) == 36


def test_files_that_are_there_but_unreadable_count_as_lost(night, corpus, tmp_path):
    assert [night(it).returncode for it in COMMANDS] == [0, 0, 0]
    results = "train/model/current.json", "label/labels.csv", "index/current.json"
    before = [(tmp_path / it).read_bytes() for it in results]
    for path in corpus.glob("*/00[0-2].jpg"):
        path.write_bytes(b"")
    for command in COMMANDS:
        process = night(command)
        assert process.returncode == 2
        assert "54 usable images, where the last finished run had 72" in process.stderr
        assert "blue_dots' has 9 of 12" in process.stderr
    assert [(tmp_path / it).read_bytes() for it in results] == before


def test_one_class_fewer_is_refused_but_a_renamed_class_or_a_rolling_window_passes(run, corpus):
    run(recipe="bow")
    (corpus / "blue_dots").rename(corpus / ".away")
    with pytest.raises(InputError, match=r"5 classes, where .* had 6: 'blue_dots' is gone;"):
        run(recipe="bow")
    (corpus / ".away").rename(corpus / "blue_spots")
    for path in corpus.glob("*/00[0-5].jpg"):
        path.rename(path.with_stem(f"new-{path.stem}"))
    *gone, last = sorted(corpus.glob("*/*.jpg"))[::5]
    for path in gone:
        path.unlink()
    assert sum(run(recipe="bow", out="other")["images"].values()) == 58
    last.rename(corpus / ".last")
    with pytest.raises(InputError, match="57 usable images"):
        run(recipe="bow")
    (corpus / ".last").rename(last)
    assert sum(run(recipe="bow")["images"].values()) == 58
