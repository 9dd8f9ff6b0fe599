"""R-CNN (Szegedy et al. 2014, section 8): score each proposal, then suppress the overlaps."""

import dataclasses
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from keras import layers
from PIL import Image

from keras_deepconv._util.parallel import map_ahead
from keras_deepconv.detection import boxes, regions
from keras_deepconv.detection.inference.findings import BoxFinder, Findings, Item, window_runtime
from keras_deepconv.detection.models import BoxModel
from keras_deepconv.detection.proposals import Proposer, checked_proposals
from keras_deepconv.errors import ImageError, require_fraction
from keras_deepconv.images.reading import Photo
from keras_deepconv.images.resizing import Size
from keras_deepconv.inference.ranking import ranking
from keras_deepconv.inference.runtimes.tensorflow_functions import for_this_device, traced
from keras_deepconv.passes.features import joined
from keras_deepconv.passes.graph import Graph
from keras_deepconv.passes.heads import classifier_step
from keras_deepconv.protocols import decode_for

NMS_IOU = 0.3
LEAST_SCORE = 0.01  # What scores and exports keep. Below it, boxes add time and no precision.
WARPED_AT_ONCE, POOLED_AT_ONCE = 32, 128


class RegionNetwork:
    """One detector on one photo's regions.

    Args:
        with_features: Whether `run` also returns what the last layer sees of each region.
    """

    def __init__(self, model: BoxModel, precision: str, with_features: bool = False) -> None:
        self._side, self._pooling = model.side, model.pooling
        self._shape = (len(model.classes), 5)
        head = model.on_pictures() if self._pooling is None else model.on_pooled_regions()
        parts = [head.then(layers.Flatten())]
        head = joined(parts + [head.up_to(classifier_step(head).inputs[0])] * with_features)
        self._width = head.shapes()[head.output][0]
        if self._pooling is None:
            self._on_windows = window_runtime(model, head, precision).run_crops
        else:
            self._trunk = traced(on_any_photo(for_this_device(model.on_pictures(), precision)))
            self._on_regions = self._trace_head(for_this_device(head, precision))

    def short_side(self, size: Size) -> int:
        """The resolution that it needs of a photo of `size`."""
        if self._pooling is None:
            return regions.WARP_SOURCE_SIDE
        return min(regions.with_long_side(size, self._side))

    def run(
        self, image: Image.Image, size: Size, proposals: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The model's answer for each proposal, and its features."""
        windows, rows = regions.with_context(proposals), [np.zeros((0, self._width), np.float32)]
        if self._pooling is None:
            pieces = np.split(windows, range(WARPED_AT_ONCE, len(windows), WARPED_AT_ONCE))
            warped = map_ahead(lambda w: regions.warp_each(image, size, w, self._side), pieces, 1)
            rows += [self._on_windows(pictures) for pictures in warped if len(pictures)]
        elif len(windows):
            output = regions.with_long_side(size, self._side)
            maps = tf.constant(
                self._trunk(regions.warp(image, size, boxes.whole(size), output)[None])
            )
            windows = regions.rescaled(windows, size, output).astype(np.float32)
            pieces = np.split(windows, range(POOLED_AT_ONCE, len(windows), POOLED_AT_ONCE))
            rows += [self._on_regions(maps, tf.constant(piece[None])).numpy() for piece in pieces]
        answers, features = np.split(np.concatenate(rows), [np.prod(self._shape)], 1)
        return answers.reshape(-1, *self._shape), features

    def _trace_head(self, head: Graph) -> Any:
        pooling: Any = self._pooling

        def run(maps: tf.Tensor, windows: tf.Tensor) -> tf.Tensor:
            return tf.cast(head.run(pooling([maps, windows])), tf.float32)

        specs = tf.TensorSpec((1, None, None, head.input_shape[-1])), tf.TensorSpec((1, None, 4))
        return tf.function(run, autograph=False).get_concrete_function(*specs)


def on_any_photo(trunk: Graph) -> Graph:
    return dataclasses.replace(trunk, input_shape=(None, None, 3))


def placed(answers: np.ndarray, proposals: np.ndarray, size: Size) -> np.ndarray:
    """Each proposal's regressed box for each class, in pixels of the photo."""
    windows = regions.with_context(proposals)[:, None]
    found = boxes.from_window(boxes.cornered(answers[..., :4]), windows)
    return boxes.intersection(found, boxes.whole(size))


def decide(
    answers: np.ndarray, proposals: np.ndarray, size: Size, min_score: float, nms_iou: float
) -> Findings:
    """Suppresses the overlaps among the regressed boxes, class by class."""
    found, scores = placed(answers, proposals, size), answers[..., 4]
    is_kept = np.zeros(scores.shape, bool)
    for index, is_candidate in enumerate(((scores >= min_score) & (boxes.areas(found) > 0)).T):
        rows = np.flatnonzero(is_candidate)
        is_kept[rows[boxes.suppress(found[rows, index], scores[rows, index], nms_iou)], index] = (
            True
        )
    order = ranking(scores[is_kept])
    classes = np.nonzero(is_kept)[1]
    return Findings(found[is_kept][order], scores[is_kept][order], classes[order], proposals)


class BoxDetector(BoxFinder):
    """An ensemble averages each region's scores and boxes before the suppression."""

    detects = True

    def __init__(
        self,
        models: Sequence[BoxModel],
        proposer: Proposer,
        precision: str = "float32",
        min_score: float = LEAST_SCORE,
        nms_iou: float = NMS_IOU,
    ) -> None:
        super().__init__(models, precision)
        require_fraction("min_score", min_score)
        require_fraction("nms_iou", nms_iou)
        self.protocol = " + ".join(dict.fromkeys(model.provenance["mode"] for model in models))
        self.proposer, self._thresholds = proposer, (min_score, nms_iou)
        self._networks = [RegionNetwork(model, precision) for model in models]

    def find(
        self, items: Iterable[Item], proposals: Iterable[Any] | None = None
    ) -> Iterator[tuple[Any, Findings | ImageError]]:
        """`proposals`, one array for each item, take the place of the proposer's."""
        jobs = zip(items, proposals or itertools.repeat(None), strict=False)
        for tag, prepared in map_ahead(self._prepare, jobs, chunk_size=1):
            if isinstance(prepared, ImageError):
                yield tag, prepared
            else:
                _, size, found = prepared
                yield tag, decide(self.answers(*prepared), found, size, *self._thresholds)

    def answers(self, image: Image.Image, size: Size, proposals: np.ndarray) -> np.ndarray:
        pairs = zip(self._networks, self.orders, strict=True)
        return np.mean([net.run(image, size, proposals)[0][:, order] for net, order in pairs], 0)

    def _prepare(self, job: tuple[Item, Any]) -> tuple[Any, Any]:
        (tag, source, name), given = job
        try:
            photo = Photo(source, name)
            image = decode_for(photo, max(net.short_side(photo.size) for net in self._networks))
            found = (
                self.proposer(source, name) if given is None else checked_proposals(given, photo)
            )
        except ImageError as error:
            return tag, error.with_traceback(None)
        return tag, (image, photo.size, found)
