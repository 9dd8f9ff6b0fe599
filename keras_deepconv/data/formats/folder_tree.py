"""Works out which folders are wrappers, which are splits and which are classes."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from keras_deepconv.data.formats.folder_names import (
    are_numbered_parts,
    is_container,
    is_for_unlabelled,
)
from keras_deepconv.data.options import FROM_FOLDERS
from keras_deepconv.data.source import TRAIN
from keras_deepconv.data.split_names import is_only_a_split_name, split_named, words_beside_split
from keras_deepconv.errors import DataError, some_of
from keras_deepconv.labels import fold

_IF_CLASSES = f"If those are classes, pass `label_column` as {FROM_FOLDERS!r}."


@dataclass
class Folder:
    """A folder with photos somewhere below it. `path` is relative to the data folder."""

    path: str = ""
    own_photos: int = 0
    all_photos: int = 0
    children: dict[str, "Folder"] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def is_nested(self) -> bool:
        """Whether most of its photos are in folders of their own."""
        return self.own_photos < self.all_photos / 2

    def walk(self) -> Iterator["Folder"]:
        yield self
        for child in self.children.values():
            yield from child.walk()


@dataclass(frozen=True)
class ClassFolder:
    """A folder whose photos, to any depth, have one label and one split."""

    folder: Folder
    label: str
    split: str | None


def folder_tree(photo_counts: Iterable[tuple[str, int]]) -> Folder:
    """Builds the tree from each folder's path and the number of photos directly in it."""
    root = Folder()
    for path, count in photo_counts:
        folder = root
        folder.all_photos += count
        for name in filter(None, path.split("/")):
            below = f"{folder.path}/{name}" if folder.path else name
            folder = folder.children.setdefault(name, Folder(below))
            folder.all_photos += count
        folder.own_photos = count
    return root


def find_class_folders(root: Folder, trust_names: bool) -> list[ClassFolder]:
    """Finds the class folders. Photos outside of them have no label.

    Args:
        root: The data folder.
        trust_names: Take a folder for a class even if it is named like a split or like `images`.

    Raises:
        DataError: If there are none. The message goes on from the data folder's path.
    """
    top = root
    while (inner := _only_child(top)) and inner.is_nested and not _split_folders(top):
        top = inner  # Unzipping often adds a folder around everything.
    splits = _split_folders(top)
    if not any(top.children[name].is_nested for name in splits):
        return _with_inner_splits(_classes_in(top, None, trust_names))
    others = [child for name, child in top.children.items() if name not in splits]
    found = _classes_in_splits(top, splits, trust_names)
    labels = {fold(one.label) for one in found}
    if TRAIN not in splits.values() and labels & {fold(other.name) for other in others}:
        # The training photos are in `cats/` and `dogs/`, beside `test/cats/` and `test/dogs/`.
        return [ClassFolder(other, other.name, TRAIN) for other in others] + found
    doubtful = [other.name for other in others if _could_be_a_class(other, labels)]
    if doubtful and len(splits) == 1:
        if trust_names:
            return _classes_in(top, None, trust_names)
        path = top.children[next(iter(splits))].path
        raise DataError(
            f"has {path!r}, which may be a split or a class, beside {some_of(doubtful)}. For a "
            f"split, pass that folder as `data`. {_IF_CLASSES}"
        )
    return found or _classes_in(top, None, trust_names)


def _only_child(folder: Folder) -> Folder | None:
    return next(iter(folder.children.values())) if len(folder.children) == 1 else None


def _split_folders(parent: Folder) -> dict[str, str]:
    """The split of each folder in `parent` that is named after one.

    `seg_train` is a split and `bullet_train` is not, which only their surroundings can show.
    """
    named = {name: split for name in parent.children if (split := split_named(name))}
    others = [name for name in parent.children if name not in named]
    has_only_splits = all(map(is_for_unlabelled, others))
    splits = {}
    for name, split in named.items():
        has_partner = any(
            other_split != split and words_beside_split(other) == words_beside_split(name)
            for other, other_split in named.items()
        )
        is_varied = len(named) == 1 or len(set(named.values())) > 1
        holds_classes = has_only_splits and is_varied and parent.children[name].is_nested
        if is_only_a_split_name(name) or has_partner or holds_classes:
            splits[name] = split
    return splits


