"""Reports what is in a data set of boxes, and what is wrong with it, before any training."""

import dataclasses
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from keras_deepconv._util.digests import digest_of_values
from keras_deepconv._util.files import Location, local_path
from keras_deepconv._util.outputs import OutputFolder
from keras_deepconv._util.sequences import evenly_spaced
from keras_deepconv.data.check import CONTACT_SHEET, DataReport, describe
from keras_deepconv.data.options import Data, DataOptions
from keras_deepconv.data.scan import scan
from keras_deepconv.data.source import Example
from keras_deepconv.detection.drawing import with_boxes
from keras_deepconv.detection.formats.opening import open_boxes
from keras_deepconv.detection.records import Box
from keras_deepconv.detection.source import BoxSource
from keras_deepconv.images import pictures
from keras_deepconv.images.reading import Photo

_SAMPLES = 16
_MOST_WITH_BAD_BOXES = 4
_COLUMNS = 4
_PICTURE_SIDE = 320


@dataclass(frozen=True)
class BoxDataReport(DataReport):
    """What `check` found in a data set of boxes. It has every field of `DataReport` too.

    Attributes:
        boxes: The number of usable boxes of each class, with those that are marked as difficult.
        bad_boxes: The `file`, `label`, `box` and `problem` of each box that does not fit its
            photo. An "empty" or "outside" box is left out, and a "cut" one is cut to the photo.
        without_objects: The number of photos that show no object, and so are all background.
        incomplete: Photos that a detector leaves out, because one of their boxes is unusable.

    Example:
        >>> report = keras_deepconv.check("annotations.json")
        >>> report.boxes
        {'cat': 412, 'dog': 388}
    """

    boxes: dict[str, int]
    bad_boxes: list[dict[str, Any]]
    without_objects: int
    incomplete: list[str]


def check_boxes(data: Data, options: DataOptions, output_dir: Location | None) -> BoxDataReport:
    """Reads every photo of a data set of boxes, and reports on it as a detector would see it."""
    folder = None if output_dir is None else local_path(output_dir, "output_dir")
    source = open_boxes(data, options).keep(None, background=True)
    found = scan(source)
    report = describe(source, found, least_classes=1)
    labels = [source.objects_of(example).labels.tolist() for example in found.readable]
    counts = Counter(label for photo in labels for label in photo)
    sheet = None
    if folder is not None and found.readable:
        sheet = str(_write_sheet(folder, source, _samples(source, found.readable)))
    return BoxDataReport(
        **vars(dataclasses.replace(report, contact_sheet=sheet)),
        boxes={name: counts[name] for name in source.class_names},
        bad_boxes=[dataclasses.asdict(box) for box in source.bad_boxes],
        without_objects=labels.count([]),
        incomplete=list(source.incomplete),
    )


def _samples(source: BoxSource, examples: Sequence[Example]) -> list[Example]:
    """Some photos with bad boxes, one for each class, and others from all over the set."""
    chosen: dict[str, Example] = {}
    suspect = {box.file for box in source.bad_boxes}
    with_bad_boxes = [example for example in examples if example.name in suspect]
    with_objects = [example for example in examples if len(source.objects_of(example))]
    by_class = {label: one for one in with_objects for label in source.labels_of(one)}
    for example in (
        *with_bad_boxes[:_MOST_WITH_BAD_BOXES],
        *evenly_spaced(list(by_class.values()), _SAMPLES // 2),
        *evenly_spaced(with_objects, _SAMPLES),
        *examples[:_SAMPLES],
    ):
        if len(chosen) < _SAMPLES:
            chosen[example.name] = example
    return [example for example in examples if example.name in chosen]


def _write_sheet(folder: Path, source: BoxSource, examples: Sequence[Example]) -> Path:
    shown = [(example.name, example.digest) for example in examples]
    output = OutputFolder(folder, digest_of_values("check", source.fingerprint(), shown))
    with output.claimed([CONTACT_SHEET]):
        drawn, captions = [], []
        for example, encoded in source.read(examples):
            objects = source.objects_of(example)
            truths = [
                Box(label, 1.0, tuple(box))
                for label, box in zip(objects.labels.tolist(), objects.boxes.tolist(), strict=True)
            ]
            photo = Photo(encoded, example.name)
            picture = with_boxes(photo, truths, source.class_names, _PICTURE_SIDE, scores=False)
            drawn.append(np.asarray(picture))
            captions.append([example.name])
        with output.writing(CONTACT_SHEET) as draft:
            pictures.contact_sheet(draft, drawn, captions, "The annotated boxes", _COLUMNS)
    return output.path / CONTACT_SHEET
