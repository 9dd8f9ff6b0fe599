"""The function that a localiser's SavedModel serves."""

import tensorflow as tf
from keras import ops

from keras_deepconv.detection.inference import placement
from keras_deepconv.detection.inference.findings import BoxFinder
from keras_deepconv.detection.inference.localization import single_view_side
from keras_deepconv.detection.serving.outputs import Rewrite, box_outputs, on_image, whole
from keras_deepconv.export.graph import resizing
from keras_deepconv.export.graph.loops import in_pieces
from keras_deepconv.export.graph.photos import GraphSize, map_photos
from keras_deepconv.export.graph.scoring import crops_at_once
from keras_deepconv.export.saved_model import Endpoints
from keras_deepconv.export.signatures import IMAGE_BYTES, Outputs
from keras_deepconv.protocols import crop_windows


class LocalizerSignatures:
    """The endpoint of one localiser, with the `whole` or the `center` protocol."""

    def __init__(self, finder: BoxFinder, rewrite: Rewrite, top_k: int) -> None:
        (model,) = finder.models
        self._side, self._labels, self._protocol = model.side, model.classes.labels, finder.protocol
        self._short_side = single_view_side(model, finder.protocol)
        self._graph, self._top_k = rewrite(model.on_pictures()), min(top_k, len(self._labels))
        self.variables = self._graph.variables

    def endpoints(self) -> Endpoints:
        return {"serving_default": (self.serving_default, IMAGE_BYTES)}

    def serving_default(self, image_bytes: tf.Tensor) -> Outputs:
        return in_pieces(
            lambda rows: self._answer(image_bytes[rows]),
            tf.size(image_bytes),
            crops_at_once(self._graph),
        )

    def _answer(self, image_bytes: tf.Tensor) -> Outputs:
        blank = (tf.zeros((self._side, self._side, 3)), tf.ones(4), tf.ones(4))
        (pictures, windows, frames), errors = map_photos(
            self._view, image_bytes, self._short_side, blank
        )
        answers = tf.cast(self._graph.run(pictures), tf.float32)
        scores, classes = tf.math.top_k(answers[..., 4], self._top_k)
        best = tf.gather(answers, classes, batch_dims=1)
        found = placement.in_photo(best, windows[:, None], frames[:, None], ops)
        is_real = tf.broadcast_to(tf.equal(errors, "")[:, None], tf.shape(scores))
        return box_outputs(self._labels, found, scores, classes, is_real, errors)

    def _view(self, image: tf.Tensor, size: GraphSize) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """The picture that the network sees, its window in the photo, and the photo's frame."""
        side, window = self._side, whole(size)
        if self._protocol == "center":
            resized = resizing.resized_size(size, self._short_side)
            ((left, top, _, _),) = crop_windows("center", resized, side)
            crop = tf.cast(tf.stack([left, top, left + side, top + side]), tf.float32)
            window = placement.reframed(crop, whole(resized), whole(size), ops)
        picture = resizing.warp(image, on_image(window, size, image), (side, side))
        return tf.ensure_shape(picture, (side, side, 3)), window, whole(size)
