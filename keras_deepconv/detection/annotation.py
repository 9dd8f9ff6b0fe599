"""The objects in one photo as a file describes them, before they are compared with the photo."""

import unicodedata
from array import array
from collections.abc import Sequence
from dataclasses import dataclass, field


@dataclass(slots=True)
class Annotation:
    """One photo's objects, stored by column so that millions of them take little memory.

    Attributes:
        labels: Each object's class.
        corners: Four numbers for each object: xmin, ymin, xmax and ymax.
        difficult: For each object, whether training and scores ignore it, as VOC's do.
        size: The width and height of the picture that was annotated, if the file states them.
        in_fractions: Whether the corners are fractions of the photo instead of pixels.
    """

    labels: list[str] = field(default_factory=list)
    corners: "array[float]" = field(default_factory=lambda: array("d"))
    difficult: list[bool] = field(default_factory=list)
    size: tuple[float, float] | None = None
    in_fractions: bool = False

    def add(self, label: str, corners: Sequence[float], difficult: bool = False) -> None:
        self.labels.append(unicodedata.normalize("NFC", label))
        self.corners.extend(corners)
        self.difficult.append(difficult)

    def objects(self) -> list[tuple[str, list[float], bool]]:
        """Each object as the arguments of `add`."""
        return [
            (label, self.corners[4 * index : 4 * index + 4].tolist(), self.difficult[index])
            for index, label in enumerate(self.labels)
        ]
