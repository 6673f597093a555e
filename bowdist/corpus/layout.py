"""Telling from a tree of folders which are splits, which are classes, and which are neither."""

import posixpath
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from statistics import median
from typing import NamedTuple

from bowdist.corpus import names
from bowdist.corpus.ways import Way
from bowdist.errors import InputError

STRAY, NO_LABELS = "in no class folder", "no labels"

_SMALLER_BY = 20  # A folder so much smaller than its neighbour's own folders is hardly a class.
BY_FIRST_FOLDER = "--label-pattern '^([^/]+)/' takes labels from the first folder"
BY_OWN_FOLDER = "--label-pattern '([^/]+)/[^/]+$' takes labels from each image's own folder"


class Place(NamedTuple):
    """What a folder's own images are; or why they are not used, nor any below the folder `top`."""

    label: str = ""
    split: str = ""
    why_not: str = ""
    top: Way = ()


@dataclass
class _Folder:
    way: Way
    images: int = 0  # its own
    children: dict[str, _Folder] = field(default_factory=dict)

    def tree(self) -> Iterator[_Folder]:
        waiting = [self]
        while waiting:
            yield (folder := waiting.pop())
            waiting += folder.children.values()

    @property
    def size(self) -> int:
        return sum(it.images for it in self.tree())

    @property
    def branches(self) -> Mapping[str, _Folder]:
        """The folders into which it first divides, if it ever does."""
        folder = self
        while len(folder.children) == 1:
            (folder,) = folder.children.values()
        return folder.children


type _Children = Mapping[str, _Folder]


class Layout:
    """The meaning of each folder, given how many images each holds.

    Attributes:
        wrapper: The folders that were seen through to reach the splits or the classes.
        rivals: Folders inside the classes that look as if they could be the classes meant.
    """

    def __init__(self, source: str, sizes: Mapping[Way, int]) -> None:
        self.places: dict[Way, Place] = {}
        self.classes: set[str] = set()
        self.wrapper: Way = ()
        self.rivals: list[str] = []
        self._source, root = source, _Folder(())
        for way, size in sorted(sizes.items()):
            folder = root
            for name in way:
                folder = folder.children.setdefault(name, _Folder((*folder.way, name)))
            folder.images = size
        self._visit(root, "")

    def _visit(self, folder: _Folder, split: str) -> None:
        children = dict(folder.children)
        self.places[folder.way] = Place("", split, STRAY if children else NO_LABELS, folder.way)
        for name in _copies(children):
            self._leave_out(children.pop(name), "a second copy of the corpus")
        splits = names.splits_among(children.keys() - self.classes)
        is_doubled = splits == dict.fromkeys(children, split)  # as in `train/train`
        shards = [name for name, it in children.items() if _is_shard(name, it)]

        if splits and (not split or is_doubled) and not _is_a_thing(splits, children):
            self._visit_splits(splits, children)
        elif len(children) == 1 and self._is_wrapper(only := next(iter(children.values()))):
            if self.wrapper == folder.way:
                self.wrapper = only.way
            self._visit(only, split)
        elif len(shards) == len(children):
            for it in children.values():
                self._visit(it, split)
        elif holders := _holders(children) or shards * (len(shards) > 1):
            other = min(children.keys() - holders, default=holders[-1])
            raise self._mixture("folders that hold a corpus", children[holders[0]], other)
        else:
            self._visit_classes(children, split)

    def _visit_splits(self, splits: Mapping[str, str], children: _Children) -> None:
        # Training goes first, so that a class is known where a small split has it alone.
        for name in sorted(splits, key=lambda it: (splits[it] != "train", it)):
            if splits[name] == names.UNLABELLED:
                self._leave_out(children[name], NO_LABELS)
            else:
                self._visit(children[name], splits[name])
        for name in sorted(children.keys() - splits.keys()):
            has_splits = len(set(splits.values())) > 1 and self.classes
            if has_splits and names.MASK_FOLDER.fullmatch(name):
                self._leave_out(children[name], "masks, by its name")
            elif has_splits and name not in self.classes and not children[name].branches:
                self._leave_out(children[name], "no labels, and in no split")
            else:
                raise self._mixture("split folders", children[min(splits)], name)

    def _visit_classes(self, children: _Children, split: str) -> None:
        self.classes |= children.keys()
        inner = {} if split else _splits_inside(children)
        if len(corpora := [name for name, it in children.items() if _is_a_corpus(it)]) > 1:
            raise InputError(
                f"{self._source} holds several corpora with splits of their own "
                f"({corpora[0]!r}, {corpora[1]!r}): name one as SOURCE; or {BY_FIRST_FOLDER}"
            )
        self.rivals = [] if inner or len(children) < 2 else _rivals(children)
        for label, top in children.items():
            self.places[top.way] = Place(label, split)
            for name, child in top.children.items():
                for folder in child.tree():
                    self.places[folder.way] = Place(label, inner.get(name, split))

    def _is_wrapper(self, folder: _Folder) -> bool:
        """Whether a folder that has no neighbours only holds others, rather than being a class."""
        *above, name = folder.way
        if name in self.classes:
            return False
        says_nothing = any(
            it.fullmatch(name) for it in (names.CONTAINER, names.NO_CLASS, names.SHARD)
        )
        has_splits = names.splits_among([it.way[-1] for it in folder.tree()][1:])
        return bool(says_nothing or above[-1:] == [name] or folder.branches or has_splits)

    def _leave_out(self, top: _Folder, why: str) -> None:
        self.places |= {it.way: Place(why_not=why, top=top.way) for it in top.tree()}

    def _mixture(self, kind: str, one: _Folder, other: str) -> InputError:
        *above, name = one.way
        return InputError(
            f"{posixpath.join(self._source, *above)} mixes {kind} ({name!r}) with other folders of "
            f"images ({other!r}): name the right folder as SOURCE; or "
            f"{BY_OWN_FOLDER if one.children else BY_FIRST_FOLDER}"
        )


