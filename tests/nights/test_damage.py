import json
import os
from pathlib import Path

import pytest

from bowdist import BowdistWarning, InputError, load
from tests.runs import snapshot

pytestmark = pytest.mark.slow


@pytest.fixture
def versions(run):
    return [run(f"classifier.costs={it}", recipe="bow")["model"]["version"] for it in (3, 4)]


@pytest.mark.parametrize("content", [b"", b'{"current": "0', b"{}", None])
def test_a_damaged_pointer_is_named_and_no_version_is_forgotten(
    bowdist, run, versions, tmp_path, content
):
    folder, pointer = tmp_path / "run", tmp_path / "run/model/current.json"
    pointer.unlink() if content is None else pointer.write_bytes(content)
    before = snapshot(folder)
    cause = rf"current.json is (damaged|missing).* promote.* {versions[0][:8]}, {versions[1][:8]}"
    for use in (lambda: run("classifier.costs=5", recipe="bow"), lambda: load(folder)):
        with pytest.raises(InputError, match=cause):
            use()
    status = bowdist("status", folder)
    assert (status.returncode, status.stdout.count("version  ")) == (2, 2)
    assert snapshot(folder) == before
    assert bowdist("promote", folder, versions[0][:8]).returncode == 0
    history = json.loads(pointer.read_text())
    assert (history["current"], [it["name"] for it in history["versions"]]) == (
        versions[0],
        versions,
    )


def test_an_emptied_mark_is_named_and_written_again(run, versions, tmp_path):
    mark = tmp_path / "run/run.json"
    sound = mark.read_bytes()
    mark.write_bytes(b"")
    with pytest.warns(BowdistWarning, match=r"run\.json in .* is damaged"):
        assert run("classifier.costs=4", recipe="bow")["model"]["version"] == versions[1]
    assert mark.read_bytes() == sound


@pytest.mark.parametrize("name", ["splits/seed0-share0.25.parquet", "metrics.json"])
def test_what_cannot_be_computed_again_is_not_silently_started_anew(run, tmp_path, name):
    run(recipe="bow")
    (tmp_path / "run" / name).write_bytes(b"")
    with pytest.raises(InputError, match=f"{name} is damaged"):
        run(recipe="bow")


def test_results_are_synced_before_they_take_the_place_of_the_old(run, tmp_path, monkeypatch):
    synced, unsynced = set(), set()

    def replace(source, target, replace=os.replace):
        if Path(source).stat().st_ino in synced:
            synced.remove(Path(source).stat().st_ino)
        else:
            unsynced.add(Path(target))
        replace(source, target)

    monkeypatch.setattr(os, "fsync", lambda file: synced.add(os.fstat(file).st_ino))
    monkeypatch.setattr(os, "replace", replace)
    run(recipe="bow")
    folder = tmp_path / "run"
    own = (it for it in unsynced if it.is_relative_to(folder) and it.parent.name != "leases")
    assert {it.relative_to(folder).parts[0] for it in own} == {"cache", "status.json"}
    assert {it.stat().st_ino for it in (folder, folder / "model")} <= synced
