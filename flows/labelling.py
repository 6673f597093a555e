"""The labelling flow."""

from typing import Any, cast

from bowdist_flows.hosting import hosted, publish
from prefect import flow
from prefect.states import Completed

from bowdist.pipeline.job import LabelJob
from bowdist.pipeline.label import label_corpus


@flow(name="bowdist-label")
def label_flow(job: LabelJob) -> dict[str, Any]:
    """Label a corpus with a saved model, and return the numbers of images.

    If far more of them are unknown than expected, the flow run ends in the state `Drifted`.
    """
    with hosted() as reporter:
        counts = label_corpus(job, reporter)
    publish("result", [{key: it for key, it in counts.items() if key != "by_label"}])
    publish("by label", [{"label": key, "images": it} for key, it in counts["by_label"].items()])
    if drift := counts["drift"]:
        return cast(dict[str, Any], Completed(name="Drifted", message=drift, data=counts))
    return counts
