"""What every stage of a run is given."""

from dataclasses import dataclass
from typing import Any

from bowdist.pipeline.cluster import Cluster
from bowdist.pipeline.progress import Reporter
from bowdist.recipes.recipe import Recipe
from bowdist.store.entry import Entry
from bowdist.store.fingerprints import fingerprint
from bowdist.store.folder import Folder


@dataclass(frozen=True)
class Run:
    recipe: Recipe
    seed: int
    cache: Folder
    cluster: Cluster
    reporter: Reporter

    def place(self, kind: str, *inputs: Any) -> Folder:
        """Where the cache keeps what these inputs give. They must be all that it depends on."""
        return self.cache / kind / fingerprint(*inputs)

    def entry(self, kind: str, *inputs: Any) -> Entry:
        return Entry(self.place(kind, *inputs))
