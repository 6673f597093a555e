"""Lists as other tools write them."""

import json
import unicodedata

import fsspec
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from bowdist.corpus.images import Hints
from bowdist.corpus.source import read_corpus, read_unlabelled
from bowdist.errors import InputError

EXPECTED = {"a 1.jpg": "cat", "b.png": "dog"}


@pytest.fixture
def read(tmp_path, make_files):
    make_files(tmp_path, *EXPECTED)

    def read_list(name, text=None, **hints):
        if text is not None:
            (tmp_path / name).write_text(text)
        corpus = read_corpus(str(tmp_path / name), hints=Hints(**hints))
        return {it.path.removeprefix(f"{tmp_path}/"): it.label or it.fault for it in corpus}

    return read_list


@pytest.mark.parametrize(
    "text",
    [
        "file_name,label\na 1.jpg,cat\nb.png,dog",
        "Filename;Category\na 1.jpg;cat\nb.png;dog",
        "id,image,class_id,class\n1,a 1.jpg,0,cat\n2,b.png,1,dog",
        "id,foto,species\n0,a 1.jpg,cat\n1,b.png,dog",
        "id,breed\na 1,cat\nb,dog",
        "image,label,set\na 1.jpg,cat,kitchen\nb.png,dog,garden",
        "filename, cat, dog\na 1.jpg, 1, 0\nb.png, 0, 1",
        "image,cat,dog,eel\na 1,1.0,0.0,0.0\nb,0.0,1.0,0.0",
        "a 1.jpg,cat\nb.png,dog",
        "cat\ta 1.jpg\ndog\tb.png",
        "a 1.jpg cat\n\nb.png   dog  \n",
        "path label\na 1.jpg cat\nb.png dog",
    ],
)
def test_usual_lists_need_no_option(read, text):
    assert read("list.txt", text) == EXPECTED


@pytest.mark.parametrize(
    ("text", "message", "hints"),
    [
        (
            "id,image,choice\n1,a 1.jpg,cat\n2,b.png,dog",
            "'choice': --column label=",
            ["label=Choice"],
        ),
        (
            "image,class,category\na 1.jpg,cat,pet\nb.png,dog,pet",
            "'class' or 'category'",
            ["label=class"],
        ),
        (
            "foto,art\na 1,cat\nb,dog",
            "'foto' and 'art': --column path=",
            ["path=foto", "label=art"],
        ),
        ("a 1.jpg 7 cat\nb.png 8 dog", "--column label=", ["label=3"]),
    ],
)
def test_other_columns_are_named_and_can_be_chosen(read, text, message, hints):
    with pytest.raises(InputError, match=message):
        read("list.csv", text)
    assert read("list.csv", columns=tuple(hints)) == EXPECTED


def test_a_column_that_is_not_there_is_refused(read):
    with pytest.raises(InputError, match="no column 'kind' among 'path' and 'label'"):
        read("list.csv", "path,label\nb.png,dog", columns=("label=kind",))
    with pytest.raises(InputError, match="--column takes path=NAME"):
        read("list.csv", columns=("kind",))


def test_json_lines_and_parquet(read, tmp_path):
    records = [{"file_name": path, "label": [label]} for path, label in EXPECTED.items()]
    assert read("list.jsonl", "\n".join(map(json.dumps, records))) == EXPECTED
    info = {"info": {"features": {"label": {"names": ["dog", "cat"]}}}}
    table = pa.table(
        {"image": list(EXPECTED), "label": [1, 0]}, metadata={"huggingface": json.dumps(info)}
    )
    pq.write_table(table, tmp_path / "list.parquet")
    assert read("list.parquet") == EXPECTED
    with pytest.raises(InputError, match="line 2: not a JSON object"):
        read("list.jsonl", '{"path": "b.png", "label": 1}\n{"path":')
    with pytest.raises(InputError, match="no Parquet file"):
        read("list.parquet", "path,label")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("list.csv", "filename,cat,dog\na 1.jpg,1,0\nb.png,1,1"),
        ("list.csv", "path,label\nb.png,cat\nb.png,dog"),
        ("list.csv", "path,label\nx.jpg,dog\ny.jpg,cat\nb.png,cat|dog"),
        ("list.csv", "image,labels\nx.jpg,dog\ny.jpg,cat\nb.png,cat dog"),
        ("list.csv", "path,label\nb.png,\"['cat', 'dog']\""),
        ("list.jsonl", '{"image": "b.png", "labels": ["cat", "dog"]}'),
    ],
)
def test_several_labels_are_refused_as_such(read, name, text):
    with pytest.raises(InputError, match=r"line \d: .*b\.png.* has several labels"):
        read(name, text)


