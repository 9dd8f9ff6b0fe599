"""What localisers and detectors have in common when they run."""

import abc
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from keras_deepconv.detection.models import BoxModel
from keras_deepconv.detection.records import Box
from keras_deepconv.errors import ImageError, require_choice
from keras_deepconv.images.reading import PhotoInput
from keras_deepconv.inference.averaging import class_order
from keras_deepconv.inference.runtimes.keras_runtime import KerasRuntime
from keras_deepconv.inference.runtimes.runtime import PRECISIONS
from keras_deepconv.models.saved import LabelledModel
from keras_deepconv.passes.graph import Graph

Item = tuple[Any, PhotoInput, str]  # A tag, a photo, and its name.


@dataclass(frozen=True)
class Findings:
    """One photo's boxes, best first, and for a detector the proposals that they came from."""

    boxes: np.ndarray
    scores: np.ndarray
    classes: np.ndarray
    proposals: np.ndarray | None = None

    def records(self, labels: Sequence[str]) -> list[Box]:
        corners = self.boxes.astype(float).round(2).tolist()
        rows = zip(self.classes.tolist(), self.scores.tolist(), corners, strict=True)
        return [Box(labels[index], score, tuple(box)) for index, score, box in rows]


class BoxFinder(abc.ABC):
    """One model, or an ensemble of one kind.

    Attributes:
        protocol: The name of the views that it takes.
        detects: True for a detector, which finds every object. A localiser finds one box for
            each class.
        orders: For each model, where the first model's classes stand among its outputs.
    """

    protocol: str
    detects = False

    def __init__(self, models: Sequence[BoxModel], precision: str) -> None:
        require_choice("precision", precision, PRECISIONS)
        first = models[0]
        self.models, self.classes = models, first.classes
        self.orders = [class_order(first.classes, m.classes, (first.name, m.name)) for m in models]

    @abc.abstractmethod
    def find(self, items: Iterable[Item]) -> Iterator[tuple[Any, Findings | ImageError]]:
        """For each item, in order, its tag with its boxes or with the error of its photo."""


def window_runtime(model: BoxModel, graph: Graph, precision: str) -> KerasRuntime:
    """Runs `graph`, a part of `model`, on square windows as if they were a classifier's crops."""
    return KerasRuntime(LabelledModel(model.name, graph, model.classes), precision)
