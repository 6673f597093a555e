"""What a run has learned before its classifier, as entries of the cache."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from bowdist.features.extractor import Extractor
from bowdist.model.model import Describer
from bowdist.pipeline.stages.codebooks import load_codebooks
from bowdist.pipeline.stages.encoders import StoredEncoder
from bowdist.report.page import Convergence
from bowdist.store.entry import Entry


@dataclass(frozen=True)
class Learned:
    """`encoders` has the final one, and then any that are blind to each fold."""

    codebooks: Mapping[str, Entry]
    encoders: Sequence[StoredEncoder]

    def describer(self, extractor: Extractor) -> Describer:
        return Describer(extractor, load_codebooks(self.codebooks), self.encoders[0].load())

    def convergence(self) -> Convergence:
        final = self.encoders[0]
        poolings = dict(zip(final.encoding.codebooks, final.poolings, strict=False))
        return Convergence(_series(self.codebooks, "distortions"), _series(poolings, "losses"))


def _series(parts: Mapping[str, object], fact: str) -> dict[str, list[float]]:
    records = {name: it.record() for name, it in parts.items() if isinstance(it, Entry)}
    return {name: it[fact] for name, it in records.items() if it and fact in it}
