"""Data sets from TensorFlow Datasets (TFDS), streamed with their photos still encoded."""

import contextlib
import math
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
import tensorflow_datasets as tfds
from tensorflow_datasets.core import visibility

from keras_deepconv._util.files import Location, is_remote, local_path
from keras_deepconv.data.source import TEST, TRAIN, VALIDATION, Encoded, Example, Shard, Source
from keras_deepconv.errors import DataError, first_line, some_of

# Only these exact names count, since splits such as `train_full` repeat the photos of others.
_SPLITS = {
    **dict.fromkeys(("train", "training"), TRAIN),
    **dict.fromkeys(("validation", "val", "valid", "dev"), VALIDATION),
    **dict.fromkeys(("test", "testing"), TEST),
}
_SHUFFLE_BUFFER = 8192  # That many encoded photos of ImageNet take about 1 GB.
_BLOCKS = 256
_BLOCKS_AT_ONCE = 8


class TfdsSource(Source):
    """Photos are named `SPLIT/POSITION`, which TFDS keeps fixed for each version of a set."""

    layout = "a TensorFlow Datasets set"
    split_origin = "TensorFlow Datasets"

    def __init__(self, name: str, data_dir: Location | None) -> None:
        self.location = f"tfds:{name}"
        self._builder = _prepared_builder(name, data_dir)
        self._image_key = self._feature(tfds.features.Image, "image")
        self.class_names = self._find_classes()
        # Some sets, ImageNet among them, publish their test photos without labels.
        splits = self._builder.info.splits or ("train",)
        self._splits = [s for s in splits if s in _SPLITS and self._is_labelled(s)]
        if not self._splits:
            raise DataError(f"{self.location} has no labelled train, validation or test split.")
        if unused := [split for split in splits if split not in self._splits]:
            self.layout += f", without its unlabelled or extra splits {some_of(unused)}"

    def _find_classes(self) -> Sequence[str]:
        self._label_key = self._feature(tfds.features.ClassLabel, "label")
        return self._builder.info.features[self._label_key].names

    def _is_labelled(self, split: str) -> bool:
        _, first_label, _ = next(self._stream(split), (0, -1, b""))
        return first_label >= 0

    def _label_of(self, row: Any) -> Any:
        return row[self._label_key]

    def __len__(self) -> int:
        known = self._builder.info.splits
        return sum(known[split].num_examples for split in self._splits) if known else 0

    def given_splits(self) -> set[str]:
        return {_SPLITS[split] for split in self._splits}

    def items(self, split: str | None = None) -> Iterator[tuple[Example, Encoded]]:
        for name in self._splits:
            if split in (None, _SPLITS[name]):
                for position, label, encoded in self._stream(name):
                    if label >= 0:
                        label_name = self.class_names[label]
                        example = Example(f"{name}/{position}", label_name, _SPLITS[name])
                        yield example, encoded

    def read(self, examples: Sequence[Example]) -> Iterator[tuple[Example, Encoded]]:
        wanted: dict[str, dict[int, Example]] = {}
        for example in examples:
            split, number = example.name.split("/")
            wanted.setdefault(split, {})[int(number)] = example
        for split, by_position in wanted.items():
            for position, _, encoded in self._stream(split, min(by_position), max(by_position) + 1):
                if position in by_position:
                    yield by_position[position], encoded

    def shuffled(
        self, examples: Sequence[Example], random: np.random.Generator, shard: Shard
    ) -> Iterator[tuple[Example, Encoded]]:
        """Records cannot be read at random, so blocks are shuffled and then mixed in a buffer."""
        bounds = np.linspace(0, len(examples), shard.count + 1).astype(int)
        share = examples[bounds[shard.index] : bounds[shard.index + 1]]
        size = max(math.ceil(len(share) / _BLOCKS), _SHUFFLE_BUFFER)
        blocks = [share[start : start + size] for start in range(0, len(share), size)]
        waiting = [self.read(blocks[index]) for index in random.permutation(len(blocks))]
        buffer: list[tuple[Example, Encoded]] = []
        while waiting:
            reader = waiting[int(random.integers(min(len(waiting), _BLOCKS_AT_ONCE)))]
            if (item := next(reader, None)) is None:
                waiting.remove(reader)
            elif len(buffer) < _SHUFFLE_BUFFER:
                buffer.append(item)
            else:
                slot = int(random.integers(_SHUFFLE_BUFFER))
                yield buffer[slot]
                buffer[slot] = item
        yield from (buffer[index] for index in random.permutation(len(buffer)))

    def _stream(
        self, split: str, start: int = 0, stop: int | None = None
    ) -> Iterator[tuple[int, int, bytes]]:
        can_slice = stop is not None and bool(self._builder.info.splits)  # Mocked sets cannot.
        dataset = self._rows(f"{split}[{start}:{stop}]" if can_slice else split)
        pairs = dataset.map(lambda row: (self._label_of(row), row[self._image_key]))
        position = start if can_slice else 0
        for labels, photos in pairs.batch(32).prefetch(2).as_numpy_iterator():
            for label, photo in zip(labels.tolist(), photos, strict=True):
                yield position, label, photo
                position += 1

    def _rows(self, split: str) -> tf.data.Dataset:
        return self._builder.as_dataset(
            split=split,
            decoders={self._image_key: tfds.decode.SkipDecoding()},
            read_config=tfds.ReadConfig(interleave_cycle_length=1, try_autocache=False),
        )

    def _feature(self, kind: Any, usual_key: str) -> str:
        features = self._builder.info.features
        keys = [key for key, feature in features.items() if isinstance(feature, kind)]
        for key in (usual_key, *tf.nest.flatten(self._builder.info.supervised_keys)):
            if key in keys:
                return key
        if len(keys) != 1:
            raise DataError(
                f"{self.location} is not an image-classification set: it needs one {usual_key}, "
                f"and has the features {', '.join(features.keys())}."
            )
        return keys[0]


def _prepared_builder(name: str, data_dir: Location | None) -> Any:
    folder = None
    if data_dir is not None:  # TFDS can also read from a bucket.
        folder = str(data_dir if is_remote(data_dir) else local_path(data_dir, "data_dir"))
    # Otherwise a misspelt name makes TFDS search its community index over the network.
    public_only = visibility.set_availables_tmp([visibility.DatasetType.TFDS_PUBLIC])
    try:
        with public_only, contextlib.redirect_stdout(sys.stderr):
            builder = tfds.builder(name, data_dir=folder)
            if not builder.is_prepared():
                builder.download_and_prepare()
    except Exception as error:  # Each set has its own code, which can raise any error.
        raise DataError(f"Cannot open tfds:{name}: {first_line(error)}.") from error
    return builder
