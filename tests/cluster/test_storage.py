"""One suite for every kind of storage."""

import os
import socket
import threading
import uuid
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
import s3fs
import tenacity

import bowdist as api
from bowdist.errors import InputError, StorageError
from bowdist.storage import backends, files, lease
from bowdist.storage.folder import Folder
from bowdist.storage.spans import Spans

DATA = bytes(range(100))


@pytest.fixture(params=["disk", pytest.param("s3", marks=pytest.mark.slow)])
def folder(request, tmp_path):
    if request.param == "s3":
        request.getfixturevalue("bucket")
    roots = {"disk": tmp_path, "s3": "s3://bucket"}
    return Folder.at(f"{roots[request.param]}/{uuid.uuid4().hex}")


@contextmanager
def serving(folder, failing=()):
    class Handler(SimpleHTTPRequestHandler):
        def send_head(self):
            return self.send_error(503) if self.path in failing else super().send_head()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize("data", [DATA, b""], ids=["full", "empty"])
def test_a_range_is_a_slice(folder, data):
    folder.write("file", data)
    for start, stop in [(0, None), (0, 12), (7, 8), (40, None), (90, 200), (100, None), (150, 160)]:
        assert folder.read("file", start, stop) == data[start:stop]


def test_what_is_missing_reads_as_nothing(folder):
    assert (folder.read("file"), folder.read("file", 3, 9)) == (None, None)
    assert (folder.names(), folder.sizes(), files.exists(folder.address)) == ([], {}, False)
    assert not folder.fill("file", memoryview(bytearray(3)))
    folder.remove("file")


@pytest.mark.parametrize("name", ["plain", "a b+c%20#", "star*[1]::2", "grüße"])
def test_files_are_written_listed_replaced_and_removed(folder, name):
    folder.write(f"{name}/{name}", b"old")
    folder.write(f"{name}/{name}", DATA[:40], memoryview(DATA[40:]))
    folder.write("other", b"x")
    assert folder.names() == sorted([name, "other"])
    assert folder.sizes() == {f"{name}/{name}": 100, "other": 1}
    assert folder.fill(f"{name}/{name}", memoryview(buffer := bytearray(100)))
    assert buffer == DATA
    folder.remove_all([f"{name}/{name}"])
    assert folder.sizes() == {"other": 1}


def test_a_file_that_is_written_bit_by_bit_appears_whole_or_not_at_all(folder):
    def write(data, fails):
        with folder.writing("file") as file:
            file.write(data[:40])
            if fails:
                raise KeyError
            file.write(data[40:])

    write(DATA, fails=False)
    with pytest.raises(KeyError):
        write(DATA[::-1], fails=True)
    assert (folder.read("file"), folder.sizes()) == (DATA, {"file": 100})


def test_a_lease_keeps_others_out_until_it_is_released_or_old(folder, monkeypatch):
    with lease.hold_lease(folder, "it", shared=True), lease.hold_lease(folder, "it", shared=True):
        assert lease.is_held(folder)
        with pytest.raises(InputError, match="it is in use"), lease.hold_lease(folder, "it"):
            pass
    assert not lease.is_held(folder)
    folder.write("of another machine")
    assert lease.is_held(folder)
    monkeypatch.setattr(lease, "LEASE_SECONDS", -1)
    assert not lease.is_held(folder)


def test_a_manifest_may_name_images_on_a_web_server(run, corpus, tmp_path, monkeypatch):
    monkeypatch.setattr(backends._RETRYING, "wait", tenacity.wait_none())
    paths, failing = sorted(corpus.glob("*/*.jpg")), []
    with serving(corpus, failing) as url:
        rows = [f"{url}/{it.parent.name}/{it.name}?size=large,{it.parent.name}" for it in paths]
        rows = ["path,label", *rows, f"{url}/absent.jpg,blue_dots"]
        (manifest := tmp_path / "list.csv").write_text("\n".join(rows))
        train = partial(run, recipe="bow", source=str(manifest), test_share=0)
        assert train()["images"] == {"train": 72, "test": 0, "skipped": 1}
        assert "absent.jpg,no such file" in (tmp_path / "run/skipped.csv").read_text()
        assert train(scheduler="a cluster that would be an error to use")["images"]["train"] == 72
        model = api.load(tmp_path / "run")
        remote = model.predict_proba(f"{url}/blue_dots/000.jpg")
        assert remote.tolist() == model.predict_proba(paths[0]).tolist()
        failing.append("/blue_dots/003.jpg?size=large")
        with pytest.raises(StorageError, match=r"003\.jpg.* 503"):
            train()


