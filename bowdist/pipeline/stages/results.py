"""Stage: the files that a finished run leaves for its user."""

from typing import Any

import numpy as np

from bowdist.classify.metrics import measure
from bowdist.corpus.table import ImageTable
from bowdist.features.feature_set import MAIN
from bowdist.model.history import Version
from bowdist.model.model import Model
from bowdist.pipeline.run import Run, Vectors
from bowdist.pipeline.sizes import Sizes
from bowdist.pipeline.stages.corpus import always_trains_on_val
from bowdist.storage.folder import Folder
from bowdist.store.exports import image_columns, write_parquet
from bowdist.store.tables import write_csv
from bowdist.store.work_folder import IMAGES, METRICS, PREDICTIONS, SKIPPED


def write_results(
    run: Run,
    out: Folder,
    images: ImageTable,
    test: ImageTable,
    skipped: ImageTable,
    vectors: Vectors,
    model: Model,
    version: Version,
) -> dict[str, Any]:
    """Write the tables and metrics.json, and return the content of that."""
    choice, weights = model.classifier.choice, model.encoder.weights[MAIN]
    training = len(images) - len(test)
    is_linear = Sizes(run.recipe, len(model.classes), training).is_linear
    metrics = {
        **measure(test.labels, test.categories("predicted").codes, model.classes),
        "images": {"train": training, "test": len(test), "skipped": len(skipped)},
        "class_sizes": images.counts("label"),
        "test_copies": int(np.isin(test.column("hash"), model.training_hashes).sum()),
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
        "model": {"version": version.name, "objection": version.objection},
        "validation": {
            "accuracy": choice.accuracy,
            "mean_class_accuracy": choice.tally and choice.tally.mean_class_accuracy,
            "log_loss": choice.log_loss,
        },
        "seconds": {name: round(it.seconds, 3) for name, it in run.cluster.reporter.stages.items()},
        "seed": run.seed,
        "recipe": run.recipe.model_dump(mode="json"),
    }
    earlier = out.read_json(METRICS) or {}
    if {**earlier, "seconds": None} == {**metrics, "seconds": None}:
        metrics = earlier  # What it took to compute says more than what it took to look up.
    rows = zip(test, test.texts("predicted"), map(float, test.column("score")), strict=True)
    cells = ((it.path, it.label, said, score) for it, said, score in rows)
    write_csv(out, PREDICTIONS, ("path", "label", "predicted", "score"), cells)
    write_csv(out, SKIPPED, ("path", "reason"), skipped.skipped())
    stores = {"descriptors": run.descriptors.store, "vectors": vectors.store}
    write_parquet(out, IMAGES, image_columns(images.by_key(), stores))
    out.write_json(METRICS, metrics)
    return metrics
