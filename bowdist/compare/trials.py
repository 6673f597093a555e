"""Running each variant of a comparison over its seeds and splits."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import PurePosixPath
from statistics import fmean, stdev
from typing import Any

from bowdist.errors import InputError
from bowdist.pipeline.job import TrainJob
from bowdist.pipeline.resuming import cluster_for
from bowdist.pipeline.stages.corpus import plan_run
from bowdist.pipeline.train import train_on
from bowdist.store.keys import digest, key_of
from bowdist.store.work_folder import CACHE, WorkFolder

# Whichever variant comes first pays for these, so they are counted apart.
SHARED_STAGES = (
    *("cluster", "descriptors", "copies", "split"),
    *("codebooks", "words", "weighting", "test images", "leaks"),
)


@dataclass(frozen=True)
class Sweep:
    key: str
    values: tuple[str, ...]

    @classmethod
    def parse(cls, text: str) -> Sweep:
        key, _, listed = text.partition("=")
        values: list[str] = []
        for piece in listed.split(","):
            # A comma inside a list or a table separates nothing.
            if values and len(re.findall(r"[\[{]", values[-1])) > len(
                re.findall(r"[]}]", values[-1])
            ):
                values[-1] += f",{piece}"
            else:
                values.append(piece.strip())
        if not all(values):
            raise InputError(f"--sweep takes KEY=V1,V2,..., not {text!r}")
        return cls(key.strip(), tuple(dict.fromkeys(values)))


@dataclass(frozen=True)
class Variant:
    recipe: str
    changes: tuple[str, ...] = ()

    @property
    def label(self) -> str:
        return " ".join([self.recipe, *self.changes])

    def job(self, common: TrainJob, split: int | None, seed: int) -> TrainJob:
        """Its run's folder is named for all that makes it differ from another's."""
        changes = (*common.changes, *self.changes)
        varied = {"recipe": self.recipe, "changes": changes, "split": split, "seed": seed}
        words = [PurePosixPath(self.recipe).stem, *(it.partition("=")[2] for it in self.changes)]
        words += [f"seed{seed}"] if split is None else [f"split{split}", f"seed{seed}"]
        name = re.sub(r"[^\w.]+", "-", "-".join(words), flags=re.ASCII)[:100]
        mark = digest([self.recipe, changes, common.words, common.kernel])[:8]
        out = f"{common.out.rstrip('/')}/runs/{name}-{mark}"
        cache = common.cache or f"{common.out.rstrip('/')}/{CACHE}"
        return common.model_copy(update={**varied, "out": out, "cache": cache})


@dataclass(frozen=True)
class Result:
    """The metrics of a variant's runs."""

    variant: Variant
    runs: list[dict[str, Any]]

    @property
    def figures(self) -> list[dict[str, Any]]:
        """Each run's accuracies: by any cross-validation, or else on its test images."""
        return [run["cross_validation"] or run for run in self.runs]

    @property
    def accuracies(self) -> list[float]:
        return [it["mean_class_accuracy"] for it in self.figures]

    @property
    def interval(self) -> list[float]:
        """The mean of the runs' intervals. Runs share their images, so more do not narrow it."""
        ends = (it["intervals"]["mean_class_accuracy"] for it in self.figures)
        return list(map(fmean, zip(*ends, strict=True)))

    @property
    def baseline(self) -> float:
        return fmean(it["baselines"]["mean_class_accuracy"] for it in self.figures)

    @property
    def without_near_copies(self) -> float | None:
        """The accuracy without the test images that training gives away, unless none is left."""
        cleaned = [it.get("without_near_copies") or it for it in self.figures]
        known = [own for it in cleaned if (own := it["mean_class_accuracy"]) is not None]
        return fmean(known) if known else None

    @property
    def leaks(self) -> bool:
        return any(it.get("without_near_copies") for it in self.figures)

    @property
    def accuracy(self) -> float:
        return fmean(self.accuracies)

    @property
    def spread(self) -> float | None:
        """The standard deviation, if there are several runs."""
        return stdev(self.accuracies) if len(self.runs) > 1 else None

    @property
    def vector_length(self) -> int:
        return round(fmean(run["vector_length"] for run in self.runs))

    @property
    def own_seconds(self) -> float:
        """The mean for a run."""
        total = sum(sum(run["seconds"].values()) for run in self.runs)
        return float(total - self.shared_seconds) / len(self.runs)

    @property
    def shared_seconds(self) -> float:
        return float(sum(run["seconds"].get(it, 0) for run in self.runs for it in SHARED_STAGES))


def list_variants(recipes: Sequence[str], sweeps: Sequence[Sweep]) -> list[Variant]:
    changes = list(product(*([f"{it.key}={value}" for value in it.values] for it in sweeps)))
    return [Variant(recipe, own) for recipe in dict.fromkeys(recipes) for own in changes]


def run_trials(
    common: TrainJob, variants: Sequence[Variant], splits: Sequence[int | None], seeds: int
) -> list[Result]:
    """`common.out` is the comparison's folder, and `common.seed` the first seed."""
    repeats = list(product(splits, range(common.seed, common.seed + seeds)))
    # Every fault that can be known is found before anything is computed.
    out = WorkFolder(common.out, "comparison")
    out.check_usable()
    plans = {
        (variant, split): plan_run(variant.job(common, split, common.seed))
        for variant in variants
        for split in splits
    }
    # Runs whose patches lie alike share a store, in which the first puts the cues of all.
    cues, stores = defaultdict[tuple[str, str], set[str]](set), {}
    for (variant, _), (run, images) in plans.items():
        given, extractor = images.counts("split"), run.descriptors.extractor
        if "test" not in given and not (common.test_share and "" in given) and not common.folds:
            raise _untested(common)
        stores[variant] = key_of({name: extractor.geometry(name) for name in extractor.cues})
        for name, own in extractor.cues.items():
            cues[stores[variant], name].update(own)
    del plans

    results = []
    with cluster_for(common, None) as cluster:
        out.mark()
        for variant in variants:
            wanted = {
                name: tuple(it) for (store, name), it in cues.items() if store == stores[variant]
            }
            runs = []
            for split, seed in repeats:
                job = variant.job(common, split, seed)
                cluster.reporter.note(f"\n{job.out}")
                runs.append(train_on(cluster, job, wanted))
                if not (runs[-1]["images"]["test"] or common.folds):  # Its classes spare none.
                    raise _untested(common)
            results.append(Result(variant, runs))
    return results


def _untested(job: TrainJob) -> InputError:
    return InputError(f"a comparison needs test images, and {job.source} has none; or pass --folds")
