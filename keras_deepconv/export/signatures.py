"""The functions that a SavedModel serves. Every input and output leads with the batch."""

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from keras_deepconv.export import graph_photos
from keras_deepconv.export.graph_photos import GraphPhoto
from keras_deepconv.export.saved_model import EXAMPLE_KEY, Endpoints
from keras_deepconv.inference.runtimes.runtime import ACTIVATION_BUDGET
from keras_deepconv.inference.runtimes.tensorflow_functions import bytes_per_pixel
from keras_deepconv.inference.scorer import class_order
from keras_deepconv.models.saved import LabelledModel
from keras_deepconv.passes.dense import slide
from keras_deepconv.passes.features import descriptor_protocol, descriptor_steps
from keras_deepconv.passes.graph import Graph
from keras_deepconv.passes.heads import classifier_step, last_activation, logits
from keras_deepconv.protocols import CENTER, Protocol, protocol_for

_CROPS_AT_ONCE = 16

Outputs = dict[str, tf.Tensor]
_Decoded = Callable[[tf.Tensor, tuple[Any, Any]], Any]  # From a picture and its full size.


class Signatures:
    """The endpoints of one model or an ensemble under one protocol."""

    def __init__(self, models: Sequence[LabelledModel], protocol: Protocol, top_k: int) -> None:
        self._members = [_Member(model, models[0], protocol) for model in models]
        self._labels = models[0].classes.labels
        self._top_k = min(top_k, len(self._labels))
        self._short_side = max(max(m.protocol.short_sides(m.side)) for m in self._members)
        self._is_single_view = all(m.protocol.view_count == 1 for m in self._members)
        # Traced once, so that signatures share these parts of the graph.
        strings = [tf.TensorSpec([None], tf.string)]
        self._center_crops = tf.function(self._center_crops_of, strings, autograph=False)
        self._from_bytes = tf.function(self._probabilities_of_bytes, strings, autograph=False)

    def endpoints(self) -> Endpoints:
        image_bytes = tf.TensorSpec([None], tf.string, "image_bytes")
        return {
            "serving_default": (self.serving_default, image_bytes),
            "pixels": (self.pixels, tf.TensorSpec([None, None, None, 3], tf.uint8, "pixels")),
            "features": (self.features, image_bytes),
            "classify": (self.classify, tf.TensorSpec([None], tf.string, "inputs")),
        }

    def serving_default(self, image_bytes: tf.Tensor) -> Outputs:
        return self._answer(*self._from_bytes(image_bytes))

    def pixels(self, pixels: tf.Tensor) -> Outputs:
        """Whole upright photos of one size, which are resized and cropped as encoded ones are."""
        shape = tf.shape(pixels, tf.int64)
        size = (shape[2], shape[1])
        problem = tf.where(tf.minimum(*size) < 1, "the photo has no pixels", self._too_long(size))

        def per_photo(function: _Decoded, blank: Any) -> Any:
            def one(image: tf.Tensor) -> Any:
                return tf.cond(tf.equal(problem, ""), lambda: function(image, size), lambda: blank)

            return self._map(one, pixels, blank)

        if self._is_single_view:
            probabilities = self._of_crops(per_photo(self._one_crop_each, self._blank_crops()))
        else:
            probabilities = per_photo(self._all_views, tf.zeros(len(self._labels)))
        return self._answer(probabilities, tf.fill(shape[:1], problem))

    def features(self, image_bytes: tf.Tensor) -> Outputs:
        """The centre crop's input to the last layer; an ensemble's are joined end to end."""
        crops, errors = self._center_crops(image_bytes)
        pairs = zip(self._members, crops, strict=True)
        vectors = tf.concat([member.run(crop)[1] for member, crop in pairs], 1)
        return {"features": tf.where(tf.equal(errors, "")[:, None], vectors, 0.0), "error": errors}

    def classify(self, inputs: tf.Tensor) -> Outputs:
        """TF Serving's Classify API, which allows no third output for errors."""
        parsed = tf.io.parse_example(
            inputs, {EXAMPLE_KEY: tf.io.FixedLenFeature([], tf.string, "")}
        )
        answer = self.serving_default(parsed[EXAMPLE_KEY])
        return {"classes": answer["labels"], "scores": answer["probabilities"]}

    def _answer(self, probabilities: tf.Tensor, errors: tf.Tensor) -> Outputs:
        best, classes = tf.math.top_k(probabilities, self._top_k)
        is_good = tf.equal(errors, "")[:, None]
        labels = tf.constant([label.encode("utf-8", "replace") for label in self._labels])
        return {
            "labels": tf.where(is_good, tf.gather(labels, classes), ""),
            "classes": tf.where(is_good, classes, -1),
            "probabilities": tf.where(is_good, best, 0.0),
            "error": errors,
        }

    def _probabilities_of_bytes(self, image_bytes: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        if not self._is_single_view:
            return self._per_file(self._all_views, image_bytes, tf.zeros(len(self._labels)))
        crops, errors = self._center_crops(image_bytes)
        return self._of_crops(crops), errors

    def _center_crops_of(self, image_bytes: tf.Tensor) -> tuple[list[tf.Tensor], tf.Tensor]:
        return self._per_file(self._one_crop_each, image_bytes, self._blank_crops())

    def _per_file(self, function: _Decoded, image_bytes: tf.Tensor, blank: Any) -> Any:
        def one(content: tf.Tensor) -> Any:
            photo = GraphPhoto(content)
            problem = tf.where(
                tf.equal(photo.problem, ""), self._too_long(photo.size), photo.problem
            )
            result = tf.cond(
                tf.equal(problem, ""),
                lambda: function(photo.decode(self._short_side), photo.size),
                lambda: blank,
            )
            return result, problem

        return self._map(one, image_bytes, (blank, tf.constant("")))

    def _map(self, function: Callable[[tf.Tensor], Any], rows: tf.Tensor, like: Any) -> Any:
        # Crops are cheap enough to cut several at once; whole networks are not.
        return graph_photos.map_rows(function, rows, like, 4 if self._is_single_view else 1)

    def _too_long(self, size: tuple[Any, Any]) -> tf.Tensor:
        fits = tf.reduce_all([member.fits(size) for member in self._members])
        return tf.where(fits, "", "the photo is too long for dense evaluation")

    def _blank_crops(self) -> list[tf.Tensor]:
        return [tf.zeros((member.side, member.side, 3)) for member in self._members]

    def _one_crop_each(self, image: tf.Tensor, size: tuple[Any, Any]) -> list[tf.Tensor]:
        return [graph_photos.take_crops(image, size, m.center, m.side)[0] for m in self._members]

    def _of_crops(self, crops: Sequence[tf.Tensor]) -> tf.Tensor:
        pairs = zip(self._members, crops, strict=True)
        return _mean([member.run(crop)[0] for member, crop in pairs])

    def _all_views(self, image: tf.Tensor, size: tuple[Any, Any]) -> tf.Tensor:
        return _mean([member.of_photo(image, size) for member in self._members])


class _Member:
    def __init__(self, model: LabelledModel, first: LabelledModel, protocol: Protocol) -> None:
        own = descriptor_protocol(model.graph)
        self.side, self.protocol = model.side, protocol_for(model.name, own, model.scale, protocol)
        self.center = (
            self.protocol if self.protocol.view_count == 1 else CENTER.for_scale(model.scale)
        )
        self._graph, self._descriptors = model.graph, descriptor_steps(model.graph)
        self._order = class_order(first.classes, model.classes, (first.name, model.name))
        spec = tf.TensorSpec([None, self.side, self.side, 3])
        self.run = tf.function(self._run, [spec], autograph=False)

    def _run(self, crops: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        wanted = [self._graph.output, classifier_step(self._graph).inputs[0]]
        probabilities, features = (tf.cast(t, tf.float32) for t in self._graph.run(crops, wanted))
        return tf.gather(probabilities, self._order, axis=1), features

    def fits(self, size: tuple[Any, Any]) -> tf.Tensor:
        """Whether a dense pass fits the memory budget, since a graph does not work in tiles."""
        if not self.protocol.dense:
            return tf.constant(True)
        width, height = graph_photos.resized_size(size, max(self.protocol.short_sides(self.side)))
        return width * height <= int(ACTIVATION_BUDGET / bytes_per_pixel(self._graph))

    def of_photo(self, image: tf.Tensor, size: tuple[Any, Any]) -> tf.Tensor:
        parts = []
        if self.protocol.crops:
            crops = graph_photos.take_crops(image, size, self.protocol, self.side)
            count = self.protocol.crop_count
            rows = max(n for n in range(1, _CROPS_AT_ONCE + 1) if count % n == 0)
            batches = tf.reshape(crops, (-1, rows, self.side, self.side, 3))
            probabilities = tf.map_fn(lambda x: self.run(x)[0], batches, parallel_iterations=1)
            parts.append(tf.reduce_mean(probabilities, (0, 1)))
        if self._descriptors:
            given = {}
            for step in self._descriptors:
                means = self._dense_means(self._graph.up_to(step.inputs[0]), image, size)
                given[step.output] = step.layer.combine(
                    tf.unstack(tf.reduce_mean(means, 1)[:, None])
                )
            parts.append(tf.gather(self._graph.run(None, given=given)[0], self._order))
        elif self.protocol.dense:
            activate = tf.sigmoid if last_activation(self._graph) == "sigmoid" else tf.nn.softmax
            views = activate(self._dense_means(logits(self._graph), image, size))
            parts.append(tf.gather(tf.reduce_mean(views, (0, 1)), self._order))
        return tf.ensure_shape(_mean(parts), [len(self._order)])

    def _dense_means(self, graph: Graph, image: tf.Tensor, size: tuple[Any, Any]) -> tf.Tensor:
        """The mean of `graph` over each uncropped view: shape (scales, mirrors, outputs)."""
        sliding, sides = slide(graph), self.protocol.short_sides(self.side)

        def view(row: tf.Tensor) -> tf.Tensor:
            resized = graph_photos.resized_size(size, row[0])
            pixels = graph_photos.resized_window(image, resized, (0, 0, *resized))
            pixels = tf.where(row[1] > 0, tf.reverse(pixels, [1]), pixels)
            return tf.reduce_mean(tf.cast(sliding.run(pixels[None]), tf.float32), (0, 1, 2))

        rows = tf.constant([(side, mirror) for side in sides for mirror in (0, 1)], tf.int64)
        means = tf.map_fn(view, rows, fn_output_signature=tf.float32, parallel_iterations=1)
        return tf.reshape(means, (len(sides), 2, graph.shapes()[graph.output][0]))


def _mean(tensors: Sequence[tf.Tensor]) -> tf.Tensor:
    return tensors[0] if len(tensors) == 1 else tf.add_n(tensors) / len(tensors)
