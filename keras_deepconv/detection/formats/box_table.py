"""CSV files of boxes: objects with their labels, and proposals without."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from keras_deepconv.data.formats.label_table import (
    FILE_HEADINGS,
    LABEL_HEADINGS,
    SPLIT_HEADINGS,
    file_finder,
    merge_spellings,
    read_split,
)
from keras_deepconv.data.formats.tables import read_table
from keras_deepconv.data.source import Example, FileSource
from keras_deepconv.detection.formats.annotations import (
    CORNERS,
    Annotation,
    Mark,
    read_flag,
    read_number,
    read_size,
)
from keras_deepconv.errors import DataError, some_of, warn
from keras_deepconv.images.listing import has_photo_suffix

_FRACTIONS_BELOW = 1.5  # A fraction may overhang its photo a little.
_BOX_COLUMNS = {
    "file": FILE_HEADINGS,
    "xmin": ("xmin", "x1", "left"),
    "ymin": ("ymin", "y1", "top"),
    "xmax": ("xmax", "x2", "right"),
    "ymax": ("ymax", "y2", "bottom"),
}
_OBJECT_COLUMNS = _BOX_COLUMNS | {
    "label": (*LABEL_HEADINGS, "labelname"),
    "split": SPLIT_HEADINGS,
    "difficult": ("difficult", "isdifficult"),
    "width": ("imagewidth", "width"),
    "height": ("imageheight", "height"),
}


def read_box_table(path: Path) -> tuple[FileSource, dict[str, Annotation]]:
    """One row for each object. A row with only a file is a photo that has none."""
    find = file_finder(path.parent)
    annotations: dict[str, Annotation] = defaultdict(Annotation)
    splits: dict[str, str] = {}
    for line, cells in read_table(path, _OBJECT_COLUMNS, ("file", *CORNERS, "label")):
        place = f"{path}, line {line}"
        if not cells["file"]:
            raise DataError(f"{place} has no file.")
        name = find(cells["file"])
        annotation, split = annotations[name], read_split(path, line, cells.get("split"))
        if split and splits.setdefault(name, split) != split:
            raise DataError(f"{place}: {name!r} is in both {splits[name]} and {split}; keep one.")
        if not any(cells[column] for column in ("label", *CORNERS)):
            continue
        if not cells["label"]:
            raise DataError(f"{place}: the box has no label.")
        left, top, right, bottom = corners = _corners(cells, place)
        difficult = read_flag(cells.get("difficult", ""), "difficult", place)
        annotation.marks.append(Mark(cells["label"], corners, difficult))
        size = read_size(cells.get("width", ""), cells.get("height", ""), place)
        # Those two columns are the photo's in some tables, and the box's in others.
        if size and not np.allclose(size, (right - left, bottom - top), atol=1):
            annotation.size = size
    marks = [mark for annotation in annotations.values() for mark in annotation.marks]
    if not marks:
        raise DataError(f"{path} lists no boxes.")
    spelled = merge_spellings(path, sorted(mark.label for mark in marks))
    for mark in marks:
        mark.label = spelled[mark.label]
    in_fractions = max(max(mark.corners) for mark in marks) < _FRACTIONS_BELOW
    for annotation in annotations.values():
        annotation.in_fractions = in_fractions
        annotation.marks.sort(key=lambda mark: (mark.label, mark.corners))  # Row order is no input.
    examples = [Example(name, "", splits.get(name)) for name in sorted(annotations)]
    return FileSource(path, path.parent, examples, ()), dict(annotations)


def read_proposal_table(path: Path) -> dict[str, np.ndarray]:
    """Each photo's boxes, by its path relative to the table."""
    find, rows = file_finder(path.parent), defaultdict(list)
    for line, cells in read_table(path, _BOX_COLUMNS, ("file", *CORNERS)):
        rows[find(cells["file"])].append(_corners(cells, f"{path}, line {line}"))
    if max((max(box) for found in rows.values() for box in found), default=0) < _FRACTIONS_BELOW:
        raise DataError(f"{path} lists no proposals in pixels.")
    if absent := [n for n in rows if has_photo_suffix(n) and not (path.parent / n).is_file()]:
        warn(f"{path} has proposals for files that are not there: {some_of(absent)}.")
    return {name: np.array(found, np.float32) for name, found in rows.items()}


def _corners(cells: dict[str, str], place: str) -> list[float]:
    return [read_number(cells[name], name, place) for name in CORNERS]
