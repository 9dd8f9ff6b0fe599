"""Formats in which one file describes many photos, with one such file or one for each split."""

import os
import posixpath
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from keras_deepconv._util.progress import log
from keras_deepconv.data.formats.annotated.contents import Contents
from keras_deepconv.data.formats.annotated.folder_names import folder_of, splits_of_folders
from keras_deepconv.data.formats.annotated.pairing import (
    FOLDER_NAMES,
    split_by_folders,
)
from keras_deepconv.data.formats.annotated.photo_matcher import PhotoMatcher
from keras_deepconv.data.formats.label_table import file_finder
from keras_deepconv.data.source import SPLITS, TRAIN, Example, FileSource
from keras_deepconv.data.split_names import split_named
from keras_deepconv.detection.annotation import Annotation
from keras_deepconv.detection.formats.annotations import AnnotatedPhotos
from keras_deepconv.errors import DataError, some_of, warn


@dataclass
class Listed:
    """What one file says, by photo name. `splits` holds those that the file itself gives."""

    annotations: dict[str, Annotation] = field(default_factory=dict)
    splits: dict[str, str] = field(default_factory=dict)
    split_origin: str | None = None


def read_files(
    contents: Contents, paths: Sequence[Path], read: Callable[[Path], Listed], layout: str
) -> AnnotatedPhotos:
    """Reads each file, finds the photos that it names, and joins the files into one data set."""
    splits, origin = _splits_of_files(contents, paths)
    locator = ListedPhotos(contents)
    files = {}
    for path in paths:
        listed = read(path)
        # Even a lone `val.json` means the photos in `val`, where others have the same names.
        names = locator.locate(
            path, list(listed.annotations), splits[path] or split_named(path.stem)
        )
        files[path] = _renamed(path, listed, names)
        origin = listed.split_origin or origin
    annotations, photo_splits = _joined(files, splits)
    if not any(annotation.labels for annotation in annotations.values()):
        raise DataError(f"{contents.given} lists no boxes.")
    if not locator.found_any:
        raise DataError(
            f"None of the photos that {paths[0]} names, such as {next(iter(annotations))!r}, is "
            f"in {contents.root}. Put them beside it, or in a folder called `images`."
        )
    # Sorted, so that the order of a file's rows does not change a run.
    examples = [Example(name, "", photo_splits[name]) for name in sorted(annotations)]
    source = FileSource(contents.given, locator.root, examples, contents.ignored(paths))
    source.layout, source.split_origin = layout, origin or split_by_folders(examples)
    nearby = contents.photos_near(annotations, locator.root)
    source.unlabelled = [photo for photo in nearby if photo not in annotations]
    return source, annotations


class ListedPhotos:
    """Finds photos by the paths that a file gives, or else by their file names.

    Attributes:
        root: The folder that the resulting names are relative to.
        found_any: Whether any photo was found.
    """

    def __init__(self, contents: Contents) -> None:
        self._contents = contents
        self._matcher: PhotoMatcher | None = None
        self.root = contents.folder if contents.is_file else contents.root
        self.found_any = False

    def locate(self, path: Path, typed: Sequence[str], split: str | None = None) -> list[str]:
        """The name of each photo. A missing one keeps its path, so that the scan reports it."""
        names = list(map(file_finder(path.parent), typed))
        folder = str(path.parent)
        exists = [os.path.isfile(os.path.join(folder, name)) for name in names]  # noqa: PTH113, PTH118
        self.found_any |= any(exists)
        if self._contents.is_file and (any(exists) or not names):
            return names  # The paths work, so there is no need to list the folder.
        if self._matcher is None:
            self.root, self._matcher = self._contents.root, PhotoMatcher(self._contents.photos)
        file = self._contents.name_of(path)
        near = folder_of(file)
        located = []
        for name, is_there in zip(names, exists, strict=True):
            found = None if is_there else self._matcher.find(name, file, split)
            self.found_any |= found is not None
            located.append(found or posixpath.normpath(posixpath.join(near, name)))
        return located


def _splits_of_files(
    contents: Contents, paths: Sequence[Path]
) -> tuple[Mapping[Path, str | None], str | None]:
    """The split that each file or its folder is named after, and the `split_origin`."""
    if len(paths) > 1:
        folders = {path: folder_of(contents.name_of(path)) for path in paths}
        by_folder = splits_of_folders(folders.values())
        by_name = {path: split_named(path.stem) for path in paths}
        # CVAT calls each task's file `instances_Train.json`, even in a folder called `test`.
        if len(set(by_name.values())) > 1:
            splits = {path: by_name[path] or by_folder[folders[path]] for path in paths}
            return splits, "the annotation files' names"
        if len(set(by_folder.values())) > 1:
            return {path: by_folder[folders[path]] for path in paths}, FOLDER_NAMES
    return dict.fromkeys(paths), None


def _renamed(path: Path, listed: Listed, names: Sequence[str]) -> Listed:
    """`listed` under the photos' real names. Two spellings of one photo become one entry."""
    result = Listed()
    for name, (typed, annotation) in zip(names, listed.annotations.items(), strict=True):
        first = result.annotations.setdefault(name, annotation)
        if first is not annotation:
            first.size = first.size or annotation.size
            for one in annotation.objects():
                first.add(*one)
        split = listed.splits.get(typed)
        if split and result.splits.setdefault(name, split) != split:
            raise DataError(
                f"{path}: {name!r} is in both {result.splits[name]} and {split}; keep one."
            )
    return result


def _joined(
    files: Mapping[Path, Listed], splits: Mapping[Path, str | None]
) -> tuple[dict[str, Annotation], dict[str, str | None]]:
    """Every photo's annotation and split."""
    in_split_files = {name for path in files if splits[path] for name in files[path].annotations}
    annotations: dict[str, Annotation] = {}
    photo_splits: dict[str, str | None] = {}
    owners: dict[str, Path] = {}
    held_out = []
    # Held-out files come last, so that they take a photo that a training file has too.
    for path in sorted(files, key=lambda path: SPLITS.index(splits[path] or TRAIN)):
        listed = files[path]
        if splits[path] is None and in_split_files.issuperset(listed.annotations):
            log.info("Skipped %s, since it lists no photo that the other files lack.", path)
            continue
        for name, annotation in listed.annotations.items():
            if name in owners:
                if splits[path] in (None, TRAIN, splits[owners[name]]):
                    raise DataError(
                        f"Both {owners[name]} and {path} describe {name}. Pass the file to use."
                    )
                held_out.append(name)
            annotations[name], owners[name] = annotation, path
            photo_splits[name] = listed.splits.get(name) or splits[path]
    if held_out:
        warn(f"Held out {len(held_out)} photo(s) that two splits list: {some_of(held_out)}.")
    return annotations, photo_splits
