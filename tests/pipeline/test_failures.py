import builtins
import errno
import io
import itertools
import os
import shutil
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path
from threading import get_ident

import dask.config
import pytest
import tenacity
from distributed import Client, LocalCluster
from fsspec.implementations.local import LocalFileSystem
from PIL import Image

from bowdist.errors import BowdistError, PassingStorageError, StorageError
from bowdist.pipeline.job import TrainJob
from bowdist.pipeline.stages import descriptors, split
from bowdist.storage import backends
from tests.runs import learned, read_rows, records

pytestmark = pytest.mark.slow

LOOPBACK = {
    "host": "127.0.0.1",
    "dashboard_address": "127.0.0.1:0",
    "worker_dashboard_address": "127.0.0.1:0",
}

# While it decodes, a worker may take only a little more memory than it has.
CAPPED_DECODING = """
import psutil, resource
from bowdist.corpus import reading

def capped(*arguments, decode=reading.decode_image, **options):
    resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 2**24, -1))
    try:
        return decode(*arguments, **options)
    finally:
        resource.setrlimit(resource.RLIMIT_AS, (-1, -1))

reading.decode_image = capped
"""

# Kills itself once the stage has made some progress, or amid the files of the model.
DYING_DRIVER = """
import os, signal, sys
from bowdist.pipeline.job import TrainJob
from bowdist.pipeline.train import train
from bowdist.runtime import progress
from bowdist.storage.folder import Folder

class Dying(progress.Reporter):
    def publish(self, stage):
        if stage.name == sys.argv[2] and (stage.done or stage.finished):
            os.kill(os.getpid(), signal.SIGKILL)

def write(folder, name, *pieces, write=Folder.write):
    if sys.argv[2] == "classifier" and name.startswith("3-"):
        os.kill(os.getpid(), signal.SIGKILL)
    write(folder, name, *pieces)

progress._SECONDS_BETWEEN_REPORTS, Folder.write = 0, write
train(TrainJob.model_validate_json(sys.argv[1]), Dying())
"""


@pytest.fixture
def in_this_process(monkeypatch):
    """A cluster whose workers see what a test patches, and storage that does not wait to retry."""
    monkeypatch.setattr(backends._RETRYING, "wait", tenacity.wait_none())
    with LocalCluster(
        n_workers=1, threads_per_worker=1, processes=False, protocol="tcp", **LOOPBACK
    ) as cluster:
        yield {"scheduler": cluster.scheduler_address, "recipe": "bow"}


def fail_when(monkeypatch, owner, name, is_due, code):
    original = getattr(owner, name)

    def failing(*arguments, **options):
        if is_due(*arguments):
            raise OSError(code, os.strerror(code))
        return original(*arguments, **options)

    monkeypatch.setattr(owner, name, failing)


def test_a_driver_killed_in_each_stage_redoes_nothing_finished(run, corpus, tmp_path, scheduler):
    stages = [it for it in run(out="calm")["seconds"] if it != "cluster"]
    changes = "codebooks.color.words=16", "reduction.size=64"
    job = TrainJob(
        source=str(corpus),
        out=str(tmp_path / "run"),
        words=32,
        changes=changes,
        scheduler=scheduler,
    )
    with Client(scheduler, set_as_default=False) as client:
        for stage in stages:
            done = records(tmp_path / "run")
            command = [sys.executable, "-c", DYING_DRIVER, job.model_dump_json(), stage]
            assert subprocess.run(command, capture_output=True).returncode == -signal.SIGKILL
            while any(client.run(lambda dask_worker: dask_worker.state.tasks and 1).values()):
                pass  # A task that was under way runs to its end.
            assert done.items() <= records(tmp_path / "run").items()
    run()
    assert learned(tmp_path / "run") == learned(tmp_path / "calm")


