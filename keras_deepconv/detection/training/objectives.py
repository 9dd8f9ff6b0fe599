"""What localisers and detectors minimise."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf
from keras import ops

from keras_deepconv.detection import boxes
from keras_deepconv.detection.training.box_feeds import PADDING
from keras_deepconv.layers.box_heads import with_background
from keras_deepconv.layers.preprocessing import preprocess_input
from keras_deepconv.training.objectives import Batch, Classification, Objective

Colors = Callable[[tf.Tensor, tf.Tensor], tf.Tensor]  # From images and their draws.

# The papers give no units for a box. In these, a poor box costs about what a wrong class does.
_LOCALIZATION_UNIT, _REGRESSION_UNIT = 0.2, 0.1
_REGRESSION_WEIGHT = 0.5


class Localization(Classification):
    """Cross-entropy, plus the Euclidean loss from the true class's box to the nearest true box."""

    def __init__(
        self, colors: Colors, class_counts: Sequence[int], smoothing: float, balance: bool
    ) -> None:
        def augment(batch: Batch) -> tf.Tensor:
            return colors(batch["images"], batch["draws"])

        super().__init__(augment, class_counts, smoothing, balance_classes=balance)
        self.score_names = ("loss", "accuracy", "box_loss", "class_accuracy", "iou")
        # A guess of the middle is a quarter of the window off in both x and y.
        self.chance_loss += 2 * 0.25**2 / _LOCALIZATION_UNIT**2

    def scores(self, outputs: Any, batch: Batch, training: bool) -> dict[str, tf.Tensor]:
        of_class = super().scores(outputs[..., 4], batch, training)
        chosen = _of_class(outputs[..., :4], batch["labels"])[:, None]
        errors = (chosen - boxes.centered(batch["targets"], ops)) / _LOCALIZATION_UNIT
        box_loss = tf.reduce_min(tf.reduce_sum(errors**2, -1), -1) / 2
        iou = tf.reduce_max(
            boxes.paired_iou(boxes.cornered(chosen, ops), batch["targets"], ops), -1
        )
        return {
            "loss": of_class["loss"] + box_loss,
            "accuracy": of_class["accuracy"] * tf.cast(iou > boxes.MATCHING_IOU, tf.float32),
            "box_loss": box_loss,
            "class_accuracy": of_class["accuracy"],
            "iou": iou,
        }


class Detection(Objective):
    """A photo's loss is the mean cross-entropy of its regions, plus their boxes' Huber loss."""

    score_names = ("loss", "accuracy", "box_loss")

    def __init__(self, colors: Colors, classes: int, smoothing: float, regresses: bool) -> None:
        self._colors, self._smoothing = colors, smoothing
        self._regression_weight = _REGRESSION_WEIGHT if regresses else 0.0
        self.chance_loss = math.log(classes + 1) + self._regression_weight

    def inputs(self, batch: Batch, training: bool) -> Any:
        images = batch["images"]
        height, width, _ = images.shape[-3:]
        if training:  # A photo's warped regions change colour together, as one tall picture.
            images = self._colors(
                tf.reshape(images, (images.shape[0], -1, width, 3)), batch["draws"]
            )
        images = preprocess_input(tf.reshape(images, (-1, height, width, 3)), "channels_last")
        return [images, batch["regions"]] if "regions" in batch else images

    def scores(self, outputs: Any, batch: Batch, training: bool) -> dict[str, tf.Tensor]:
        classes, nearest = (tf.reshape(batch[name], [-1]) for name in ("classes", "nearest"))
        logits = with_background(outputs[..., 4])
        smoothing = self._smoothing if training else 0.0
        targets = tf.one_hot(classes + 1, logits.shape[-1]) * (1 - smoothing)
        class_loss = tf.nn.softmax_cross_entropy_with_logits(
            targets + smoothing / logits.shape[-1], logits
        )
        is_right = tf.cast(tf.equal(tf.argmax(logits, -1, tf.int32), classes + 1), tf.float32)
        wanted = boxes.centered(tf.reshape(batch["targets"], (-1, 4)), ops)
        errors = tf.abs(_of_class(outputs[..., :4], nearest) - wanted) / _REGRESSION_UNIT
        huber = tf.reduce_sum(tf.where(errors < 1, errors**2 / 2, errors - 0.5), -1)

        def per_photo(values: tf.Tensor, counts: tf.Tensor) -> tf.Tensor:
            weights = tf.reshape(tf.cast(counts, tf.float32), batch["classes"].shape)
            total = tf.reduce_sum(tf.reshape(values, weights.shape) * weights, 1)
            return total / tf.maximum(tf.reduce_sum(weights, 1), 1)

        box_loss = per_photo(huber, nearest >= 0)
        return {
            "loss": per_photo(class_loss, classes > PADDING) + self._regression_weight * box_loss,
            "accuracy": per_photo(is_right, classes > PADDING),
            "box_loss": box_loss,
        }


def _of_class(per_class: tf.Tensor, classes: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(per_class * tf.one_hot(classes, per_class.shape[1])[..., None], 1)
