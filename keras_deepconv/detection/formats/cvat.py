"""CVAT's own format, "CVAT for images": one XML file with the shapes of every photo."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from keras_deepconv.data.formats.annotated.contents import Contents, sample_by_folder, start_of
from keras_deepconv.data.formats.annotated.xml_files import Element, read_flag, read_xml
from keras_deepconv.data.options import DataOptions
from keras_deepconv.data.split_names import split_named
from keras_deepconv.detection.annotation import Annotation
from keras_deepconv.detection.formats.annotations import (
    AnnotatedPhotos,
    box_around,
    read_number,
    read_size,
)
from keras_deepconv.detection.formats.shared_files import Listed, read_files
from keras_deepconv.errors import DataError, warn

LAYOUT = "CVAT XML"

_MAX_BYTES = 2**29
_ROOT_TAG = re.compile(r"<annotations[\s>]")


def find(contents: Contents, options: DataOptions) -> list[Path]:
    paths = []
    for group, sample in sample_by_folder(contents.files(".xml")):
        usual = [path for path in group if path.name == "annotations.xml"]
        paths += [path for path in sorted({*sample, *usual}) if _ROOT_TAG.search(start_of(path))]
    return paths


def read(contents: Contents, paths: Sequence[Path], options: DataOptions) -> AnnotatedPhotos:
    return read_files(contents, paths, _read_file, LAYOUT)


def _read_file(path: Path) -> Listed:
    root = read_xml(path, _MAX_BYTES)
    if root.find("track") is not None:
        raise DataError(f'{path} holds video tracks; export the task as "CVAT for images".')
    listed = Listed()
    others: Counter[str] = Counter()
    for image in root.iterfind("image"):
        place, name = f"{path}, line {image.sourceline}", image.get("name")
        if not name:
            raise DataError(f"{place}: the image has no name.")
        annotation = listed.annotations.setdefault(name, Annotation())
        annotation.size = read_size(image.get("width", ""), image.get("height", ""), place)
        if split := split_named(image.get("subset", "")):
            if listed.splits.setdefault(name, split) != split:
                raise DataError(f"{place}: two subsets have a photo called {name!r}; rename one.")
            listed.split_origin = "CVAT's subsets"
        for shape in image:
            if not _add_shape(annotation, shape, f"{path}, line {shape.sourceline}"):
                others[shape.tag] += 1
    if len(set(listed.splits.values())) < 2:
        listed.splits, listed.split_origin = {}, None
    if others:
        counts = ", ".join(f"{count} of <{tag}>" for tag, count in others.items())
        warn(f"Left out the shapes of {path} that enclose no area: {counts}.")
    return listed


def _add_shape(annotation: Annotation, shape: Element, place: str) -> bool:
    """Adds the box around a shape. Returns False for one that has none, such as a tag or a line."""

    def numbers(*names: str) -> list[float]:
        return [read_number(shape.get(name, ""), name, place) for name in names]

    angle = math.radians(read_number(shape.get("rotation", "0"), "rotation", place))
    cos, sin = abs(math.cos(angle)), abs(math.sin(angle))
    corners: Sequence[float]
    if shape.tag == "box":
        corners = left, top, right, bottom = numbers("xtl", "ytl", "xbr", "ybr")
        if angle:
            x, y, across, down = (left + right) / 2, (top + bottom) / 2, right - left, bottom - top
            corners = _around(
                x, y, (across * cos + down * sin) / 2, (across * sin + down * cos) / 2
            )
    elif shape.tag == "ellipse":
        x, y, rx, ry = numbers("cx", "cy", "rx", "ry")
        corners = _around(x, y, math.hypot(rx * cos, ry * sin), math.hypot(rx * sin, ry * cos))
    elif shape.tag == "mask":
        left, top, width, height = numbers("left", "top", "width", "height")
        corners = left, top, left + width, top + height
    elif shape.tag == "polygon":
        points = [
            read_number(n, "points", place) for n in re.split("[,;]", shape.get("points", ""))
        ]
        if len(points) % 2:
            raise DataError(f"{place}: each point of a polygon needs an x and a y.")
        corners = box_around(points)
    else:
        return False
    label = shape.get("label", "").strip()
    if not label:
        raise DataError(f"{place}: the {shape.tag} has no label.")
    difficult = shape.findtext("attribute[@name='difficult']") or ""
    annotation.add(label, corners, read_flag(difficult, "difficult", place))
    return True


def _around(x: float, y: float, half_width: float, half_height: float) -> Sequence[float]:
    return x - half_width, y - half_height, x + half_width, y + half_height
