"""Accuracy where each photo has one class, and the files that show it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from keras_deepconv._util import files
from keras_deepconv.data.source import Example, Source
from keras_deepconv.evaluation import metrics
from keras_deepconv.evaluation.confusion import confusion_picture
from keras_deepconv.evaluation.mistakes import (
    MISTAKES_PICTURE,
    MOST_MISTAKES,
    Mistake,
    draw_mistakes,
)
from keras_deepconv.evaluation.reports import PREDICTIONS
from keras_deepconv.images import pictures
from keras_deepconv.inference.ranking import ranking
from keras_deepconv.labels import Classes

CONFUSION_PICTURE = "confusion_matrix.png"
PICTURES = (CONFUSION_PICTURE, MISTAKES_PICTURE)


@dataclass(frozen=True)
class ClassScore:
    """One row of `Evaluation.per_class`.

    Attributes:
        id: The class's WordNet id or name.
        label: Its name for people.
        images: The number of scored photos of this class.
        recall: The share of those that the model named correctly; None if there are none.
        precision: The share of the model's answers with this class that were right; None if it
            never gave that answer, or if the class has no photos.
    """

    id: str
    label: str
    images: int
    recall: float | None
    precision: float | None


@dataclass(frozen=True, slots=True)
class _Answer:
    """What a model said of one photo. `rank` is the true class's place, counted from 0.

    Attributes:
        has_top5: False if the model named fewer than its five best classes, as an export may.
    """

    example: Example
    truth: int
    predicted: int
    confidence: float
    rank: int
    has_top5: bool


class SingleLabelAnswers:
    """A model's answers, held against each photo's one class.

    Args:
        results: Each photo with its probabilities.
        source: The data that the photos come from.
        classes: The model's classes.
        indices: The model's output for each class name of the data.
    """

    def __init__(
        self,
        results: Iterable[tuple[Example, np.ndarray]],
        source: Source,
        classes: Classes,
        indices: Mapping[str, int],
    ) -> None:
        self._source = source
        self._classes = classes
        self._answers = [
            _answer_of(example, probabilities, indices[example.label])
            for example, probabilities in results
        ]
        self._truths = np.array([answer.truth for answer in self._answers], int)
        self._predicted = np.array([answer.predicted for answer in self._answers], int)

    def figures(self, listed: Iterable[int]) -> dict[str, Any]:
        """The scores of an `Evaluation`, with a row for each of the `listed` classes."""
        count = len(self._answers)
        top1 = sum(answer.rank < 1 for answer in self._answers)
        top5 = sum(answer.rank < 5 for answer in self._answers)
        has_top5 = all(answer.has_top5 for answer in self._answers)
        per_class = self._class_scores(listed)
        recalls = [score.recall for score in per_class if score.recall is not None]
        return {
            "top1": top1 / count,
            "top5": top5 / count if has_top5 else None,
            "top1_interval": metrics.wilson_interval(top1, count),
            "top5_interval": metrics.wilson_interval(top5, count) if has_top5 else None,
            "mean_class_recall": float(np.mean(recalls)),
            "per_class": per_class,
        }

    def write(self, folder: Path) -> None:
        """Writes the predictions, the confusion matrix and the picture of mistakes."""
        ids, labels = self._classes.ids, self._classes.labels
        header = ("file", "label", "predicted", "predicted_label", "probability", "rank_of_label")
        rows = (
            (
                answer.example.name,
                ids[answer.truth],
                ids[answer.predicted],
                labels[answer.predicted],
                answer.confidence,
                answer.rank + 1,
            )
            for answer in self._answers
        )
        files.write_text(folder / PREDICTIONS, files.csv_text(header, rows))
        matrix = confusion_picture(self._truths, self._predicted, labels)
        pictures.save(folder / CONFUSION_PICTURE, matrix)
        draw_mistakes(folder, self._worst_mistakes(), self._source)

    def _class_scores(self, listed: Iterable[int]) -> list[ClassScore]:
        classes = self._classes
        images = np.bincount(self._truths, minlength=len(classes))
        answered = np.bincount(self._predicted, minlength=len(classes))
        hits = np.bincount(self._truths[self._truths == self._predicted], minlength=len(classes))
        return [
            ClassScore(
                classes.ids[i],
                classes.labels[i],
                int(images[i]),
                recall=metrics.ratio(hits[i], images[i]),
                precision=metrics.ratio(hits[i], answered[i]) if images[i] else None,
            )
            for i in listed
        ]

    def _worst_mistakes(self) -> list[Mistake]:
        labels = self._classes.labels
        wrong = [answer for answer in self._answers if answer.rank > 0]
        wrong.sort(key=lambda answer: answer.confidence, reverse=True)
        mistakes = []
        for answer in wrong[:MOST_MISTAKES]:
            said = f"said {labels[answer.predicted]} {answer.confidence:.0%}"
            mistakes.append(Mistake(answer.example, (f"is {labels[answer.truth]}", said)))
        return mistakes


def _answer_of(example: Example, probabilities: np.ndarray, truth: int) -> _Answer:
    order = ranking(probabilities)
    best = int(order[0])
    rank = int((order == truth).argmax())
    has_top5 = not np.isnan(probabilities[order[:5]]).any()
    return _Answer(example, truth, best, float(probabilities[best]), rank, has_top5)
