"""The architecture page's parts, installed as a package of their own."""

import json
import os
import re
import tomllib
from pathlib import Path

import pytest

from tests.runs import read_rows

MANUAL = Path(__file__).parents[1] / "docs/architecture.md"


def install(folder):
    """Write the page's files, and the metadata that an installer would make of their project."""
    for path, text in re.findall(r"```\w+\n# (\S+)\n(.*?)```", MANUAL.read_text(), re.DOTALL):
        (folder / path).parent.mkdir(exist_ok=True)
        (folder / path).write_text(text)
    project = tomllib.loads((folder / "pyproject.toml").read_text())["project"]
    ((group, points),) = project["entry-points"].items()
    (info := folder / "my_parts-1.0.dist-info").mkdir()
    (info / "METADATA").write_text(f"Name: {project['name']}\nVersion: {project['version']}\n")
    lines = [f"[{group}]", *(f"{name} = {module}" for name, module in points.items())]
    (info / "entry_points.txt").write_text("\n".join(lines))


@pytest.fixture(scope="module")
def trained(bowdist, synthetic, tmp_path_factory):
    """A run that was trained on Dask with the page's recipe, and the environment that it had."""
    package, run = tmp_path_factory.mktemp("package"), tmp_path_factory.mktemp("run")
    install(package)
    environment = os.environ | {"PYTHONPATH": str(package)}
    options = "--recipe", package / "mine.toml", "--words", 32, "--workers", 1
    process = bowdist("train", synthetic, "--out", run, *options, env=environment)
    assert process.returncode == 0, process.stderr
    return run, environment


def test_the_model_is_made_of_the_packages_parts(trained):
    run, _ = trained
    metrics = json.loads((run / "metrics.json").read_text())
    assert metrics["vector_length"] == 2 * 32
    assert metrics["recipe"]["codebooks"]["feature"]["cues"] == {"mean-color": 1}
    (record,) = run.glob("model/*/model.json")
    assert set(re.findall(r'"my_parts\.(\w+)"', record.read_text())) == {"examples", "ridge"}


def test_another_process_with_the_package_repeats_the_runs_predictions(trained, bowdist):
    run, environment = trained
    rows = read_rows(run / "predictions.csv")
    process = bowdist("predict", run, *(it["path"] for it in rows), "--json", env=environment)
    assert process.returncode == 0, process.stderr
    answers = [json.loads(line) for line in process.stdout.splitlines()]
    assert len({it["label"] for it in answers}) > 1
    assert [(it["label"], it["score"]) for it in answers] == [
        (it["predicted"], pytest.approx(float(it["score"]), abs=1e-3)) for it in rows
    ]


def test_without_the_package_the_model_names_a_missing_part(trained, bowdist, synthetic):
    run, _ = trained
    process = bowdist("predict", run, next(synthetic.glob("*/*.jpg")))
    assert process.returncode == 2
    (line,) = process.stderr.splitlines()
    assert "needs the kind of codebook 'random': install the package" in line
