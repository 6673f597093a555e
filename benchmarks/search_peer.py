"""Indexing and querying the DVD covers, beside COLMAP's vocabulary tree, as whole processes.

COLMAP is given images no larger than bowdist takes, and the time to build its tree is shown apart,
since its users can download one.
"""

import argparse
import re
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measuring import describe_machine, print_table
from benchmarks.search import build, covers, search, share_first

_WORDS, _VERIFIED, _LONGEST_SIDE = 2**14, 10, 1024


def run_colmap(
    program: str, scans: list[Path], photos: list[Path], out: Path
) -> tuple[list[list[Path]], dict[str, float]]:
    """Return each photograph's first match, and the seconds of each command."""
    root, seconds = scans[0].parents[1], {}
    for name, paths in {"scans": scans, "photos": photos}.items():
        (out / name).write_text("\n".join(str(it.relative_to(root)) for it in paths))

    def run(command: str, options: dict[str, object]) -> str:
        start, options = time.perf_counter(), {"database_path": out / "features.db", **options}
        line = [program, command, *(f"--{name}={it}" for name, it in options.items())]
        process = subprocess.run(line, check=True, capture_output=True, text=True)
        seconds[command] = time.perf_counter() - start
        return process.stdout + process.stderr

    sift = {"SiftExtraction.use_gpu": 0, "SiftExtraction.max_image_size": _LONGEST_SIDE}
    run("feature_extractor", {"image_path": root, **sift})
    tree = {"vocab_tree_path": out / "tree.bin"}
    run("vocab_tree_builder", {**tree, "num_visual_words": _WORDS, "max_num_images": len(scans)})
    lists = {"database_image_list_path": out / "scans", "query_image_list_path": out / "photos"}
    log = run(
        "vocab_tree_retriever",
        {**tree, **lists, "num_images": _VERIFIED, "num_images_after_verification": _VERIFIED},
    )
    firsts = dict(re.findall(r"Querying for image (\S+).*?image_name=(\S+),", log, re.DOTALL))
    return [[root / firsts[str(it.relative_to(root))]] for it in photos], seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds dvd_covers")
    parser.add_argument("--colmap", default="colmap", help="the program")
    arguments = parser.parse_args()
    scans, photos = covers(arguments.data)
    right = [scans[0].with_name(it.name) for it in photos]
    with TemporaryDirectory() as scratch:
        indexing = build(scans, index := Path(scratch, "index"))
        own, querying = search(index, photos)
        theirs, seconds = run_colmap(arguments.colmap, scans, photos, Path(scratch))
    total = sum(seconds.values()) - seconds["vocab_tree_builder"]
    rows = [
        [
            "bowdist",
            share_first(own, right),
            f"{indexing + querying:.0f}",
            "1.0",
            f"`index` {indexing:.0f}, `search` {querying:.0f}",
        ],
        [
            "COLMAP",
            share_first(theirs, right),
            f"{total:.0f}",
            f"{total / (indexing + querying):.1f}",
            ", ".join(f"`{k}` {it:.0f}" for k, it in seconds.items()),
        ],
    ]
    print(f"{describe_machine()}\n")
    print_table(
        ("DVD covers", "right scan first, %", "seconds", "over bowdist's", "commands, s"), rows
    )


if __name__ == "__main__":
    main()
