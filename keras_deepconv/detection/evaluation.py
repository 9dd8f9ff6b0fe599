"""ILSVRC's localisation error and VOC's mean average precision, and the files that show them."""

import dataclasses
from collections.abc import Sequence, Set
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from keras_deepconv._util import files
from keras_deepconv.data.source import Example, Items
from keras_deepconv.detection import boxes
from keras_deepconv.detection.drawing import with_boxes
from keras_deepconv.detection.formats.annotations import CORNERS
from keras_deepconv.detection.inference.findings import BoxFinder, Findings
from keras_deepconv.detection.source import BoxSource, Objects
from keras_deepconv.errors import DataError
from keras_deepconv.evaluation import metrics
from keras_deepconv.evaluation.reports import Report, Tally
from keras_deepconv.images import pictures
from keras_deepconv.images.reading import Photo
from keras_deepconv.labels import Classes

_SHOWN, _SHOWN_SCORE = 9, 0.5


@dataclass(frozen=True, kw_only=True)
class BoxReport(Report):
    """`bad_boxes` are the annotations that were empty, outside their photo, or cut to it."""

    bad_boxes: list[dict[str, Any]] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class LocalizationEvaluation(BoxReport):
    """A class of a photo is right if it is among the answers with an IoU above 0.5.

    Attributes:
        error: The share that five answers miss, which is ILSVRC's score.
        top1_error: The share of photos whose first answer is wrong.
        mean_iou: Over the classes of each photo, counting 0 for one that is not among the answers.
    """

    error: float
    error_interval: tuple[float, float]
    top1_error: float
    mean_iou: float


@dataclass(frozen=True, kw_only=True)
class DetectionEvaluation(BoxReport):
    """At an IoU of 0.5. `proposal_recall` is the share of objects that some proposal matches."""

    map: float
    proposal_recall: float
    proposals_per_image: float


@dataclass(frozen=True)
class Outcome:
    """One photo: what is in it, with `objects.labels` as class indices, and what was found."""

    example: Example
    objects: Objects
    found: Findings
    proposals: int = 0
    is_proposed: Any = None  # For each object.


def outcome_of(example: Example, source: BoxSource, classes: Classes, found: Findings) -> Outcome:
    objects = source.objects_of(example)
    # A class with only difficult objects is in the data and not in the model.
    objects = objects[np.array([classes.has(name) for name in objects.labels], bool)]
    indices = np.array(classes.indices_of(objects.labels.tolist()), int)
    objects = dataclasses.replace(objects, labels=indices)
    if found.proposals is None:
        return Outcome(example, objects, found)
    is_proposed = boxes.iou(objects.boxes, found.proposals).max(1, initial=0) >= boxes.MATCHING_IOU
    lean = dataclasses.replace(found, proposals=None)
    return Outcome(example, objects, lean, len(found.proposals), is_proposed)


def score_boxes(
    finder: BoxFinder,
    source: BoxSource,
    items: Items,
    total: int | None,
    split: str,
    folder: Path | None = None,
    seen: Set[str] = frozenset(),
) -> Report:
    """Scores `items` of `source`, and writes the report's files into `folder`."""
    tally, classes = Tally(source, seen), finder.classes
    results = tally.readable(finder.find(tally.unseen(items, total)))
    outcomes = [outcome_of(example, source, classes, found) for example, found in results]
    details = tally.details() | {"protocol": finder.protocol, "split": split}
    details["bad_boxes"] = [dataclasses.asdict(box) for box in source.bad_boxes]
    if not any(len(outcome.objects.clear) for outcome in outcomes):
        raise DataError(f"The {split} photos of {source.location} hold no object to score.")
    report = (_detection if finder.detects else _localization)(outcomes, classes, details)
    if folder is not None:
        report.write(folder)
        _write_findings(folder, outcomes, classes, source, finder.detects)
    return report


