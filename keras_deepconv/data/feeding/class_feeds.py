"""Training and validation batches for classifiers."""

from typing import Any

import numpy as np

from keras_deepconv.data.feeding.feeds import Batch, LabelledPhotos, OrderedFeed, Rows, ShuffledFeed
from keras_deepconv.data.feeding.windows import CACHE_GB, HOST_DRAWS, WindowCutter, canvas_side
from keras_deepconv.data.source import Encoded, Example
from keras_deepconv.images.augmentation import Augmentation
from keras_deepconv.images.reading import Photo
from keras_deepconv.protocols import DEFAULT_SCALE, center_crop


class TrainingFeed(ShuffledFeed):
    """`images` are windows for the device to crop, and `extents` the size that each fills."""

    def __init__(
        self,
        photos: LabelledPhotos,
        augmentation: Augmentation,
        side: int,
        batch_size: int,
        seed: int = 0,
        cache_bytes: float = CACHE_GB * 2**30,
    ) -> None:
        cutter = WindowCutter(photos.examples, augmentation, side, cache_bytes)
        super().__init__(photos, _Windows(cutter, side, photos.indices), batch_size, seed)


class EvaluationFeed(OrderedFeed):
    """`images` are centre crops."""

    def __init__(
        self,
        photos: LabelledPhotos,
        side: int,
        batch_size: int,
        scale: int = DEFAULT_SCALE,
        cache_bytes: float = 0,
    ) -> None:
        super().__init__(photos, _CenterCrops(side, scale, photos.indices, cache_bytes), batch_size)


class _Windows(Rows):
    host_draws = HOST_DRAWS

    def __init__(self, cutter: WindowCutter, side: int, indices: dict[str, int]) -> None:
        self._cutter, self._side, self._indices = cutter, side, indices

    def blank(self, rows: int) -> Batch:
        canvas = canvas_side(self._side)
        return {
            "images": np.zeros((rows, canvas, canvas, 3), np.uint8),
            "extents": np.full((rows, 2), self._side, np.int32),
            "labels": np.full(rows, -1, np.int32),
        }

    def row(self, example: Example, encoded: Encoded, draws: Any) -> Batch:
        window = self._cutter.cut(example, encoded, draws)
        label = np.array(self._indices[example.label])
        return {"images": window, "extents": np.array(window.shape[:2]), "labels": label}


class _CenterCrops(Rows):
    def __init__(self, side: int, scale: int, indices: dict[str, int], cache_bytes: float) -> None:
        self._side, self._scale, self._indices = side, scale, indices
        self._room = int(cache_bytes // (side * side * 3))
        self._cache: dict[str, np.ndarray] = {}

    def blank(self, rows: int) -> Batch:
        return {
            "images": np.zeros((rows, self._side, self._side, 3), np.uint8),
            "labels": np.full(rows, -1, np.int32),
        }

    def row(self, example: Example, encoded: Encoded, draws: Any) -> Batch:
        if (crop := self._cache.get(example.name)) is None:
            crop = center_crop(Photo(encoded, example.name), self._side, self._scale)
            if len(self._cache) < self._room:
                self._cache[example.name] = crop
        return {"images": crop, "labels": np.array(self._indices[example.label])}
