"""The training flow."""

from typing import Any

from bowdist_flows.hosting import PrefectHost, publish
from prefect import flow

from bowdist.pipeline.job import TrainJob
from bowdist.pipeline.training import train


@flow(name="bowdist-train")
def train_flow(job: TrainJob) -> dict[str, Any]:
    """Train a model on a corpus, and return its metrics."""
    metrics = train(job, PrefectHost())
    accuracies = {key: metrics[key] for key in ("accuracy", "mean_class_accuracy")}
    publish("result", [{**accuracies, **metrics["images"], **metrics["model"]}])
    publish("by class", [{"class": label, **it} for label, it in metrics["by_class"].items()])
    return metrics
