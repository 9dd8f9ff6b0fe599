"""The boxes in Pascal VOC files. `data.formats.voc` finds the files and reads their classes."""

from collections.abc import Sequence
from pathlib import Path

from keras_deepconv.data.formats import voc
from keras_deepconv.data.formats.annotated.contents import Contents
from keras_deepconv.data.formats.annotated.xml_files import Fields
from keras_deepconv.data.options import DataOptions
from keras_deepconv.detection.annotation import Annotation
from keras_deepconv.detection.formats.annotations import (
    CORNERS,
    AnnotatedPhotos,
    read_number,
    read_size,
    recognise_fractions,
)

LAYOUT = voc.LAYOUT


def find(contents: Contents, options: DataOptions) -> list[Path]:
    return voc.find_voc_files(contents)


def read(contents: Contents, paths: Sequence[Path], options: DataOptions) -> AnnotatedPhotos:
    if contents.is_file:
        contents = contents.whole_set()
        paths = find(contents, options)
    paired = voc.read_voc_files(contents, paths, _read_boxes)
    annotations = {}
    for name, file in paired.annotations.items():
        file.details.labels, file.details.difficult = file.labels, file.difficult
        annotations[name] = file.details
    recognise_fractions(annotations.values())
    return paired.photos, annotations


def _read_boxes(whole: Fields, objects: Sequence[Fields]) -> Annotation:
    size = whole.inside("size")
    annotation = Annotation(size=read_size(size.text("width"), size.text("height"), size.place))
    for one in objects:
        box = one.inside("bndbox")
        annotation.corners.extend(read_number(box.text(name), name, box.place) for name in CORNERS)
    return annotation
