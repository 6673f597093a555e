"""The indexing flow."""

from bowdist_flows.hosting import hosted, publish
from prefect import flow

from bowdist.pipeline.index import update_index
from bowdist.pipeline.job import IndexJob


@flow(name="bowdist-index")
def index_flow(job: IndexJob) -> dict[str, int]:
    """Bring a search index up to date with a corpus, and return the numbers of images."""
    with hosted() as reporter:
        counts = update_index(job, reporter)
    publish("result", [counts])
    return counts
