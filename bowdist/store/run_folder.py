"""The files at the top of a run folder."""

from collections.abc import Mapping

from bowdist.corpus.images import Side
from bowdist.storage.folder import Folder
from bowdist.store.work_folder import IndexFolder, LabellingFolder, WorkFolder

METRICS, PREDICTIONS, REPORT = "metrics.json", "predictions.csv", "report.html"


class RunFolder(WorkFolder):
    kind = "run"

    @property
    def models(self) -> Folder:
        return self.folder / "model"

    @property
    def answers(self) -> Folder:
        """What each version said of test images, by which a later one is compared with it."""
        return self.folder / "answers"

    def recorded_sides(self, seed: int, test_share: float) -> dict[str, Side]:
        """The split made earlier, if it was made with the same settings."""
        remedy = "restore it, or remove it to make a new split"
        split = self._splits.read_sound(_name(seed, test_share), remedy)
        return dict((split or {}).get("sides", {}))

    def record_sides(self, sides: Mapping[str, Side], seed: int, test_share: float) -> None:
        self._splits.write_json(_name(seed, test_share), {"sides": sides})

    @property
    def _splits(self) -> Folder:
        """One for each seed and share, since a grown corpus would not be split that way again."""
        return self.folder / "splits"


def _name(seed: int, test_share: float) -> str:
    return f"seed{seed}-share{float(test_share)}.json"


def find_work_folder(path: str) -> WorkFolder | None:
    folders = (kind(path) for kind in (RunFolder, LabellingFolder, IndexFolder))
    return next((it for it in folders if it.exists()), None)