def _localization(outcomes: Sequence[Outcome], classes: Classes, details: dict) -> Report:
    by_class: dict[int, list[float]] = {}
    hits, first_hits, overlaps = [], [], []
    for outcome in outcomes:
        objects, found = outcome.objects.clear, outcome.found
        same_class = found.classes[:5, None] == objects.labels
        matches = boxes.iou(found.boxes[:5], objects.boxes) * same_class
        best = {int(i): float(matches[:, objects.labels == i].max()) for i in set(objects.labels)}
        for index, overlap in best.items():
            by_class.setdefault(index, []).append(overlap)
        hits.append(_share_right(list(best.values())))
        first_hits.append(matches[0].max() > boxes.MATCHING_IOU)
        overlaps.append(np.mean(list(best.values())))
    return LocalizationEvaluation(
        error=1 - float(np.mean(hits)),
        error_interval=metrics.wilson_interval(len(hits) - sum(hits), len(hits)),
        top1_error=1 - float(np.mean(first_hits)),
        mean_iou=float(np.mean(overlaps)),
        per_class=[
            {"id": classes.ids[index], "label": classes.labels[index], "images": len(values)}
            | {"error": 1 - _share_right(values), "mean_iou": float(np.mean(values))}
            for index, values in sorted(by_class.items())
        ],
        **details,
    )


def _share_right(overlaps: Sequence[float]) -> float:
    return float(np.mean(np.greater(overlaps, boxes.MATCHING_IOU)))


def judged(outcomes: Sequence[Outcome], index: int) -> tuple[np.ndarray, np.ndarray, int]:
    """For one class: every detection's score, `boxes.match` of it, and the number of objects."""
    scores, verdicts, total = [], [], 0
    for outcome in outcomes:
        objects, found = outcome.objects[outcome.objects.labels == index], outcome.found
        scores.append(found.scores[found.classes == index])
        ours = found.boxes[found.classes == index]
        verdicts.append(boxes.match(ours, objects.boxes, objects.difficult))
        total += len(objects.clear)
    return np.concatenate(scores), np.concatenate(verdicts), total


def average_precisions(outcomes: Sequence[Outcome]) -> dict[int, float]:
    """For each class that has objects."""
    present = sorted({int(i) for outcome in outcomes for i in outcome.objects.clear.labels})
    return {index: metrics.average_precision(*judged(outcomes, index)) for index in present}


def _detection(outcomes: Sequence[Outcome], classes: Classes, details: dict) -> Report:
    labels = np.concatenate([o.objects.clear.labels for o in outcomes])
    is_proposed = np.concatenate([o.is_proposed[~o.objects.difficult] for o in outcomes])
    precisions = average_precisions(outcomes)
    return DetectionEvaluation(
        map=float(np.mean(list(precisions.values()))),
        proposal_recall=float(is_proposed.mean()),
        proposals_per_image=float(np.mean([outcome.proposals for outcome in outcomes])),
        per_class=[
            {"id": classes.ids[i], "label": classes.labels[i], "objects": int((labels == i).sum())}
            | {"average_precision": precision}
            | {"proposal_recall": float(is_proposed[labels == i].mean())}
            for i, precision in precisions.items()
        ],
        **details,
    )


def _write_findings(
    folder: Path, outcomes: Sequence[Outcome], classes: Classes, source: BoxSource, detects: bool
) -> None:
    rows = (
        (outcome.example.name, *box.box, box.label, box.score)
        for outcome in outcomes
        for box in outcome.found.records(classes.ids)
    )
    header = ("file", *CORNERS, "label", "score")
    files.write_text(folder / "predictions.csv", files.csv_text(header, rows))
    shown = {o.example.name: o for o in outcomes[:: -(-len(outcomes) // _SHOWN)]}
    drawn, captions = [], []
    for example, encoded in source.read([outcome.example for outcome in shown.values()]):
        found = shown[example.name].found.records(classes.labels)
        found = [box for box in found if box.score >= _SHOWN_SCORE] if detects else found[:1]
        photo = Photo(encoded, example.name)
        drawn.append(np.asarray(with_boxes(photo, found, classes.labels, 420)))
        captions.append([example.name])
    title = f"Boxes with a score of {_SHOWN_SCORE} or more" if detects else "First answers"
    pictures.contact_sheet(folder / "examples.png", drawn, captions, title, most_columns=3)
