"""Batches of static shape for training and validation. A label of -1 marks a row to ignore."""

import abc
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from keras_deepconv._util.parallel import chunks, map_ahead
from keras_deepconv.data.feeding.lost_photos import LostPhotos
from keras_deepconv.data.source import Encoded, Example, Shard, Source
from keras_deepconv.errors import ImageError

Batch = dict[str, np.ndarray]
DEVICE_DRAWS = 9  # Three each for the crop, the photometric factors and the colour shift.
_WHOLE = Shard()


@dataclass(frozen=True)
class LabelledPhotos:
    """Scanned examples, where they come from, and each class's output index.

    Attributes:
        lost: Collects the photos that can no longer be read. Without it, the first one is an error.
    """

    source: Source
    examples: Sequence[Example]
    indices: dict[str, int]
    lost: LostPhotos | None = None

    def targets_of(self, example: Example) -> np.ndarray:
        """For each class, 1 if the photo has it, 0 if it does not, and -1 if that is unsure."""
        targets = np.zeros(len(self.indices), np.int32)
        for name, is_sure in self.source.labels_of(example).items():
            targets[self.indices[name]] = 1 if is_sure else -1
        return targets


class Rows(abc.ABC):
    """How one photo becomes one row of a batch.

    Attributes:
        host_draws: How many uniform random numbers `row` takes in training.
    """

    host_draws = 0

    @abc.abstractmethod
    def blank(self, rows: int) -> Batch:
        """A batch of padding, whose `labels` are -1."""

    @abc.abstractmethod
    def row(self, example: Example, encoded: Encoded, draws: Any) -> Batch:
        """The arrays of one row. Each may be smaller than in `blank`, and is then padded.

        `draws` holds the random numbers in training, and is None in validation.
        """

    def batch(self, rows: Iterable[Batch], size: int) -> Batch:
        batch = self.blank(size)
        for index, row in enumerate(rows):
            for name, array in row.items():
                filled_part = tuple(slice(length) for length in array.shape)
                batch[name][index, ...][filled_part] = array
        return batch


class _Feed:
    def __init__(self, photos: LabelledPhotos, rows: Rows, batch_size: int) -> None:
        self._photos, self._rows, self.batch_size = photos, rows, batch_size

    def _row_or_padding(self, item: tuple[Example, Encoded], draws: Any = None) -> Batch:
        example, encoded = item
        try:
            return self._rows.row(example, encoded, draws)
        except ImageError as error:
            if self._photos.lost is None:
                raise
            self._photos.lost.add(example, error)
            return {}


class ShuffledFeed(_Feed):
    """Endless shuffled batches, with `draws`: the random numbers of the device's augmentation.

    Everything random follows from the seed and the step, so the feed can start anywhere. Each epoch
    leaves out a different remainder of less than one batch.
    """

    def __init__(self, photos: LabelledPhotos, rows: Rows, batch_size: int, seed: int = 0) -> None:
        super().__init__(photos, rows, batch_size)
        self._seed = seed
        self.steps_per_epoch = len(photos.examples) // batch_size

    def blank(self, rows: int) -> Batch:
        return self._rows.blank(rows) | {"draws": np.zeros((rows, DEVICE_DRAWS), np.float32)}

    def batches(self, first_step: int = 0, shard: Shard = _WHOLE) -> Iterator[Batch]:
        size = self.batch_size // shard.count
        made = map_ahead(self._make_row, self._photos_and_draws(first_step, shard), min(size, 8))
        for group in chunks(made, size):
            rows, draws = zip(*group, strict=True)
            yield self._rows.batch(rows, size) | {"draws": np.array(draws, np.float32)}

    def _photos_and_draws(self, first_step: int, shard: Shard) -> Iterator[tuple[Any, np.ndarray]]:
        rows = self.batch_size // shard.count
        shape = (self.batch_size, self._rows.host_draws + DEVICE_DRAWS)
        first_epoch, steps_done = divmod(first_step, self.steps_per_epoch)
        for epoch in itertools.count(first_epoch):
            order = np.random.default_rng([self._seed, 0, epoch])
            items = self._photos.source.shuffled(self._photos.examples, order, shard)
            items = itertools.islice(items, steps_done * rows, None)
            for step in range(steps_done, self.steps_per_epoch):
                draws = np.random.default_rng([self._seed, 1, epoch, step]).random(shape, "float32")
                shard_draws = draws[shard.index :: shard.count].astype(float)
                yield from zip(itertools.islice(items, rows), shard_draws, strict=True)
            steps_done = 0

    def _make_row(self, job: tuple[Any, np.ndarray]) -> tuple[Batch, np.ndarray]:
        item, draws = job
        count = self._rows.host_draws
        return self._row_or_padding(item, draws[:count]), draws[count:]


class OrderedFeed(_Feed):
    """Each photo once. The last batch is padded."""

    def __len__(self) -> int:
        return len(self._photos.examples)

    @property
    def steps(self) -> int:
        return math.ceil(len(self) / self.batch_size)

    def blank(self, rows: int) -> Batch:
        return self._rows.blank(rows)

    def batches(self, shard: Shard = _WHOLE) -> Iterator[Batch]:
        """Every shard yields the same number of batches, so that workers stay in step."""
        size = self.batch_size // shard.count
        first = shard.index * self.steps * size
        share = self._photos.examples[first : first + self.steps * size]
        rows = map_ahead(self._row_or_padding, self._photos.source.read(share), min(size, 8))
        for _ in range(self.steps):
            yield self._rows.batch(itertools.islice(rows, size), size)
