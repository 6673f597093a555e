import csv
import io
import tracemalloc
from contextlib import suppress

import fsspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bowdist.corpus.images import Skipped
from bowdist.corpus.source import read_corpus, read_unlabelled
from bowdist.errors import InputError
from bowdist.storage.files import read_bytes

CLEAN = "path,label,split\nimg/1.jpg,007,train\nimg/2.jpg,NA,test\nimg/3.jpg,wild rose,\n"
CLEAN_ROWS = [
    ("img/1.jpg", "007", "train"),
    ("img/2.jpg", "NA", "test"),
    ("img/3.jpg", "wild rose", ""),
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory, make_files):
    return make_files(tmp_path_factory.mktemp("corpus"), "img/1.jpg", "img/2.jpg", "img/3.jpg")


def read(folder, text, encoding="utf-8"):
    with fsspec.open(f"{folder}/list.csv", "wb") as file:
        file.write(text.encode(encoding))
    return read_corpus(f"{folder}/list.csv")


def rows(corpus):
    return [(image.key, image.label, image.split) for image in corpus.usable]


TWINS = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "carriage returns": CLEAN.replace("\n", "\r"),
    "empty rows": CLEAN.replace("\n", "\n\n,,\n"),
    "title": 'sep=,\n"My 5" prints: path, label\n\n' + CLEAN,
    "padding": CLEAN.replace(",", " , "),
    "no-break space": CLEAN.replace(" ", "\xa0"),
    "backslashes": CLEAN.replace("img/", ".\\img\\"),
    "validation": CLEAN.replace("train", "Valid"),
    "short row": CLEAN.replace("rose,", "rose"),
    "pasted twice": CLEAN + CLEAN,
}


@pytest.mark.parametrize("name", TWINS)
def test_a_manifest_reads_as_its_clean_twin(folder, name):
    assert rows(read(folder, TWINS[name])) == CLEAN_ROWS


def test_paths_are_relative_to_the_manifest_or_absolute(anywhere, make_files):
    make_files(anywhere, "1.jpg", "2.jpg", "lists/3.jpg")
    text = f"path,label\n../1.jpg,a\n{anywhere}/2.jpg,a\n3.jpg,a\ngone/4.jpg,a"
    corpus = read(f"{anywhere}/lists", text)
    assert {image.key: read_bytes(image.address) for image in corpus.usable} == {
        "../1.jpg": b"1.jpg",
        f"{anywhere}/2.jpg": b"2.jpg",
        "3.jpg": b"lists/3.jpg",
    }
    assert tuple(corpus.skipped()) == (
        Skipped(f"{anywhere}/lists/gone/4.jpg", "no such file or folder"),
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("foto,art\n1,a", "no header row"),
        ("path,label", "no images found"),
        ("title\npath,label,Label", "line 2: two columns are named 'label'"),
        (CLEAN + "\nx.jpg,a,later", "line 6: unknown split 'later'"),
        ('path,label,note\na.jpg,a,"two\nlines"\nb.jpg', "line 4: 'b.jpg' has no label"),
        (CLEAN + ",a", "line 5: the path is empty"),
        (CLEAN + "x\0/1.jpg,a", "line 5: .* is not a path"),
        ("path,label\nimg/1.jpg,rose, wild", "line 2: more cells than the header"),
        ('path,label\nimg/1.jpg,"a\nimg/2.jpg,b', "line 2: a quotation mark"),
        (CLEAN + "img/1.jpg,7,train", "line 5: 'img/1.jpg' is also on line 2, with another label"),
        (CLEAN + "FOLDER/img/1.jpg,007,test", "line 5: .* is also on line 2, with another split"),
        (CLEAN + "gone.jpg,iris", "class 'iris' has no usable image .*gone.jpg: no such file"),
    ],
)
def test_a_fault_is_named_with_its_line(folder, text, message):
    with pytest.raises(InputError, match=message):
        read(folder, text.replace("FOLDER", folder))


def test_another_encoding_is_refused(folder):
    with pytest.raises(InputError, match="line 2: not UTF-8"):
        read(folder, "path,label\nimg/1.jpg,café", encoding="cp1252")


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    labels=st.lists(st.text("07aé猫,;\"'=", min_size=1), min_size=3, max_size=3),
    columns=st.permutations(["path", "label", "note"]),
    letter_case=st.sampled_from([str.lower, str.upper, str.title]),
    delimiter=st.sampled_from(",;\t"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_labels_survive_any_dialect(folder, labels, columns, letter_case, delimiter, quoting):
    text = io.StringIO()
    writer = csv.DictWriter(text, columns, delimiter=delimiter, quoting=quoting)
    writer.writerow({column: letter_case(column) for column in columns})
    expected = [(f"img/{n}.jpg", label, "") for n, label in enumerate(labels, start=1)]
    writer.writerows({"path": path, "label": label, "note": "a;\nb"} for path, label, _ in expected)
    assert rows(read(folder, text.getvalue())) == expected


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(["img/1.jpg", "test", *',,;"\n\r\0\\/. a'])).map("".join))
def test_any_text_gives_a_corpus_or_an_input_error(folder, body):
    with suppress(InputError):
        assert read(folder, f"path,label,split\n{body}").usable


@pytest.mark.parametrize("text", ["Path\na,b.jpg\n", "label;path;split\n;a,b.jpg;later\n"])
def test_a_manifest_to_label_or_index_needs_only_paths(tmp_path, make_files, text):
    make_files(tmp_path, "a,b.jpg")
    (tmp_path / "list.csv").write_text(text.replace("\na,b.jpg", '\n"a,b.jpg"'))
    (image,) = read_unlabelled(str(tmp_path / "list.csv"))
    assert (image.key, image.label) == ("a,b.jpg", "")


def test_padding_makes_no_class_of_its_own(tmp_path, make_files):
    make_files(tmp_path, "a.jpg", "b.jpg")
    (tmp_path / "list.csv").write_text("path,label\na.jpg,rose\nb.jpg,rose\0\0\n")
    assert read_corpus(str(tmp_path / "list.csv")).classes == ("rose",)


def test_a_long_note_is_ignored_like_any_other(tmp_path, make_files):
    make_files(tmp_path, "a.jpg")
    (tmp_path / "list.csv").write_text(f'path,label,note\na.jpg,rose,"{"x" * 200_000}"\n')
    assert read_corpus(str(tmp_path / "list.csv")).classes == ("rose",)


@pytest.mark.parametrize(
    ("before", "repeated", "times", "cause"),
    [
        ("a.jpg,", "x", 200_000, "the label is longer than the limit of 8,192 characters"),
        ("a.jpg,rose,", ",", 20_000_000, "the row is longer than the limit of 1,000,000 bytes"),
        ('a.jpg,rose,"', "note\n", 300_000, "the row is longer .* or a quotation mark is not"),
    ],
)
def test_a_row_past_the_limits_is_refused_in_little_memory(
    tmp_path, before, repeated, times, cause
):
    size = (tmp_path / "list.csv").write_text(f"path,label,note\n{before}{repeated * times}\n")
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=f"line 2: {cause}"):
            read_corpus(str(tmp_path / "list.csv"))
        assert tracemalloc.get_traced_memory()[1] < size + 30_000_000
    finally:
        tracemalloc.stop()