def test_passing_faults_change_nothing(run, tmp_path, in_this_process, monkeypatch):
    run(out="calm", **in_this_process)
    targets = [(LocalFileSystem, "cat_file"), (LocalFileSystem, "ls")]
    targets += [(Path, "open"), (builtins, "open")]
    counters = [Counter() for _ in targets]
    for target, calls in zip(targets, counters, strict=True):
        # By thread, or the others' calls could make every try of one request a third call.
        def is_due(*arguments, calls=calls):
            calls[get_ident()] += (is_ours := str(tmp_path) in str(arguments))
            return is_ours and calls[get_ident()] % 3 == 1

        fail_when(monkeypatch, *target, is_due, errno.EIO)
    assert run(**in_this_process)["images"]["skipped"] == 0
    assert min(it.total() for it in counters) > 12
    assert learned(tmp_path / "run") == learned(tmp_path / "calm")


@pytest.mark.parametrize(
    ("reading", "suffix"),
    [((LocalFileSystem, "cat_file"), "003.jpg"), ((builtins, "open"), "c/0/0")],
)
def test_a_lasting_fault_is_no_bad_image_and_no_damage(
    run, tmp_path, in_this_process, reading, suffix
):
    with pytest.MonkeyPatch.context() as patch:
        fail_when(
            patch, *reading, lambda *it: any(str(at).endswith(suffix) for at in it), errno.EIO
        )
        with pytest.raises(PassingStorageError, match=f"storage failed at .*{suffix}"):
            run(**in_this_process)
    done = records(tmp_path / "run")
    assert run(**in_this_process)["images"] == {"train": 54, "test": 18, "skipped": 0}
    assert done.items() <= records(tmp_path / "run").items()


@pytest.mark.parametrize("room", [30, 90])
def test_a_full_disk_is_named_and_the_run_resumes(run, tmp_path, in_this_process, room):
    run(out="calm", **in_this_process)
    writes = itertools.count()
    with pytest.MonkeyPatch.context() as patch:
        fail_when(patch, Path, "open", lambda *it: "wb" in it and next(writes) > room, errno.ENOSPC)
        with pytest.raises(StorageError, match="the disk is full"):
            run(**in_this_process)
    assert records(tmp_path / "run")
    run(**in_this_process)
    assert learned(tmp_path / "run") == learned(tmp_path / "calm")


def test_a_file_that_is_away_for_one_run_is_used_by_the_next(run, corpus, tmp_path, monkeypatch):
    path = min(corpus.glob("*/*.jpg"))
    with monkeypatch.context() as patch:
        patch.setattr(descriptors, "check_disk", lambda *_: path.rename(tmp_path / "away"))
        run(recipe="bow")
    assert read_rows(tmp_path / "run/skipped.csv") == [
        {"path": str(path), "reason": "removed during the run"}
    ]
    (tmp_path / "away").rename(path)
    assert run(recipe="bow")["images"]["skipped"] == 0


def test_a_run_whose_lock_was_taken_over_stops(run, tmp_path, monkeypatch):
    monkeypatch.setattr(
        split, "refuse_unreadable", lambda *_: shutil.rmtree(tmp_path / "run/leases")
    )
    with pytest.raises(BowdistError, match="lock lapsed"):
        run(recipe="bow")
    assert not (tmp_path / "run/model").exists()


def test_an_image_that_changes_between_two_readings_is_not_mixed_up(run, corpus, monkeypatch):
    first, second, *_ = sorted(corpus.glob("*/*.jpg"))
    with monkeypatch.context() as patch:
        patch.setattr(split, "refuse_unreadable", lambda *_: first.write_bytes(second.read_bytes()))
        with pytest.raises(BowdistError, match=f"{first} changed during the run"):
            run(recipe="bow", store_descriptors=False)
    assert run(recipe="bow", store_descriptors=False)["images"]["skipped"] == 0


