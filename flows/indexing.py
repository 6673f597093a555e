"""The flows that index a corpus, and find its duplicates."""

from bowdist_flows.hosting import hosted, publish
from prefect import flow

from bowdist.pipeline.duplicates import find_duplicates
from bowdist.pipeline.index import update_index
from bowdist.pipeline.job import ClusterJob, IndexJob


@flow(name="bowdist-index")
def index_flow(job: IndexJob) -> dict[str, int]:
    """Bring a search index up to date with a corpus, and return the numbers of images."""
    with hosted() as reporter:
        counts = update_index(job, reporter)
    publish("result", [counts])
    return counts


@flow(name="bowdist-duplicates")
def duplicates_flow(job: ClusterJob) -> dict[str, int]:
    """List a corpus's groups of copies, and return the numbers of images and of groups."""
    with hosted() as reporter:
        counts = find_duplicates(job, reporter)
    publish("result", [counts])
    return counts
