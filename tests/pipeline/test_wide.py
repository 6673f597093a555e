import numpy as np
from bowdist.pipeline.shards.shard import Shard, Stored
from bowdist.pipeline.shards.shard_set import ShardSet
from bowdist.store.entry import Entry

from bowdist.corpus.images import ImageFile
from bowdist.pipeline.stages import wide
from bowdist.runtime.dask_cluster import DaskCluster
from bowdist.runtime.progress import Reporter
from bowdist.storage.folder import Folder


def test_products_on_the_workers_are_exact_and_in_the_order_of_the_keys(
    tmp_path, scheduler, random
):
    rows, folder = random.integers(-127, 128, (23, 2500), np.int8), Folder(str(tmp_path))
    rows[:2] = 127
    shards = []
    for number, own in enumerate(np.array_split(random.permutation(23), 5)):
        images = tuple(ImageFile("", "", f"{it:02}", "", 0) for it in own)
        shards.append(
            Shard(
                Entry(folder / str(number)),
                images,
                tuple(Stored(it, it + 1, 0) for it in range(len(own))),
            )
        )
        shards[-1].save_blocks(folder, [np.zeros((len(own), 1), "f4"), rows[own]])

    exact, coefficients = rows.astype(np.int64), random.integers(-(2**20), 2**20, (3, 23))
    with DaskCluster(None, scheduler, Reporter()) as cluster:
        block = wide.StoredBlock(cluster, ShardSet(tuple(shards), ()), folder, 1, 2500)
        assert np.array_equal(block.products(), (exact @ exact.T).astype(np.float32))
        assert np.array_equal(block.combine(coefficients.astype(float)), coefficients @ exact)
