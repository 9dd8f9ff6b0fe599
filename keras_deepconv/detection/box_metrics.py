"""ILSVRC's localisation error and Pascal VOC's mean average precision."""

import dataclasses
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from keras_deepconv.data.source import Example
from keras_deepconv.detection import boxes
from keras_deepconv.detection.inference.findings import Findings
from keras_deepconv.detection.source import BoxSource, Objects
from keras_deepconv.evaluation import metrics
from keras_deepconv.labels import Classes

_ANSWERS = 5  # ILSVRC allows five answers for each photo.


@dataclass(frozen=True)
class Outcome:
    """What is in one photo, and what a model found there.

    Attributes:
        objects: The true objects, with class indices as their labels.
        proposals: The number of regions that a detector looked at.
        is_proposed: For each object, whether one of those regions matches it.
    """

    example: Example
    objects: Objects
    found: Findings
    proposals: int = 0
    is_proposed: Any = None


def outcome_of(example: Example, source: BoxSource, classes: Classes, found: Findings) -> Outcome:
    objects = source.objects_of(example)
    # A class that has only difficult objects is in the data, but not in the model.
    objects = objects[np.array([classes.has(name) for name in objects.labels], bool)]
    indices = np.array(classes.indices_of(objects.labels.tolist()), int)
    objects = dataclasses.replace(objects, labels=indices)
    if found.proposals is None:
        return Outcome(example, objects, found)
    is_proposed = boxes.iou(objects.boxes, found.proposals).max(1, initial=0) >= boxes.MATCHING_IOU
    # The proposals of a whole data set would take too much memory.
    without_proposals = dataclasses.replace(found, proposals=None)
    return Outcome(example, objects, without_proposals, len(found.proposals), is_proposed)


def localization_figures(
    outcomes: Sequence[Outcome], classes: Classes, listed: Sequence[int]
) -> dict[str, Any]:
    """The scores of a `LocalizationEvaluation`, with a row for each of the `listed` classes."""
    overlaps_by_class: dict[int, list[float]] = defaultdict(list)
    shares_found, first_hits, mean_overlaps = [], [], []
    for outcome in outcomes:
        objects, found = outcome.objects.clear, outcome.found
        if not len(objects):
            continue
        is_same_class = found.classes[:_ANSWERS, None] == objects.labels
        overlaps = np.where(is_same_class, boxes.iou(found.boxes[:_ANSWERS], objects.boxes), 0)
        best_overlaps = []
        for index in np.unique(objects.labels).tolist():
            best_overlaps.append(float(overlaps[:, objects.labels == index].max()))
            overlaps_by_class[index].append(best_overlaps[-1])
        shares_found.append(1 - _count_misses(best_overlaps) / len(best_overlaps))
        first_hits.append(overlaps[0].max() > boxes.MATCHING_IOU)
        mean_overlaps.append(np.mean(best_overlaps))

    per_class = []
    for index in listed:
        of_class = overlaps_by_class[index]
        per_class.append(
            {
                "id": classes.ids[index],
                "label": classes.labels[index],
                "images": len(of_class),
                "error": metrics.ratio(_count_misses(of_class), len(of_class)),
                "mean_iou": metrics.ratio(sum(of_class), len(of_class)),
            }
        )
    count = len(shares_found)
    return {
        "error": 1 - float(np.mean(shares_found)),
        "error_interval": metrics.wilson_interval(count - sum(shares_found), count),
        "top1_error": 1 - float(np.mean(first_hits)),
        "mean_iou": float(np.mean(mean_overlaps)),
        "per_class": per_class,
    }


def _count_misses(overlaps: Sequence[float]) -> int:
    return sum(overlap <= boxes.MATCHING_IOU for overlap in overlaps)


def judged(outcomes: Sequence[Outcome], index: int) -> tuple[np.ndarray, np.ndarray, int]:
    """For one class: each detection's score, its verdict from `boxes.match`, and the objects."""
    scores, verdicts, object_count = [], [], 0
    for outcome in outcomes:
        objects = outcome.objects[outcome.objects.labels == index]
        is_of_class = outcome.found.classes == index
        scores.append(outcome.found.scores[is_of_class])
        detections = outcome.found.boxes[is_of_class]
        verdicts.append(boxes.match(detections, objects.boxes, objects.difficult))
        object_count += len(objects.clear)
    return np.concatenate(scores), np.concatenate(verdicts), object_count


def average_precisions(outcomes: Sequence[Outcome]) -> dict[int, float]:
    """The average precision of each class that has objects."""
    present = sorted({int(i) for outcome in outcomes for i in outcome.objects.clear.labels})
    return {index: metrics.average_precision(*judged(outcomes, index)) for index in present}


def detection_figures(
    outcomes: Sequence[Outcome], classes: Classes, listed: Sequence[int]
) -> dict[str, Any]:
    """The scores of a `DetectionEvaluation`, with a row for each of the `listed` classes."""
    labels_by_photo = [outcome.objects.clear.labels for outcome in outcomes]
    labels = np.concatenate(labels_by_photo)
    is_proposed = np.concatenate([o.is_proposed[~o.objects.difficult] for o in outcomes])
    distinct_by_photo = np.concatenate([np.unique(some) for some in labels_by_photo])
    images = np.bincount(distinct_by_photo, minlength=len(classes))
    objects = np.bincount(labels, minlength=len(classes))
    proposed = np.bincount(labels[is_proposed], minlength=len(classes))
    precisions = average_precisions(outcomes)
    per_class = [
        {
            "id": classes.ids[index],
            "label": classes.labels[index],
            "images": int(images[index]),
            "objects": int(objects[index]),
            "average_precision": precisions.get(index),
            "proposal_recall": metrics.ratio(proposed[index], objects[index]),
        }
        for index in listed
    ]
    return {
        "map": float(np.mean(list(precisions.values()))),
        "proposal_recall": float(is_proposed.mean()),
        "proposals_per_image": float(np.mean([outcome.proposals for outcome in outcomes])),
        "per_class": per_class,
    }
