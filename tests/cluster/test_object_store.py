import json
import os
import shutil
from contextlib import contextmanager

import numpy as np
import pytest
from PIL import Image

from benchmarks.proxy import counting
from bowdist.corpus import inspection
from bowdist.corpus.reading import fetching
from bowdist.corpus.source import read_corpus
from bowdist.errors import DamagedDataError
from bowdist.pipeline.index import update_index
from bowdist.pipeline.job import IndexJob, LabelJob, TrainJob
from bowdist.pipeline.label import label_corpus
from bowdist.pipeline.pruning import prune_folder
from bowdist.pipeline.train import train
from bowdist.runtime.progress import Reporter
from bowdist.storage.folder import Folder
from bowdist.store.shards import Store
from tests.cluster.keys import ACCESS_KEY, SECRET_KEY
from tests.packing import as_parquet, as_webdataset, as_zip
from tests.runs import learned

pytestmark = pytest.mark.slow

SMALL = {"words": 32, "changes": ("codebooks.color.words=16", "reduction.size=64")}


@pytest.fixture(scope="module")
def remote(lasting_servers, bucket):
    scheduler = lasting_servers.scheduler()
    lasting_servers.worker(scheduler)
    return scheduler


@contextmanager
def counted(bucket):
    with (
        counting(os.environ["AWS_ENDPOINT_URL"]) as (url, requests),
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setenv("AWS_ENDPOINT_URL", url)
        bucket.clear_instance_cache()
        yield requests
    bucket.clear_instance_cache()


def test_every_command_works_on_urls_and_keeps_no_key(bowdist, bucket, remote, run, tmp_path):
    image, cluster = "s3://bucket/photos/blue_dots/000.jpg", ("--scheduler", remote)
    small = "--words", 32, *(it for change in SMALL["changes"] for it in ("--set", change))
    processes = [
        bowdist(*arguments, cwd=tmp_path)
        for arguments in [
            ("train", "s3://bucket/photos", "--out", "s3://bucket/run", *small, *cluster),
            ("predict", "s3://bucket/run", image, "--json"),
            (
                "label",
                "s3://bucket/run",
                "s3://bucket/photos",
                "--out",
                "s3://bucket/labels",
                *cluster,
            ),
            (
                "index",
                "s3://bucket/photos",
                "--out",
                "s3://bucket/index",
                "--model",
                "s3://bucket/run",
                *cluster,
            ),
            ("search", "s3://bucket/index", image, "--json"),
            ("status", "s3://bucket/run"),
        ]
    ]
    assert [it.returncode for it in processes] == [0] * 6, [it.stderr for it in processes]
    assert not list(tmp_path.glob("s3*"))
    assert json.loads(processes[1].stdout)["label"] == "blue_dots"
    assert json.loads(processes[4].stdout)["matches"][0]["path"] == image
    assert bucket.cat("bucket/labels/labels.csv").count(b"\n") == 73
    run(out="local")
    assert learned("s3://bucket/run") == learned(tmp_path / "local")

    written = b"".join(bucket.cat(bucket.find("bucket")).values())
    written += "".join(it.stdout + it.stderr for it in processes).encode()
    assert (ACCESS_KEY.encode() in written, SECRET_KEY.encode() in written) == (False, False)


def test_lost_objects_are_computed_again_and_unused_ones_pruned(bucket, remote):
    job = TrainJob(
        source="s3://bucket/photos", out="s3://bucket/bow", recipe="bow", scheduler=remote
    )
    train(job.model_copy(update={"words": 16}))
    bucket.rm(bucket.glob("bucket/bow/cache/descriptors/*/*/sift/c/0/0")[::2])
    job = job.model_copy(update={"words": 17})
    assert train(job)["accuracy"] > 0.3
    assert prune_folder(job.out, None, dry_run=False) > 0
    assert len(bucket.glob("bucket/bow/cache/codebooks/*.npz")) == 1
    assert train(job.model_copy(update={"scheduler": "would be an error to use"}))["accuracy"] > 0.3


def test_a_small_array_is_asked_for_once_and_a_bad_copy_is_not_believed(bucket):
    store = Store(Folder("s3://bucket/kind/key"), {"rows": 1})
    images = {it: {"rows": np.full((1, 9), it)} for it in range(5)}
    name = store.write(images).name
    bucket.pipe(f"bucket/kind/key/{name}/rows/c/0/0", np.arange(4).repeat(9).tobytes())

    def read(row):
        return next(store.read_shard(name, [row], ["rows"]))["rows"][0, 0]

    with counted(bucket) as requests:
        assert [read(it) for it in (3, 0, 2, 3)] == [3, 0, 2, 3]
    assert len(requests) == 1  # for the array, since this process wrote the record
    with pytest.raises(DamagedDataError):
        read(4)
    store.write(images)
    assert read(4) == 4


def test_listings_go_past_a_thousand_keys(bucket, tmp_path, monkeypatch, random):
    keys = [
        f"{label}/{number:04}.jpg"
        for label, count in (("a", 1050), ("b", 3))
        for number in range(count)
    ]
    bucket.pipe({f"bucket/many/{key}": b"x" for key in keys}, batch_size=16)
    assert [image.key for image in read_corpus("s3://bucket/many")] == keys
    assert len(Folder("s3://bucket/many/a").names()) == 1050

    rows = [f"s3://bucket/many/{it},{it[0]}" for it in random.permutation(keys)]
    (manifest := tmp_path / "shuffled.csv").write_text("\n".join(["path,label", *rows]))
    monkeypatch.setattr(inspection, "ROWS_AT_ONCE", 100)
    with counted(bucket) as requests:
        assert len(read_corpus(str(manifest)).usable) == len(keys)
    assert len(requests) <= 12  # a page for each partition, and one for the second folder


@pytest.mark.skipif(not shutil.which("weed"), reason="moto takes any key")
def test_a_wrong_key_is_named_but_not_shown(bowdist, bucket, synthetic):
    wrong = {**os.environ, "AWS_SECRET_ACCESS_KEY": "wrong-secret"}
    for source, out in (("s3://bucket/photos", "unused"), (synthetic, "s3://bucket/refused")):
        process = bowdist("train", source, "--out", out, env=wrong)
        assert (process.returncode, process.stderr.count("\n")) == (2, 1)
        assert "s3://bucket/" in process.stderr
        assert "wrong-secret" not in process.stderr


def test_workers_may_be_killed_and_join_in_any_stage(servers, bucket, run, tmp_path, monkeypatch):
    monkeypatch.setattr("bowdist.runtime.progress._SECONDS_BETWEEN_REPORTS", 0)
    scheduler = servers.scheduler()
    workers, stages = [servers.worker(scheduler)], ["descriptors", "codebooks", "histograms"]

    class Replacing(Reporter):
        def publish(self, stage):
            if stage.name in stages and stage.done:
                stages.remove(stage.name)
                servers.kill(workers.pop())
                workers.append(servers.worker(scheduler))

    job = TrainJob(
        source="s3://bucket/photos", out="s3://bucket/shaken", scheduler=scheduler, **SMALL
    )
    train(job, Replacing())
    run(out="calm")
    assert not stages
    assert learned(job.out) == learned(tmp_path / "calm")


def test_a_disk_and_an_object_store_give_the_same_results(
    bowdist, bucket, remote, corpus, tmp_path, monkeypatch
):
    monkeypatch.setattr("bowdist.pipeline.stages.catalogue.FEWEST_CODED", 50)
    large = corpus / "blue_dots/large.png"
    Image.open(corpus / "blue_dots/000.jpg").rotate(90).save(large)
    shutil.copy(large, corpus / "blue_dots/copy.png")
    (corpus / "blue_grid/001.jpg").rename(corpus / "blue_grid/no suffix")
    bucket.put(str(corpus), "bucket/alike/corpus", recursive=True)
    results = []
    for root in (str(tmp_path), "s3://bucket/alike"):
        job = {"source": f"{root}/corpus", "scheduler": remote}
        metrics = train(TrainJob(out=f"{root}/run", **job, **SMALL))
        assert metrics["images"] == {"train": 55, "test": 19, "skipped": 0}
        label_corpus(LabelJob(model=f"{root}/run", out=f"{root}/labels", **job))
        update_index(IndexJob(model=f"{root}/run", out=f"{root}/index", **job))
        search = bowdist("search", f"{root}/index", f"{root}/corpus/orange_dots", "--top", 2)
        assert search.returncode == 0, search.stderr
        texts = search.stdout, Folder.at(root).read("labels/labels.csv").decode()
        results.append([learned(f"{root}/run"), *(it.replace(root, "") for it in texts)])
    assert results[0] == results[1]


@pytest.mark.parametrize(
    ("suffix", "pack"), [("tar", as_webdataset), ("parquet", as_parquet), ("zip", None)]
)
def test_archives_are_read_with_no_request_for_each_image(bucket, suffix, pack):
    samples = [(f"{it:04}", it.to_bytes(2) * 500, str(it % 3)) for it in range(1000)]
    if suffix == "zip":
        data = as_zip({f"{label}/{name}.jpg": it for name, it, label in samples})
    else:
        data = pack(samples, 250) if suffix == "parquet" else pack(samples)
    bucket.pipe(f"bucket/packed-{suffix}/a.{suffix}", data)
    with counted(bucket) as requests:
        corpus = read_corpus(f"s3://bucket/packed-{suffix}")
        with fetching(corpus) as fetch:
            found = sorted((fetch(it), it.label) for it in corpus)
    assert found == [it[1:] for it in samples]
    assert 0 < len(requests) < 40, requests
