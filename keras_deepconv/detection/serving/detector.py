"""The functions that a detector's SavedModel serves."""

from collections.abc import Callable

import tensorflow as tf
from keras import ops

from keras_deepconv.detection import boxes, regions
from keras_deepconv.detection.inference import detection, placement
from keras_deepconv.detection.inference.findings import BoxFinder
from keras_deepconv.detection.models import BoxModel
from keras_deepconv.detection.serving.outputs import Rewrite, box_outputs, on_image, whole
from keras_deepconv.export.graph import resizing
from keras_deepconv.export.graph.loops import in_pieces
from keras_deepconv.export.graph.photos import GraphPhoto, GraphSize
from keras_deepconv.export.saved_model import Endpoints
from keras_deepconv.export.signatures import IMAGE_BYTES, Outputs
from keras_deepconv.inference.averaging import mean_of

_PROPOSALS = tf.TensorSpec([None, None, 4], tf.float32, "proposals")


class DetectorSignatures:
    """The endpoints of a detector or an ensemble. Photos are worked on one at a time.

    Proposals without area are padding, so that the photos of a request can have different numbers.
    """

    def __init__(self, finder: BoxFinder, rewrite: Rewrite, top_k: int) -> None:
        self._networks = [_GraphRegionNetwork(model, rewrite) for model in finder.models]
        self._orders, self._labels, self._top_k = finder.orders, finder.classes.labels, top_k
        self.variables = [variable for net in self._networks for variable in net.variables]
        # This is traced once, so that both signatures share it in the graph.
        specs = [tf.TensorSpec([], tf.string), tf.TensorSpec([None, 4])]
        self._regions = tf.function(self._regions_of_file, specs, autograph=False)

    def endpoints(self) -> Endpoints:
        return {
            "serving_default": (self.serving_default, IMAGE_BYTES, _PROPOSALS),
            "regions": (self.regions, IMAGE_BYTES, _PROPOSALS),
        }

    def regions(self, image_bytes: tf.Tensor, proposals: tf.Tensor) -> Outputs:
        """Every proposal's box and score for every class, before non-maximum suppression."""
        return self._each_photo(lambda outputs: outputs, image_bytes, proposals)

    def serving_default(self, image_bytes: tf.Tensor, proposals: tf.Tensor) -> Outputs:
        return self._each_photo(self._suppress, image_bytes, proposals)

    def _each_photo(
        self, finish: Callable[[Outputs], Outputs], image_bytes: tf.Tensor, proposals: tf.Tensor
    ) -> Outputs:
        def answer(one_row: slice) -> Outputs:
            class_count = len(self._labels)
            scored, errors = tf.map_fn(
                lambda row: self._regions(*row),
                (image_bytes[one_row], proposals[one_row]),
                fn_output_signature=(
                    tf.TensorSpec((None, class_count, 5)),
                    tf.TensorSpec((), tf.string),
                ),
            )
            return finish({"boxes": scored[..., :4], "scores": scored[..., 4], "error": errors})

        count = tf.size(image_bytes)
        is_paired = tf.debugging.Assert(
            tf.equal(tf.shape(proposals)[0], count), ["`proposals` needs one row for each photo."]
        )
        with tf.control_dependencies([is_paired]):
            count = tf.identity(count)
        return in_pieces(answer, count, 1)

    def _suppress(self, scored: Outputs) -> Outputs:
        found, scores, classes, counts = tf.image.combined_non_max_suppression(
            # The op refuses a request without regions, so one with a score of zero is added.
            tf.pad(scored["boxes"], [(0, 0), (0, 1), (0, 0), (0, 0)]),
            tf.pad(scored["scores"], [(0, 0), (0, 1), (0, 0)]),
            self._top_k,
            self._top_k,
            detection.NMS_IOU,
            detection.LEAST_SCORE,
            clip_boxes=False,
        )
        classes, is_real = tf.cast(classes, tf.int32), tf.sequence_mask(counts, self._top_k)
        return box_outputs(self._labels, found, scores, classes, is_real, scored["error"])

    def _regions_of_file(
        self, content: tf.Tensor, proposals: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """A box and a score for each proposal and class, and the photo's error text."""
        photo, class_count = GraphPhoto.of(content), len(self._labels)
        too_many = f"there are more than {regions.MOST_PROPOSALS} proposals"
        problem = tf.where(tf.shape(proposals)[0] > regions.MOST_PROPOSALS, too_many, photo.problem)
        inside = boxes.intersection(proposals, whole(photo.size), ops)
        has_area = tf.reduce_all(inside[:, 2:] - inside[:, :2] >= 1, 1)
        rows = tf.cast(tf.where(has_area), tf.int32)
        shape = (tf.shape(proposals)[0], class_count, 5)
        scored = tf.cond(
            tf.equal(problem, "") & (tf.size(rows) > 0),
            lambda: tf.scatter_nd(rows, self._score(photo, tf.gather_nd(inside, rows)), shape),
            lambda: tf.zeros(shape),
        )
        return tf.ensure_shape(scored, (None, class_count, 5)), problem

    def _score(self, photo: GraphPhoto, proposals: tf.Tensor) -> tf.Tensor:
        windows = regions.with_context(proposals, ops)
        image = photo.decode(tf.reduce_max([net.short_side(photo.size) for net in self._networks]))
        answers = mean_of(
            [
                tf.gather(network.run(image, photo.size, windows), order, axis=1)
                for network, order in zip(self._networks, self._orders, strict=True)
            ]
        )
        found = placement.of_proposals(answers, proposals, whole(photo.size), ops)
        scores = tf.where(boxes.areas(found, ops) > 0, answers[..., 4], 0.0)
        return tf.concat([found, scores[..., None]], -1)


class _GraphRegionNetwork:
    """What `detection.RegionNetwork` does on the host, done in a graph."""

    def __init__(self, model: BoxModel, rewrite: Rewrite) -> None:
        self._side, self._pooling, self._classes = model.side, model.pooling, len(model.classes)
        self._on_pictures = rewrite(model.on_pictures())
        self.variables = self._on_pictures.variables
        if self._pooling is not None:
            self._on_regions = rewrite(model.on_pooled_regions())
            self.variables += self._on_regions.variables

    def short_side(self, size: GraphSize) -> tf.Tensor:
        """The resolution that it needs of a photo of `size`."""
        if self._pooling is None:
            return tf.constant(regions.WARP_SOURCE_SIDE, tf.int64)
        return tf.minimum(*self._resized(size))

    def run(self, image: tf.Tensor, size: GraphSize, windows: tf.Tensor) -> tf.Tensor:
        """The model's answer for each window and class."""
        if self._pooling is None:
            return self._on_warped_windows(image, size, windows)
        pooling = self._pooling
        picture = resizing.warp(image, on_image(whole(size), size, image), self._resized(size))
        maps = self._on_pictures.run(picture[None])
        return self._in_pieces(
            lambda piece: self._on_regions.run(pooling([maps, piece[None]])),
            on_image(windows, size, picture),
            detection.POOLED_AT_ONCE,
        )

    def _on_warped_windows(
        self, image: tf.Tensor, size: GraphSize, windows: tf.Tensor
    ) -> tf.Tensor:
        side = self._side
        filled, margin = resizing.with_margin(image, regions.OVERHANG, regions.FILL)

        def run(piece: tf.Tensor) -> tf.Tensor:
            # Each window copies its part of the photo, so only two are warped at a time.
            pictures = tf.map_fn(
                lambda w: resizing.warp(filled, w, (side, side)), piece, parallel_iterations=2
            )
            return self._on_pictures.run(tf.ensure_shape(pictures, (None, side, side, 3)))

        windows = on_image(windows, size, image) + tf.tile(margin, [2])
        return self._in_pieces(run, windows, detection.WARPED_AT_ONCE)

    def _resized(self, size: GraphSize) -> GraphSize:
        longest = tf.maximum(*size)
        width, height = (tf.maximum(n * self._side // longest, regions.LEAST_SIDE) for n in size)
        return width, height

    def _in_pieces(
        self, function: Callable[[tf.Tensor], tf.Tensor], windows: tf.Tensor, at_once: int
    ) -> tf.Tensor:
        def of_piece(rows: slice) -> tf.Tensor:
            answers = tf.cast(function(windows[rows]), tf.float32)
            return tf.ensure_shape(answers, (None, self._classes, 5))

        return in_pieces(of_piece, tf.shape(windows)[0], at_once)
