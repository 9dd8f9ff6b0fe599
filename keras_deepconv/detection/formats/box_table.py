"""CSV files of boxes: objects with their labels, and proposals without."""

import functools
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from keras_deepconv.data.formats.annotated.contents import Contents, sample_by_folder
from keras_deepconv.data.formats.annotated.xml_files import read_flag
from keras_deepconv.data.formats.label_table import (
    merge_spellings,
    read_split,
)
from keras_deepconv.data.formats.tables import read_table
from keras_deepconv.data.options import DataOptions
from keras_deepconv.detection.annotation import Annotation
from keras_deepconv.detection.formats.annotations import (
    CORNERS,
    FRACTIONS_BELOW,
    AnnotatedPhotos,
    read_number,
    read_size,
    recognise_fractions,
)
from keras_deepconv.detection.formats.box_columns import BOX_COLUMNS, lists_objects, object_rows
from keras_deepconv.detection.formats.shared_files import Listed, ListedPhotos, read_files
from keras_deepconv.errors import DataError, some_of, warn
from keras_deepconv.images.listing import has_photo_suffix

LAYOUT = "a table of boxes"


def find(contents: Contents, options: DataOptions) -> list[Path]:
    if contents.is_file:
        return [contents.given] if lists_objects(contents.given, options, is_chosen=True) else []
    paths = []
    for group, sample in sample_by_folder(contents.files(".csv", ".tsv")):
        if any(lists_objects(path, options) for path in sample):
            paths += [path for path in group if lists_objects(path, options)]
    return paths


def read(contents: Contents, paths: Sequence[Path], options: DataOptions) -> AnnotatedPhotos:
    read_one = functools.partial(_read_objects, options=options)
    photos, annotations = read_files(contents, paths, read_one, LAYOUT)
    labels = sorted(label for annotation in annotations.values() for label in annotation.labels)
    spellings = merge_spellings(contents.given, labels)
    return photos, {name: _tidied(one, spellings) for name, one in annotations.items()}


def read_proposal_table(path: Path) -> tuple[Path, dict[str, np.ndarray]]:
    """A folder, and each photo's boxes by its path relative to that folder."""
    rows = defaultdict(list)
    for line, cells in read_table(path, BOX_COLUMNS, ("file", *CORNERS)):
        rows[cells["file"]].append(_corners(cells, f"{path}, line {line}"))
    if max((max(box) for found in rows.values() for box in found), default=0) < FRACTIONS_BELOW:
        raise DataError(f"{path} lists no proposals in pixels.")
    contents = Contents(path)
    locator = ListedPhotos(contents)
    by_photo: dict[str, list[list[float]]] = defaultdict(list)
    for name, found in zip(locator.locate(contents.given, list(rows)), rows.values(), strict=True):
        by_photo[name] += found
    if absent := [n for n in by_photo if has_photo_suffix(n) and not (locator.root / n).is_file()]:
        warn(f"{path} has proposals for files that are not there: {some_of(absent)}.")
    return locator.root, {name: np.array(found, np.float32) for name, found in by_photo.items()}


def _read_objects(path: Path, options: DataOptions) -> Listed:
    """There is one row for each object. A row with only a file is a photo that has none."""
    listed = Listed()
    for line, cells in object_rows(path, options):
        place, name = f"{path}, line {line}", cells["file"]
        if not name:
            raise DataError(f"{place} has no file.")
        if name not in listed.annotations:
            listed.annotations[name] = Annotation()
        if split := read_split(path, line, cells.get("split")):
            listed.split_origin = "the table's split column"
            if listed.splits.setdefault(name, split) != split:
                raise DataError(
                    f"{place}: {name!r} is in both {listed.splits[name]} and {split}; keep one."
                )
        if any(cells[column] for column in ("label", *CORNERS)):
            _add_object(listed.annotations[name], cells, place)
    recognise_fractions(listed.annotations.values())
    return listed


def _add_object(annotation: Annotation, cells: Mapping[str, str], place: str) -> None:
    if not cells["label"]:
        raise DataError(f"{place}: the box has no label.")
    left, top, right, bottom = corners = _corners(cells, place)
    annotation.add(
        cells["label"], corners, read_flag(cells.get("difficult", ""), "difficult", place)
    )
    # These two columns hold the photo's size in some tables, and the box's in others.
    if size := read_size(cells.get("width", ""), cells.get("height", ""), place):
        width, height = size
        if max(abs(width - abs(right - left)), abs(height - abs(bottom - top))) > 1.001:
            annotation.size = size


def _tidied(annotation: Annotation, spellings: Mapping[str, str]) -> Annotation:
    """With one spelling for each class, and sorted so that the order of rows changes no run."""
    tidy = Annotation(size=annotation.size, in_fractions=annotation.in_fractions)
    objects = [(spellings[label], box, flag) for label, box, flag in annotation.objects()]
    for one in sorted(objects, key=lambda one: one[:2]):
        tidy.add(*one)
    return tidy


def _corners(cells: Mapping[str, str], place: str) -> list[float]:
    return [read_number(cells[name], name, place) for name in CORNERS]
