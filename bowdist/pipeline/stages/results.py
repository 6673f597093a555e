"""The files that a finished run leaves for its user."""

from collections import Counter
from typing import Any

import numpy as np

from bowdist.classify.metrics import measure
from bowdist.model.history import Version
from bowdist.model.model import Model
from bowdist.pipeline.stages.evaluation import Verdicts, outcomes_of
from bowdist.pipeline.stages.extraction import Described
from bowdist.pipeline.stages.run import Run
from bowdist.pipeline.stages.sizes import Sizes
from bowdist.report.gallery import Gallery
from bowdist.report.page import Convergence, render_report
from bowdist.store.run_folder import METRICS, PREDICTIONS, REPORT, RunFolder
from bowdist.store.tables import csv_bytes


def write_results(
    run: Run,
    out: RunFolder,
    described: Described,
    model: Model,
    version: Version,
    answers: Verdicts,
) -> dict[str, Any]:
    """Returns the content of metrics.json."""
    training, test = described.training, described.test
    rows = [(image.path, str(image.label), *answers[image.key]) for image in test.images]
    choice = model.classifier.choice
    sizes = Sizes(run.recipe, len(model.classes), len(training.images))
    metrics = {
        **measure([row[1] for row in rows], [row[2] for row in rows], model.classes),
        "images": {
            "train": len(training.images),
            "test": len(test.images),
            "skipped": len(described.skipped),
        },
        "class_sizes": Counter(str(it.label) for it in (*training.images, *test.images)),
        "test_copies": int(np.isin(test.marks, training.marks).sum()),
        "descriptors": training.descriptor_count + test.descriptor_count,
        "vector_length": model.vector_length,
        "chosen": {
            "centre": model.encoder.weights.centre,
            "background": model.encoder.weights.background,
            "weights": dict(zip(run.recipe.block_names, choice.weights, strict=True)),
            "cost": choice.cost,
            "solver": "linear" if sizes.is_linear else "exact",
        },
        "model": {"version": version.name, "objection": version.objection},
        "validation": {
            "accuracy": choice.accuracy,
            "mean_class_accuracy": choice.tally.mean_class_accuracy if choice.tally else None,
            "log_loss": choice.log_loss,
        },
        "seconds": {name: round(it.seconds, 3) for name, it in run.cluster.reporter.stages.items()},
        "seed": run.seed,
        "recipe": run.recipe.model_dump(mode="json"),
    }
    earlier = out.folder.read_json(METRICS) or {}
    if {**earlier, "seconds": None} == {**metrics, "seconds": None}:
        metrics = earlier  # What it took to compute says more than what it took to look up.
    out.write_skipped(described.skipped)
    out.folder.write(PREDICTIONS, csv_bytes(("path", "label", "predicted", "score"), rows))
    out.folder.write_json(METRICS, metrics)
    return metrics


def write_report(
    out: RunFolder,
    metrics: dict[str, Any],
    described: Described,
    answers: Verdicts,
    gallery: Gallery,
    convergence: Convergence,
) -> None:
    outcomes = outcomes_of(described.test, answers)
    page = render_report(
        out.folder.name, metrics, outcomes, described.skipped, gallery, convergence
    )
    out.folder.write(REPORT, page)
