import hashlib
import io
import tarfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from scipy.io import savemat

from bowdist.corpus.download import PUBLISHED, Published, download_corpus
from bowdist.errors import BowdistError, InputError

IMAGES = [f"jpg/image_{number:04}.jpg" for number in (1, 80, 81)]


def pack(path, names):
    with tarfile.open(path, "w:gz") as archive:
        for name in names:
            member = tarfile.TarInfo(name)
            member.size = 5
            archive.addfile(member, io.BytesIO(b"image"))


def checksum(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


@pytest.fixture
def site(tmp_path):
    (tmp_path / "site").mkdir()
    savemat(tmp_path / "site/datasplits.mat", {"trn1": [1], "val1": [80], "tst1": [81]})
    pack(tmp_path / "site/17flowers.tgz", IMAGES)
    return tmp_path / "site"


@pytest.fixture
def published(site, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = partial(SimpleHTTPRequestHandler, directory=site)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        tables = {"datasplits.mat": checksum(site / "datasplits.mat")}
        yield Published(f"http://127.0.0.1:{server.server_port}", "17flowers.tgz", tables, "")
        server.shutdown()


def test_a_download_is_a_corpus_and_is_not_repeated(published, site, tmp_path):
    out = tmp_path / "flowers"
    corpus = download_corpus(published, str(out))
    assert [image.key for image in corpus] == IMAGES
    assert sorted(it.name for it in out.iterdir()) == ["datasplits.mat", "jpg"]
    site.rename(tmp_path / "gone")
    assert list(download_corpus(published, str(out))) == list(corpus)


@pytest.mark.parametrize(
    ("name", "spoil", "cause"),
    [
        ("17flowers.tgz", lambda it: it.unlink(), "404"),
        ("17flowers.tgz", lambda it: it.write_bytes(it.read_bytes()[:-30]), "damaged"),
        ("17flowers.tgz", lambda it: it.write_bytes(it.read_bytes()[:-8] + bytes(8)), "damaged"),
        ("17flowers.tgz", lambda it: it.write_text("<html>Sign in"), "damaged"),
        ("17flowers.tgz", lambda it: pack(it, [*IMAGES, "../../outside"]), "damaged"),
        ("17flowers.tgz", lambda it: pack(it, ["notes.txt"]), "not the published archive"),
        ("datasplits.mat", lambda it: it.write_text("other"), "does not match"),
    ],
)
def test_a_bad_file_leaves_nothing_in_the_way(published, site, tmp_path, name, spoil, cause):
    sound, out = (site / name).read_bytes(), str(tmp_path / "flowers")
    spoil(site / name)
    with pytest.raises(BowdistError, match=cause):
        download_corpus(published, out)
    assert not (tmp_path / "outside").exists()
    (site / name).write_bytes(sound)
    assert len(download_corpus(published, out)) == 3


def test_a_folder_of_other_files_is_refused(published, tmp_path):
    with pytest.raises(InputError, match=r"holds other files \(site\)"):
        download_corpus(published, str(tmp_path))


@pytest.mark.parametrize("name", PUBLISHED)
def test_the_checksums_are_those_of_the_published_files(real_data, name):
    tables = PUBLISHED[name].tables
    assert {it: checksum(real_data / name / it) for it in tables} == tables


def test_the_command_takes_a_mirror(bowdist, real_data, published, site, tmp_path):
    (site / "datasplits.mat").write_bytes((real_data / "flowers17/datasplits.mat").read_bytes())
    pack(site / "17flowers.tgz", [f"jpg/image_{number:04}.jpg" for number in range(1, 1361)])
    process = bowdist("download", "flowers17", tmp_path / "flowers", "--mirror", published.url)
    assert "1,360; 17 classes" in process.stdout, process.stderr
