"""COCO JSON, as the COCO set itself, CVAT, Label Studio and Roboflow write it."""

import mmap
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec

from keras_deepconv.data.formats.annotated.contents import Contents, sample_by_folder, start_of
from keras_deepconv.data.options import DataOptions
from keras_deepconv.detection.annotation import Annotation
from keras_deepconv.detection.formats.annotations import (
    AnnotatedPhotos,
    box_around,
    recognise_fractions,
)
from keras_deepconv.detection.formats.json_files import decode_json
from keras_deepconv.detection.formats.shared_files import Listed, read_files
from keras_deepconv.errors import DataError, some_of, warn

LAYOUT = "COCO JSON"

ANY_SECTION = re.compile(r'"(info|licenses|images|annotations|categories)"\s*:')
_USUAL_NAME = re.compile("coco|annot|instances|result|train", re.IGNORECASE)
_NEEDED_KEYS = ("images", "categories", "image_id", "bbox")
# COCO's other tasks describe the same photos again.
_OTHER_TASKS = ("person_keypoints", "stuff", "panoptic", "captions", "labels_", "image_info")

_Id = int | float | str


# Declaring the fields lets the parser skip all others, such as long outlines, without storing them.
class _Image(msgspec.Struct, gc=False):
    id: _Id
    file_name: str = ""
    coco_url: str | None = None  # LVIS gives only this.
    width: float | None = None
    height: float | None = None


class _Object(msgspec.Struct, gc=False):
    image_id: _Id
    category_id: _Id
    bbox: tuple[float, ...] | None = None
    iscrowd: bool | float | None = None  # A data frame may have written it as 0.0.
    ignore: bool | float | None = None
    segmentation: msgspec.Raw = msgspec.Raw(b"[]")


class _Category(msgspec.Struct):
    id: _Id
    name: str | int


class _File(msgspec.Struct):
    images: list[_Image]
    categories: list[_Category]
    annotations: list[_Object]


def find(contents: Contents, options: DataOptions) -> list[Path]:
    if contents.is_file:
        return [path for path in contents.files(".json") if '"shapes"' not in start_of(path)]
    paths = []
    for group, sample in sample_by_folder(contents.files(".json")):
        # A folder with a JSON file for each photo is opened in full only if some are COCO's.
        likely = [path for path in group if _USUAL_NAME.search(path.name)]
        if any(_has_boxes(path) for path in (*likely[:10], *sample)):
            paths += [path for path in group if _has_boxes(path)]
    if any(path.name.startswith("instances") for path in paths):
        return [path for path in paths if not path.name.startswith(_OTHER_TASKS)]
    return paths


def read(contents: Contents, paths: Sequence[Path], options: DataOptions) -> AnnotatedPhotos:
    return read_files(contents, paths, _read_file, LAYOUT)


def _has_boxes(path: Path) -> bool:
    """Searches the text for COCO's keys, which is much faster than parsing it."""
    if not ANY_SECTION.search(start_of(path)):
        return False
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        encoding = "utf-16-le" if b"\0" in content[:4] else "ascii"
        return all(content.find(f'"{key}'.encode(encoding)[:-1]) >= 0 for key in _NEEDED_KEYS)


def _read_file(path: Path) -> Listed:
    file = decode_json(path, _File, LAYOUT)
    listed = Listed()
    names = _by_id(path, "images", [(image.id, _name_of(path, image)) for image in file.images])
    for image in file.images:
        annotation = listed.annotations.setdefault(names[image.id], Annotation())
        if image.width and image.height and min(image.width, image.height) > 0:
            annotation.size = (image.width, image.height)
    photos = {key: listed.annotations[name] for key, name in names.items()}
    # Only the categories in use become classes, which leaves out Roboflow's dummy parent.
    labels = _by_id(path, "categories", [(c.id, str(c.name).strip()) for c in file.categories])
    orphans = []
    for index, one in enumerate(file.annotations):
        if one.image_id not in photos:
            orphans.append(str(one.image_id))
            continue
        label = labels.get(one.category_id)
        if not label:
            raise DataError(
                f"{path}: annotations[{index}] has the category_id {one.category_id!r}, for which "
                "`categories` gives no name."
            )
        photos[one.image_id].add(label, _corners(path, index, one), bool(one.iscrowd or one.ignore))
    if orphans:
        warn(
            f"Left out {len(orphans)} box(es) of {path} whose image_id is not in `images`: "
            f"{some_of(sorted(set(orphans)))}."
        )
    recognise_fractions(listed.annotations.values())
    return listed


def _name_of(path: Path, image: _Image) -> str:
    name = image.file_name.strip() or "/".join((image.coco_url or "").split("/")[-2:])
    if not name:
        raise DataError(f"{path}: the image with the id {image.id!r} has no file_name.")
    return name


def _by_id(path: Path, section: str, pairs: Sequence[tuple[_Id, str]]) -> dict[Any, str]:
    """Names by id. Some converters write an id as 7 in one section and as "7" in another."""
    names: dict[Any, str] = {}
    for key, name in pairs:
        if names.setdefault(key, name) != name:
            raise DataError(
                f"{path}: in `{section}`, both {names[key]!r} and {name!r} have the id {key!r}."
            )
    for key, name in pairs:
        is_digits = isinstance(key, str) and key.isdecimal() and len(key) < 30
        names.setdefault(int(key) if is_digits else str(key), name)
    return names


def _corners(path: Path, index: int, one: _Object) -> Sequence[float]:
    if one.bbox and len(one.bbox) == 4:
        left, top, width, height = one.bbox
        return left, top, left + width, top + height
    if one.bbox:
        raise DataError(
            f"{path}: the bbox of annotations[{index}] must be x, y, width and height, and has "
            f"{len(one.bbox)} number(s)."
        )
    try:
        outlines = msgspec.json.decode(one.segmentation, type=list[list[float]], strict=False)
    except msgspec.ValidationError:  # A run-length mask has no points.
        outlines = []
    points = [number for outline in outlines for number in outline]
    # An object without any position is reported as an empty box.
    return box_around(points) if len(points) > 1 else (0, 0, 0, 0)
