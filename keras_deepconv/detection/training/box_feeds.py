"""Training and validation batches for localisers and detectors.

Targets are boxes as fractions of the window that the network sees.
"""

import abc
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from PIL import Image

from keras_deepconv.data.feeding.feeds import Batch, Rows
from keras_deepconv.data.source import Encoded, Example
from keras_deepconv.detection import boxes, regions
from keras_deepconv.detection.source import BoxSource, Objects
from keras_deepconv.images.augmentation import PAPER_SIDE, Augmentation
from keras_deepconv.images.reading import Photo
from keras_deepconv.images.resizing import Size
from keras_deepconv.protocols import decode_for

BACKGROUND, PADDING = -1, -2  # The classes of regions that show no object, and of no region.

_MOST_TARGETS = 16
_LEAST_VISIBLE = 0.6
_ATTEMPTS = 10
_POSITIVE_SHARE = 0.25  # R-CNN's 32 in 128.
_REGRESSED_IOU = 0.4
_JITTERS = 4


class BoxRows(Rows):
    """What the rows of localisers and detectors share.

    Without `draws`, a photo's row is the same every time, as validation needs.
    """

    host_draws = 2
    widening = 1.15  # Area crops may be larger than the photo, so objects can also look smaller.

    def __init__(
        self,
        source: BoxSource,
        class_names: Sequence[str],
        augmentation: Augmentation,
        side: int,
        cache_bytes: float,
    ) -> None:
        self._source, self._augmentation, self._side = source, augmentation, side
        self._indices = {name: index for index, name in enumerate(class_names)}
        self._cache: dict[str, Image.Image] = {}
        self._room = cache_bytes

    def row(self, example: Example, encoded: Encoded, draws: np.ndarray | None) -> Batch:
        seed = int(example.digest[:8], 16) if draws is None else (draws * 2**24).astype(int)
        return self._row(example, encoded, np.random.default_rng(seed), draws is not None)

    @abc.abstractmethod
    def _row(
        self, example: Example, encoded: Encoded, random: np.random.Generator, training: bool
    ) -> Batch: ...

    def _decoded(self, example: Example, encoded: Encoded, short_side: int) -> Image.Image:
        if (image := self._cache.get(example.name)) is None:
            image = decode_for(Photo(encoded, example.name), short_side)
            self._room -= 4 * image.width * image.height
            if self._room > 0:
                self._cache[example.name] = image.copy()  # Without its encoded file.
        return image

    def _classes_of(self, objects: Objects) -> np.ndarray:
        return np.array([self._indices.get(name, PADDING) for name in objects.labels], np.int32)

    def _random_window(self, size: Size, random: np.random.Generator) -> np.ndarray:
        augmentation = self._augmentation
        if augmentation.crop == "scale":
            sides = np.full(2, min(size) * PAPER_SIDE / random.uniform(*augmentation.scales))
        else:
            stretch = math.exp(random.uniform(*np.log(augmentation.aspect)) / 2)
            zoom = self.widening * math.sqrt(random.uniform(*augmentation.area))
            sides = np.multiply(size, (zoom * stretch, zoom / stretch))
        low = random.random(2) * (size - sides)
        return np.concatenate([low, low + sides]).astype(np.float32)

    def _mirrors(self, random: np.random.Generator, training: bool) -> bool:
        return training and self._augmentation.flip and random.random() < 0.5


def _visible(found: np.ndarray, window: np.ndarray) -> np.ndarray:
    return boxes.areas(boxes.intersection(found, window)) >= _LEAST_VISIBLE * boxes.areas(found)


class LocalizationRows(BoxRows):
    """A row holds a window of the photo, and one of the classes that are in it.

    Its `targets` are that class's boxes, repeated to fill the array.
    """

    widening = 1.4

    def blank(self, rows: int) -> Batch:
        return {
            "images": np.zeros((rows, self._side, self._side, 3), np.uint8),
            "targets": np.zeros((rows, _MOST_TARGETS, 4), np.float32),
            "labels": np.full(rows, -1, np.int32),
        }

    def _row(
        self, example: Example, encoded: Encoded, random: np.random.Generator, training: bool
    ) -> Batch:
        size, objects = (example.width, example.height), self._source.objects_of(example).clear
        sees_crops = self._augmentation.crop == "scale"
        window = boxes.whole(size)
        if sees_crops:
            window = regions.center_window(size, self._side, self._augmentation.scales[0])
        for _ in range(_ATTEMPTS if training else 0):
            attempt = self._random_window(size, random)
            if (is_seen := _visible(objects.boxes, attempt)).any():
                window, objects = attempt, objects[is_seen]
                break
        label = random.choice(np.unique(objects.labels))
        found = objects.boxes[objects.labels == label]
        found = found[np.argsort(-boxes.areas(found), kind="stable")]
        targets = boxes.to_window(found, window)
        # A network that is tested on crops must predict the part of an object outside the crop.
        # One that is tested on whole photos never has to.
        if not sees_crops:
            targets = targets.clip(0, 1)
        image = self._decoded(example, encoded, self._side)
        pixels = regions.warp(image, size, window, (self._side, self._side))
        if self._mirrors(random, training):
            pixels, targets = pixels[:, ::-1], boxes.mirrored(targets)
        return {
            "images": pixels,
            "targets": np.resize(targets, (_MOST_TARGETS, 4)),
            "labels": np.array(self._indices[label]),
        }