def test_a_file_on_which_workers_die_is_skipped_for_that_run_only(run, corpus, tmp_path):
    for path in corpus.glob("*/00[2-9].jpg"):
        path.unlink()
    run(recipe="bow", out="calm", test_share=0)
    sound = corpus / "blue_dots/005.png"
    Image.open(corpus / "blue_dots/000.jpg").rotate(90).save(sound)
    dying = (
        "import os, PIL.PngImagePlugin as png\n"
        "png.PngImageFile.load = lambda *_: os.kill(os.getpid(), 9)\n"
    )
    settings = {"scheduler.allowed-failures": 0, "worker.preload": [dying]}
    with dask.config.set({f"distributed.{key}": it for key, it in settings.items()}):
        run(recipe="bow", test_share=0, scheduler=None, workers=2)
    assert read_rows(tmp_path / "run/skipped.csv") == [
        {"path": str(sound), "reason": "the workers died while they read it"}
    ]
    assert learned(tmp_path / "run") == learned(tmp_path / "calm")
    assert run(recipe="bow", test_share=0)["images"] == {"train": 25, "test": 0, "skipped": 0}


def test_images_read_under_a_memory_cap_are_not_called_damaged(run, corpus, tmp_path):
    large = Image.open(corpus / "blue_dots/000.jpg").resize((5000, 5000))
    large.save(corpus / "blue_dots/large.jpg", progressive=True, subsampling=0)
    large.save(corpus / "blue_dots/large.webp", method=0)
    large.save(corpus / "blue_dots/large.png", compress_level=1)
    with dask.config.set({"distributed.worker.preload": [CAPPED_DECODING]}):
        run(recipe="bow", scheduler=None, workers=1)
    reasons = [row["reason"] for row in read_rows(tmp_path / "run/skipped.csv")]
    assert reasons == ["too little memory to read it"] * 3
    assert run(recipe="bow")["images"]["skipped"] == 0


def test_a_file_that_is_read_while_it_is_restored_is_tried_again(
    run, corpus, tmp_path, in_this_process, monkeypatch
):
    def short(self, path, *span, read=LocalFileSystem.cat_file, **more):
        return read(self, path, *span, **more)[: 900 if path.endswith("dots/003.jpg") else None]

    with monkeypatch.context() as patch:
        patch.setattr(LocalFileSystem, "cat_file", short)
        run(**in_this_process)
    reasons = [row["reason"] for row in read_rows(tmp_path / "run/skipped.csv")]
    assert reasons == ["changed during the run"] * 2
    assert run(**in_this_process)["images"]["skipped"] == 0


@pytest.mark.parametrize("recipe", ["cl-ditc", "forest"])
def test_results_are_found_though_the_driver_remembers_that_they_were_missing(
    run, tmp_path, monkeypatch, recipe
):
    """As on NFS, until the folder that should hold the name is opened."""
    missing, ever_missing = set(), set()

    def remembering(call):
        def ask(path, *arguments, **options):
            if str(path).startswith(str(tmp_path)):
                for place in (*reversed(Path(path).parents), Path(path)):
                    if place in missing or not os.access(place, os.F_OK):
                        if "w" in str(arguments[:1]):
                            break
                        missing.add(place)
                        ever_missing.add(place.name)
                        raise FileNotFoundError(errno.ENOENT, "remembered", str(path))
            result = call(path, *arguments, **options)
            if call.__name__ == "scandir" and str(path).startswith(str(tmp_path)):
                missing.difference_update([it for it in set(missing) if it.parent == Path(path)])
            return result

        return ask

    def making(call, at):
        return lambda *given, **more: (missing.discard(Path(given[at])), call(*given, **more))[1]

    run(recipe=recipe, out="calm")
    with monkeypatch.context() as patch:
        for owner, name in (
            (builtins, "open"),
            (io, "open"),
            (os, "stat"),
            (os, "lstat"),
            (os, "scandir"),
        ):
            patch.setattr(owner, name, remembering(getattr(owner, name)))
        patch.setattr(os, "mkdir", making(os.mkdir, 0))
        patch.setattr(os, "replace", making(os.replace, 1))
        run(recipe=recipe)
    assert "histograms" in ever_missing
    assert learned(tmp_path / "run") == learned(tmp_path / "calm")