def _copies(children: _Children) -> list[str]:
    """Find the folders that hold their neighbours again, or that are named as their copies."""
    if len({names.COPY_ENDING.sub("", it).casefold() for it in children}) == 1:
        first, *others = sorted(children, key=len)
        if branches := children[first].branches.keys():
            return [it for it in others if children[it].branches.keys() == branches]
    copies = []
    for name, folder in children.items():
        shared = {it for it in folder.branches if it in children and it != name}
        is_usual = any(children[it].branches.keys() & shared for it in shared)
        if len(shared) >= max(2, len(children) // 2) and not is_usual:
            copies.append(name)
    return copies


def _is_a_thing(splits: Mapping[str, str], children: _Children) -> bool:
    """Beside `bus` and `car`, a `train` that holds images of its own is a vehicle."""
    folder = children[name := min(splits)]
    holds_own = folder.images or all(map(names.CONTAINER.fullmatch, folder.children))
    is_alone = len(splits) == 1 < len(children)
    return bool(is_alone and holds_own and name.lower() in names.ALSO_CLASSES.split())


def _is_shard(name: str, folder: _Folder) -> bool:
    is_part = names.PART.fullmatch(name) and folder.branches and not _is_a_corpus(folder)
    return bool(names.SHARD.fullmatch(name) or is_part)


def _is_a_corpus(folder: _Folder) -> bool:
    """Whether it holds several splits, and class folders in those."""
    splits = names.splits_among(branches := folder.branches)
    return len(set(splits.values())) > 1 and any(branches[it].branches for it in splits)


def _holders(children: _Children) -> list[str]:
    """Find folders whose own folders are the likelier classes, by their names or their sizes."""
    divided = [name for name, it in children.items() if it.branches]
    if len(divided) == 1 < len(children):
        usual = median(it.size for it in children[divided[0]].branches.values())
        if all(_SMALLER_BY * it.size <= usual for it in children.values() if not it.branches):
            return divided
    return list(filter(names.CONTAINER.fullmatch, divided))


def _rivals(classes: _Children) -> list[str]:
    """Find the folders that every class has, or those of the only class that has any."""
    divided = [frozenset(it.branches) for it in classes.values() if it.branches]
    is_telling = len(set(divided)) == 1 and len(divided) in (1, len(classes))
    return sorted(divided[0]) if is_telling else []


def _splits_inside(classes: _Children) -> dict[str, str]:
    """Return the splits of a corpus laid out as `CLASS/SPLIT`."""
    inner = {name for it in classes.values() for name in it.children}
    splits = names.splits_among(inner)
    is_whole = splits.keys() == inner and not any(it.images for it in classes.values())
    return splits if is_whole and len(set(splits.values())) > 1 else {}
