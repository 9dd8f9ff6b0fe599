"""LabelMe and AnyLabeling: a JSON file of shapes for each photo."""

import math
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import msgspec

from keras_deepconv.data.formats.annotated.contents import Contents, sample_by_folder, start_of
from keras_deepconv.data.formats.annotated.pairing import pair_with_photos
from keras_deepconv.data.options import DataOptions
from keras_deepconv.detection.annotation import Annotation
from keras_deepconv.detection.formats.annotations import AnnotatedPhotos, box_around
from keras_deepconv.detection.formats.coco import ANY_SECTION
from keras_deepconv.detection.formats.json_files import decode_json
from keras_deepconv.errors import DataError, warn

LAYOUT = "LabelMe JSON files"

_WITHOUT_AREA = ("point", "points", "line", "linestrip")


class _Shape(msgspec.Struct):
    label: str
    points: list[tuple[float, float]]
    shape_type: str | None = None
    difficult: bool | None = None


class _File(msgspec.Struct, rename="camel"):
    shapes: list[_Shape] | None = None
    image_path: str | None = None
    image_width: float | None = None
    image_height: float | None = None


def find(contents: Contents, options: DataOptions) -> list[Path]:
    paths = []
    for group, sample in sample_by_folder(contents.files(".json")):
        if any('"shapes"' in start_of(path) for path in sample):
            paths += [path for path in group if _may_have_shapes(path)]
    return paths


def read(contents: Contents, paths: Sequence[Path], options: DataOptions) -> AnnotatedPhotos:
    if contents.is_file:
        contents = contents.whole_set()
        paths = find(contents, options)
    others: Counter[str | None] = Counter()

    def read_one(path: Path) -> tuple[Annotation, str] | None:
        file = decode_json(path, _File, "a LabelMe file")
        if file.shapes is None:
            return None
        annotation = Annotation()
        if file.image_width and file.image_height:
            annotation.size = (file.image_width, file.image_height)
        for shape in file.shapes:
            if shape.shape_type in _WITHOUT_AREA:
                others[shape.shape_type] += 1
            elif not shape.label.strip():
                raise DataError(f"{path} has a shape with no label.")
            else:
                annotation.add(shape.label.strip(), _corners(shape), bool(shape.difficult))
        return annotation, file.image_path or ""

    paired = pair_with_photos(contents, paths, read_one, LAYOUT)
    if others:
        warn(f"Left out {others.total()} point(s) and line(s) of {contents.given}.")
    return paired.photos, paired.annotations


def _may_have_shapes(path: Path) -> bool:
    """False for a list, and for a COCO file that was converted from its neighbours."""
    start = start_of(path).lstrip()
    return '"shapes"' in start or not (start.startswith("[") or ANY_SECTION.search(start))


def _corners(shape: _Shape) -> Sequence[float]:
    if shape.shape_type == "circle" and len(shape.points) == 2:
        (x, y), radius = shape.points[0], math.dist(*shape.points)
        return x - radius, y - radius, x + radius, y + radius
    return box_around([number for point in shape.points for number in point] or [0, 0])
