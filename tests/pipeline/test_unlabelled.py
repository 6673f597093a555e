import json
import os
import shutil

import numpy as np
import pytest
from PIL import Image

from bowdist.corpus.decode import decode_image
from bowdist.corpus.inspection import find_images
from bowdist.corpus.table import ImageTable
from bowdist.errors import InputError
from bowdist.features.feature_set import Decoding, Picture
from bowdist.model.files import find_current, read_version
from bowdist.pipeline.index import update_index
from bowdist.pipeline.job import IndexJob, LabelJob
from bowdist.pipeline.label import label_corpus
from bowdist.pipeline.pruning import prune_folder
from bowdist.pipeline.stages import catalogue
from bowdist.report.sheet import OUTLINE_COLOR
from bowdist.search import embedding, ranking
from bowdist.search.index import Index
from tests.runs import answers_of, matches_of, read_rows

pytestmark = pytest.mark.slow

NO_CLUSTER = {"scheduler": "a cluster that would be an error to use"}


def change(corpus):
    """Remove one image, add one, and add a broken file."""
    removed, kept, *_ = sorted(corpus.glob("*/*.jpg"))
    removed.unlink()
    Image.open(kept).rotate(90).save(corpus / "added.jpg")
    (corpus / "broken.jpg").write_text("no")
    return str(removed), str(corpus / "added.jpg")


def test_labelling_gives_the_answers_of_predict_and_reads_nothing_twice(
    run, corpus, tmp_path, scheduler
):
    run(recipe="late-fusion")
    model, out = str(tmp_path / "run"), tmp_path / "labels"
    job = LabelJob(model=model, source=str(corpus), out=str(out), top=2, scheduler=scheduler)
    assert label_corpus(job)["read"] == 72
    assert label_corpus(job.model_copy(update=NO_CLUSTER))["read"] == 0
    change(corpus)
    counts = label_corpus(job)
    assert [counts[key] for key in ("images", "read", "skipped")] == [72, 2, 1]

    images = ImageTable.of(find_images([str(corpus)]))
    answers = {it.path: it for it in answers_of(model, images, top=2)}
    rows = read_rows(out / "labels.csv")
    assert [row["path"] for row in rows] == sorted(answers)
    for row in rows:
        if not row["error"]:
            (label, score), (second, _) = answers[row["path"]].top
            assert (row["label"], row["label2"]) == (label, second)
            assert float(row["score"]) == pytest.approx(score, abs=1e-3)


def test_a_model_replaced_under_the_same_name_labels_anew(run, corpus, tmp_path, scheduler):
    model, out = str(tmp_path / "deployed"), str(tmp_path / "labels")
    for words in (16, 17):
        run(recipe="bow", words=words, out=str(words))
        shutil.rmtree(model, ignore_errors=True)
        shutil.copytree(find_current(str(tmp_path / str(words))).address, model)
        job = LabelJob(model=model, source=str(corpus / "blue_dots"), out=out, scheduler=scheduler)
        assert label_corpus(job)["read"] == 12


@pytest.mark.parametrize("recipe", [None, "cl-ditc"])
def test_an_index_follows_its_corpus_and_finds_like_images(
    run, corpus, tmp_path, scheduler, recipe
):
    model = recipe and run(recipe=recipe) and str(tmp_path / "run")
    job = IndexJob(
        source=str(corpus), out=str(tmp_path / "index"), model=model, scheduler=scheduler
    )
    assert update_index(job) == {"images": 72, "read": 72, "skipped": 0, "dropped": 0}
    assert update_index(job.model_copy(update=NO_CLUSTER))["read"] == 0
    respelt = job.model_copy(update={"source": os.path.relpath(corpus)})
    assert update_index(respelt)["dropped"] == 0
    removed, added = change(corpus)
    assert update_index(job) == {"images": 72, "read": 2, "skipped": 1, "dropped": 1}
    shutil.rmtree(tmp_path / "index/cache-users")  # as if the update had died at its very end
    prune_folder(job.out, None, dry_run=False)
    shutil.rmtree(tmp_path / "run", ignore_errors=True)

    queries = find_images([added, *map(str, sorted(corpus.glob("*/*.jpg")))])
    found = matches_of(job.out, queries, 99)
    assert [matches[0] for matches in found] == [
        (it.path, pytest.approx(1, abs=2e-3)) for it in queries
    ]
    assert {len(matches) for matches in found} == {72}
    assert removed not in {path for path, _ in found[0]}
    folders = np.array([[it.split("/")[-2] for it, _ in matches[:2]] for matches in found[1:]])
    assert (folders[:, 0] == folders[:, 1]).mean() > 0.6


def test_a_wide_vector_is_shortened_with_its_cosines_kept(run, corpus, tmp_path, monkeypatch):
    run(recipe="fisher")
    embedder = embedding.Embedder.of_model(read_version(find_current(str(tmp_path / "run"))))
    paths = sorted(corpus.glob("*/*"))[::6]
    pictures = [Picture(decode_image(it.read_bytes(), Decoding(1024))) for it in paths]
    short = np.array(list(embedder.embed(pictures)))
    monkeypatch.setattr(embedding, "WIDEST", 10**6)
    whole = np.array(list(embedder.embed(pictures)))
    assert short.shape[1] < whole.shape[1]
    np.testing.assert_allclose(short @ short.T, whole @ whole.T, atol=0.05)


