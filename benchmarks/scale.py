"""Time, memory and storage as a corpus grows tenfold; then a kill, a quiet night and a busy one."""

import argparse
import json
import shutil
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measuring import (
    Process,
    compile_kernels,
    describe_machine,
    longest_stages,
    print_table,
    run_module,
)
from benchmarks.mosaics import IMAGES_PER_SHARD, draw_mosaics

SIZES = 100_000, 1_000_000


def measure(source: Path, out: Path, count: int) -> Iterator[tuple[str, str]]:
    """Training is killed when half of its vectors are stored, and its time includes the loss."""
    corpus, run, labels = draw_mosaics(source, out, count), out / "run", out / "labels"
    training = "bowdist", "train", corpus, "--out", run, "--no-prefect"
    for folder in run, labels:
        shutil.rmtree(folder, ignore_errors=True)

    def shards(kind: str) -> int:
        return len(list(run.glob(f"cache/{kind}/*/*/record.json")))

    def note_progress() -> bool:
        if not regained and shards("histograms") > at_kill:
            regained.append(time.perf_counter() - start)
        return False

    killed = run_module(*training, until=lambda: 2 * shards("histograms") > shards("thumbnails"))
    time.sleep(5)  # Its workers end by themselves.
    start, at_kill, regained = time.perf_counter(), shards("histograms"), list[float]()
    resumed = run_module(*training, until=note_progress)
    first = killed.seconds + resumed.seconds
    yield "`train`, ms an image", f"{1000 * first / count:.2f}"
    yield "its driver; its largest worker, GB", _peaks(killed, resumed)
    yield "from the kill to the next shard, s", f"{regained[0]:.0f}"
    metrics = json.loads((run / "metrics.json").read_text())
    yield "longest stages after that, s", longest_stages(metrics, 5)
    sizes = [it.stat().st_size for it in run.rglob("*") if it.is_file()]
    yield "stored, kB an image; files", f"{sum(sizes) / count / 1e3:.1f}; {len(sizes):,}"
    yield "again, nothing changed, s", f"{run_module(*training).seconds:.1f}"

    for shard in draw_mosaics(source, out, _grown(count)).iterdir():
        if not (corpus / shard.name).exists():
            (corpus / shard.name).hardlink_to(shard)
    grown = run_module(*training, "--keep-codebook")
    yield "1% more with `--keep-codebook`, of the first", f"{grown.seconds / first:.0%}"
    yield "its driver; its largest worker, GB", _peaks(grown)

    labelling = run_module("bowdist", "label", run, corpus, "--out", labels, "--no-prefect")
    yield "`label`, ms an image", f"{1000 * labelling.seconds / _grown(count):.2f}"
    yield "its driver; its largest worker, GB", _peaks(labelling)


def _grown(count: int) -> int:
    return count + max(IMAGES_PER_SHARD, count // 100)


def _peaks(*processes: Process) -> str:
    driver = max(it.own_peak_bytes for it in processes)
    return f"{driver / 1e9:.2f}; {max(it.child_peak_bytes for it in processes) / 1e9:.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="Tiny ImageNet")
    parser.add_argument("--out", type=Path, default=Path("runs/scale"))
    parser.add_argument("--sizes", type=int, nargs="+", default=SIZES)
    arguments = parser.parse_args()
    for count in arguments.sizes:  # A new link would change the stamps of shards that are in use.
        draw_mosaics(arguments.source, arguments.out, _grown(count))
    compile_kernels(["cl-ditc"])
    print(describe_machine())
    for count in arguments.sizes:
        print()
        print_table(["images", f"{count:,}"], measure(arguments.source, arguments.out, count))


if __name__ == "__main__":
    main()
