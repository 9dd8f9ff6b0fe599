"""A YOLO set whose `data.yaml` or `obj.data` says which photos each split has."""

import os
import posixpath
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from keras_deepconv._util.progress import log
from keras_deepconv.data.formats.annotated.contents import Contents
from keras_deepconv.data.formats.annotated.folder_names import folder_of
from keras_deepconv.data.formats.annotated.split_lists import lines_of
from keras_deepconv.data.formats.label_table import file_finder
from keras_deepconv.data.source import SPLITS, TRAIN, Example, FileSource
from keras_deepconv.data.split_names import is_only_a_split_name, split_named
from keras_deepconv.detection.annotation import Annotation
from keras_deepconv.detection.formats.annotations import AnnotatedPhotos
from keras_deepconv.detection.formats.yolo_config import Config, PathFinder
from keras_deepconv.detection.formats.yolo_rows import read_rows
from keras_deepconv.errors import DataError, some_of, warn
from keras_deepconv.images.listing import has_photo_suffix, list_photos


def finds_its_photos(config: Config) -> bool:
    """Whether the training photos, or any if it names none, are where `config` says."""
    entries = config.entries.get(TRAIN) or [e for some in config.entries.values() for e in some]
    finder = PathFinder(config.path.parent)
    return any(finder.find(entry, config.base) for entry in entries)


def read_listed_photos(contents: Contents, config: Config, layout: str) -> AnnotatedPhotos:
    """Reads the photos of each split that `config` lists, and the label file of each."""
    root = contents.folder
    splits = _splits_of_photos(root, config)
    find = file_finder(root)
    labels = {name: _label_file(root, name, find) for name in sorted(splits)}
    labelled_folders = {folder_of(name) for name, path in labels.items() if path}
    if not labelled_folders:
        raise DataError(
            f"No photo that {config.path} lists has a label file. For {next(iter(labels))!r}, it "
            "must be beside the photo, or under `labels` in place of `images`."
        )
    annotations = {}
    for name, path in labels.items():
        if path:
            annotations[name] = read_rows(path, config.names, config.has_keypoints)
        elif folder_of(name) in labelled_folders:  # Otherwise nobody has labelled that folder.
            annotations[name] = Annotation(in_fractions=True)
    if empty := [name for name in annotations if not labels[name]]:
        warn(
            f"{len(empty)} photo(s) have no label file, which in YOLO means that they show no "
            f"object: {some_of(empty)}."
        )
    examples = [Example(name, "", splits[name]) for name in annotations]
    if {example.split for example in examples} == {TRAIN}:
        examples = [Example(name, "") for name in annotations]
    used = [config.path, *filter(None, labels.values())]
    source = FileSource(contents.given, root, examples, contents.ignored(used))
    source.layout, source.split_origin = layout, config.path.name
    others = sorted({*contents.photos_near(splits, root), *splits} - annotations.keys())
    unlisted = [name for name in others if _label_file(root, name, find)]
    if unlisted:
        warn(
            f"Left out {len(unlisted)} labelled photo(s) that {config.path} does not list: "
            f"{some_of(unlisted)}."
        )
    source.ignored = [*source.ignored, *unlisted]
    source.unlabelled = sorted(set(others) - set(unlisted))
    return source, annotations


def _splits_of_photos(root: Path, config: Config) -> dict[str, str]:
    """Each photo's split, by its name relative to `root`."""
    listed: dict[str, set[str]] = {split: set() for split in SPLITS}
    finder, missing, training_paths = PathFinder(config.path.parent), [], []
    for split in SPLITS:
        entries = config.entries.get(split, [])
        found = {entry: finder.find(entry, config.base) for entry in entries}
        paths = [path for path in found.values() if path]
        if split == TRAIN:
            training_paths = paths
        if not paths and (paths := _folders_beside(root, training_paths, split)):
            log.info("Took the %s photos from %s.", split, some_of([str(p) for p in paths]))
        else:
            missing += [entry for entry, path in found.items() if not path]
        for path in paths:
            listed[split].update(_photos_at(root, path, finder))
    if not any(listed.values()):
        entries = [entry for split in config.entries.values() for entry in split]
        raise DataError(f"{config.path} lists {some_of(entries)}, where there are no photos.")
    if missing:
        warn(f"{config.path} lists {some_of(missing)}, which cannot be found.")
    splits = dict.fromkeys(listed[TRAIN], TRAIN)
    for split in SPLITS[1:]:
        if listed[TRAIN] and listed[TRAIN] <= listed[split]:
            # Ultralytics insists on `val`, so small sets often give their training photos again.
            log.info(
                "%s repeats the training photos as %s; those stay in train.", config.path, split
            )
            listed[split] -= listed[TRAIN]
        elif shared := sorted(listed[TRAIN] & listed[split]):
            warn(f"Held out {len(shared)} photo(s) that two splits list: {some_of(shared)}.")
        splits |= dict.fromkeys(listed[split], split)
    return splits


def _folders_beside(root: Path, training: Sequence[Path], split: str) -> list[Path]:
    """The folders of a split that the file omits or misspells: test/images for train/images."""
    folders = []
    for path in training:
        parts = _name_of(root, path).split("/")
        named = [index for index, part in enumerate(parts) if is_only_a_split_name(part)]
        if named and path.is_dir():
            parent, rest = root.joinpath(*parts[: named[-1]]), parts[named[-1] + 1 :]
            for sibling in sorted(parent.iterdir()):
                if is_only_a_split_name(sibling.name) and split_named(sibling.name) == split:
                    folders.append(sibling.joinpath(*rest))
    return [
        folder for folder in dict.fromkeys(folders) if folder.is_dir() and folder not in training
    ]


def _photos_at(root: Path, path: Path, finder: PathFinder) -> Iterator[str]:
    """The photos that one entry stands for: it is a folder, a photo or a list of photos."""
    if path.is_dir():
        folder = _name_of(root, path)
        yield from (posixpath.join(folder, name) for name in list_photos(path).photos)
    elif has_photo_suffix(path.name):
        yield _name_of(root, path)
    else:
        beside_list, find = PathFinder(path.parent), file_finder(root)
        folders: dict[str, str] = {}
        for line in lines_of(path):
            typed, name = posixpath.split(line.replace("\\", "/"))
            # The first photo that is found shows where the others of its folder are.
            if typed not in folders and (found := beside_list.find(line) or finder.find(line)):
                folders[typed] = _name_of(root, found.parent)
            yield find(posixpath.join(folders.get(typed, typed), name))


def _name_of(root: Path, path: Path) -> str:
    name = Path(os.path.relpath(path, root)).as_posix()
    return "" if name == "." else name


def _label_file(root: Path, photo: str, find: Callable[[str], str]) -> Path | None:
    """Looks under `labels` in place of `images`, as Ultralytics does, and beside the photo."""
    *folders, name = photo.split("/")
    label = f"{name.rpartition('.')[0] or name}.txt"
    places = [
        [*folders[:index], "labels", *folders[index + 1 :]]
        for index in reversed(range(len(folders)))
        if folders[index].lower() in ("images", "jpegimages")
    ]
    for place in (*places, folders, [*folders, "labels"]):
        path = root / find("/".join([*place, label]))
        if path.is_file():
            return path
    return None