def test_search_prints_matches_and_names_damage(bowdist, corpus, tmp_path, scheduler):
    indexing = "index", corpus / "blue_dots", "--out", tmp_path / "index", "--scheduler", scheduler
    assert "12 new or changed" in bowdist(*indexing).stdout
    query = str(corpus / "blue_dots/000.jpg")
    options = "--top", 3, "--json", "--sheet", tmp_path / "sheet.png"
    process = bowdist("search", tmp_path / "index", query, "absent.jpg", *options)
    sheet, picture = (np.asarray(Image.open(it)) for it in (tmp_path / "sheet.png", query))
    assert sheet.shape == (214, 4 * 168 + 8, 3)
    assert np.array_equal(sheet[72:168, 8:104], picture)
    is_outline = (sheet[72:168, 176:272] == OUTLINE_COLOR).all(axis=2)
    assert 100 < is_outline.sum() < 1000
    assert (sheet[72:168, 176:272] == picture).mean() > 0.8
    good, absent = map(json.loads, process.stdout.splitlines())
    assert (good["query"], good["matches"][0]["path"], len(good["matches"])) == (query, query, 3)
    assert (process.returncode, absent["error"]) == (2, "no such file or folder")

    next(tmp_path.glob("index/vectors/*/*/vectors/c/0/0")).unlink()
    assert "is damaged" in bowdist("search", tmp_path / "index", query).stderr
    assert bowdist(*indexing).returncode == 0
    assert bowdist("search", tmp_path / "index", query).stdout.count("\n") == 10
    for damaged in (
        next(tmp_path.glob("index/embedders/*/*.npy")),
        tmp_path / "index/current.json",
    ):
        damaged.write_bytes(b"")
        with pytest.raises(InputError, match=r"is damaged.*--model"):
            update_index(IndexJob(source=str(corpus), out=str(tmp_path / "index")))


def test_codes_follow_the_corpus_and_a_damaged_row_is_noticed(
    corpus, tmp_path, scheduler, monkeypatch
):
    monkeypatch.setattr(catalogue, "FEWEST_CODED", 50)
    monkeypatch.setattr(ranking, "_CANDIDATES_PER_MATCH", 4)
    job = IndexJob(source=str(corpus), out=str(tmp_path / "index"), scheduler=scheduler)
    update_index(job)
    before = Index.open(job.out).catalogue().codes
    _, added = change(corpus)
    update_index(job)
    update_index(job.model_copy(update=NO_CLUSTER))
    index = Index.open(job.out)
    assert np.array_equal(index.catalogue().codes.coder.projection, before.coder.projection)
    assert len(list(tmp_path.glob("index/catalogues/*"))) == 1

    queries = find_images([added, *map(str, sorted(corpus.glob("*/*.jpg")))])
    exact, coded = (matches_of(job.out, queries, 3, exact=it) for it in (True, False))
    assert [it[0] for it in coded] == [(it.path, pytest.approx(1, abs=2e-3)) for it in queries]
    pairs = zip(exact, coded, strict=True)
    assert np.mean([len(dict(a).keys() & dict(b).keys()) for a, b in pairs]) > 2.9

    chunk = max(tmp_path.glob("index/vectors/*/*/vectors/c/0/0"), key=lambda it: it.stat().st_size)
    chunk.write_bytes(chunk.read_bytes()[::-1])
    with pytest.raises(InputError, match="the array vectors"):
        matches_of(job.out, queries, 3)
    next(tmp_path.glob("index/catalogues/*/*bits.npy")).unlink()
    assert 0 < update_index(job)["read"] < 12
    assert [it[0] for it in matches_of(job.out, queries, 3)] == [it[0] for it in coded]


def test_a_tiny_indexs_codebook_is_learned_again_and_heavy_losses_stop_an_update(
    corpus, tmp_path, scheduler
):
    photos = shutil.copytree(corpus / "blue_dots", tmp_path / "photos")
    job = IndexJob(source=str(photos), out=str(tmp_path / "index"), scheduler=scheduler)
    update_index(job)
    shutil.copytree(corpus, photos / "more")
    assert update_index(job)["read"] == Index.open(job.out).embedders()[0].sample_size == 84
    for path in photos.glob("more/*/*"):
        path.write_bytes(b"")
    with pytest.raises(InputError, match="72 of 84 images are unreadable"):
        update_index(job)
    assert len(Index.open(job.out).catalogue()) == 84


def test_a_match_can_be_opened_from_another_folder(corpus, tmp_path, scheduler, monkeypatch):
    def first_match():
        queries = find_images([str(corpus / "blue_dots/003.jpg")])
        return matches_of(tmp_path / "index", queries, 1)[0][0][0]

    monkeypatch.chdir(corpus)
    update_index(IndexJob(source="blue_dots", out="../index", scheduler=scheduler))
    assert first_match() == "blue_dots/003.jpg"
    monkeypatch.chdir(tmp_path)
    assert first_match() == str(corpus / "blue_dots/003.jpg")
