"""The training flow."""

from typing import Any, cast

from bowdist_flows.hosting import hosted, publish
from prefect import flow, get_run_logger
from prefect.states import Completed

from bowdist.pipeline.job import TrainJob
from bowdist.pipeline.train import train


@flow(name="bowdist-train")
def train_flow(job: TrainJob) -> dict[str, Any]:
    """Train a model on a corpus, and return its metrics.

    If the model is not put in use, the flow run ends in the state `NotPromoted`.
    """
    with hosted() as reporter:
        metrics = train(job, reporter)
    accuracies = {key: metrics[key] for key in ("accuracy", "mean_class_accuracy")}
    result = {**accuracies, **metrics["images"], **metrics["model"]}
    get_run_logger().info("Result: %s", result)
    publish("result", [result])
    publish("by class", [{"class": label, **it} for label, it in metrics["by_class"].items()])
    if objection := metrics["model"]["objection"]:
        # Prefect gives the caller a state's data.
        return cast(dict[str, Any], Completed(name="NotPromoted", message=objection, data=metrics))
    return metrics
