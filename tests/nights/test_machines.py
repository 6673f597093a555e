"""Machines that are unlike the developer's."""

import os
import subprocess
import sys

import dask.system
import pytest

import bowdist as api
from bowdist.classify import mkl, primal, sparse_logistic, svm
from bowdist.codebook import incremental
from bowdist.reduction import ditc

pytestmark = pytest.mark.slow

QUICK = "--recipe", "bow", "--words", 16
KERNEL = """
import numpy as np
from bowdist.pairwise import intersections
assert intersections(np.ones((1, 3), "f4"), np.ones((2, 3), "f4")).tolist() == [[3, 3]]
import bowdist.cli, bowdist.api.trained
"""


@pytest.mark.parametrize(
    "prelude",
    [
        "import sys; sys.modules['fcntl'] = None",
        "import fcntl, os; fcntl.flock = lambda *_: os.close(-1)",
    ],
    ids=["no fcntl", "flock refused"],
)
def test_kernels_need_no_file_locks(prelude):
    process = subprocess.run([sys.executable, "-c", prelude + KERNEL], capture_output=True)
    assert process.returncode == 0, process.stderr


@pytest.mark.parametrize("length", [77, 150])
def test_a_long_temporary_folder_will_do(bowdist, synthetic, tmp_path, tmp_path_factory, length):
    base = tmp_path_factory.mktemp("t")
    (long := base / ("t" * max(1, length - len(str(base)) - 1))).mkdir()
    variables = {**os.environ, "TMPDIR": str(long)}
    process = bowdist("train", synthetic, "--out", tmp_path, *QUICK, env=variables)
    assert process.returncode == 0, process.stderr


def test_local_workers_are_as_many_as_a_containers_quota_allows(run, monkeypatch, tmp_path):
    monkeypatch.setattr(dask.system, "CPU_COUNT", 1)
    signing_in = f"import os; open(f'{tmp_path}/worker-{{os.getpid()}}', 'w').close()"
    with dask.config.set({"distributed.worker.preload": [signing_in]}):
        run(recipe="bow", scheduler=None)
    assert len(list(tmp_path.glob("worker-*"))) == 1


def test_a_closed_log_does_not_fail_the_run(bowdist, synthetic, scheduler, tmp_path):
    process = bowdist.start("train", synthetic, "--out", tmp_path, *QUICK, "--scheduler", scheduler)
    process.stderr.close()
    process.wait()
    assert len(api.load(tmp_path).classes) == 6


@pytest.mark.parametrize(
    ("solver", "limit", "recipe", "settings"),
    [
        ("the SVM", (svm, "_MOST_STEPS_PER_IMAGE", 0.05), "bow", {}),
        ("the linear SVM", (primal, "MOST_PASSES", 1), "bow", {"classifier.solver": "linear"}),
        ("the logistic regression", (sparse_logistic, "_MOST_STEPS", 1), "lrff", {}),
        ("multiple kernel learning", (mkl, "_MOST_ROUNDS", 1), "mkl", {}),
        ("learning a codebook", (incremental, "MOST_PASSES", 1), "bow", {}),
        ("DITC", (ditc, "MOST_STEPS", 1), "pyramid-ditc", {"reduction.size": 20}),
    ],
)
def test_a_solver_that_is_cut_short_says_so(
    synthetic, monkeypatch, solver, limit, recipe, settings
):
    paths = sorted(synthetic.glob("*/00[0-3].jpg"))
    monkeypatch.setattr(*limit)
    classifier = api.BagOfWordsClassifier(recipe, words=16, settings=settings)
    with pytest.warns(api.BowdistWarning, match=f"{solver}.* stopped at its limit"):
        classifier.fit(paths, [it.parent.name for it in paths])
