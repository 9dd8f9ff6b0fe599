"""The result of an evaluation, and the files that show it."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from keras_deepconv import files, metrics, pictures
from keras_deepconv.data.source import Example, Source
from keras_deepconv.images import Photo
from keras_deepconv.labels import Classes
from keras_deepconv.protocols import center_crop

_MISTAKES_SHOWN = 24


@dataclass(frozen=True)
class Evaluation:
    """Accuracies are fractions, and their intervals have 95% confidence.

    Attributes:
        images: The photos that were scored.
        skipped: The photos that could not be read; `unreadable` names them.
        left_out: The photos that had trained or chosen the model.
        crops_per_image: Views of each photo for each model, a dense pass counting as one.
        published: The weights' published accuracy, given only for ImageNet's validation set.
    """

    protocol: str
    images: int
    skipped: int
    top1: float
    top5: float
    top1_interval: tuple[float, float]
    top5_interval: tuple[float, float]
    mean_class_recall: float
    crops_per_image: int
    seconds: float
    split: str = "all"
    left_out: int = 0
    unreadable: list[dict[str, str]] = field(default_factory=list)
    published: list[dict[str, Any]] = field(default_factory=list)
    per_class: list[metrics.ClassScore] = field(default_factory=list)

    def headline(self) -> dict[str, Any]:
        """The few figures that travel with a model."""
        return {key: getattr(self, key) for key in ("protocol", "images", "top1", "top1_interval")}


@dataclass(frozen=True, slots=True)
class Answer:
    """What a model said of one photo. `rank` is the true class's place, from 0."""

    example: Example
    truth: int
    answer: int
    confidence: float
    rank: int


def summarize(answers: Sequence[Answer], classes: Classes, **details: Any) -> Evaluation:
    truths, given = _columns(answers)
    count = len(answers)
    top1, top5 = (sum(answer.rank < k for answer in answers) for k in (1, 5))
    per_class = metrics.class_scores(truths, given, classes.ids, classes.labels)
    return Evaluation(
        images=count,
        top1=top1 / count,
        top5=top5 / count,
        top1_interval=metrics.wilson_interval(top1, count),
        top5_interval=metrics.wilson_interval(top5, count),
        mean_class_recall=float(np.mean([score.recall for score in per_class])),
        per_class=per_class,
        **details,
    )


def write_report(
    folder: Path,
    evaluation: Evaluation,
    answers: Sequence[Answer],
    classes: Classes,
    source: Source,
) -> None:
    ids, labels = classes.ids, classes.labels
    files.write_text(folder / "evaluation.json", files.json_text(dataclasses.asdict(evaluation)))
    header = ("file", "label", "predicted", "predicted_label", "probability", "rank_of_label")
    rows = (
        (a.example.name, ids[a.truth], ids[a.answer], labels[a.answer], a.confidence, a.rank + 1)
        for a in answers
    )
    files.write_text(folder / "predictions.csv", files.csv_text(header, rows))
    pictures.confusion_matrix(folder / "confusion_matrix.png", *_columns(answers), labels)

    worst = sorted((a for a in answers if a.rank), key=lambda a: -a.confidence)[:_MISTAKES_SHOWN]
    crops = {
        example.name: center_crop(Photo(encoded, example.name), 224, 224)
        for example, encoded in source.read([a.example for a in worst])
    }
    pictures.contact_sheet(
        folder / "mistakes.png",
        [crops[a.example.name] for a in worst],
        [
            (a.example.name, f"is {labels[a.truth]}", f"said {labels[a.answer]} {a.confidence:.0%}")
            for a in worst
        ],
        "The most confident mistakes" if worst else "No mistakes",
    )


def _columns(answers: Sequence[Answer]) -> tuple[np.ndarray, np.ndarray]:
    return np.array([a.truth for a in answers]), np.array([a.answer for a in answers])
