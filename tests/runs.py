"""Looking into run folders."""

import csv
import shutil
from contextlib import contextmanager

import numpy as np
import pytest

from bowdist.corpus.inspection import find_images
from bowdist.corpus.table import ImageTable
from bowdist.model.files import find_current, read_version
from bowdist.pipeline.job import LabelJob
from bowdist.pipeline.label import open_model, predict
from bowdist.search.queries import answer_queries
from bowdist.search.searcher import Searcher
from bowdist.storage.folder import Folder
from bowdist.store.packing import pack
from bowdist.store.shard_records import ShardRecord
from bowdist.store.splits import read_split


def read_rows(path):
    with path.open(newline="", errors="surrogateescape") as file:
        return list(csv.DictReader(file))


def learned(run_folder):
    """Everything in a model, bit for bit."""
    content, arrays = pack(read_version(find_current(str(run_folder))))
    return content, {name: it.tobytes() for name, it in arrays.items()}


def records(folder):
    """When each result in a cache was written: a shard's record, or a value's own file."""
    paths = [*folder.rglob("record.json"), *folder.glob("**/cache/*/*.npz")]
    return {it: it.stat().st_mtime_ns for it in paths if it.parent.name != "cache-users"}


def snapshot(folder):
    """All but the status, which also tells of a refusal."""
    files = (it for it in folder.rglob("*") if it.is_file() and it.name != "status.json")
    return {it: (it.stat().st_mtime_ns, it.read_bytes()) for it in files}


@contextmanager
def scramble(corpus):
    """Meanwhile each image is in a class folder that was drawn at random."""
    paths = sorted(corpus.glob("*/*.jpg"))
    others = np.random.default_rng(0).permutation(paths)
    moved = [
        it.rename(other.with_name(f"{it.parent.name}-{it.name}"))
        for it, other in zip(paths, others, strict=True)
    ]
    yield
    for path, it in zip(paths, moved, strict=True):
        it.rename(path)


def images_written(before, folder):
    new = dict(records(folder).items() - before.items())
    return sum(len(contents_in(path)) for path in new)


def contents_in(record):
    return ShardRecord.read(Folder(str(record.parent))).contents.tolist()


def redone(before, folder):
    """The kinds of result that have been written since, bar those for the report."""
    written = dict(records(folder).items() - before.items())
    return {path.relative_to(folder / "cache").parts[0] for path in written} - {
        "illustrations",
        "audits",
    }


def splits(run_folder):
    recorded = read_split(Folder.at(str(run_folder)), 0, 0.25)
    return dict(zip(recorded.texts("key"), recorded.texts("split"), strict=True))


def assert_model_repeats_run(folder, near=1e-3, **options):
    rows = read_rows(folder / "predictions.csv")
    kept = shutil.move(folder / "model", folder.with_name("kept"))
    shutil.rmtree(folder)
    images = ImageTable.of(find_images([row["path"] for row in rows]))
    answers = answers_of(kept, images, **options)
    assert [answer.top[0] for answer in answers] == [
        (row["predicted"], pytest.approx(float(row["score"]), abs=near)) for row in rows
    ]


def answers_of(model, images, **options):
    job = LabelJob(model=str(model), source="", out="", **options)
    return list(predict(job, open_model(job), images))


def matches_of(index, files, top, **options):
    """The path and the score of each file's matches."""
    found = answer_queries(Searcher(str(index)), files, top, **options)
    return [[it[:2] for it in own] for own in found]
