"""The functions that a classifier's SavedModel serves. Every tensor has a row for each photo."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from keras import ops

from keras_deepconv.export.graph.loops import in_pieces, map_rows
from keras_deepconv.export.graph.photos import (
    LARGE_PIXELS,
    SMALL_PHOTOS_AT_ONCE,
    GraphSize,
    map_photos,
)
from keras_deepconv.export.graph.scoring import GraphScorer
from keras_deepconv.export.saved_model import EXAMPLE_KEY, Endpoints
from keras_deepconv.inference import averaging
from keras_deepconv.inference.served.served_model import CARD_INPUT
from keras_deepconv.models.saved import LabelledModel
from keras_deepconv.protocols import Protocol

# A request can claim any number of photos without pixels, and each would get a row of outputs.
MOST_PHOTOS_AS_PIXELS = 100_000
IMAGE_BYTES = tf.TensorSpec([None], tf.string, "image_bytes")

Outputs = dict[str, tf.Tensor]
_OfPhoto = Callable[[tf.Tensor, GraphSize], Any]  # It takes a decoded photo and its full size.


def named_classes(labels: Sequence[str], classes: tf.Tensor, is_real: tf.Tensor) -> Outputs:
    """The outputs `labels` and `classes`, with an empty label and -1 where there is no answer."""
    table = tf.constant([label.encode("utf-8", "replace") for label in labels])
    return {
        "labels": tf.where(is_real, tf.gather(table, classes), ""),
        "classes": tf.where(is_real, classes, -1),
    }


def card_endpoint(card: str) -> tuple[Any, ...]:
    """Returns the model card as JSON, since a server gives no access to a model's files.

    A request needs an input, whose values are ignored. Only its first row gets the card.
    """

    def model_card(request: tf.Tensor) -> Outputs:
        return {"card": tf.gather([card, ""], tf.minimum(tf.range(tf.size(request)), 1))}

    return model_card, tf.TensorSpec([None], tf.string, CARD_INPUT)


class Signatures:
    """The endpoints of one model or an ensemble.

    Args:
        protocols: The views that each model takes.
        orders: Each model's `class_order`.
        thresholds: For multi-label models, the probability from which each class is present.
    """

    def __init__(
        self,
        models: Sequence[LabelledModel],
        protocols: Sequence[Protocol],
        orders: Sequence[Sequence[int]],
        top_k: int,
        thresholds: np.ndarray | None,
    ) -> None:
        self._members = [GraphScorer(*pair) for pair in zip(models, protocols, strict=True)]
        self._labels, self._orders, self._thresholds = models[0].classes.labels, orders, thresholds
        self._top_k = min(top_k, len(self._labels))
        self._short_side = max(member.short_side for member in self._members)
        self._batch_size = min(member.batch_size for member in self._members)
        self._is_single_view = all(protocol.view_count == 1 for protocol in protocols)
        # Crops are cheap enough to cut from several photos at once, but whole networks are not.
        self._at_once = SMALL_PHOTOS_AT_ONCE if self._is_single_view else 1
        # These are traced once, so that the signatures share them in the graph.
        strings = [tf.TensorSpec([None], tf.string)]
        self._center_crops = tf.function(self._center_crops_of_files, strings, autograph=False)
        self._from_files = tf.function(self._answer_files, strings, autograph=False)

    def endpoints(self) -> Endpoints:
        endpoints: dict[str, tuple[Any, ...]] = {
            "serving_default": (self.serving_default, IMAGE_BYTES),
            "pixels": (self.pixels, tf.TensorSpec([None, None, None, 3], tf.uint8, "pixels")),
            "features": (self.features, IMAGE_BYTES),
            "classify": (self.classify, tf.TensorSpec([None], tf.string, "inputs")),
        }
        if not all(member.has_features for member in self._members):
            del endpoints["features"]
        return endpoints

    def serving_default(self, image_bytes: tf.Tensor) -> Outputs:
        return self._from_files(image_bytes)

    def pixels(self, pixels: tf.Tensor) -> Outputs:
        """Whole upright photos of one size, which are resized and cropped as encoded ones are."""
        count, height, width, _ = tf.unstack(tf.shape(pixels, tf.int64))
        size = (width, height)
        problem = tf.where(
            tf.minimum(*size) < 1, "the photo has no pixels", self._problem_with_size(size)
        )

        def answer(rows: slice) -> Outputs:
            def map_pixels(function: _OfPhoto, blank: Any) -> tuple[Any, tf.Tensor]:
                def of_row(row: tf.Tensor) -> Any:
                    is_good = tf.equal(problem, "")
                    return tf.cond(is_good, lambda: function(pixels[row], size), lambda: blank)

                indices = tf.range(rows.start, rows.stop)
                results = map_rows(of_row, indices, blank, self._at_once)
                return results, tf.fill(tf.shape(indices), problem)

            if not self._is_single_view:
                return self._answer(*map_pixels(self._of_all_views, tf.zeros(len(self._labels))))
            crops, errors = map_pixels(self._center_crop_each, self._blank_crops())
            return self._answer(self._of_crops(crops), errors)

        limit = f"A request may hold at most {MOST_PHOTOS_AS_PIXELS:,} photos."
        with tf.control_dependencies(
            [tf.debugging.Assert(count <= MOST_PHOTOS_AS_PIXELS, [limit])]
        ):
            count = tf.identity(count)
        is_large = width * height > LARGE_PIXELS
        return in_pieces(answer, count, tf.where(is_large, 1, self._batch_size))

    def features(self, image_bytes: tf.Tensor) -> Outputs:
        """The centre crop's input to the last layer. An ensemble's are joined end to end."""

        def answer(rows: slice) -> Outputs:
            crops, errors = self._center_crops(image_bytes[rows])
            pairs = zip(self._members, crops, strict=True)
            vectors = tf.concat([member.run(crop)[1] for member, crop in pairs], 1)
            is_good = tf.equal(errors, "")[:, None]
            return {"features": tf.where(is_good, vectors, 0.0), "error": errors}

        return in_pieces(answer, tf.size(image_bytes), self._batch_size)

    def classify(self, inputs: tf.Tensor) -> Outputs:
        """TF Serving's Classify API, which allows no third output for errors."""
        parsed = tf.io.parse_example(
            inputs, {EXAMPLE_KEY: tf.io.FixedLenFeature([], tf.string, "")}
        )
        answer = self.serving_default(parsed[EXAMPLE_KEY])
        return {"classes": answer["labels"], "scores": answer["probabilities"]}

    def _answer_files(self, image_bytes: tf.Tensor) -> Outputs:
        def answer(rows: slice) -> Outputs:
            if not self._is_single_view:
                blank = tf.zeros(len(self._labels))
                return self._answer(*self._map_files(self._of_all_views, image_bytes[rows], blank))
            crops, errors = self._center_crops(image_bytes[rows])
            return self._answer(self._of_crops(crops), errors)

        return in_pieces(answer, tf.size(image_bytes), self._batch_size)

    def _answer(self, probabilities: tf.Tensor, errors: tf.Tensor) -> Outputs:
        best, classes = tf.math.top_k(probabilities, self._top_k)
        is_good = tf.equal(errors, "")[:, None]
        outputs = named_classes(self._labels, classes, is_good)
        outputs["probabilities"] = tf.where(is_good, best, 0.0)
        if self._thresholds is not None:
            outputs["present"] = is_good & (best >= tf.gather(self._thresholds, classes))
        return outputs | {"error": errors}

    def _center_crops_of_files(self, image_bytes: tf.Tensor) -> tuple[list[tf.Tensor], tf.Tensor]:
        return self._map_files(self._center_crop_each, image_bytes, self._blank_crops())

    def _map_files(self, function: _OfPhoto, image_bytes: tf.Tensor, blank: Any) -> Any:
        return map_photos(
            function, image_bytes, self._short_side, blank, self._problem_with_size, self._at_once
        )

    def _problem_with_size(self, size: GraphSize) -> tf.Tensor:
        fits = tf.reduce_all([member.fits(size) for member in self._members])
        return tf.where(fits, "", "the photo is too long for dense evaluation")

    def _blank_crops(self) -> list[tf.Tensor]:
        return [tf.zeros((member.side, member.side, 3)) for member in self._members]

    def _center_crop_each(self, image: tf.Tensor, size: GraphSize) -> list[tf.Tensor]:
        return [member.center_crop(image, size) for member in self._members]

    def _of_crops(self, crops: Sequence[tf.Tensor]) -> tf.Tensor:
        answers = [member.run(crop)[0] for member, crop in zip(self._members, crops, strict=True)]
        return averaging.over_ensemble(ops, answers, self._orders)

    def _of_all_views(self, image: tf.Tensor, size: GraphSize) -> tf.Tensor:
        answers = [member.of_photo(image, size) for member in self._members]
        return averaging.over_ensemble(ops, answers, self._orders)