@pytest.mark.slow
def test_a_public_bucket_needs_no_key_and_its_keys_may_hold_two_slashes(
    bowdist, servers, synthetic, tmp_path
):
    (port,) = servers.free_ports(1)  # SeaweedFS keeps no such keys, as S3 and moto do.
    process = servers.start("moto_server", "--host", "127.0.0.1", "--port", port)
    url = f"http://127.0.0.1:{port}"
    store = s3fs.S3FileSystem(
        key="dummy", secret="dummy", endpoint_url=url, skip_instance_cache=True
    )
    servers.wait_for(process, lambda: socket.create_connection(("127.0.0.1", port)).close() or True)
    store.mkdir("open", acl="public-read")
    paths = sorted(synthetic.glob("*_dots/*.jpg"))
    keys = [f"a//photos//{it.parent.name}//{it.name}" for it in paths]
    rows = [f"{key},{it.parent.name}" for key, it in zip(keys, paths, strict=True)]
    contents = dict(zip(keys, (it.read_bytes() for it in paths), strict=True))
    for key, data in {**contents, "list.csv": "\n".join(["path,label", *rows]).encode()}.items():
        store.call_s3("put_object", Bucket="open", Key=key, Body=data, ACL="public-read")
    variables = {
        name: it for name, it in os.environ.items() if not name.endswith(("KEY_ID", "_KEY"))
    }
    options = "--recipe", "bow", "--words", 16, "--workers", 1, "--out", tmp_path
    for source in ("s3://open/a//photos", "s3://open/list.csv"):
        process = bowdist("train", source, *options, env={**variables, "AWS_ENDPOINT_URL": url})
        assert "18 train, 6 test, 0 skipped; 2 classes" in process.stdout, process.stderr


@pytest.mark.slow
def test_an_outage_on_the_workers_is_no_fault_of_the_call(bowdist, servers, bucket, tmp_path):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        scheduler = servers.scheduler()
        servers.worker(scheduler, AWS_ENDPOINT_URL=f"http://127.0.0.1:{unused.getsockname()[1]}")
        process = bowdist(
            "train", "s3://bucket/photos", "--out", tmp_path, "--scheduler", scheduler
        )
    assert process.returncode == 1
    assert "the storage failed at s3://bucket/photos" in process.stderr.splitlines()[-1]


def test_an_outage_is_waited_out_once(monkeypatch):
    monkeypatch.setattr(backends._RETRYING, "wait", tenacity.wait_none())
    requests = []

    class Failing(SimpleHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_error(503)

    with ThreadingHTTPServer(("127.0.0.1", 0), Failing) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        settings = {"endpoint_url": url, "key": "dummy", "secret": "dummy"}
        monkeypatch.setitem(backends.fsspec.config.conf, "s3", settings)
        for _ in range(3):
            with pytest.raises(StorageError, match="the storage failed"):
                files.read_bytes("s3://down/file")
        server.shutdown()
    assert len(requests) == 7 + 2


def test_only_the_spans_that_are_asked_for_are_fetched(bucket, tmp_path, monkeypatch):
    data, fetched, fill = np.random.default_rng(0).bytes(10**6), [], Folder.fill
    monkeypatch.setattr(Folder, "fill", lambda *it: fetched.append(len(it[2])) or fill(*it))
    starts, stops = np.array([[0, 10], [10, 10], [90, 200], [500_000, 500_000], [900_000, 10**6]]).T
    for folder in map(Folder.at, (str(tmp_path), "s3://bucket/spans")):
        folder.write("file", data)
        found, places = Spans(folder, "file").read(starts, stops)
        for place, start, stop in zip(places, starts, stops, strict=True):
            assert found[place : place + stop - start].tobytes() == data[start:stop]
        assert sorted(fetched) == [200, 100_000] * folder.is_remote
        assert Spans(folder, "file").read(starts, stops + 1) is None
        assert Spans(folder, "absent").read(starts, stops) is None
