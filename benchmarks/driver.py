"""How the driver's memory grows with the files, in `label`, `index` and the listing of `train`.

The images are tiny and the model small, so that the driver's own peak is all that grows.
"""

import argparse
import shutil
import sys
from pathlib import Path

import numpy as np

from benchmarks.measuring import describe_machine, print_table, run_module, train

SIZES = 20_000, 200_000
_CLASSES, _SIDE = 20, 16


def draw(folder: Path, count: int) -> Path:
    random, header = np.random.default_rng(0), f"P5 {_SIDE} {_SIDE} 255\n".encode()
    for number in range(0 if not folder.exists() else count, count):
        path = folder / f"class-{number % _CLASSES:02}/photograph-{number:09}.pgm"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(header + random.bytes(_SIDE**2))
    return folder


def work(job: str, source: str, out: str, model: str) -> None:
    """Run one job in this process, and print the most memory that it ever held."""
    from bowdist.pipeline.index import update_index
    from bowdist.pipeline.job import IndexJob, LabelJob, TrainJob
    from bowdist.pipeline.label import label_corpus
    from bowdist.pipeline.resuming import cluster_for
    from bowdist.pipeline.stages.corpus import plan_run

    if job == "label":
        label_corpus(LabelJob(source=source, out=out, model=model))
    elif job == "index":
        update_index(IndexJob(source=source, out=out, model=model))
    else:
        training = TrainJob(source=source, out=out, recipe="bow")
        with cluster_for(training, None) as cluster:
            plan_run(training, cluster)
    print(1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/driver"))
    out = parser.parse_args().out.resolve()
    sources = [draw(out / f"photos-{it}", it) for it in SIZES]
    train(draw(out / "few", 400), model := out / "model", "--recipe", "bow", "--words", 16)
    rows = []
    for job in ("listing", "label", "index"):
        shutil.rmtree(out / job, ignore_errors=True)
        for run in ["first"] if job == "listing" else ["first", "again"]:
            small, large = (
                run_module(__spec__.name, "--work", job, it, out / job / it.name, model)
                for it in sources
            )
            peaks = int(small.output), int(large.output)
            growth = (peaks[1] - peaks[0]) / (SIZES[1] - SIZES[0])
            rows.append(
                [
                    f"{job}, {run}",
                    *(f"{it / 1e6:.0f}" for it in peaks),
                    f"{growth:.0f}",
                    f"{large.seconds:.1f}",
                ]
            )
    print(f"{describe_machine()}\n")
    columns = (
        "job",
        *(f"MB at {it:,}" for it in SIZES),
        "bytes an image",
        f"seconds at {SIZES[1]:,}",
    )
    print_table(columns, rows)


if __name__ == "__main__":
    work(*sys.argv[2:]) if sys.argv[1:2] == ["--work"] else main()
