"""Images as programs hold them: paths, arrays or Pillow's images."""

import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import xxhash
from PIL import Image

from bowdist.arrays import Array
from bowdist.blocks import Block
from bowdist.corpus.decode import pixels_of
from bowdist.corpus.deep import Deep
from bowdist.corpus.images import ImageFile, Skipped
from bowdist.corpus.inspection import look_up_images
from bowdist.corpus.masks import attach_masks
from bowdist.corpus.reading import read_or_skip
from bowdist.corpus.table import ImageTable
from bowdist.errors import InputError, UnreadableImageError
from bowdist.features.feature_set import Decoding, Picture
from bowdist.model.model import Describer
from bowdist.storage.folder import Folder
from bowdist.store.cache import ARRAYS

type AnyImage = str | os.PathLike[str] | Array | Image.Image
type Images = AnyImage | Iterable[AnyImage | ImageFile]
# A file that has been looked up, or an image in memory.
type Source = ImageFile | Array | Image.Image

_CHANNELS = (1, 3, 4)


def list_sources(images: Images, masks: str | None = None) -> list[Source]:
    """One image counts as a list of one."""
    listed = _as_list(images)
    paths = {os.fspath(it) for it in listed if isinstance(it, str | os.PathLike)}
    found = look_up_images(sorted(paths))
    files = {
        it.path: it
        for it in (attach_masks(ImageTable.of(found), masks) if masks and found else found)
    }
    sources: list[Source] = []
    for image in listed:
        if isinstance(image, str | os.PathLike):
            image = files[os.fspath(image)]
        if isinstance(image, ImageFile) and image.fault:
            raise Skipped(image.path, image.fault).error()
        if not isinstance(image, ImageFile | np.ndarray | Image.Image):
            raise InputError(
                f"an image is a path, an array or a PIL image, not {type(image).__name__}"
            )
        sources.append(image)
    return sources


def encode_sources(describer: Describer, sources: Sequence[Source]) -> list[Block]:
    return describer.encode(read_source(it, describer.decoding) for it in sources)


def read_source(source: Source, decoding: Decoding) -> Picture:
    if not isinstance(source, ImageFile):
        try:
            return Picture(pixels_of(_as_picture(source, decoding), decoding))
        except OSError as error:  # Pillow reads a file only when its pixels are needed.
            raise UnreadableImageError(f"a PIL image cannot be read: {error}") from error
    if isinstance(decoded := read_or_skip(source, decoding), Skipped):
        raise decoded.error()
    return decoded


def in_batches[Result](
    work: Callable[[Sequence[Source]], Result], sources: Sequence[Source], threads: int
) -> list[Result]:
    size = min(64, -(-len(sources) // threads))
    batches = [sources[at : at + size] for at in range(0, len(sources), size or 1)]
    if len(batches) == 1:
        return [work(batches[0])]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, batches))


def as_table(
    sources: Sequence[Source],
    labels: Sequence[str],
    groups: Sequence[int],
    folder: Folder,
    decoding: Decoding,
) -> ImageTable:
    """Training reads files, so images in memory are saved in the folder, by their content.

    The column `place` says where in `sources` each row was.
    """
    files = (
        it if isinstance(it, ImageFile) else _save(it, folder / ARRAYS, decoding) for it in sources
    )
    rows = zip(files, labels, groups, strict=True)
    table = ImageTable.of(it._replace(label=label, group=group) for it, label, group in rows)
    return table.with_columns({"place": np.arange(len(table), dtype=np.uint64)}).by_key()


def _as_list(images: Any) -> list[Any]:
    if isinstance(images, str | bytes | os.PathLike | Image.Image | ImageFile) or not isinstance(
        images, Iterable
    ):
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


def _as_picture(image: Array | Image.Image, decoding: Decoding) -> Image.Image | Deep:
    if isinstance(image, Image.Image):
        return image
    if not image.size or not (image.ndim == 2 or (image.ndim == 3 and image.shape[2] in _CHANNELS)):
        raise InputError(f"an image's shape is (height, width[, 1, 3 or 4]), not {image.shape}")
    if image.dtype == np.uint16:
        if decoding.decoder > 1:
            return Deep.of(image)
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


def _save(image: Array | Image.Image, folder: Folder, decoding: Decoding) -> ImageFile:
    picture = _as_picture(image, decoding)
    if isinstance(picture, Image.Image) and picture.mode.startswith("I;16"):
        picture = Deep.of(np.asarray(picture).astype(np.uint16))
    # The levels of 16-bit values are yet to be found, from the files.
    is_deep = isinstance(picture, Deep) and picture.alpha is None
    values = picture.colors if is_deep else read_source(image, decoding).rgb  # type: ignore[union-attr]
    height, width, bands = values.shape
    header = f"P{5 + (bands > 1)}\n{width} {height}\n{np.iinfo(values.dtype).max}\n"
    data = header.encode() + values.astype(values.dtype.newbyteorder(">")).tobytes()
    stamp = xxhash.xxh3_64_intdigest(data)
    name = f"{stamp:016x}.ppm"
    folder.unsynced().write(name, data)
    return ImageFile(name, (folder / name).address, name, stamp, len(data))
