"""What a run minimises: how a batch becomes inputs, and outputs become per-photo scores."""

import abc
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from scipy.special import entr

from keras_deepconv.layers.preprocessing import preprocess_input

Batch = Mapping[str, tf.Tensor]
Augment = Callable[[Batch], tf.Tensor]
_AUXILIARY_HEADS = ("aux1", "aux2")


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


class _ClassifierObjective(Objective):
    """A loss of logits. With auxiliary heads, it is main + weight x (aux1 + aux2)."""

    def __init__(
        self, augment: Augment, chance_loss: float, label_smoothing: float, auxiliary_weight: float
    ) -> None:
        self._augment, self._smoothing = augment, label_smoothing
        self._auxiliary_weight = auxiliary_weight
        self.chance_loss = chance_loss * (1 + len(_AUXILIARY_HEADS) * auxiliary_weight)
        if auxiliary_weight:
            self.score_names += (
                *("main_loss", "aux1_loss", "aux2_loss"),
                *("aux1_accuracy", "aux2_accuracy"),
            )

    def inputs(self, batch: Batch, training: bool) -> tf.Tensor:
        pixels = self._augment(batch) if training else batch["images"]
        return preprocess_input(pixels, "channels_last")

    def scores(self, outputs: Any, batch: Batch, training: bool) -> dict[str, tf.Tensor]:
        heads = outputs if isinstance(outputs, dict) else {"main": outputs}
        smoothing = self._smoothing if training else 0.0
        scores = {}
        for head, logits in heads.items():
            loss, accuracy = self._loss_and_accuracy(tf.cast(logits, tf.float32), batch, smoothing)
            scores[f"{head}_loss"], scores[f"{head}_accuracy"] = loss, accuracy
        scores["loss"], scores["accuracy"] = scores["main_loss"], scores["main_accuracy"]
        if self._auxiliary_weight:
            scores["loss"] += self._auxiliary_weight * (scores["aux1_loss"] + scores["aux2_loss"])
        return scores

    @abc.abstractmethod
    def _loss_and_accuracy(
        self, logits: tf.Tensor, batch: Batch, smoothing: float
    ) -> tuple[tf.Tensor, tf.Tensor]: ...


class Classification(_ClassifierObjective):
    """Softmax cross-entropy, for one label a photo."""

    def __init__(
        self,
        augment: Augment,
        class_counts: Sequence[int],
        label_smoothing: float = 0.0,
        auxiliary_weight: float = 0.0,
        balance_classes: bool = False,
    ) -> None:
        shares = np.array(class_counts) / sum(class_counts)
        self._class_weights = np.ones(len(shares))
        if balance_classes:
            self._class_weights = 1 / (shares * len(shares))
        chance_loss = float(entr(shares * self._class_weights).sum())
        super().__init__(augment, chance_loss, label_smoothing, auxiliary_weight)

    def _loss_and_accuracy(
        self, logits: tf.Tensor, batch: Batch, smoothing: float
    ) -> tuple[tf.Tensor, tf.Tensor]:
        labels, count = tf.maximum(batch["labels"], 0), len(self._class_weights)
        weights = tf.gather(tf.constant(self._class_weights, tf.float32), labels)
        targets = tf.one_hot(labels, count) * (1 - smoothing) + smoothing / count
        losses = tf.nn.softmax_cross_entropy_with_logits(targets, logits)
        is_right = tf.equal(tf.argmax(logits, -1, tf.int32), labels)
        return weights * losses, tf.cast(is_right, tf.float32)


class MultiLabelClassification(_ClassifierObjective):
    """Sigmoid cross-entropy, summed over the classes that are not marked unsure.

    A photo's accuracy is the Jaccard index of its true labels and those with a logit above 0.

    Args:
        class_shares: For each class, the share of the training photos that have it.
    """

    def __init__(
        self,
        augment: Augment,
        class_shares: np.ndarray,
        label_smoothing: float = 0.0,
        auxiliary_weight: float = 0.0,
    ) -> None:
        chance_loss = float((entr(class_shares) + entr(1 - class_shares)).sum())
        super().__init__(augment, chance_loss, label_smoothing, auxiliary_weight)

    def _loss_and_accuracy(
        self, logits: tf.Tensor, batch: Batch, smoothing: float
    ) -> tuple[tf.Tensor, tf.Tensor]:
        is_sure, is_present = batch["label_sets"] >= 0, batch["label_sets"] > 0

        def sum_where_sure(values: tf.Tensor) -> tf.Tensor:
            return tf.reduce_sum(tf.where(is_sure, tf.cast(values, tf.float32), 0.0), -1)

        targets = tf.cast(is_present, tf.float32) * (1 - smoothing) + smoothing / 2
        loss = sum_where_sure(tf.nn.sigmoid_cross_entropy_with_logits(targets, logits))
        in_both = sum_where_sure(is_present & (logits > 0))
        in_either = sum_where_sure(is_present | (logits > 0))
        return loss, tf.where(in_either > 0, in_both / tf.maximum(in_either, 1), 1.0)
