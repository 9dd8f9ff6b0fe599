"""What a run minimises: how a batch becomes inputs, and outputs become per-photo scores."""

import abc
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from keras_deepconv.layers.preprocessing import preprocess_input

Batch = Mapping[str, tf.Tensor]


class Objective(abc.ABC):
    """Batches hold `labels`, where -1 marks padding, and in training also `draws`.

    Attributes:
        score_names: The keys that `scores` returns. The first two are "loss" and "accuracy".
        chance_loss: The loss of a model that ignores the photo.
    """

    score_names: tuple[str, ...] = ("loss", "accuracy")
    chance_loss: float

    @abc.abstractmethod
    def inputs(self, batch: Batch, training: bool) -> Any:
        """What the model takes."""

    @abc.abstractmethod
    def scores(self, outputs: Any, batch: Batch, training: bool) -> dict[str, tf.Tensor]:
        """One value for each row, under each of `score_names`."""


class Classification(Objective):
    """Cross-entropy of logits. With auxiliary heads: main + weight x (aux1 + aux2)."""

    def __init__(
        self,
        augment: Callable[[Batch], tf.Tensor],
        class_counts: Sequence[int],
        label_smoothing: float = 0.0,
        auxiliary_weight: float = 0.0,
        balance_classes: bool = False,
    ) -> None:
        self._augment, self._smoothing = augment, label_smoothing
        self._auxiliary_weight = auxiliary_weight
        shares = np.array(class_counts) / sum(class_counts)
        self._class_weights = 1 / (shares * len(shares)) if balance_classes else 0 * shares + 1
        seen = shares * self._class_weights
        self.chance_loss = float(-(seen * np.log(seen)).sum()) * (1 + 2 * auxiliary_weight)
        if auxiliary_weight:
            self.score_names += (
                *("main_loss", "aux1_loss", "aux2_loss"),
                *("aux1_accuracy", "aux2_accuracy"),
            )

    def inputs(self, batch: Batch, training: bool) -> tf.Tensor:
        pixels = self._augment(batch) if training else batch["images"]
        return preprocess_input(pixels, "channels_last")

    def scores(self, outputs: Any, batch: Batch, training: bool) -> dict[str, tf.Tensor]:
        labels = tf.maximum(batch["labels"], 0)
        weights = tf.gather(tf.constant(self._class_weights, tf.float32), labels)
        smoothing, count = self._smoothing * training, len(self._class_weights)
        targets = tf.one_hot(labels, count) * (1 - smoothing) + smoothing / count
        scores = {}
        for head, logits in (outputs if isinstance(outputs, dict) else {"main": outputs}).items():
            losses = tf.nn.softmax_cross_entropy_with_logits(targets, tf.cast(logits, tf.float32))
            scores[f"{head}_loss"] = weights * losses
            is_right = tf.equal(tf.argmax(logits, -1, tf.int32), labels)
            scores[f"{head}_accuracy"] = tf.cast(is_right, tf.float32)
        scores["loss"], scores["accuracy"] = scores["main_loss"], scores["main_accuracy"]
        if self._auxiliary_weight:
            scores["loss"] += self._auxiliary_weight * (scores["aux1_loss"] + scores["aux2_loss"])
        return scores
