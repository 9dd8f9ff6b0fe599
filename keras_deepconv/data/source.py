"""The interface of every data set, and its implementation for photos in files."""

import abc
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

TRAIN, VALIDATION, TEST = SPLITS = ("train", "validation", "test")

Encoded = str | bytes  # A photo before decoding: its path, or its content.


@dataclass(slots=True)
class Example:
    """One labelled photo. A scan fills in its SHA-256 and upright size.

    For a photo with several labels, `label` is made by `joined_labels`. Use `Source.labels_of` to
    get them one by one.
    """

    name: str
    label: str
    split: str | None = None
    digest: str = ""
    width: int = 0
    height: int = 0


@dataclass(slots=True)
class MultiLabelExample(Example):
    """A photo of a `MultiLabelSource`. It carries its labels, so that splitting can see them."""

    labels: tuple[str, ...] = ()


Items = Iterable[tuple[Example, Encoded]]


def joined_labels(labels: Iterable[str]) -> str:
    """The `Example.label` of a photo with these labels."""
    return " + ".join(sorted(labels))


@dataclass(frozen=True)
class Shard:
    """The part of each batch that worker number `index`, of `count` workers, reads."""

    index: int = 0
    count: int = 1


class Source(abc.ABC):
    """A set of labelled photos.

    Attributes:
        location: An absolute path, or `tfds:NAME`.
        class_names: The classes, in the order of a new model's outputs.
        layout: How the files are arranged. It completes the sentence "Read DATA as ...".
        split_origin: What named the splits, such as "the folders' names"; None if nothing did.
        ignored: Files that are hidden, are not photos, or are results of this package.
        unlabelled: Photos that are left out because nothing gives them a label.
        is_multi_label: Whether a photo can have several classes, or none.
    """

    location: str
    class_names: Sequence[str]
    layout: str = "labelled photos"
    split_origin: str | None = None
    ignored: Sequence[str] = ()
    unlabelled: Sequence[str] = ()
    is_multi_label = False

    def labels_of(self, example: Example) -> dict[str, bool]:
        """Each class in the photo, and whether it is clear enough to be scored."""
        return {example.label: True}

    @abc.abstractmethod
    def __len__(self) -> int:
        """The number of photos; 0 where the source cannot tell without reading them."""

    @abc.abstractmethod
    def given_splits(self) -> set[str]:
        """The splits that the source itself names."""

    @abc.abstractmethod
    def items(self, split: str | None = None) -> Iterator[tuple[Example, Encoded]]:
        """Every photo, or those of one given split, in a fixed order."""

    @abc.abstractmethod
    def read(self, examples: Sequence[Example]) -> Iterator[tuple[Example, Encoded]]:
        """Each of `examples` once, in the order of `items`."""

    @abc.abstractmethod
    def shuffled(
        self, examples: Sequence[Example], random: np.random.Generator, shard: Shard
    ) -> Iterator[tuple[Example, Encoded]]:
        """One worker's share of an epoch, at least `len(examples) // shard.count` photos."""


class FileSource(Source):
    """Photos in files, named relative to `root`."""

    def __init__(
        self, location: Path, root: Path, examples: list[Example], ignored: Sequence[str]
    ) -> None:
        self.location, self.ignored = str(location.resolve()), ignored
        self.class_names = sorted({example.label for example in examples})
        self._root, self._examples = str(root.resolve()), examples

    def __len__(self) -> int:
        return len(self._examples)

    def given_splits(self) -> set[str]:
        return {example.split for example in self._examples if example.split}

    def items(self, split: str | None = None) -> Iterator[tuple[Example, Encoded]]:
        return self.read([e for e in self._examples if split in (None, e.split)])

    def read(self, examples: Sequence[Example]) -> Iterator[tuple[Example, Encoded]]:
        return (self._with_path(example) for example in examples)

    def shuffled(
        self, examples: Sequence[Example], random: np.random.Generator, shard: Shard
    ) -> Iterator[tuple[Example, Encoded]]:
        # All workers share one order, so a global batch is the same for any number of them.
        order = random.permutation(len(examples))[shard.index :: shard.count]
        return (self._with_path(examples[index]) for index in order)

    def _with_path(self, example: Example) -> tuple[Example, Encoded]:
        return example, os.path.join(self._root, example.name)  # noqa: PTH118 (Path is much slower.)


class MultiLabelSource(FileSource):
    """Photos in files, each with any number of labels. `labels` holds them by photo name."""

    is_multi_label = True

    def __init__(
        self,
        location: Path,
        root: Path,
        labels: Mapping[str, tuple[str, ...]],
        splits: Mapping[str, str],
    ) -> None:
        examples: list[Example] = [
            MultiLabelExample(name, joined_labels(names), splits.get(name), labels=names)
            for name, names in labels.items()
        ]
        super().__init__(location, root, examples, ())
        self._labels = labels
        self.class_names = sorted({name for names in labels.values() for name in names})

    def labels_of(self, example: Example) -> dict[str, bool]:
        return dict.fromkeys(self._labels[example.name], True)
