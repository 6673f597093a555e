"""Stage: the files that a finished run leaves for its user."""

from typing import Any

import numpy as np

from bowdist.arrays import Integers
from bowdist.classify.confidence import acceptance, calibration
from bowdist.classify.familiarity import UNKNOWN_SHARE
from bowdist.classify.metrics import accuracies, measure
from bowdist.classify.validation import Choice
from bowdist.corpus.columns import texts_of
from bowdist.corpus.lookup import is_in
from bowdist.corpus.table import ImageTable
from bowdist.features.feature_set import MAIN
from bowdist.model.model import Model
from bowdist.model.prediction_table import FAMILIARITY, familiarity_cells
from bowdist.pipeline.run import Run, Vectors
from bowdist.pipeline.samples import fold_masks
from bowdist.pipeline.sizes import Sizes
from bowdist.pipeline.stages.corpus import always_trains_on_val
from bowdist.report.findings import Audit
from bowdist.storage.folder import Folder
from bowdist.store.exports import image_columns, write_parquet
from bowdist.store.tables import write_csv
from bowdist.store.work_folder import AUDIT, IMAGES, METRICS, PREDICTIONS, SKIPPED


def measure_run(
    run: Run, out: Folder, images: ImageTable, test: ImageTable, model: Model
) -> dict[str, Any]:
    """Return the figures of a model and its corpus, for metrics.json."""
    choice, weights = model.classifier.choice, model.encoder.weights[MAIN]
    training = len(images) - len(test)
    is_linear = Sizes(run.recipe, len(model.classes), training).is_linear
    clean, scores = test[test.column("leak") == 0], test.column("score")
    is_right = test.labels == test.categories("predicted").codes
    unknown = float(np.mean(test.column("familiarity") < UNKNOWN_SHARE)) if test else None
    return {
        **measure(*_outcomes(test), model.classes),
        "without_near_copies": {"images": len(clean), **accuracies(*_outcomes(clean))}
        if len(clean) < len(test)
        else None,
        "calibration": calibration(scores, is_right) if test else None,
        "acceptance": acceptance(scores, is_right) if test else None,
        "unknown_share": unknown,
        "class_sizes": images.counts("label"),
        "groups": {"train": model.training_groups, "test": len(np.unique(test.column("group")))},
        "test_copies": int(is_in(test.column("hash"), model.training_hashes).sum()),
        "first_frames_only": int(images.column("has_frames").sum()),
        "always_trains_on_val": always_trains_on_val(out),
        "descriptors": sum(run.descriptors.count(images, it) for it in run.recipe.cues),
        "vector_length": model.vector_length,
        "chosen": {
            "centre": weights.centre,
            "background": weights.background,
            "weights": dict(zip(run.recipe.block_names, choice.weights, strict=True)),
            "cost": choice.cost,
            "solver": "linear" if is_linear else "exact",
        },
        "validation": {**_validation(images.training, choice), "log_loss": choice.log_loss},
        "seed": run.seed,
        "recipe": run.recipe.model_dump(mode="json"),
    }


def write_results(
    run: Run,
    out: Folder,
    metrics: dict[str, Any],
    test: ImageTable,
    skipped: ImageTable,
    vectors: Vectors,
    audit: Audit,
) -> dict[str, Any]:
    """Write the tables, and metrics.json with their counts; and return the content of that."""
    images = audit.images
    metrics = metrics | {
        "images": {"train": len(images) - len(test), "test": len(test), "skipped": len(skipped)},
        "audit": audit.counts,
        "seconds": {name: round(it.seconds, 3) for name, it in run.cluster.reporter.stages.items()},
    }
    earlier = out.read_json(METRICS) or {}
    if {**earlier, "seconds": None} == {**metrics, "seconds": None}:
        metrics = earlier  # What it took to compute says more than what it took to look up.
    numbers = (map(float, test.column(it)) for it in ("score", "familiarity"))
    cells = (
        (*texts, score, *familiarity_cells(familiarity))
        for *texts, score, familiarity in zip(
            texts_of(test.paths()),
            test.texts("label"),
            test.texts("predicted"),
            *numbers,
            strict=True,
        )
    )
    write_csv(out, PREDICTIONS, ("path", "label", "predicted", "score", *FAMILIARITY), cells)
    write_csv(out, AUDIT, ("path", "finding", "detail"), audit.rows())
    write_csv(out, SKIPPED, ("path", "reason"), skipped.skipped())
    patches, descriptors = run.descriptors.patches, run.descriptors.store
    stores = {"patches": patches, "descriptors": descriptors, "vectors": vectors.store}
    write_parquet(out, IMAGES, image_columns(images.by_key(), stores))
    out.write_json(METRICS, metrics)
    return metrics


def _outcomes(test: ImageTable) -> tuple[Integers, Integers, Integers]:
    return test.labels, test.categories("predicted").codes, test.column("group")


def _validation(training: ImageTable, choice: Choice) -> dict[str, Any]:
    assert choice.predicted is not None
    rows = np.concatenate([np.flatnonzero(it) for it in fold_masks(training)])
    return accuracies(training.labels[rows], choice.predicted, training.column("group")[rows])
