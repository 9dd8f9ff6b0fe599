"""Batches of static shape for training and validation. A label of -1 marks a row to ignore."""

import abc
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from keras_deepconv._util.parallel import chunks, map_ahead
from keras_deepconv.data.source import Encoded, Example, Shard, Source
from keras_deepconv.errors import ImageError, warn

Batch = dict[str, np.ndarray]
DEVICE_DRAWS = 9  # Three each for the crop, the photometric factors and the colour shift.
_WHOLE = Shard()


@dataclass(frozen=True)
class LabelledPhotos:
    """Scanned examples, where they come from, and each label's output index."""

    source: Source
    examples: Sequence[Example]
    indices: dict[str, int]


class Rows(abc.ABC):
    """How one photo becomes one row of a batch.

    Attributes:
        host_draws: How many uniform numbers `row` takes in training.
    """

    host_draws = 0

    @abc.abstractmethod
    def blank(self, rows: int) -> Batch:
        """A batch of padding, whose `labels` are -1."""

    @abc.abstractmethod
    def row(self, example: Example, encoded: Encoded, draws: Any) -> Batch:
        """Arrays that fill a row of `blank` from its first corner. `draws` is None to validate."""

    def batch(self, rows: Iterable[Batch], size: int) -> Batch:
        batch = self.blank(size)
        for index, row in enumerate(rows):
            for name, array in row.items():
                batch[name][index, ...][tuple(slice(n) for n in array.shape)] = array
        return batch

    def row_or_padding(self, example: Example, encoded: Encoded, draws: Any = None) -> Batch:
        try:
            return self.row(example, encoded, draws)
        except ImageError as error:
            warn(f"Skipping a photo that was readable when the run began: {error}.")
            return {}


class ShuffledFeed:
    """Endless shuffled batches, with `draws`: the uniform numbers of the device's augmentation.

    Everything random follows from the seed and the step, so the feed can start anywhere. Each epoch
    leaves out a different remainder of less than one batch.
    """

    def __init__(self, photos: LabelledPhotos, rows: Rows, batch_size: int, seed: int = 0) -> None:
        self._photos, self._rows, self._seed = photos, rows, seed
        self.batch_size = batch_size
        self.steps_per_epoch = len(photos.examples) // batch_size

    def blank(self, rows: int) -> Batch:
        return self._rows.blank(rows) | {"draws": np.zeros((rows, DEVICE_DRAWS), np.float32)}

    def batches(self, first_step: int = 0, shard: Shard = _WHOLE) -> Iterator[Batch]:
        size = self.batch_size // shard.count
        made = map_ahead(self._make, self._plan(first_step, shard), min(size, 8))
        for group in chunks(made, size):
            rows, draws = zip(*group, strict=True)
            yield self._rows.batch(rows, size) | {"draws": np.array(draws, np.float32)}

    def _plan(self, first_step: int, shard: Shard) -> Iterator[tuple[Any, np.ndarray]]:
        rows = self.batch_size // shard.count
        shape = (self.batch_size, self._rows.host_draws + DEVICE_DRAWS)
        first_epoch, first = divmod(first_step, self.steps_per_epoch)
        for epoch in itertools.count(first_epoch):
            order = np.random.default_rng([self._seed, 0, epoch])
            items = self._photos.source.shuffled(self._photos.examples, order, shard)
            items = itertools.islice(items, first * rows, None)
            for step in range(first, self.steps_per_epoch):
                draws = np.random.default_rng([self._seed, 1, epoch, step]).random(shape, "float32")
                ours = draws[shard.index :: shard.count].astype(float)
                yield from zip(itertools.islice(items, rows), ours, strict=True)
            first = 0

    def _make(self, job: tuple[Any, np.ndarray]) -> tuple[Batch, np.ndarray]:
        (example, encoded), draws = job
        ours, the_devices = np.split(draws, [self._rows.host_draws])
        return self._rows.row_or_padding(example, encoded, ours), the_devices


class OrderedFeed:
    """Each photo once, the last batch padded."""

    def __init__(self, photos: LabelledPhotos, rows: Rows, batch_size: int) -> None:
        self._photos, self._rows = photos, rows
        self.batch_size = batch_size

    def __len__(self) -> int:
        return len(self._photos.examples)

    def blank(self, rows: int) -> Batch:
        return self._rows.blank(rows)

    def batches(self, shard: Shard = _WHOLE) -> Iterator[Batch]:
        """Every shard yields the same number of batches, so that workers stay in step."""
        size, steps = self.batch_size // shard.count, -(-len(self) // self.batch_size)
        share = self._photos.examples[shard.index * steps * size :][: steps * size]
        items = self._photos.source.read(share)
        rows = map_ahead(lambda item: self._rows.row_or_padding(*item), items, min(size, 8))
        for _ in range(steps):
            yield self._rows.batch(itertools.islice(rows, size), size)