def test_an_id_that_fits_two_files_is_refused(read, tmp_path, make_files):
    make_files(tmp_path, "b.jpg")
    with pytest.raises(InputError, match=r"'b' fits 'b\.jpg' and 'b\.png'"):
        read("list.csv", "id,label\na 1,cat\nb,dog")


@pytest.mark.parametrize("forms", [("NFC", "NFD", "NFD", "NFC"), ("NFD", "NFC", "NFC", "NFD")])
def test_paths_are_found_in_either_normal_form(anywhere, make_files, forms):
    names = [unicodedata.normalize(it, "é") for it in forms]
    stored, listed = "{}/{}.jpg".format(*names[:2]), "{}/{}.jpg".format(*names[2:])
    make_files(anywhere, stored)
    with fsspec.open(f"{anywhere}/list.csv", "w", encoding="utf-8") as file:
        file.write(f"path,label\n{listed},{names[1]}")
    (image,) = read_corpus(f"{anywhere}/list.csv")
    assert (image.path, image.label) == (f"{anywhere}/{stored}", "é")


def test_the_images_folder_is_found_if_only_one_fits(read, tmp_path, make_files):
    make_files(tmp_path, "train_images/1.jpg", "test_images/1.jpg")
    assert read("train.csv", "id,label\n1,cat") == {"train_images/1.jpg": "cat"}
    with pytest.raises(InputError, match="'test_images' or 'train_images': --image-folder"):
        read("list.csv", "id,label\n1,cat")
    assert read("list.csv", image_folder=f"{tmp_path}/test_images") == {"test_images/1.jpg": "cat"}
    with pytest.raises(InputError, match=r"no images found .* --image-folder"):
        read("val.csv", "id,label\n1,cat")


def test_a_split_without_labels_is_left_out(read):
    assert read("list.csv", "path,label,split\nb.png,dog,train\na 1.jpg,,test") == {"b.png": "dog"}
    with pytest.raises(InputError, match=r"line 3: 'a 1\.jpg' has no label"):
        read("list.csv", "path,label,split\nb.png,dog,test\na 1.jpg,,test")


def test_a_list_of_paths_alone_serves_a_pattern_or_needs_no_labels(read, tmp_path):
    assert read("list.txt", "a 1.jpg\nb.png", label_pattern="^(.)") == {
        "a 1.jpg": "a",
        "b.png": "b",
    }
    assert [it.key for it in read_unlabelled(str(tmp_path / "list.txt")).usable] == list(EXPECTED)


def test_ids_may_lead_into_numbered_folders(read, tmp_path, make_files):
    make_files(tmp_path, "images_part_1/x.jpg", "images_part_2/y.jpg")
    expected = {"images_part_1/x.jpg": "cat", "images_part_2/y.jpg": "dog"}
    assert read("list.csv", "image_id,label\nx,cat\ny,dog") == expected


def test_other_ways_to_mark_a_split_or_to_hide_its_labels(read, tmp_path):
    assert read("list.csv", "path,label,split\nb.png,dog,train\na 1.jpg,-1,test") == {
        "b.png": "dog"
    }
    read("list.csv", "name,label,is_valid\na 1.jpg,cat,False\nb.png,cat,True")
    assert list(read_corpus(str(tmp_path / "list.csv")).texts("split")) == ["train", "test"]
