import subprocess
import sys

import pytest

from bowdist.corpus import listing
from bowdist.corpus.images import Skipped
from bowdist.corpus.source import find_images, read_corpus
from bowdist.errors import InputError


@pytest.mark.parametrize(
    ("name", "split", "message"),
    [
        ("absent", None, "cannot read .*absent: no such file or folder"),
        ("pets.zip", None, "neither a folder nor a CSV manifest"),
        ("pets", 1, "--split is for Flowers 17"),
    ],
)
def test_a_wrong_source_is_refused(anywhere, make_files, name, split, message):
    make_files(anywhere, "pets.zip", "pets/cat/1.jpg")
    with pytest.raises(InputError, match=message):
        read_corpus(f"{anywhere}/{name}", split=split)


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
    assert absent == Skipped("absent.jpg", "no such file or folder")
    assert docs == Skipped("docs", "no images in this folder")


def test_libraries_for_rare_input_are_not_imported_at_the_start():
    script = "import sys, bowdist.corpus.source, bowdist.corpus.decode; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"scipy.io", "pillow_heif"} & set(modules)


def test_a_named_file_is_found_without_listing_its_folder(anywhere, make_files, monkeypatch):
    make_files(anywhere, "a/1.jpg", "a/2.jpg")
    listed = find_images([f"{anywhere}/a"])
    monkeypatch.delattr(listing, "list_folder")
    named = find_images([it.path for it in listed])
    assert [(it.address, it.size) for it in named] == [(it.address, it.size) for it in listed]
