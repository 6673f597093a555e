"""What people mean by the names of folders, files and columns. Every guess starts from here."""

import re
import unicodedata
from collections.abc import Collection
from typing import NamedTuple

UNLABELLED = "unlabelled"  # the split of images that are there to be predicted

SPLIT_WORDS = {
    "train": "train training trainval trn",
    "val": "val valid validation validate dev eval evaluation",
    "test": "test testing tst holdout",
    UNLABELLED: "pred predict prediction predictions inference unlabeled unlabelled",
}
# Words that add nothing to a split's name, as in `training_set`.
FILLERS = "set sets data dataset split image images img imgs dir folder files of public private"
# Split words that are also things. Alone beside other folders of images, each is a class.
ALSO_CLASSES = "train dev eval evaluation holdout prediction predictions unlabeled unlabelled"
# Folders that only hold a corpus, or a class's images.
CONTAINER = re.compile(r"images?|imgs?|jpe?g(images)?|png|data(set)?", re.IGNORECASE)
# The one folder of a split without labels, for loaders that want class folders.
NO_CLASS = re.compile(r"unknown|all|all[-_ ]?(classes|images)|none", re.IGNORECASE)
# Parts of a corpus. With a short number, `part` may be a thing, unless it holds class folders.
SHARD = re.compile(
    r"(.*[-_ ])?((shard|chunk|batch|images|data)[-_ ]?\d+|part[-_ ]?\d{4,}"
    r"|(images|data)[-_ ]part[-_ ]?\d+)(-of-\d+)?",
    re.IGNORECASE,
)
PART = re.compile(r"(part|fold)[-_ ]?\d+", re.IGNORECASE)
COPY_ENDING = re.compile(r"([-_ ]+(copy|backup|bak|old)|\s*\(\d+\))+$", re.IGNORECASE)

MASK_WORD = r"masks?|seg|segmentations?|gt|ground[-_ ]?truth|labels?|annotations?"
MASK_FOLDER = re.compile(MASK_WORD, re.IGNORECASE)
MASK_ENDING = re.compile(rf"[-_. ]({MASK_WORD})([-_]\d+)?$", re.IGNORECASE)

# A list's columns, in ranks. The best rank that a list has counts, and must be there only once.
COLUMNS = {
    "path": (
        "path",
        "filepath filepaths imagepath imgpath filename file imagefile imagefilename",
        "image img imagename imgname photo picture url imageurl uri",
        "imageid imgid idcode",
        "id",
        "name",
    ),
    "label": (
        "label",
        "labels labelname class classes classname category categoryname",
        "cls target species breed tag tags",
        "labelid classid categoryid",
    ),
    "split": ("split", "subset set dataset partition phase usage isvalid"),
    "group": ("group",),
}
# Lists that label the images of the folder that they are in.
LISTS = "metadata.csv", "metadata.jsonl", "metadata.parquet", "_classes.csv", "labels.csv"

IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".apng", ".webp", ".tif", ".tiff", ".bmp", ".gif"),
    *(".avif", ".heic", ".heif", ".ppm", ".pgm", ".pbm", ".pnm", ".jp2", ".j2k", ".jpf", ".jpx"),
)
# Images of formats that bowdist does not read.
FOREIGN_SUFFIXES = (
    *(".dcm", ".dicom", ".nii", ".nii.gz", ".czi", ".nd2", ".lif", ".svs", ".ndpi", ".fits"),
    *(".jxl", ".jxr", ".exr", ".pfm", ".tga", ".pcx", ".dds", ".qoi", ".ico", ".sgi", ".ras"),
    *(".psd", ".xcf", ".svg", ".eps", ".emf", ".wmf"),
    *(".raw", ".dng", ".cr2", ".cr3", ".crw", ".nef", ".arw", ".raf", ".orf", ".rw2", ".pef"),
)
# There may be one of these beside every image, too many to look into.
NOTE_SUFFIXES = (
    *(".txt", ".md", ".csv", ".json", ".jsonl", ".cls", ".xml", ".xmp", ".mat", ".npy", ".db"),
    ".ini",
)
ARCHIVE = re.compile(r"\.(zip|tar|tar\.(gz|bz2|xz|zst)|tgz|parquet)(?=/|$)", re.IGNORECASE)

_SPLIT_OF_WORD = {word: split for split, words in SPLIT_WORDS.items() for word in words.split()}
_JOINED = re.compile(rf"({'|'.join(_SPLIT_OF_WORD)})(?:{FILLERS.replace(' ', '|')})")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+")


class SplitName(NamedTuple):
    """The split that a name speaks of, or "", and the name's other words, such as `seg`."""

    split: str
    rest: tuple[str, ...]


def read_split_name(name: str) -> SplitName:
    words = [it.lower() for it in _WORD.findall(name)]
    words = [joined[1] if (joined := _JOINED.fullmatch(it)) else it for it in words]
    splits = {_SPLIT_OF_WORD[it] for it in words if it in _SPLIT_OF_WORD}
    splits = {"train"} if splits == {"train", "val"} else splits
    rest = tuple(it for it in words if it not in _SPLIT_OF_WORD and it not in FILLERS.split())
    return SplitName(splits.pop() if len(splits) == 1 else "", rest)


def splits_among(names: Collection[str]) -> dict[str, str]:
    """Return the names that are splits: `Train data`, or `seg_train` beside `seg_test`."""
    read = {name: it for name in names if (it := read_split_name(name)).split}
    return {
        name: own.split
        for name, own in read.items()
        if not own.rest
        or any(it.rest == own.rest and it.split != own.split for it in set(read.values()))
    }


def without_numbers(name: str) -> str:
    return re.sub(r"\d+", "", name)


def is_series(names: Collection[str]) -> bool:
    """Whether names differ only by a padded count from 0 or 1, as those of shards do."""
    counts = [re.search(r"(?<!\d)(\d{3,})(-of-\d+)?\D*$", it) for it in names]
    numbers = sorted(int(it[1]) for it in counts if it)
    is_count = numbers in (list(range(len(names))), list(range(1, len(names) + 1)))
    return is_count and len(set(map(without_numbers, names))) == 1


def rank_of(column: str, role: str) -> int | None:
    """How surely a column of this name has this role, from 0 for the surest."""
    bare = re.sub(r"[-_ .]", "", column.lower())
    return next((at for at, names in enumerate(COLUMNS[role]) if bare in names.split()), None)


def normal(name: str) -> str:
    """The one spelling of a name whose accents macOS, for one, stores apart from their letters."""
    return unicodedata.normalize("NFC", name)