class RegionRows(BoxRows):
    """A row holds a sample of one photo's regions.

    `classes` is what each region shows. Where a region is close enough to an object for box
    regression, `nearest` is that object's class and `targets` is its box.
    """

    count: int

    def __init__(self, *shared: Any, proposals: Mapping[str, np.ndarray]) -> None:
        super().__init__(*shared)
        self.proposals = proposals  # By digest.

    def blank(self, rows: int) -> Batch:
        return {
            "classes": np.full((rows, self.count), PADDING, np.int32),
            "nearest": np.full((rows, self.count), PADDING, np.int32),
            "targets": np.zeros((rows, self.count, 4), np.float32),
            "labels": np.full(rows, -1, np.int32),
        }

    def _sample(
        self, example: Example, random: np.random.Generator, frame: np.ndarray
    ) -> tuple[np.ndarray, Batch]:
        """The windows of regions that are visible in `frame`, and what is true of them."""
        objects = self._source.objects_of(example)
        truths = np.repeat(objects.boxes, _JITTERS, 0)
        shifted = np.array([0, 0, 1, 1], np.float32) + random.uniform(-0.25, 0.25, truths.shape)
        parts = [self.proposals[example.digest], objects.boxes, boxes.from_window(shifted, truths)]
        pool = np.concatenate(parts, dtype=np.float32)
        pool = pool[_visible(pool, frame)]
        # An empty box is added, so that a photo without objects still has a column of overlaps.
        truths = np.concatenate([objects.boxes, np.zeros((1, 4), np.float32)])
        labels = np.where(objects.difficult, PADDING, self._classes_of(objects))
        overlaps = boxes.iou(pool, truths)
        best, overlap = overlaps.argmax(1), overlaps.max(1)
        nearest = np.where(overlap >= _REGRESSED_IOU, np.append(labels, PADDING)[best], PADDING)
        classes = np.where(overlap >= boxes.MATCHING_IOU, nearest, BACKGROUND)
        positives = _evenly(classes, classes >= 0, round(self.count * _POSITIVE_SHARE), random)
        # Half of the background lies on an object, since those are the regions that mislead.
        negatives = _evenly(
            overlap >= 0.1, classes == BACKGROUND, self.count - len(positives), random
        )
        chosen = np.concatenate([positives, negatives])
        windows = regions.with_context(pool[chosen])
        return windows, {
            "classes": classes[chosen],
            "nearest": nearest[chosen],
            "targets": boxes.to_window(truths[best[chosen]], windows),
            "labels": np.array(0),
        }


def _evenly(
    groups: np.ndarray, is_eligible: np.ndarray, most: int, random: np.random.Generator
) -> np.ndarray:
    """Up to `most` indices, drawn so that rare groups come as often as common ones."""
    eligible = np.flatnonzero(is_eligible)
    _, group, sizes = np.unique(groups[eligible], return_inverse=True, return_counts=True)
    return eligible[np.argsort(random.random(len(eligible)) * sizes[group])[:most]]


class PooledRows(RegionRows):
    """The photo on a canvas, with `regions` in its pixels."""

    count = 128

    def __init__(self, *shared: Any, proposals: Mapping[str, np.ndarray], canvas: Size) -> None:
        super().__init__(*shared, proposals=proposals)
        self._canvas = canvas

    def blank(self, rows: int) -> Batch:
        return super().blank(rows) | {
            "images": np.tile(np.array(regions.FILL, np.uint8), (rows, *self._canvas[::-1], 1)),
            "regions": np.zeros((rows, self.count, 4), np.float32),
        }

    def _row(
        self, example: Example, encoded: Encoded, random: np.random.Generator, training: bool
    ) -> Batch:
        size = (example.width, example.height)
        output = regions.with_long_side(size, self._side)
        frame = self._random_window(size, random) if training else boxes.whole(size)
        windows, row = self._sample(example, random, frame)
        pixels = regions.warp(self._decoded(example, encoded, min(output)), size, frame, output)
        places = boxes.to_window(windows, frame)
        if self._mirrors(random, training):
            pixels, places = pixels[:, ::-1], boxes.mirrored(places)
            row["targets"] = boxes.mirrored(row["targets"])
        return row | {"images": pixels, "regions": boxes.from_window(places, boxes.whole(output))}


class WarpedRows(RegionRows):
    """Each region as a picture of its own."""

    count = 32

    def blank(self, rows: int) -> Batch:
        images = np.zeros((rows, self.count, self._side, self._side, 3), np.uint8)
        return super().blank(rows) | {"images": images}

    def _row(
        self, example: Example, encoded: Encoded, random: np.random.Generator, training: bool
    ) -> Batch:
        size = (example.width, example.height)
        windows, row = self._sample(example, random, boxes.whole(size))
        image = self._decoded(example, encoded, regions.WARP_SOURCE_SIDE)
        pixels = regions.warp_each(image, size, windows, self._side)
        if self._mirrors(random, training):
            pixels, row["targets"] = pixels[:, :, ::-1], boxes.mirrored(row["targets"])
        return row | {"images": pixels}
