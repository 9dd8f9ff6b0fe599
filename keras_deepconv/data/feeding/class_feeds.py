"""Training and validation batches for classifiers."""

from typing import Any

import numpy as np

from keras_deepconv.data.feeding.feeds import Batch, LabelledPhotos, Rows, ShuffledFeed
from keras_deepconv.data.feeding.windows import CACHE_GB, HOST_DRAWS, WindowCutter, canvas_side
from keras_deepconv.data.source import Encoded, Example
from keras_deepconv.images.augmentation import Augmentation
from keras_deepconv.images.reading import Photo
from keras_deepconv.protocols import DEFAULT_SCALE, Scale, center_crop


class _ClassRows(Rows):
    """`labels` are class indices.

    Where photos have several labels, `label_sets` holds `LabelledPhotos.targets_of` each, and
    `labels` only tells a photo (0) from padding (-1).
    """

    def __init__(self, photos: LabelledPhotos, side: int) -> None:
        self._photos, self._side = photos, side

    def _blank_labels(self, rows: int) -> Batch:
        batch = {"labels": np.full(rows, -1, np.int32)}
        if self._photos.source.is_multi_label:
            batch["label_sets"] = np.zeros((rows, len(self._photos.indices)), np.int32)
        return batch

    def _labels_of(self, example: Example) -> Batch:
        if self._photos.source.is_multi_label:
            return {"labels": np.array(0), "label_sets": self._photos.targets_of(example)}
        return {"labels": np.array(self._photos.indices[example.label])}


class TrainingWindows(_ClassRows):
    """`images` are windows for the device to crop, and `extents` the size that each one fills."""

    host_draws = HOST_DRAWS

    def __init__(
        self, photos: LabelledPhotos, augmentation: Augmentation, side: int, cache_bytes: float
    ) -> None:
        super().__init__(photos, side)
        self._cutter = WindowCutter(photos.examples, augmentation, side, cache_bytes)

    def blank(self, rows: int) -> Batch:
        canvas = canvas_side(self._side)
        return self._blank_labels(rows) | {
            "images": np.zeros((rows, canvas, canvas, 3), np.uint8),
            "extents": np.full((rows, 2), self._side, np.int32),
        }

    def row(self, example: Example, encoded: Encoded, draws: Any) -> Batch:
        window = self._cutter.cut(example, encoded, draws)
        return self._labels_of(example) | {"images": window, "extents": np.array(window.shape[:2])}


class CenterCrops(_ClassRows):
    """`images` are the centre crops that `predict` sees."""

    def __init__(
        self,
        photos: LabelledPhotos,
        side: int,
        scale: Scale = DEFAULT_SCALE,
        cache_bytes: float = 0,
    ) -> None:
        super().__init__(photos, side)
        self._scale = scale
        self._most_cached = int(cache_bytes // (side * side * 3))
        self._cache: dict[str, np.ndarray] = {}

    def blank(self, rows: int) -> Batch:
        images = np.zeros((rows, self._side, self._side, 3), np.uint8)
        return self._blank_labels(rows) | {"images": images}

    def row(self, example: Example, encoded: Encoded, draws: Any) -> Batch:
        crop = self._cache.get(example.name)
        if crop is None:
            crop = center_crop(Photo(encoded, example.name), self._side, self._scale)
            if len(self._cache) < self._most_cached:
                self._cache[example.name] = crop
        return self._labels_of(example) | {"images": crop}


class TrainingFeed(ShuffledFeed):
    """Shuffled batches of `TrainingWindows`."""

    def __init__(
        self,
        photos: LabelledPhotos,
        augmentation: Augmentation,
        side: int,
        batch_size: int,
        seed: int = 0,
        cache_bytes: float = CACHE_GB * 2**30,
    ) -> None:
        rows = TrainingWindows(photos, augmentation, side, cache_bytes)
        super().__init__(photos, rows, batch_size, seed)
