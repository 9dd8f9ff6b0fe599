"""Batches of static shape for training and validation. A label of -1 marks a row to ignore."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from keras_deepconv.augmentation import Augmentation
from keras_deepconv.data.source import Encoded, Example, Shard, Source
from keras_deepconv.data.windows import CACHE_GB, HOST_DRAWS, WindowCutter, canvas_side
from keras_deepconv.errors import ImageError, warn
from keras_deepconv.images import Photo
from keras_deepconv.parallel import chunks, map_ahead
from keras_deepconv.protocols import DEFAULT_SCALE, center_crop

Batch = dict[str, np.ndarray]
DEVICE_DRAWS = 9  # Three each for the crop, the photometric factors and the colour shift.
_WHOLE = Shard()


@dataclass(frozen=True)
class LabelledPhotos:
    """Scanned examples, where they come from, and each label's output index."""

    source: Source
    examples: Sequence[Example]
    indices: dict[str, int]


class TrainingFeed:
    """Endless shuffled batches of `images`, `extents`, `draws` and `labels`.

    `extents` is the height and width that each window fills, and `draws` are the uniform numbers
    of the device's augmentation. Everything random follows from the seed and the step, so the feed
    can start anywhere. Each epoch leaves out a different remainder of less than one batch.
    """

    def __init__(
        self,
        photos: LabelledPhotos,
        augmentation: Augmentation,
        side: int,
        batch_size: int,
        seed: int = 0,
        cache_bytes: float = CACHE_GB * 2**30,
    ) -> None:
        self._photos, self._side, self._seed = photos, side, seed
        self._cutter = WindowCutter(photos.examples, augmentation, side, cache_bytes)
        self.batch_size = batch_size
        self.steps_per_epoch = len(photos.examples) // batch_size

    def blank(self, rows: int) -> Batch:
        canvas = canvas_side(self._side)
        return {
            "images": np.zeros((rows, canvas, canvas, 3), np.uint8),
            "extents": np.full((rows, 2), self._side, np.int32),
            "draws": np.zeros((rows, DEVICE_DRAWS), np.float32),
            "labels": np.full(rows, -1, np.int32),
        }

    def batches(self, first_step: int = 0, shard: Shard = _WHOLE) -> Iterator[Batch]:
        rows = self.batch_size // shard.count
        for group in chunks(map_ahead(self._cut, self._plan(first_step, shard)), rows):
            batch = self.blank(rows)
            for row, (example, window, draws) in enumerate(group):
                batch["draws"][row] = draws[HOST_DRAWS:]
                if window is not None:
                    height, width = batch["extents"][row] = window.shape[:2]
                    batch["images"][row, :height, :width] = window
                    batch["labels"][row] = self._photos.indices[example.label]
            yield batch

    def _plan(self, first_step: int, shard: Shard) -> Iterator[tuple[Any, np.ndarray]]:
        rows = self.batch_size // shard.count
        first_epoch, first = divmod(first_step, self.steps_per_epoch)
        for epoch in itertools.count(first_epoch):
            order = np.random.default_rng([self._seed, 0, epoch])
            items = self._photos.source.shuffled(self._photos.examples, order, shard)
            items = itertools.islice(items, first * rows, None)
            for step in range(first, self.steps_per_epoch):
                random = np.random.default_rng([self._seed, 1, epoch, step])
                draws = random.random((self.batch_size, HOST_DRAWS + DEVICE_DRAWS), np.float32)
                ours = draws[shard.index :: shard.count].astype(float)
                yield from zip(itertools.islice(items, rows), ours, strict=True)
            first = 0

    def _cut(self, job: tuple[Any, np.ndarray]) -> tuple[Example, Any, np.ndarray]:
        (example, encoded), draws = job
        try:
            return example, self._cutter.cut(example, encoded, draws[:HOST_DRAWS]), draws
        except ImageError as error:
            _warn_lost(error)
            return example, None, draws


class EvaluationFeed:
    """Each photo's centre crop once, as `images` and `labels`, the last batch padded."""

    def __init__(
        self,
        photos: LabelledPhotos,
        side: int,
        batch_size: int,
        scale: int = DEFAULT_SCALE,
        cache_bytes: float = 0,
    ) -> None:
        self._photos, self._side, self._scale = photos, side, scale
        self._room = int(cache_bytes // (side * side * 3))
        self._cache: dict[str, np.ndarray] = {}
        self.batch_size = batch_size

    def __len__(self) -> int:
        return len(self._photos.examples)

    def blank(self, rows: int) -> Batch:
        return {
            "images": np.zeros((rows, self._side, self._side, 3), np.uint8),
            "labels": np.full(rows, -1, np.int32),
        }

    def batches(self, shard: Shard = _WHOLE) -> Iterator[Batch]:
        """Every shard yields the same number of batches, so that workers stay in step."""
        rows, steps = self.batch_size // shard.count, -(-len(self) // self.batch_size)
        share = self._photos.examples[shard.index * steps * rows :][: steps * rows]
        crops = map_ahead(self._crop, self._photos.source.read(share))
        for _ in range(steps):
            batch = self.blank(rows)
            for row, (example, crop) in enumerate(itertools.islice(crops, rows)):
                if crop is not None:
                    batch["images"][row] = crop
                    batch["labels"][row] = self._photos.indices[example.label]
            yield batch

    def _crop(self, item: tuple[Example, Encoded]) -> tuple[Example, np.ndarray | None]:
        example, encoded = item
        if example.name in self._cache:
            return example, self._cache[example.name]
        try:
            crop = center_crop(Photo(encoded, example.name), self._side, self._scale)
        except ImageError as error:
            _warn_lost(error)
            return example, None
        if len(self._cache) < self._room:
            self._cache[example.name] = crop
        return example, crop


def _warn_lost(error: ImageError) -> None:
    warn(f"Skipping a photo that was readable when the run began: {error}.")
