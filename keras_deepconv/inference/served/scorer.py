"""Photos to probabilities, by an exported classifier. Imports no TensorFlow."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from keras_deepconv.errors import DataError, ImageError, UsageError, require_count, some_of, warn
from keras_deepconv.images.reading import PhotoInput
from keras_deepconv.inference.served.served_model import (
    PHOTOS_IN_A_REQUEST,
    Row,
    ServedModel,
    Tag,
)
from keras_deepconv.labels import Classes
from keras_deepconv.models.kinds import CLASSIFIER, require_kind
from keras_deepconv.protocols import PROTOCOLS, Protocol, find_protocol

_Photos = Iterable[tuple[Tag, PhotoInput | ImageError, str]]


class ServedScorer:
    """Stands in for a `Scorer`. The classes that an answer leaves out have the probability NaN.

    If the model's classes are not known beforehand, `classes` grows as its answers name them.
    """

    def __init__(self, served: ServedModel, batch_size: int | None) -> None:
        require_kind(served.name, served.task, CLASSIFIER)
        if batch_size is not None:
            require_count("batch_size", batch_size)
        self._served, self._batch_size = served, batch_size or PHOTOS_IN_A_REQUEST
        self.runtimes, self.classes = [served], served.classes
        self.knows_classes = bool(self.classes.ids)
        card = served.card or {}
        self.thresholds = None if card.get("thresholds") is None else np.array(card["thresholds"])
        name = card.get("protocol", "unknown")
        self.protocol = Protocol(name, None, False, ())  # Its views are not known.
        if name in PROTOCOLS:
            self.protocol = find_protocol(name, card.get("scales"))
        self._seen_labels: dict[int, str] = {}

    def score(self, photos: _Photos[Tag]) -> Iterator[tuple[Tag, np.ndarray | ImageError]]:
        for tag, row in self._served.answers(photos, self._batch_size):
            yield tag, row if isinstance(row, ImageError) else self._probabilities(row)

    def learn_classes(self, photos: _Photos[Tag], expected: Sequence[str]) -> None:
        """Asks about every photo once, to learn the names that a report will need."""
        for _ in self.score(photos):
            pass
        unseen = [name for name in expected if not self.classes.has(name)]
        if len(unseen) == len(expected):
            answered = some_of(list(self._seen_labels.values()))
            raise DataError(
                f"{self._served.name} answers with {answered}, and the data has "
                f"{some_of(expected)}. Pass `class_names`, in the order of the outputs."
            )
        if unseen:
            warn(f"{self._served.name} never answered with {some_of(unseen)}, and may lack them.")
        self.classes, self.knows_classes = Classes.named([*self.classes.ids, *unseen]), True

    def _probabilities(self, row: Row) -> np.ndarray:
        indices = list(map(int, row["classes"]))
        if not self.knows_classes and not self._seen_labels.keys() >= set(indices):
            seen = self._seen_labels = self._seen_labels | dict(
                zip(indices, row["labels"], strict=True)
            )
            self.classes = Classes.named(seen.get(n, f"(class {n})") for n in range(max(seen) + 1))
        if max(indices) >= len(self.classes):
            raise UsageError(f"{self._served.name} has more classes than `class_names` lists.")
        probabilities = np.full(len(self.classes), np.nan, np.float32)
        probabilities[indices] = row["probabilities"]
        return probabilities


def require_every_class(probabilities: np.ndarray, purpose: str) -> None:
    if np.isnan(probabilities).any():
        raise UsageError(
            f"{purpose} needs every class's probability, and this model returns only "
            f"{np.isfinite(probabilities).sum()}. Export it with a `top_k` of all its classes."
        )