def _classes_in_splits(top: Folder, splits: dict[str, str], trust_names: bool) -> list[ClassFolder]:
    found: list[ClassFolder] = []
    for name in sorted(splits, key=lambda name: splits[name] != TRAIN):  # Training comes first.
        known = {fold(one.label) for one in found}
        folder = _unwrapped(top.children[name], known, trust_names)
        if len(splits) == 1 and len(set(_split_folders(folder).values())) > 1:
            # The outer folder only wraps the real splits, as in `training_data/{train,test}`.
            return find_class_folders(folder, trust_names)
        if folder.children:
            found += _classes_in(folder, splits[name], trust_names, known)
        elif splits[name] == TRAIN and not found:
            raise DataError(f"has no class folders in {folder.path!r}.")
    return found


def _unwrapped(folder: Folder, known_classes: set[str], trust_names: bool) -> Folder:
    """Steps into `seg_train/seg_train`, `train/images` and `test/unknown`."""
    while (inner := _only_child(folder)) and fold(inner.name) not in known_classes:
        is_wrapper = bool(split_named(inner.name)) or is_container(inner.name)
        is_placeholder = bool(known_classes) and fold(inner.name) in ("unknown", "all classes")
        holds_classes = len(inner.children) > 1 and (
            not known_classes or not known_classes.isdisjoint(map(fold, inner.children))
        )
        if not (is_wrapper or is_placeholder or holds_classes):
            break
        if trust_names and not inner.children and not known_classes:
            break
        folder = inner
    return folder


def _could_be_a_class(folder: Folder, labels: set[str]) -> bool:
    """False for a folder beside the splits that plainly is not a class."""
    if is_container(folder.name) or is_for_unlabelled(folder.name):
        return False
    return labels.isdisjoint(fold(inner.name) for inner in folder.walk())


def _classes_in(
    parent: Folder, split: str | None, trust_names: bool, known: Iterable[str] = ()
) -> list[ClassFolder]:
    children = list(parent.children.values())
    if not children:
        found = "its photos are not in any" if parent.all_photos else "it holds no photos"
        raise DataError(f"needs one folder of photos for each class; {found}.")
    if not trust_names:
        left_out = _not_classes(parent) - {c.name for c in children if fold(c.name) in known}
        children = [child for child in children if child.name not in left_out]
        _refuse_doubtful_names(parent, children, set(known))
    return [ClassFolder(child, child.name, split) for child in children]


def _not_classes(parent: Folder) -> set[str]:
    """The folders beside the classes that hold unlabelled photos, or a second copy of them all."""
    names = set()
    for name, child in parent.children.items():
        is_held_out = is_only_a_split_name(name) and split_named(name) != TRAIN
        # `valid` is a class when it stands beside `invalid`.
        has_opposite = is_held_out and any(
            fold(other) in (f"in{fold(name)}", f"not {fold(name)}") for other in parent.children
        )
        is_copy = len(child.children) > 1 and child.children.keys() <= parent.children.keys() - {
            name
        }
        if (is_held_out and not has_opposite) or is_for_unlabelled(name) or is_copy:
            names.add(name)
    return names


def _refuse_doubtful_names(parent: Folder, children: list[Folder], known: set[str]) -> None:
    splits = _split_folders(parent)
    names = [child.name for child in children if fold(child.name) not in known]
    doubtful = [name for name in names if is_container(name)]
    named_like_splits = [name for name in names if name in splits or split_named(name)]
    # `train` is a class beside `car` and `plane`, but not alone, and not beside `test`.
    if len(set(splits.values())) > 1 or (len(children) == 1 and not known):
        doubtful += named_like_splits
    if are_numbered_parts(names):
        doubtful = names
    if not doubtful and (children or known):
        return
    listed = some_of([child.path for child in parent.children.values()])
    message = f"has its photos in {listed}, which are not all named like classes."
    inner = [child.path for child in children if child.name in doubtful and len(child.children) > 1]
    if inner:
        message += f" If the classes are inside {inner[0]!r}, pass that folder as `data`."
    raise DataError(f"{message} {_IF_CLASSES}")


def _with_inner_splits(classes: list[ClassFolder]) -> list[ClassFolder]:
    """Uses the splits of `cats/train` and `cats/test`, if every class is divided that way."""
    inner = [(one, child) for one in classes for child in one.folder.children.values()]
    if any(one.folder.own_photos for one in classes):
        return classes
    if not all(is_only_a_split_name(child.name) for _, child in inner):
        return classes
    splits = {split_named(child.name) for _, child in inner}
    if TRAIN not in splits or len(splits) < 2:
        return classes
    return [ClassFolder(child, one.label, split_named(child.name)) for one, child in inner]
