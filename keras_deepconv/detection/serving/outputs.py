"""What the signatures of localisers and detectors have in common."""

from collections.abc import Callable, Sequence

import tensorflow as tf
from keras import ops

from keras_deepconv.detection.inference import placement
from keras_deepconv.export.graph.photos import GraphSize
from keras_deepconv.export.signatures import Outputs, named_classes
from keras_deepconv.passes.graph import Graph

BOX_OUTPUTS = "`labels`, `classes`, `scores`, `boxes` (xmin, ymin, xmax, ymax), best first; `error`"

Rewrite = Callable[[Graph], Graph]


def whole(size: GraphSize) -> tf.Tensor:
    """The box that covers a picture of `size`."""
    return tf.pad(tf.cast(tf.stack(size), tf.float32), [(2, 0)])


def on_image(windows: tf.Tensor, size: GraphSize, image: tf.Tensor) -> tf.Tensor:
    """Windows on a photo of `size`, in pixels of `image`, which shows all of it."""
    image_size = (tf.shape(image)[1], tf.shape(image)[0])
    return placement.reframed(windows, whole(size), whole(image_size), ops)


def box_outputs(
    labels: Sequence[str],
    found: tf.Tensor,
    scores: tf.Tensor,
    classes: tf.Tensor,
    is_real: tf.Tensor,
    errors: tf.Tensor,
) -> Outputs:
    """The outputs of `serving_default`. Places that are not `is_real` are padding."""
    return named_classes(labels, classes, is_real) | {
        "scores": tf.where(is_real, scores, 0.0),
        "boxes": tf.where(is_real[..., None], found, 0.0),
        "error": errors,
    }
