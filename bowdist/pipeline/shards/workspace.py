"""Where a job's stages run and keep their results."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from bowdist.pipeline.shards.shard import Shard
from bowdist.pipeline.workers.cluster import Cluster
from bowdist.storage.folder import Folder
from bowdist.store.cache import Cache, Kind
from bowdist.store.entry import Entry
from bowdist.store.fingerprints import fingerprint


@dataclass(frozen=True, kw_only=True)
class Workspace:
    cache: Cache
    cluster: Cluster
    verifies: bool = False  # whether to read an entry through before trusting its record
    used: set[Folder] = field(default_factory=set)

    def place(self, kind: Kind, *inputs: Any) -> Folder:
        """Where the cache keeps what these inputs give. They must be all that it depends on."""
        return self.cache.folder / kind / fingerprint(*inputs)

    def entry(self, kind: Kind, *inputs: Any) -> Entry:
        entry = Entry(self.place(kind, *inputs))
        self.used.add(entry.folder)
        return entry

    def pending[Key](self, entries: Mapping[Key, Entry]) -> dict[Key, Entry]:
        """Those that have yet to be computed."""
        self.verify(entries.values())
        return {key: entry for key, entry in entries.items() if not entry.is_complete()}

    def pending_shards(self, shards: Sequence[Shard], folder: Folder) -> list[Shard]:
        """Those whose result has yet to be put in the folder."""
        found = folder.ask_each(lambda shard: shard.find_in(folder), shards)
        if not self.verify(filter(None, found)):
            return self.pending_shards(shards, folder)
        pairs = list(zip(shards, found, strict=True))
        self.used.update((entry or shard.entry_in(folder)).folder for shard, entry in pairs)
        return [shard for shard, entry in pairs if entry is None]

    def verify(self, entries: Iterable[Entry]) -> bool:
        """If this run verifies, withdraw the damaged. False if there were any."""
        checks = self.cluster.submit_each(Entry.verify, list(entries) if self.verifies else [])
        return not checks or all(self.cluster.gather(checks))
