"""What every stage of a run is given."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from bowdist.features.extractor import Extractor
from bowdist.pipeline.cluster import Cluster
from bowdist.pipeline.progress import Reporter
from bowdist.recipes.recipe import Recipe
from bowdist.store.entry import Entry
from bowdist.store.fingerprints import fingerprint
from bowdist.store.folder import Folder

Key = TypeVar("Key")


@dataclass(frozen=True)
class Run:
    recipe: Recipe
    extractor: Extractor
    seed: int
    cache: Folder
    cluster: Cluster
    reporter: Reporter
    verifies: bool = False  # whether to read an entry through before trusting its record

    def place(self, kind: str, *inputs: Any) -> Folder:
        """Where the cache keeps what these inputs give. They must be all that it depends on."""
        return self.cache / kind / fingerprint(*inputs)

    def entry(self, kind: str, *inputs: Any) -> Entry:
        return Entry(self.place(kind, *inputs))

    def pending(self, entries: Mapping[Key, Entry]) -> dict[Key, Entry]:
        """Those that have yet to be computed."""
        if self.verifies:
            checks = [self.cluster.submit(entry.verify) for entry in entries.values()]
            self.cluster.client.gather(checks)
        return {key: entry for key, entry in entries.items() if not entry.is_complete()}
