import numpy as np
import pytest

from bowdist.corpus.images import ImageFile
from bowdist.corpus.table import ImageTable
from bowdist.runtime.mapping import cut_by_bytes
from bowdist.runtime.progress import Reporter
from bowdist.runtime.thread_cluster import ThreadCluster


@pytest.mark.parametrize("count", [1, 9, 100, 2040, 6149])
def test_files_are_cut_into_tasks_of_like_size_with_no_sliver_at_the_end(count):
    sizes = np.random.default_rng(count).integers(20_000, 60_000, count).tolist()
    images = ImageTable.of(ImageFile(str(at), str(at), "", size=it) for at, it in enumerate(sizes))
    with ThreadCluster(2, Reporter(quiet=True)) as cluster:
        tasks = cut_by_bytes(cluster, images, np.arange(count), per_slot=3)
    assert np.concatenate(tasks).tolist() == list(range(count))
    assert 3.5 * min(map(len, tasks)) >= max(map(len, tasks))
    assert count < 2000 or len(tasks) == 6
