"""The files that hold what a localiser or a detector found."""

import contextlib
import dataclasses
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from keras_deepconv._util import files
from keras_deepconv._util.digests import digest_of_values
from keras_deepconv._util.files import Location
from keras_deepconv._util.outputs import OutputFolder
from keras_deepconv._util.sequences import evenly_spaced
from keras_deepconv.detection.box_metrics import Outcome
from keras_deepconv.detection.drawing import with_boxes
from keras_deepconv.detection.inference.detection import BoxDetector
from keras_deepconv.detection.inference.findings import BoxFinder
from keras_deepconv.detection.inference.served import ServedDetector
from keras_deepconv.detection.records import Box
from keras_deepconv.detection.source import BoxSource
from keras_deepconv.evaluation.reports import PREDICTIONS
from keras_deepconv.images import pictures
from keras_deepconv.images.picture_names import digest_of_photo, picture_name
from keras_deepconv.images.reading import Photo, PhotoInput
from keras_deepconv.labels import Classes

BOXES_FILE = "boxes.json"
EXAMPLES_PICTURE = "examples.png"
_EXAMPLE_COUNT = 9
_EXAMPLE_SIDE = 420
_LEAST_SCORE_SHOWN = 0.5


def digest_of_finder(finder: BoxFinder, settings: Mapping[str, Any]) -> str:
    """Identifies the content of the finder's models, and the `settings` that it was opened with."""
    models = [(model.digest(), model.classes.ids, model.provenance) for model in finder.models]
    proposals = (
        finder.proposer.fingerprint() if isinstance(finder, BoxDetector | ServedDetector) else None
    )
    return digest_of_values(models, finder.protocol, proposals, dict(settings))


class BoxFolder:
    """An `output_dir` of `localize` or `detect`, to which each call adds its photos.

    Args:
        output_dir: The user's folder.
        job: The result of `digest_of_finder`.

    Raises:
        UsageError: If the folder holds a `boxes.json` that this job did not write.
    """

    def __init__(self, output_dir: Location, job: str) -> None:
        self._output = OutputFolder(output_dir, job)
        self._output.require_free([BOXES_FILE])
        self._job = job
        self._rows: dict[str, dict[str, Any]] = {}

    @contextlib.contextmanager
    def opened(self) -> Iterator[None]:
        """Locks the folder, and writes `boxes.json` at the end, even after an interruption."""
        with self._output.claimed([BOXES_FILE]):
            path = self._output.path / BOXES_FILE
            if path.exists():
                self._rows = {_key_of(row): row for row in json.loads(path.read_bytes())}
            try:
                yield
            finally:
                self._output.write_text(BOXES_FILE, files.json_text(list(self._rows.values())))

    def add(self, name: str, photo: PhotoInput, found: Sequence[Box], picture: Image.Image) -> None:
        """Saves one photo's picture and keeps its row, in place of any for the same file."""
        row: dict[str, Any] = {
            "file": name,
            "boxes": [dataclasses.asdict(box) for box in found],
            "picture": picture_name(name, digest_of_photo(photo, name), self._job),
            "path": None,
        }
        if isinstance(photo, str | os.PathLike):
            row["path"] = str(files.local_path(photo, "photos").absolute())
        with self._output.writing(row["picture"]) as draft:
            pictures.write_png(draft, picture)
        self._rows[_key_of(row)] = row


def _key_of(row: Mapping[str, Any]) -> str:
    """A file is known by its path. A photo in memory is known by its name and content."""
    return row["path"] or row["picture"]


def write_findings(
    folder: Path, outcomes: Sequence[Outcome], classes: Classes, source: BoxSource, detects: bool
) -> None:
    """Writes an evaluation's boxes as a table, and draws those of a few photos."""
    header = ("file", "xmin", "ymin", "xmax", "ymax", "label", "score")
    rows = (
        (outcome.example.name, *box.box, box.label, box.score)
        for outcome in outcomes
        for box in outcome.found.records(classes.ids)
    )
    files.write_text(folder / PREDICTIONS, files.csv_text(header, rows))

    shown = {outcome.example.name: outcome for outcome in evenly_spaced(outcomes, _EXAMPLE_COUNT)}
    drawn, captions = [], []
    for example, encoded in source.read([outcome.example for outcome in shown.values()]):
        found = shown[example.name].found.records(classes.labels)
        found = [box for box in found if box.score >= _LEAST_SCORE_SHOWN] if detects else found[:1]
        photo = Photo(encoded, example.name)
        drawn.append(np.asarray(with_boxes(photo, found, classes.labels, _EXAMPLE_SIDE)))
        captions.append([example.name])
    title = f"Boxes with a score of {_LEAST_SCORE_SHOWN} or more" if detects else "First answers"
    pictures.contact_sheet(folder / EXAMPLES_PICTURE, drawn, captions, title, most_columns=3)
