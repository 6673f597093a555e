"""Images as programs hold them: paths, arrays or Pillow's images."""

import io
import os
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import numpy as np
from PIL import Image

from bowdist.arrays import Array, Bytes
from bowdist.blocks import Block
from bowdist.corpus.decode import pixels_of
from bowdist.corpus.images import Corpus, ImageFile, Skipped
from bowdist.corpus.listing import look_up_images
from bowdist.corpus.masks import attach_masks
from bowdist.errors import InputError, UnreadableImageError
from bowdist.model.model import Describer
from bowdist.pipeline.shards.batches import read_or_skip
from bowdist.storage.folder import Folder
from bowdist.store.cache import ARRAYS
from bowdist.store.fingerprints import mark_of

type AnyImage = str | os.PathLike[str] | Array | Image.Image
type Images = AnyImage | Iterable[AnyImage | ImageFile]
# A file that has been looked up, or an image in memory.
type Source = ImageFile | Array | Image.Image

_CHANNELS = (1, 3, 4)


def list_sources(images: Images, masks: str | None = None) -> list[Source]:
    """One image counts as a list of one."""
    listed = _as_list(images)
    paths = {os.fspath(it) for it in listed if isinstance(it, str | os.PathLike)}
    found = list(look_up_images({path: path for path in sorted(paths)}).values())
    files = {it.path: it for it in (attach_masks(found, masks) if masks and found else found)}
    sources: list[Source] = []
    for image in listed:
        if isinstance(image, str | os.PathLike):
            image = files[os.fspath(image)]
        if isinstance(image, Skipped):
            raise image.error()
        if not isinstance(image, ImageFile | np.ndarray | Image.Image):
            raise InputError(
                f"an image is a path, an array or a PIL image, not {type(image).__name__}"
            )
        sources.append(image)
    return sources


def encode_sources(describer: Describer, sources: Sequence[Source]) -> list[Block]:
    bags = (describer.bag(*read_source(it, describer.longest_side)) for it in sources)
    return describer.encoder.encode(bags)


def read_source(source: Source, longest_side: int) -> tuple[Bytes, Bytes | None]:
    """Its pixels and its mask."""
    if not isinstance(source, ImageFile):
        try:
            return pixels_of(_as_picture(source), longest_side), None
        except OSError as error:  # Pillow reads a file only when its pixels are needed.
            raise UnreadableImageError(f"a PIL image cannot be read: {error}") from error
    if isinstance(decoded := read_or_skip(source, longest_side), Skipped):
        raise decoded.error()
    return decoded.pixels, decoded.mask


def in_batches[Result](
    work: Callable[[Sequence[Source]], Result], sources: Sequence[Source], threads: int
) -> list[Result]:
    size = min(64, -(-len(sources) // threads))
    batches = [sources[at : at + size] for at in range(0, len(sources), size or 1)]
    if len(batches) == 1:
        return [work(batches[0])]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, batches))


def as_corpus(
    sources: Sequence[Source], labels: Sequence[str | None], folder: Folder, longest_side: int
) -> Corpus:
    """Training reads files, so images in memory are saved in the folder, by their content."""
    images, seen = [], Counter[str]()
    for number, (source, label) in enumerate(zip(sources, labels, strict=True)):
        file = (
            source
            if isinstance(source, ImageFile)
            else _save(source, folder / ARRAYS, longest_side)
        )
        # An image may be given twice, as in a bootstrap, and must then count twice.
        seen[file.address] += 1
        stamp = f"{file.stamp}:{seen[file.address]}"
        images.append(replace(file, key=f"{number:09}", stamp=stamp, label=label))
    return Corpus(tuple(images))


def _as_list(images: Any) -> list[Any]:
    if isinstance(images, str | os.PathLike | Image.Image) or not isinstance(images, Iterable):
        return [images]
    if not hasattr(images, "__array__"):
        return list(images)
    array = np.asarray(images)
    if array.dtype.kind in "OU":  # such as a table's column of paths
        return list(array[:, 0] if array.shape[1:] == (1,) else array)
    is_batch = array.ndim > 3 or (array.ndim == 3 and array.shape[2] not in _CHANNELS)
    if array.ndim == 3 and is_batch and len(array) in _CHANNELS:
        raise InputError(
            f"an array of shape {array.shape} may be gray images or the channels of one: "
            "give a list of images, with any channels last"
        )
    return list(array) if is_batch else [array]


def _as_picture(image: Array | Image.Image) -> Image.Image:
    if isinstance(image, Image.Image):
        return image
    if not image.size or not (image.ndim == 2 or (image.ndim == 3 and image.shape[2] in _CHANNELS)):
        raise InputError(f"an image's shape is (height, width[, 1, 3 or 4]), not {image.shape}")
    if image.dtype == np.uint16:
        image = image >> 8
    elif image.dtype != np.uint8:
        if image.dtype.kind not in "fb" or not 0 <= image.min() <= image.max() <= 1:
            raise InputError(
                f"an image is uint8, uint16, or floats from 0 to 1, not {image.dtype} "
                f"from {image.min()} to {image.max()}"
            )
        image = np.rint(image * 255.0)
    planes = image[..., 0] if image.shape[2:] == (1,) else image
    return Image.fromarray(planes.astype(np.uint8, copy=False))


def _save(image: Array | Image.Image, folder: Folder, longest_side: int) -> ImageFile:
    Image.fromarray(read_source(image, longest_side)[0]).save(file := io.BytesIO(), "PPM")
    name = f"{mark_of(data := file.getvalue()):016x}.ppm"
    folder.write(name, data)
    return ImageFile(name, (folder / name).address, name, "", len(data))
