"""What a run minimises: how a batch becomes inputs, and outputs become per-photo scores."""

import abc
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import tensorflow as tf
from scipy.special import entr

from keras_deepconv.records import CONVENTIONS, KERAS_INPUT

Batch = Mapping[str, tf.Tensor]
Augment = Callable[[Batch], tf.Tensor]
MAIN_HEAD = "main"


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


@dataclass(frozen=True)
class Interface:
    """What a classifier that is being trained takes and returns.

    Attributes:
        convention: Its input convention, by name.
        auxiliary_weights: For each of its outputs other than "main", the weight of its loss.
    """

    convention: str = "caffe"
    auxiliary_weights: Mapping[str, float] = field(default_factory=dict)


class _ClassifierObjective(Objective):
    """A loss of logits. With auxiliary heads, it is the main loss plus their weighted losses."""

    def __init__(
        self, augment: Augment, chance_loss: float, label_smoothing: float, interface: Interface
    ) -> None:
        self._augment, self._smoothing = augment, label_smoothing
        self._auxiliary_weights = weights = interface.auxiliary_weights
        self._normalization = CONVENTIONS[interface.convention]
        self.chance_loss = chance_loss * (1 + sum(weights.values()))
        if weights:
            self.score_names += (
                *(f"{head}_loss" for head in (MAIN_HEAD, *weights)),
                *(f"{head}_accuracy" for head in weights),
            )

    def inputs(self, batch: Batch, training: bool) -> tf.Tensor:
        pixels = tf.cast(self._augment(batch) if training else batch["images"], tf.float32)
        target = self._normalization
        centred = (pixels[..., ::-1] if target.order == "bgr" else pixels) - target.mean
        return centred if target.std == KERAS_INPUT.std else centred / target.std

    def scores(self, outputs: Any, batch: Batch, training: bool) -> dict[str, tf.Tensor]:
        heads = outputs if isinstance(outputs, dict) else {MAIN_HEAD: outputs}
        smoothing = self._smoothing if training else 0.0
        scores = {}
        for head, logits in heads.items():
            loss, accuracy = self._loss_and_accuracy(tf.cast(logits, tf.float32), batch, smoothing)
            scores[f"{head}_loss"], scores[f"{head}_accuracy"] = loss, accuracy
        scores["loss"], scores["accuracy"] = scores["main_loss"], scores["main_accuracy"]
        for head, weight in self._auxiliary_weights.items():
            scores["loss"] += weight * scores[f"{head}_loss"]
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
        interface: Interface | None = None,
        balance_classes: bool = False,
    ) -> None:
        shares = np.array(class_counts) / sum(class_counts)
        self._class_weights = np.ones(len(shares))
        if balance_classes:
            self._class_weights = 1 / (shares * len(shares))
        chance_loss = float(entr(shares * self._class_weights).sum())
        super().__init__(augment, chance_loss, label_smoothing, interface or Interface())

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
        interface: Interface | None = None,
    ) -> None:
        chance_loss = float((entr(class_shares) + entr(1 - class_shares)).sum())
        super().__init__(augment, chance_loss, label_smoothing, interface or Interface())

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
