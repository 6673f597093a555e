"""The files at the top of a run folder."""

from collections.abc import Mapping

from bowdist.corpus.images import Side
from bowdist.store.folder import Folder
from bowdist.store.work_folder import IndexFolder, LabellingFolder, WorkFolder

METRICS, PREDICTIONS, REPORT = "metrics.json", "predictions.csv", "report.html"

_SPLIT = "split.json"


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
        split = self.folder.read_json(_SPLIT) or {}
        same = (split.get("seed"), split.get("test_share")) == (seed, test_share)
        return split["sides"] if same else {}

    def record_sides(self, sides: Mapping[str, Side], seed: int, test_share: float) -> None:
        self.folder.write_json(_SPLIT, {"seed": seed, "test_share": test_share, "sides": sides})


def find_work_folder(path: str) -> WorkFolder | None:
    folders = (kind(path) for kind in (RunFolder, LabellingFolder, IndexFolder))
    return next((it for it in folders if it.exists()), None)
