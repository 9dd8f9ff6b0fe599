"""The functions that a localiser's or a detector's SavedModel serves."""

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf
from keras import ops

from keras_deepconv.detection import boxes, regions
from keras_deepconv.detection.inference import detection
from keras_deepconv.detection.inference.findings import BoxFinder
from keras_deepconv.detection.inference.localization import single_view_side
from keras_deepconv.detection.models import BoxModel
from keras_deepconv.export import graph_photos
from keras_deepconv.export.graph_photos import GraphPhoto
from keras_deepconv.export.saved_model import Endpoints
from keras_deepconv.passes.graph import Graph
from keras_deepconv.protocols import crop_windows

Outputs = dict[str, tf.Tensor]
Rewrite = Callable[[Graph], Graph]

_IMAGE_BYTES = tf.TensorSpec([None], tf.string, "image_bytes")
_PROPOSALS = tf.TensorSpec([None, None, 4], tf.float32, "proposals")


def _whole(size: tuple[Any, Any]) -> tf.Tensor:
    return tf.cast(tf.stack([0 * size[0], 0 * size[1], *size]), tf.float32)


def _in_photo(answers: tf.Tensor, windows: tf.Tensor, size: tuple[Any, Any]) -> tf.Tensor:
    found = boxes.from_window(boxes.cornered(answers[..., :4], ops), windows, ops)
    return boxes.intersection(found, _whole(size), ops)


def _answer(
    labels: Sequence[str], found: tf.Tensor, scores: Any, classes: Any, is_real: Any, errors: Any
) -> Outputs:
    names = tf.constant([label.encode("utf-8", "replace") for label in labels])
    return {
        "labels": tf.where(is_real, tf.gather(names, classes), ""),
        "classes": tf.where(is_real, classes, -1),
        "scores": tf.where(is_real, scores, 0.0),
        "boxes": tf.where(is_real[..., None], found, 0.0),
        "error": errors,
    }


class LocalizerSignatures:
    def __init__(self, finder: BoxFinder, rewrite: Rewrite, top_k: int) -> None:
        (self._model,), self._protocol = finder.models, finder.protocol
        self._graph, self._top_k = rewrite(self._model.on_pictures()), top_k
        self.variables = self._graph.variables

    def endpoints(self) -> Endpoints:
        return {"serving_default": (self.serving_default, _IMAGE_BYTES)}

    def serving_default(self, image_bytes: tf.Tensor) -> Outputs:
        side, labels = self._model.side, self._model.classes.labels
        blank = (tf.zeros((side, side, 3)), tf.ones(4), tf.ones(2, tf.int64))

        def view(content: tf.Tensor) -> Any:
            photo = GraphPhoto(content)
            is_good = tf.equal(photo.problem, "")
            return tf.cond(is_good, lambda: self._view(photo), lambda: blank), photo.problem

        (pictures, windows, sizes), errors = graph_photos.map_rows(
            view, image_bytes, (blank, tf.constant("")), at_once=4
        )
        answers = tf.cast(self._graph.run(pictures), tf.float32)
        scores, classes = tf.math.top_k(answers[..., 4], min(self._top_k, len(labels)))
        best = boxes.cornered(tf.gather(answers[..., :4], classes, batch_dims=1), ops)
        frames = tf.pad(tf.cast(sizes, tf.float32), [(0, 0), (2, 0)])[:, None]
        found = boxes.intersection(boxes.from_window(best, windows[:, None], ops), frames, ops)
        is_real = tf.broadcast_to(tf.equal(errors, "")[:, None], tf.shape(scores))
        return _answer(labels, found, scores, classes, is_real, errors)

    def _view(self, photo: GraphPhoto) -> Any:
        side, short_side = self._model.side, single_view_side(self._model, self._protocol)
        window = _whole(photo.size)
        if self._protocol == "center":
            resized = graph_photos.resized_size(photo.size, short_side)
            ((left, top, _, _),) = crop_windows("center", resized, side)
            crop = tf.cast(tf.stack([left, top, left + side, top + side]), tf.float32)
            window = boxes.from_window(boxes.to_window(crop, _whole(resized), ops), window, ops)
        image = photo.decode(short_side)
        picture = graph_photos.warp(image, _on_image(window, photo.size, image), (side, side))
        return tf.ensure_shape(picture, (side, side, 3)), window, tf.stack(photo.size)


def _on_image(windows: tf.Tensor, size: tuple[Any, Any], image: tf.Tensor) -> tf.Tensor:
    """Windows on a photo of `size`, in pixels of `image`, which shows all of it."""
    frame = _whole((tf.shape(image)[1], tf.shape(image)[0]))
    return boxes.from_window(boxes.to_window(windows, _whole(size), ops), frame, ops)


