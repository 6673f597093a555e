"""The report in a real browser."""

import os
import shutil
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from selenium import webdriver

from bowdist.corpus.columns import Categories
from bowdist.corpus.images import ImageFile
from bowdist.corpus.table import ImageTable
from bowdist.report.confusion import MOST_CLASSES, Confusion
from bowdist.report.findings import Audit
from bowdist.report.gallery import Gallery
from bowdist.report.page import Convergence, render_report
from tests.runs import read_rows

MARKUP = '"><img src=x onerror=document.title=1>{{7*7}} 花'
FLAGS = (
    "headless",
    "disable-gpu",
    "disable-quic",
    "no-first-run",
    "disable-background-networking",
    "disable-component-update",
    "disable-sync",
    "host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1",
    "window-size=1500,1000",
)


@pytest.fixture(scope="module")
def browser():
    options, driver = webdriver.ChromeOptions(), shutil.which("chromedriver")
    if not (driver and (program := shutil.which("chromium"))):
        pytest.skip("needs chromium and chromedriver")
    options.binary_location = program
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    for flag in (*FLAGS, *["no-sandbox"] * (os.geteuid() == 0)):
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as chrome:
        yield chrome


def each(browser, selector, expression="it.textContent"):
    script = f"return [...document.querySelectorAll(arguments[0])].map(it => {expression})"
    return browser.execute_script(script, selector)


@pytest.mark.slow
def test_the_page_alone_shows_the_run_and_names_stay_text(browser, run, corpus, tmp_path):
    (corpus / "blue_dots").rename(corpus / MARKUP)
    (corpus / MARKUP / os.fsdecode(b"<b>\xff.jpg")).write_text("no")
    for path in sorted(corpus.glob("orange_grid/*"))[:5]:  # so that there are mistakes
        path.rename(corpus / "blue_grid" / f"<i>{path.name}")
    shutil.copy(corpus / MARKUP / "000.jpg", corpus / "blue_stripes/<u>.jpg")
    metrics = run(test_share=0.5)
    rows = read_rows(tmp_path / "run/predictions.csv")
    page = shutil.move(tmp_path / "run/report.html", tmp_path / "alone.html")
    shutil.rmtree(corpus)
    browser.get(page.as_uri())

    assert browser.get_log("browser") == []
    assert browser.title == "run: bowdist report"
    assert f"{metrics['mean_class_accuracy']:.1%}" in each(browser, "#figures b")
    assert all(each(browser, "img", "it.src.startsWith('data:') && it.naturalWidth > 0"))
    assert MARKUP in each(browser, "#classes td")
    assert each(browser, "#skipped td")[0].endswith(f"{MARKUP}/<b>?.jpg")
    counts = [int(it.rsplit(": ", 1)[1]) for it in each(browser, ".matrix title")]
    assert sum(counts) == len(rows)
    wrong = sorted(
        (it for it in rows if it["label"] != it["predicted"]), key=lambda it: it["score"]
    )
    assert each(browser, "#mistakes img", "it.alt") == [it["label"] for it in wrong[::-1]] != []
    assert each(browser, "#audit img", "it.alt")[:4].count(MARKUP) == 2
    assert " to ".join(f"{it:.1%}" for it in metrics["intervals"]["accuracy"]) in each(
        browser, "#accuracy td"
    )
    assert len(each(browser, "#scores circle")) == len(metrics["calibration"]["bins"])
    assert MARKUP in each(browser, "#scores details td")
    assert len(each(browser, "#words img")) == 4 * 12
    assert each(browser, "#colors figcaption") == metrics["classes"]
    assert len(each(browser, "#colors img")) == 6
    assert all(each(browser, ".swatches div", "it.children.length"))
    assert {"k-means: color", "DITC: feature"} < set(each(browser, "#convergence figcaption"))
    assert each(browser, "#time td:first-child") == list(metrics["seconds"])


@pytest.mark.slow
def test_the_matrix_is_legible_at_102_classes(browser, run, tmp_path):
    classes = [f"flower of kind {it}" for it in range(102)]
    figures = {"images": 2, "precision": None, "recall": 0.5}
    metrics = run(recipe="bow") | {"classes": classes, "by_class": dict.fromkeys(classes, figures)}
    test = ImageTable.of(ImageFile("", "", "", label=it) for it in classes * 2).by_key()
    predicted = Categories(test.labels * np.repeat([1, 7], 102) % 102, classes)
    test = test.with_columns(
        {
            "predicted": predicted,
            "score": np.full(204, 0.5),
            **dict.fromkeys(("content", "hash"), np.arange(204)),
        }
    )
    audit = Audit(test, [], *np.full((2, 204), -1))
    page = render_report(
        "",
        metrics | {"audit": audit.counts},
        test,
        test[:0],
        audit,
        Gallery({}, [], {}),
        Convergence({}, {}),
    )
    (tmp_path / "page.html").write_bytes(page)
    browser.get((tmp_path / "page.html").as_uri())

    (frame,) = each(browser, ".matrix", "it.getBoundingClientRect()")
    boxes = each(browser, ".matrix .label", "it.getBoundingClientRect()")
    assert each(browser, ".matrix .label")[::2] == classes
    assert set(each(browser, ".matrix .label", "getComputedStyle(it).fontSize")) == {"11px"}
    assert all(it["left"] >= frame["left"] and it["top"] >= frame["top"] for it in boxes)
    assert all(below["top"] - it["top"] >= 12 for it, below in pairwise(boxes[::2]))
    assert frame["right"] <= browser.execute_script("return innerWidth")


def test_of_too_many_classes_the_confused_are_kept():
    classes = list(map(str, range(500)))
    confusion = Confusion.of(Counter([("499", "300"), ("499", "499"), ("400", "400")]), classes)
    assert (len(confusion.classes), confusion.classes[-2:]) == (MOST_CLASSES, ["300", "499"])
    assert confusion.cells == [(119, 118, 1, 0.5), (119, 119, 1, 0.5)]
