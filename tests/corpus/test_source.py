import pickle
import subprocess
import sys

import pytest

from bowdist.corpus import inspection, listing
from bowdist.corpus.images import Hints
from bowdist.corpus.inspection import find_images
from bowdist.corpus.source import read_corpus, read_unlabelled
from bowdist.errors import InputError


@pytest.mark.parametrize(
    ("name", "split", "message"),
    [
        ("absent", None, "cannot read .*absent: no such file or folder"),
        ("pets.zip", None, "truncated, damaged, in parts, or no archive"),
        ("pets.rar", None, "no folder, .* no archive .* and no list"),
        ("pets", 1, "--split is for Flowers 17"),
    ],
)
def test_a_wrong_source_is_refused(anywhere, make_files, name, split, message):
    make_files(anywhere, "pets.zip", "pets.rar", "pets/cat/1.jpg")
    with pytest.raises(InputError, match=message):
        read_corpus(f"{anywhere}/{name}", hints=Hints(split))


def test_an_unknown_protocol_is_refused():
    with pytest.raises(InputError, match="cannot open nowhere://pets"):
        read_corpus("nowhere://pets")


def test_an_empty_source_is_not_the_current_folder():
    with pytest.raises(InputError, match="empty"):
        read_corpus("")


def test_images_are_found_once_each_in_the_order_given(anywhere, make_files):
    make_files(anywhere, "z.txt", "b/1.jpg", "b/deep/2.jpg", "b/notes.txt", "a/1.jpg")
    files = find_images([f"{anywhere}/{name}" for name in ["z.txt", "b", "a", "b/1.jpg"]])
    expected = [f"{anywhere}/{name}" for name in ["z.txt", "b/1.jpg", "b/deep/2.jpg", "a/1.jpg"]]
    assert [file.path for file in files] == expected


def test_paths_that_give_no_image_are_skipped(tmp_path, make_files, monkeypatch):
    monkeypatch.chdir(make_files(tmp_path, "data:1.jpg", "docs/notes.txt"))
    absent, image, docs = find_images(["absent.jpg", "data:1.jpg", "docs"])
    assert image.address == str(tmp_path / "data:1.jpg")
    assert (absent.path, absent.fault) == ("absent.jpg", "no such file or folder")
    assert (docs.path, docs.fault) == ("docs", "no images in this folder")


def test_libraries_for_rare_input_are_not_imported_at_the_start():
    script = "import sys, bowdist.corpus.source, bowdist.corpus.decode; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"scipy.io", "pillow_heif"} & set(modules)


def test_a_named_file_is_found_without_listing_its_folder(anywhere, make_files, monkeypatch):
    make_files(anywhere, "a/1.jpg", "a/2.jpg")
    listed = find_images([f"{anywhere}/a"])

    def walk(*_):
        yield pytest.fail("the folder was listed")

    monkeypatch.setattr(listing, "walk", walk)
    monkeypatch.setattr(listing, "walk_disk", walk)
    named = find_images([it.path for it in listed])
    assert [(it.address, it.size) for it in named] == [(it.address, it.size) for it in listed]


@pytest.mark.parametrize("read", [read_corpus, read_unlabelled])
@pytest.mark.parametrize("name", ["pets", "list.csv"])
def test_listing_by_partitions_gives_the_plain_table(tmp_path, make_files, monkeypatch, read, name):
    keys = [f"{('cat', 'dog', 'eel')[n % 3]}/{n}.jpg" for n in range(20)]
    make_files(tmp_path / "pets", *keys, "cat/notes.pdf")
    (tmp_path / "pets/dog/lost.jpg").symlink_to("nowhere")
    rows = [f"pets/{key},{key[:3]}" for key in (*keys, "dog/lost.jpg", keys[0])]
    (tmp_path / "list.csv").write_text("\n".join(["path,label", *rows]))
    plain, sizes = read(str(tmp_path / name)), []

    def send(it):
        return pickle.loads(pickle.dumps(it))

    def as_on_workers(function, partitions):
        for partition in partitions:
            sizes.append(len(partition))
            yield send(send(function)(send(partition)))

    monkeypatch.setattr(inspection, "ROWS_AT_ONCE", 4)
    parted = read(str(tmp_path / name), as_on_workers)
    assert sizes == [4, 4, 4, 4, 4, 2]
    assert (list(parted), parted.classes) == (list(plain), plain.classes)
    assert (len(parted.usable), len(parted.unusable)) == (20, 1)