class DetectorSignatures:
    """Proposals without area are padding, so that photos with different numbers share a batch."""

    def __init__(self, finder: BoxFinder, rewrite: Rewrite, top_k: int) -> None:
        self._members = [_Member(model, rewrite) for model in finder.models]
        self._orders, self._labels, self._top_k = finder.orders, finder.classes.labels, top_k
        self.variables = [variable for member in self._members for variable in member.variables]
        # Traced once, so that both signatures share it.
        specs = [tf.TensorSpec(spec.shape, spec.dtype) for spec in (_IMAGE_BYTES, _PROPOSALS)]
        self._scored = tf.function(self._score, specs, autograph=False)

    def endpoints(self) -> Endpoints:
        return {
            "serving_default": (self.serving_default, _IMAGE_BYTES, _PROPOSALS),
            "regions": (self.regions, _IMAGE_BYTES, _PROPOSALS),
        }

    def regions(self, image_bytes: tf.Tensor, proposals: tf.Tensor) -> Outputs:
        """Every proposal's box and score for every class, before the suppression."""
        found, scores, errors = self._scored(image_bytes, proposals)
        return {"boxes": found, "scores": scores, "error": errors}

    def serving_default(self, image_bytes: tf.Tensor, proposals: tf.Tensor) -> Outputs:
        found, scores, errors = self._scored(image_bytes, proposals)
        found, scores, classes, counts = tf.image.combined_non_max_suppression(
            # One more region of no score, since the op refuses a request without any.
            tf.pad(found, [(0, 0), (0, 1), (0, 0), (0, 0)]),
            tf.pad(scores, [(0, 0), (0, 1), (0, 0)]),
            self._top_k,
            self._top_k,
            detection.NMS_IOU,
            detection.LEAST_SCORE,
            clip_boxes=False,
        )
        is_real = tf.sequence_mask(counts, self._top_k)
        return _answer(self._labels, found, scores, tf.cast(classes, tf.int32), is_real, errors)

    def _score(self, image_bytes: tf.Tensor, proposals: tf.Tensor) -> Any:
        count = len(self._labels)

        def one(row: tuple[tf.Tensor, tf.Tensor]) -> Any:
            photo, given = GraphPhoto(row[0]), row[1]
            limit = f"there are more than {regions.MOST_PROPOSALS} proposals"
            problem = tf.where(tf.shape(given)[0] > regions.MOST_PROPOSALS, limit, photo.problem)
            shape = (tf.shape(given)[0], count, 5)
            given = boxes.intersection(given, _whole(photo.size), ops)
            rows = tf.where(tf.reduce_all(given[:, 2:] - given[:, :2] >= 1, 1))
            scored = tf.cond(
                tf.equal(problem, "") & (tf.size(rows) > 0),
                lambda: tf.scatter_nd(
                    tf.cast(rows, tf.int32), self._of_photo(photo, tf.gather_nd(given, rows)), shape
                ),
                lambda: tf.zeros(shape),
            )
            return tf.ensure_shape(scored, (None, count, 5)), problem

        signature = (tf.TensorSpec((None, count, 5)), tf.TensorSpec((), tf.string))
        scored, errors = tf.map_fn(
            one, (image_bytes, proposals), fn_output_signature=signature, parallel_iterations=1
        )
        return scored[..., :4], scored[..., 4], errors

    def _of_photo(self, photo: GraphPhoto, proposals: tf.Tensor) -> tf.Tensor:
        windows = regions.with_context(proposals, ops)
        image = photo.decode(tf.reduce_max([m.short_side(photo.size) for m in self._members]))
        answers = [
            tf.gather(member.run(image, photo.size, windows), order, axis=1)
            for member, order in zip(self._members, self._orders, strict=True)
        ]
        mean = tf.add_n(answers) / len(answers)
        found = _in_photo(mean, windows[:, None], photo.size)
        scores = tf.where(boxes.areas(found, ops) > 0, mean[..., 4], 0.0)
        return tf.concat([found, scores[..., None]], -1)


class _Member:
    """As `detection.RegionNetwork`."""

    def __init__(self, model: BoxModel, rewrite: Rewrite) -> None:
        self._side, self._pooling, self._classes = model.side, model.pooling, len(model.classes)
        self._on_pictures = rewrite(model.on_pictures())
        self.variables = self._on_pictures.variables
        if self._pooling is not None:
            self._on_regions = rewrite(model.on_pooled_regions())
            self.variables += self._on_regions.variables

    def short_side(self, size: tuple[Any, Any]) -> tf.Tensor:
        if self._pooling is None:
            return tf.constant(regions.WARP_SOURCE_SIDE, tf.int64)
        return tf.minimum(*self._resized(size))

    def run(self, image: tf.Tensor, size: tuple[Any, Any], windows: tf.Tensor) -> tf.Tensor:
        pooling, side = self._pooling, self._side
        if pooling is None:
            filled, margin = graph_photos.with_margin(image, regions.OVERHANG, regions.FILL)

            def warped(piece: tf.Tensor) -> tf.Tensor:
                pictures = tf.map_fn(lambda w: graph_photos.warp(filled, w, (side, side)), piece)
                return self._on_pictures.run(tf.ensure_shape(pictures, (None, side, side, 3)))

            windows = _on_image(windows, size, image) + tf.tile(margin, [2])
            return self._in_pieces(warped, windows, detection.WARPED_AT_ONCE)
        whole = _on_image(_whole(size), size, image)
        picture = graph_photos.warp(image, whole, self._resized(size))
        maps = self._on_pictures.run(picture[None])
        return self._in_pieces(
            lambda piece: self._on_regions.run(pooling([maps, piece[None]])),
            _on_image(windows, size, picture),
            detection.POOLED_AT_ONCE,
        )

    def _resized(self, size: tuple[Any, Any]) -> tuple[Any, Any]:
        longest = tf.maximum(*size)
        width, height = (tf.maximum(n * self._side // longest, regions.LEAST_SIDE) for n in size)
        return width, height

    def _in_pieces(self, function: Callable, windows: tf.Tensor, most: int) -> tf.Tensor:
        """`function(windows)`, with the activations of only `most` windows at a time."""
        spec = tf.RaggedTensorSpec((None, self._classes, 5), tf.float32, ragged_rank=0)
        pieces = tf.map_fn(
            lambda start: tf.cast(function(windows[start : start + most]), tf.float32),
            tf.range(0, tf.shape(windows)[0], most),
            fn_output_signature=spec,
            parallel_iterations=1,
        )
        return pieces.flat_values
