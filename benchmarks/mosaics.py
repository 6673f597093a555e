"""Any number of small, distinct images in WebDataset shards. Their accuracy means nothing.

Each is 64 pixels wide, and shows four images of one class of a real corpus.
"""

import io
import tarfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import simplejpeg
from PIL import Image

from bowdist.arrays import Bytes
from bowdist.corpus.source import read_corpus

IMAGES_PER_SHARD = 1000

_TILE, _TILES_PER_CLASS = 32, 200


def draw_mosaics(source: Path, out: Path, count: int) -> Path:
    """Return a folder of so many. Those of one `out` share their shards, which are drawn once."""
    names = [f"part-{it:06}.tar" for it in range(count // IMAGES_PER_SHARD)]
    drawn, folder = out / "drawn", out / str(count)
    if missing := [it for it in names if not (drawn / it).exists()]:
        drawn.mkdir(parents=True, exist_ok=True)
        corpus = read_corpus(str(source)).usable
        paths = [
            [it.address for it in corpus[corpus.has("label", label)][:_TILES_PER_CLASS]]
            for label in corpus.classes
        ]
        with ProcessPoolExecutor() as pool:
            tiles = list(pool.map(_shrink, paths))
            list(pool.map(partial(_draw_shard, tiles, drawn), missing, chunksize=50))
    folder.mkdir(exist_ok=True)
    for path in folder.iterdir():
        if path.name not in names:
            path.unlink()
    for name in set(names) - {it.name for it in folder.iterdir()}:
        (folder / name).hardlink_to(drawn / name)
    return folder


def _shrink(paths: list[str]) -> Bytes:
    return np.array([Image.open(it).convert("RGB").resize((_TILE, _TILE)) for it in paths])


def _draw_shard(tiles: list[Bytes], folder: Path, name: str) -> None:
    random, data = np.random.default_rng(list(name.encode())), io.BytesIO()
    with tarfile.open(fileobj=data, mode="w", format=tarfile.USTAR_FORMAT) as shard:
        for number, label in enumerate(random.integers(len(tiles), size=IMAGES_PER_SHARD)):
            a, b, c, d = random.choice(tiles[label], 4, replace=False)
            picture = simplejpeg.encode_jpeg(np.vstack([np.hstack([a, b]), np.hstack([c, d])]), 75)
            for suffix, content in ("jpg", picture), ("cls", str(label).encode()):
                member = tarfile.TarInfo(f"{Path(name).stem}-{number:03}.{suffix}")
                member.size = len(content)
                shard.addfile(member, io.BytesIO(content))
    (folder / name).write_bytes(data.getvalue())
