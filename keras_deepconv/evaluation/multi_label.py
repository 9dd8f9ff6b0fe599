"""Average precision and F1 where a photo may have several classes, and the files that show them."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from keras_deepconv._util import files
from keras_deepconv.data.source import Example, Source, joined_labels
from keras_deepconv.errors import DataError
from keras_deepconv.evaluation import metrics
from keras_deepconv.evaluation.mistakes import (
    MISTAKES_PICTURE,
    MOST_MISTAKES,
    Mistake,
    draw_mistakes,
)
from keras_deepconv.evaluation.reports import PREDICTIONS
from keras_deepconv.inference.ranking import ranking
from keras_deepconv.labels import Classes

PICTURES = (MISTAKES_PICTURE,)
_PRESENT, _ABSENT, _UNKNOWN = 1, 0, -1


class MultiLabelAnswers:
    """A model's answers, held against the set of classes in each photo.

    A class that the data never names is unknown in every photo: nobody looked for it, so finding
    it is neither right nor wrong.

    Args:
        results: Each photo with its probabilities.
        source: The data that the photos come from.
        classes: The model's classes.
        indices: The model's output for each class name of the data.
        thresholds: The probability from which each class counts as present. None stands for a
            single-label model, which answers with its best class.
    """

    def __init__(
        self,
        results: Iterable[tuple[Example, np.ndarray]],
        source: Source,
        classes: Classes,
        indices: Mapping[str, int],
        thresholds: np.ndarray | None,
    ) -> None:
        self._source = source
        self._classes = classes
        self._thresholds = thresholds
        scored = list(results)
        self._examples = [example for example, _ in scored]
        self._scores = np.array([row for _, row in scored]).reshape(-1, len(classes))
        self._targets = _targets_of(self._examples, source, indices, len(classes))
        if thresholds is None:
            self._predicted = np.arange(len(classes)) == self._scores.argmax(1)[:, None]
        else:
            self._predicted = self._scores >= thresholds
        self._hits = self._predicted & (self._targets == _PRESENT)
        self._missed = ~self._predicted & (self._targets == _PRESENT)
        self._extra = self._predicted & (self._targets == _ABSENT)

    def figures(self, listed: Iterable[int]) -> dict[str, Any]:
        """The scores of a `MultiLabelEvaluation`, with a row for each of the `listed` classes."""
        per_class = [self._class_row(index) for index in listed]
        measured = [row for row in per_class if row["images"]]
        if not measured:
            raise DataError(f"None of the scored photos of {self._source.location} has a label.")
        is_present = self._targets == _PRESENT
        best_is_present = is_present[np.arange(len(is_present)), self._scores.argmax(1)]
        interpolated = [
            metrics.average_precision(self._scores[:, index], self._targets[:, index])
            for index in np.flatnonzero(is_present.any(0))
        ]
        return {
            "map": float(np.mean([row["average_precision"] for row in measured])),
            "voc_map": float(np.mean(interpolated)),
            "micro_f1": _f1(self._hits.sum(), self._missed.sum(), self._extra.sum()),
            "macro_f1": float(np.mean([row["f1"] for row in measured])),
            "precision_at_1": float(best_is_present[is_present.any(1)].mean()),
            "per_class": per_class,
        }

    def write(self, folder: Path) -> None:
        """Writes the predictions, with a column for each class, and the picture of mistakes."""
        header = ("file", "label", "predicted", "missed", "extra", *self._classes.ids)
        masks = (self._targets == _PRESENT, self._predicted, self._missed, self._extra)
        rows = (
            (
                example.name,
                *(self._ids_in(mask[row]) for mask in masks),
                *self._scores[row].tolist(),
            )
            for row, example in enumerate(self._examples)
        )
        files.write_text(folder / PREDICTIONS, files.csv_text(header, rows))
        draw_mistakes(folder, self._worst_mistakes(), self._source)

    def _class_row(self, index: int) -> dict[str, Any]:
        hits = int(self._hits[:, index].sum())
        missed = int(self._missed[:, index].sum())
        extra = int(self._extra[:, index].sum())
        row: dict[str, Any] = {
            "id": self._classes.ids[index],
            "label": self._classes.labels[index],
            "images": hits + missed,
            **dict.fromkeys(("average_precision", "precision", "recall", "f1", "threshold")),
        }
        if self._thresholds is not None:
            row["threshold"] = float(self._thresholds[index])
        if row["images"]:
            scores, targets = self._scores[:, index], self._targets[:, index]
            row["average_precision"] = metrics.average_precision(
                scores, targets, interpolated=False
            )
            row["precision"] = metrics.ratio(hits, hits + extra)
            row["recall"] = metrics.ratio(hits, hits + missed)
            row["f1"] = _f1(hits, missed, extra)
        return row

    def _ids_in(self, mask: np.ndarray) -> str:
        return joined_labels(self._classes.ids[index] for index in np.flatnonzero(mask))

    def _worst_mistakes(self) -> list[Mistake]:
        """The photos with the surest wrong decision, each with its worst missed and extra class."""
        is_wrong = self._missed | self._extra
        errors = np.where(is_wrong, np.abs(self._targets - self._scores), -1.0)
        wrong_rows = np.flatnonzero(is_wrong.any(1))
        mistakes = []
        for row in wrong_rows[ranking(errors[wrong_rows].max(1))][:MOST_MISTAKES]:
            caption = []
            for word, mask in (("missed", self._missed[row]), ("extra", self._extra[row])):
                if mask.any():
                    index = np.where(mask, errors[row], -1.0).argmax()
                    label = self._classes.labels[index]
                    caption.append(f"{word} {label} {self._scores[row, index]:.0%}")
            mistakes.append(Mistake(self._examples[row], tuple(caption)))
        return mistakes


def _targets_of(
    examples: list[Example], source: Source, indices: Mapping[str, int], class_count: int
) -> np.ndarray:
    targets = np.full((len(examples), class_count), _UNKNOWN, np.int8)
    targets[:, list(indices.values())] = _ABSENT
    for row, example in enumerate(examples):
        for name, is_sure in source.labels_of(example).items():
            if name in indices:  # A run may have trained on only some of the data's classes.
                targets[row, indices[name]] = _PRESENT if is_sure else _UNKNOWN
    return targets


def _f1(hits: int, missed: int, extra: int) -> float:
    return float(2 * hits / (2 * hits + missed + extra))
