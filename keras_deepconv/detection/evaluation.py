"""Evaluates localisers and detectors on photos with boxes."""

import dataclasses
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from keras_deepconv._util.files import Location
from keras_deepconv.data.options import NO_OPTIONS, Data, DataOptions
from keras_deepconv.data.source import Items
from keras_deepconv.detection import box_metrics
from keras_deepconv.detection.box_metrics import Outcome as Outcome
from keras_deepconv.detection.box_metrics import average_precisions as average_precisions
from keras_deepconv.detection.box_metrics import judged as judged
from keras_deepconv.detection.box_metrics import outcome_of as outcome_of
from keras_deepconv.detection.box_outputs import EXAMPLES_PICTURE, digest_of_finder, write_findings
from keras_deepconv.detection.formats.opening import open_boxes
from keras_deepconv.detection.inference.findings import BoxFinder
from keras_deepconv.detection.source import BoxSource
from keras_deepconv.errors import DataError, some_of, warn
from keras_deepconv.evaluation.report_folder import report_folder
from keras_deepconv.evaluation.reports import Report, classes_to_list, write_report
from keras_deepconv.evaluation.tally import (
    NO_PHOTOS,
    Tally,
    choose_split,
    photos_of,
    photos_seen_by,
)
from keras_deepconv.labels import Classes
from keras_deepconv.models.seen_photos import SeenPhotos


@dataclass(frozen=True, kw_only=True)
class BoxReport(Report):
    """What the reports of localisers and detectors add to `Report`.

    Attributes:
        bad_boxes: The annotations that were empty, lay outside their photo, or were cut to fit it.
        unscored_objects: For each class that the model lacks, its number of objects in the split.
    """

    bad_boxes: list[dict[str, Any]] = field(default_factory=list)
    unscored_objects: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class LocalizationEvaluation(BoxReport):
    """The result of `evaluate` for a localiser.

    A class in a photo counts as found if it is among the answers, with a box whose intersection
    over union (IoU) with a true box is above 0.5. Each row of `per_class` is a dict of `id`,
    `label`, `images`, `error` and `mean_iou`.

    Attributes:
        error: The share of classes that the five best answers miss, which is ILSVRC's score.
        error_interval: The 95% confidence interval of `error`.
        top1_error: The share of photos whose first answer is wrong.
        mean_iou: The mean IoU of each photo's classes. One that is not among the answers counts 0.

    Example:
        >>> keras_deepconv.evaluate("runs/localizer", "annotated_photos").error
    """

    error: float
    error_interval: tuple[float, float]
    top1_error: float
    mean_iou: float


@dataclass(frozen=True, kw_only=True)
class DetectionEvaluation(BoxReport):
    """The result of `evaluate` for a detector, at an intersection over union of 0.5.

    Each row of `per_class` is a dict of `id`, `label`, `images`, `objects`, `average_precision`
    and `proposal_recall`.

    Attributes:
        map: The mean average precision of the classes that have objects, as in Pascal VOC 2010.
        proposal_recall: The share of objects that some region proposal matches.
        proposals_per_image: The mean number of region proposals.

    Example:
        >>> keras_deepconv.evaluate("runs/detector", "annotated_photos").map
    """

    map: float
    proposal_recall: float
    proposals_per_image: float


def evaluate_finder(
    finder: BoxFinder,
    data: Data,
    options: DataOptions = NO_OPTIONS,
    *,
    split: str | None = None,
    output_dir: Location | None = None,
    settings: Mapping[str, Any] | None = None,
) -> Report:
    """Scores a loaded localiser or detector on the photos that neither trained nor chose it.

    Args:
        finder: The model or ensemble.
        data: Any data set with boxes.
        options: How to read `data`.
        split: "train", "validation", "test" or "all". By default, the data's held-out split.
        output_dir: The user's folder for the report's files.
        settings: What the finder was opened with, which is part of the job's identity.
    """
    source = open_boxes(data, options)
    split = choose_split(source, split)
    shared = _shared_classes(source, finder.classes)
    unscored = _count_other_objects(source, split, shared)
    if unscored:
        warn(
            f"The model has no class {some_of(list(unscored))}; "
            f"{sum(unscored.values())} object(s) are not scored."
        )
    source.keep(shared, finder.detects)
    seen, held_out = photos_seen_by([model.provenance for model in finder.models])

    def score(folder: Path | None) -> Report:
        items, total = photos_of(source, split)
        known: dict[str, Any] = {"seen": seen, "held_out": held_out, "unscored_objects": unscored}
        return score_boxes(finder, source, items, total, split, folder, **known)

    if output_dir is None:
        return score(None)
    job = [digest_of_finder(finder, settings or {}), source.fingerprint(), unscored]
    with report_folder(output_dir, source, split, job, [EXAMPLES_PICTURE]) as folder:
        return score(folder)


def score_boxes(
    finder: BoxFinder,
    source: BoxSource,
    items: Items,
    total: int | None,
    split: str,
    folder: Path | None = None,
    *,
    held_out: bool = False,
    seen: SeenPhotos = NO_PHOTOS,
    unscored_objects: Mapping[str, int] | None = None,
) -> Report:
    """Scores a localiser or a detector on some photos.

    Args:
        finder: The model or ensemble.
        source: The data that the photos come from.
        items: The photos.
        total: Their number, if it is known.
        split: The name of their split.
        folder: A scratch folder for the report's files.
        held_out: Whether it is known that no photo outside `seen` trained or chose a model.
        seen: The photos to leave out.
        unscored_objects: The number of objects of each class that was dropped from `source`.

    Raises:
        DataError: If the photos hold no object.
    """
    classes = finder.classes
    tally = Tally(source, [model.name for model in finder.models], seen)
    results = tally.readable(finder.find(tally.unseen(items, total)))
    outcomes = [outcome_of(example, source, classes, found) for example, found in results]
    details = tally.details()
    if not any(len(outcome.objects.clear) for outcome in outcomes):
        raise DataError(f"The {split} photos of {source.location} hold no object to score.")

    listed = classes_to_list(len(classes), classes.indices_of(_shared_classes(source, classes)))
    kind: type[BoxReport]
    if finder.detects:
        kind = DetectionEvaluation
        figures = box_metrics.detection_figures(outcomes, classes, listed)
    else:
        kind = LocalizationEvaluation
        figures = box_metrics.localization_figures(outcomes, classes, listed)
    report = kind(
        protocol=finder.protocol,
        split=split,
        held_out=held_out,
        classes_not_listed=len(classes) - len(listed),
        bad_boxes=[dataclasses.asdict(box) for box in source.bad_boxes],
        unscored_objects=dict(unscored_objects or {}),
        **details,
        **figures,
    )
    if folder is not None:
        write_report(folder, report)
        write_findings(folder, outcomes, classes, source, finder.detects)
    return report


def _shared_classes(source: BoxSource, classes: Classes) -> list[str]:
    """The data's classes that the model has too."""
    shared = [name for name in source.class_names if classes.has(name)]
    if not shared:
        raise DataError(
            f"The model has no class {some_of(source.class_names)}; "
            f"it has {some_of(classes.labels)}."
        )
    return shared


def _count_other_objects(source: BoxSource, split: str, shared: list[str]) -> dict[str, int]:
    others = set(source.class_names) - set(shared)
    if not others:
        return {}
    counts: Counter[str] = Counter()
    for example, _ in photos_of(source, split)[0]:
        counts.update(source.objects_of(example).clear.labels.tolist())
    return {name: counts[name] for name in sorted(others) if counts[name]}
