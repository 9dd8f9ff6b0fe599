"""What `inference.scorer` does for one model on the host, done in a served graph."""

import tensorflow as tf
from keras import ops

from keras_deepconv.export.graph import resizing
from keras_deepconv.export.graph.loops import in_pieces
from keras_deepconv.export.graph.photos import GraphSize
from keras_deepconv.inference import averaging
from keras_deepconv.inference.runtimes.runtime import ACTIVATION_BUDGET
from keras_deepconv.inference.runtimes.tensorflow_functions import bytes_per_pixel
from keras_deepconv.models.saved import LabelledModel
from keras_deepconv.models.thresholds import MULTI_LABEL_KEY
from keras_deepconv.passes.dense import slide
from keras_deepconv.passes.features import descriptor_steps
from keras_deepconv.passes.graph import Graph
from keras_deepconv.passes.heads import find_classifier_step, logits
from keras_deepconv.protocols import CENTER, Protocol

_MOST_CROPS_AT_ONCE = 32


def crops_at_once(graph: Graph) -> int:
    """How many crops of a request the network runs on together, within the memory budget."""
    crop_bytes = bytes_per_pixel(graph) * graph.input_shape[0] * graph.input_shape[1]
    return max(min(int(ACTIVATION_BUDGET / crop_bytes), _MOST_CROPS_AT_ONCE), 1)


class GraphScorer:
    """One model under one protocol. Its answers are in the model's own class order.

    Attributes:
        short_side: The resolution that it needs of a photo.
        batch_size: The most crops to give to `run`.
        has_features: False if the model hides its last layer, as a subclassed one does. `run`
            then gives the probabilities twice.
        run: From a batch of crops to their probabilities and their features.
    """

    def __init__(self, model: LabelledModel, protocol: Protocol) -> None:
        self._model, self._graph, self._protocol = model, model.graph, protocol
        self._center = protocol if protocol.view_count == 1 else CENTER.for_scale(model.scale)
        self.side, self.short_side = model.side, max(protocol.short_sides(model.side))
        self.batch_size = crops_at_once(model.graph)
        last = find_classifier_step(model.graph)
        self.has_features = last is not None
        self._features = last.inputs[0] if last else model.graph.output
        spec = tf.TensorSpec([None, self.side, self.side, 3])
        self.run = tf.function(self._run, [spec], autograph=False)

    def center_crop(self, image: tf.Tensor, size: GraphSize) -> tf.Tensor:
        return resizing.take_crops(image, size, self._center, self.side)[0]

    def fits(self, size: GraphSize) -> tf.Tensor:
        """Whether a dense pass fits the memory budget, since a graph does not work in tiles."""
        if not self._protocol.dense:
            return tf.constant(True)
        width, height = resizing.resized_size(size, self.short_side)
        return width * height <= int(ACTIVATION_BUDGET / bytes_per_pixel(self._graph))

    def of_photo(self, image: tf.Tensor, size: GraphSize) -> tf.Tensor:
        """One decoded photo's probabilities, averaged over all the protocol's views."""
        graph, parts = self._graph, []
        if self._protocol.crops:
            crops = resizing.take_crops(image, size, self._protocol, self.side)
            probabilities = in_pieces(
                lambda rows: self.run(crops[rows])[0], self._protocol.crop_count, self.batch_size
            )
            parts.append(averaging.over_crops(ops, probabilities))
        if steps := descriptor_steps(graph):
            means = [self._dense_means(graph.up_to(step.inputs[0]), image, size) for step in steps]
            parts.append(tf.cast(averaging.from_descriptors(ops, graph, steps, means), tf.float32))
        elif self._protocol.dense:
            means = self._dense_means(logits(graph), image, size)
            is_multi_label = bool(self._model.provenance.get(MULTI_LABEL_KEY))
            parts.append(averaging.over_dense_views(ops, means, is_multi_label))
        return tf.ensure_shape(averaging.mean_of(parts), [len(self._model.classes)])

    def _run(self, crops: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        wanted = [self._graph.output, self._features]
        # oneDNN's convolutions fail on an empty batch, so an empty request gets one black crop.
        count = tf.shape(crops)[0]
        padded = tf.pad(crops, [(0, 1 - tf.minimum(count, 1)), (0, 0), (0, 0), (0, 0)])
        results = self._graph.run(tf.ensure_shape(padded, crops.shape), wanted)
        probabilities, features = (tf.cast(result[:count], tf.float32) for result in results)
        return probabilities, tf.reshape(features, (-1, features.shape[-1]))

    def _dense_means(self, graph: Graph, image: tf.Tensor, size: GraphSize) -> tf.Tensor:
        """The mean of `graph` over each uncropped view: shape (scales, mirrors, outputs)."""
        sliding, sides = slide(graph), self._protocol.short_sides(self.side)

        def of_view(row: tf.Tensor) -> tf.Tensor:
            short_side, is_mirrored = row[0], row[1] > 0
            pixels = resizing.take_whole(image, size, short_side)
            pixels = tf.where(is_mirrored, tf.reverse(pixels, [1]), pixels)
            return tf.reduce_mean(tf.cast(sliding.run(pixels[None]), tf.float32), (0, 1, 2))

        rows = tf.constant([(side, mirror) for side in sides for mirror in (0, 1)], tf.int64)
        means = tf.map_fn(of_view, rows, fn_output_signature=tf.float32, parallel_iterations=1)
        return tf.reshape(means, (len(sides), 2, graph.shapes()[graph.output][0]))
