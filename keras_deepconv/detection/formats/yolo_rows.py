"""A YOLO label file: a row for each object, with its class's number and fractions of the photo."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from keras_deepconv.data.formats.annotated.contents import start_of
from keras_deepconv.data.formats.tables import read_text
from keras_deepconv.detection.annotation import Annotation
from keras_deepconv.detection.formats.annotations import box_around, read_number
from keras_deepconv.errors import DataError

_ROW = re.compile(r"\d+(\.0*)?(\s+-?\d*[.,]?\d+(e[-+]?\d+)?){4}")
_LARGEST_FRACTION = 2.0


def begins_with_a_row(path: Path) -> bool:
    """Whether a file begins with a class's number and four fractions."""
    row = " ".join(start_of(path).lstrip().partition("\n")[0].split()[:5])
    if not _ROW.fullmatch(row):
        return False
    return max(float(cell.replace(",", ".")) for cell in row.split()[1:]) <= _LARGEST_FRACTION


def read_rows(path: Path, names: Mapping[int, str] | None, has_keypoints: bool) -> Annotation:
    """The objects in a label file. Without `names`, each class is called by its number."""
    annotation = Annotation(in_fractions=True)
    for line, text in enumerate(read_text(path).splitlines(), start=1):
        cells = text.strip("\x1a").partition("#")[0].split()
        if not cells:
            continue
        place = f"{path}, line {line}"
        number, *values = [read_number(cell, "each value", place) for cell in cells]
        if number < 0 or not number.is_integer():
            raise DataError(f"{place} must begin with a class's number, and not {cells[0]!r}.")
        label = str(int(number)) if names is None else names.get(int(number))
        if not label:
            raise DataError(
                f"{place} has the class {cells[0]}, which is not among the {len(names or ())} "
                "named classes; they are counted from 0."
            )
        annotation.add(label, _corners(values, has_keypoints, place))
    return annotation


def _corners(values: Sequence[float], has_keypoints: bool, place: str) -> Sequence[float]:
    # A fifth value is a confidence or the number of a track.
    is_box = len(values) in (4, 5) or (has_keypoints and len(values) > 4)
    used = values[:4] if is_box else values
    if len(used) < 4 or len(used) % 2:
        raise DataError(
            f"{place} has {len(values)} value(s) after the class. It needs centre x, centre y, "
            "width and height, or the x and y of each point of an outline."
        )
    if max(used) > _LARGEST_FRACTION:
        raise DataError(
            f"{place}: YOLO values are fractions of the photo, and one is {max(used):g}."
        )
    if not is_box:
        return box_around(used)
    x, y, width, height = used
    return x - width / 2, y - height / 2, x + width / 2, y + height / 2
