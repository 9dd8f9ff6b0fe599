"""The numbers that annotation files hold, and what a reader makes of a whole data set."""

import math
import re
from collections.abc import Collection, Mapping, Sequence

from keras_deepconv.data.source import Source
from keras_deepconv.detection.annotation import Annotation
from keras_deepconv.errors import DataError

CORNERS = ("xmin", "ymin", "xmax", "ymax")
FRACTIONS_BELOW = 1.5  # A fraction may overhang its photo a little.

AnnotatedPhotos = tuple[Source, Mapping[str, Annotation]]

_THOUSANDS = re.compile(r"-?[1-9]\d{0,2},\d{3}")


def read_number(text: str, name: str, place: str) -> float:
    """A number with a decimal point or comma. `name` and `place` say where it stands."""
    text = text.strip()
    if "," in text and _THOUSANDS.fullmatch(text):
        raise DataError(f"{place}: the comma in {name} {text!r} is ambiguous; write it without.")
    try:
        number = float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        number = math.nan
    if not abs(number) < 1e9:
        raise DataError(f"{place}: {name} must be a number, and is {text!r}.")
    return number


def read_size(width: str, height: str, place: str) -> tuple[float, float] | None:
    """A photo's stated size; None if it is missing or zero, as labelling tools often leave it."""
    size = read_number(width or "0", "width", place), read_number(height or "0", "height", place)
    return size if min(size) > 0 else None


def box_around(points: Sequence[float]) -> tuple[float, float, float, float]:
    """The smallest box that holds the points x1, y1, x2, y2 and so on."""
    xs, ys = points[0::2], points[1::2]
    return min(xs), min(ys), max(xs), max(ys)


def recognise_fractions(annotations: Collection[Annotation]) -> None:
    """Sets `in_fractions` if no box reaches past the first pixel, which no real box would do."""
    if all(max(one.corners, default=0) < FRACTIONS_BELOW for one in annotations):
        for annotation in annotations:
            annotation.in_fractions = True
