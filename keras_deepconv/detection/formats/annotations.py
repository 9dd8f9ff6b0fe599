"""Objects as a VOC file, a table or TFDS marks them, before they are held against their photo."""

import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field

from keras_deepconv.errors import DataError

CORNERS = ("xmin", "ymin", "xmax", "ymax")
_FLAGS = {"": False, "0": False, "false": False, "no": False, "1": True, "true": True, "yes": True}


@dataclass(slots=True)
class Mark:
    """One object. Scores ignore a `difficult` one, as VOC's do."""

    label: str
    corners: Sequence[float]
    difficult: bool = False

    def __post_init__(self) -> None:
        self.label = unicodedata.normalize("NFC", self.label)


@dataclass(slots=True)
class Annotation:
    """One photo's objects.

    Attributes:
        size: The width and height of the picture that they were marked on, if that is stated.
        in_fractions: Whether corners are fractions of the photo, and not pixels.
    """

    marks: list[Mark] = field(default_factory=list)
    size: tuple[float, float] | None = None
    in_fractions: bool = False


def read_number(text: str, name: str, place: str) -> float:
    """A number with a decimal point or comma. `name` and `place` say where it stands."""
    text = text.strip()
    if re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", text):
        raise DataError(f"{place}: the comma in {name} {text!r} is ambiguous; write it without.")
    try:
        number = float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        number = math.nan
    if not abs(number) < 1e9:
        raise DataError(f"{place}: {name} must be a number of pixels, and is {text!r}.")
    return number


def read_size(width: str, height: str, place: str) -> tuple[float, float] | None:
    """None where it is left out or zero, as labelling tools often leave it."""
    size = read_number(width or "0", "width", place), read_number(height or "0", "height", place)
    return size if min(size) > 0 else None


def read_flag(text: str, name: str, place: str) -> bool:
    spelled = text.strip().lower().removesuffix(".0").replace("unspecified", "")
    if spelled not in _FLAGS:
        raise DataError(f"{place}: {name} must be 0 or 1, and is {text!r}.")
    return _FLAGS[spelled]
