"""YOLO text files, as Ultralytics, Darknet, Roboflow, CVAT, Label Studio and labelImg use them."""

import re
from collections.abc import Sequence
from pathlib import Path

from keras_deepconv._util.progress import log
from keras_deepconv.data.formats.annotated.contents import Contents, sample_by_folder, start_of
from keras_deepconv.data.formats.annotated.pairing import pair_with_photos
from keras_deepconv.data.formats.annotated.photo_matcher import PhotoMatcher
from keras_deepconv.data.options import DataOptions
from keras_deepconv.detection.annotation import Annotation
from keras_deepconv.detection.formats.annotations import AnnotatedPhotos
from keras_deepconv.detection.formats.yolo_config import Config, read_config, read_names
from keras_deepconv.detection.formats.yolo_rows import begins_with_a_row, read_rows
from keras_deepconv.detection.formats.yolo_splits import finds_its_photos, read_listed_photos
from keras_deepconv.errors import DataError, some_of, warn

LAYOUT = "YOLO text files"

_CONFIG_SUFFIXES = (".yaml", ".yml", ".data")
_NAMES_FILE = re.compile(r"(classes|labels|names|predefined_classes)\.txt|.*\.(names|labels)")
_NAMES_SETTING = re.compile(r"""(^|[{,])\s*["']?(names|nc)["']?\s*[:=]""", re.MULTILINE)


def find(contents: Contents, options: DataOptions) -> list[Path]:
    """The file that describes the set if there is one, and otherwise the label files."""
    if contents.is_file:
        path = contents.given
        is_ours = path.suffix.lower() in _CONFIG_SUFFIXES or _is_names_file(path)
        return [path] if is_ours or _label_files(contents) else []
    labels = _label_files(contents)
    if not labels:
        return []
    return _configs(contents) or labels


def read(contents: Contents, paths: Sequence[Path], options: DataOptions) -> AnnotatedPhotos:
    config = None
    if paths[0].suffix.lower() in _CONFIG_SUFFIXES:
        if len(paths) > 1:
            names = some_of([contents.name_of(path) for path in paths])
            raise DataError(f"{contents.given} holds the YOLO files {names}. Pass the one to use.")
        config = read_config(paths[0])
        if finds_its_photos(config):
            return read_listed_photos(contents, config, LAYOUT)
    return _read_unlisted(contents, config)


def _read_unlisted(given: Contents, config: Config | None) -> AnnotatedPhotos:
    """No file says where the photos are, so each label file is paired with its photo."""
    contents = given.whole_set()
    paths = _label_files(contents)
    listed = [entry for some in config.entries.values() for entry in some] if config else []
    if not paths:
        reason = f"lists {some_of(listed)}, which cannot be found," if listed else "lists no photos"
        raise DataError(f"{given.given} {reason} and has no YOLO label files beside it.")
    if config and listed:
        warn(
            f"The training photos are not where {config.path} says, so all labelled photos in "
            f"{contents.root} are used, with the splits that their folders or lists give."
        )
    names_files = [given.given] if _is_names_file(given.given) else _names_files(contents)
    if config is None and not names_files:
        config = _config_above(contents)

    names_by_folder: dict[Path, dict[int, str] | None] = {}
    for folder in {path.parent for path in paths}:
        if config is not None and config.names is not None:
            names_by_folder[folder] = config.names
        else:
            names_by_folder[folder] = _names_for(folder, names_files)
    if None in names_by_folder.values():
        log.info("No data.yaml or classes.txt names the classes, so their numbers are used.")
    has_keypoints = config is not None and config.has_keypoints

    def read_one(path: Path) -> tuple[Annotation, str]:
        return read_rows(path, names_by_folder[path.parent], has_keypoints), ""

    paired = pair_with_photos(contents, paths, read_one, LAYOUT)
    return paired.photos, paired.annotations


def _label_files(contents: Contents) -> list[Path]:
    """The text files that hold rows of boxes, and the empty ones among them."""
    found = []
    matcher = None
    for group, sample in sample_by_folder(contents.files(".txt")):
        # Most files of a set can be empty, and those show nothing.
        if not any(map(start_of, sample)):
            sample = [path for path in group if path.is_file() and path.stat().st_size][:1]
        if not any(begins_with_a_row(path) for path in sample):
            continue
        matcher = matcher or PhotoMatcher(contents.photos)
        if not any(matcher.has_stem(path.stem) for path in group):
            continue
        # Beside the labels lie lists and notes, which no photo is named after.
        found += [p for p in group if matcher.has_stem(p.stem) or begins_with_a_row(p)]
    return [path for path in found if not _is_names_file(path)]


def _configs(contents: Contents) -> list[Path]:
    """The files that could describe the set. Of several, the usual name nearest the top wins."""
    paths = [path for path in contents.files(*_CONFIG_SUFFIXES) if _is_config(path)]
    top = min((len(path.parts) for path in paths), default=0)
    paths = [path for path in paths if len(path.parts) == top]
    return [path for path in paths if path.name.lower() == "data.yaml"] or paths


def _is_config(path: Path) -> bool:
    start = start_of(path)
    # Ultralytics describes its networks in YAML files that have `nc` too.
    return bool(_NAMES_SETTING.search(start)) and "backbone:" not in start


def _config_above(contents: Contents) -> Config | None:
    """The set's `data.yaml`, when only a part of the set was given, such as its `test` folder."""
    for folder in (contents.folder, *contents.folder.parents[:2]):
        if (folder / "data.yaml").is_file():
            log.info("Took the names of the classes from %s.", folder / "data.yaml")
            return read_config(folder / "data.yaml")
    return None


def _is_names_file(path: Path) -> bool:
    return bool(_NAMES_FILE.fullmatch(path.name.lower())) and path.is_file()


def _names_files(contents: Contents) -> list[Path]:
    paths = contents.files(".txt", ".names", ".labels")
    if contents.root != contents.folder:
        paths += sorted(contents.root.iterdir())
    return [path for path in paths if _is_names_file(path)]


def _names_for(folder: Path, files: Sequence[Path]) -> dict[int, str] | None:
    """The names from the nearest file. labelImg may number the classes of each folder anew."""
    for place in (folder, *folder.parents):
        if nearest := [path for path in files if path.parent == place]:
            files = nearest
            break
    lists = [read_names(path) for path in files]
    if any(names != lists[0] for names in lists):
        listed = some_of([str(path) for path in files])
        raise DataError(f"The files {listed} name different classes. Pass the one to use.")
    return lists[0] if lists else None
