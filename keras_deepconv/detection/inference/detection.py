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
from keras_deepconv.detection.inference import placement
from keras_deepconv.detection.inference.findings import BoxFinder, Findings, Item, window_runtime
from keras_deepconv.detection.models import BoxModel
from keras_deepconv.detection.proposals import Proposer, checked_proposals
from keras_deepconv.errors import ImageError, require_fraction
from keras_deepconv.images.reading import Photo
from keras_deepconv.images.resizing import Size
from keras_deepconv.inference.averaging import mean_of
from keras_deepconv.inference.ranking import ranking
from keras_deepconv.inference.runtimes.tensorflow_functions import for_this_device, traced
from keras_deepconv.passes.features import joined
from keras_deepconv.passes.graph import Graph
from keras_deepconv.passes.heads import classifier_step
from keras_deepconv.protocols import decode_for

NMS_IOU = 0.3
# Evaluation and exports keep boxes from this score up. Weaker ones add time and no precision.
LEAST_SCORE = 0.01
# How many regions the network runs on together, in the warp mode and in the fast mode.
WARPED_AT_ONCE, POOLED_AT_ONCE = 32, 128


class RegionNetwork:
    """Runs one detector on the regions of one photo.

    Args:
        with_features: Whether `run` also returns what the last layer sees of each region.
    """

    def __init__(self, model: BoxModel, precision: str, with_features: bool = False) -> None:
        self._side, self._pooling = model.side, model.pooling
        self._shape = (len(model.classes), 5)
        head = model.on_pictures() if self._pooling is None else model.on_pooled_regions()
        parts = [head.then(layers.Flatten())]
        if with_features:
            parts.append(head.up_to(classifier_step(head).inputs[0]))
        head = joined(parts)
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
        windows = regions.with_context(proposals)
        rows = [np.zeros((0, self._width), np.float32)]  # A photo may have no proposals.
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
    """`trunk` for pictures of any size."""
    return dataclasses.replace(trunk, input_shape=(None, None, 3))


def decide(
    answers: np.ndarray, proposals: np.ndarray, size: Size, min_score: float, nms_iou: float
) -> Findings:
    """Suppresses the overlaps among the regressed boxes, class by class."""
    found = placement.of_proposals(answers, proposals, boxes.whole(size))
    scores = answers[..., 4]
    is_candidate = (scores >= min_score) & (boxes.areas(found) > 0)
    is_kept = np.zeros(scores.shape, bool)
    for index in range(scores.shape[1]):
        rows = np.flatnonzero(is_candidate[:, index])
        survivors = boxes.suppress(found[rows, index], scores[rows, index], nms_iou)
        is_kept[rows[survivors], index] = True
    order = ranking(scores[is_kept])
    classes = np.nonzero(is_kept)[1]
    return Findings(found[is_kept][order], scores[is_kept][order], classes[order], proposals)


class BoxDetector(BoxFinder):
    """Runs detectors. An ensemble averages each region's answers before overlaps are dropped."""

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
        """Finds each item's objects. `proposals`, one array for each item, replace the search."""
        jobs = zip(items, proposals or itertools.repeat(None), strict=False)
        for tag, prepared in map_ahead(self._prepare, jobs, chunk_size=1):
            if isinstance(prepared, ImageError):
                yield tag, prepared
            else:
                _, size, found = prepared
                yield tag, decide(self.answers(*prepared), found, size, *self._thresholds)

    def answers(self, image: Image.Image, size: Size, proposals: np.ndarray) -> np.ndarray:
        """The mean answer of the models for each proposal and class."""
        pairs = zip(self._networks, self.orders, strict=True)
        return mean_of([net.run(image, size, proposals)[0][:, order] for net, order in pairs])

    def _prepare(self, job: tuple[Item, Any]) -> tuple[Any, Any]:
        (tag, source, name), given = job
        try:
            photo = Photo(source, name)
            image = decode_for(photo, max(net.short_side(photo.size) for net in self._networks))
            if given is None:
                found = self.proposer(source, name)
            else:
                found = checked_proposals(given, photo)
        except ImageError as error:
            return tag, error.with_traceback(None)
        return tag, (image, photo.size, found)
