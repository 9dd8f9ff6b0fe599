"""Photos that are in memory, or that a program lists by path."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from keras_deepconv._util.files import local_path
from keras_deepconv.data.source import (
    Encoded,
    Example,
    FileSource,
    MultiLabelExample,
    joined_labels,
)
from keras_deepconv.errors import UsageError
from keras_deepconv.images.reading import Photo, require_pixels

LOCATION = "the data in memory"


class MemorySource(FileSource):
    """A photo in memory is named by its position. Its content decides its split, as a file's does.

    Args:
        photos: By name, a path, encoded bytes, `uint8` pixels or a Pillow image.
        labels: By name, the labels of each labelled photo.
        splits: By name, the splits that came with the data.
    """

    def __init__(
        self,
        photos: Mapping[str, Any],
        labels: Mapping[str, tuple[str, ...]],
        splits: Mapping[str, str],
        class_names: Sequence[str],
    ) -> None:
        self.is_multi_label = any(len(names) > 1 for names in labels.values())
        examples: list[Example] = []
        for name, names in labels.items():
            if self.is_multi_label:
                label = joined_labels(names)
                examples.append(MultiLabelExample(name, label, splits.get(name), labels=names))
            elif names:
                examples.append(Example(name, names[0], splits.get(name)))
        super().__init__(Path(), Path(), examples, ())
        self.location, self.class_names = LOCATION, class_names
        self.unlabelled = sorted(photos.keys() - {example.name for example in examples})
        self._photos, self._labels = photos, labels

    def labels_of(self, example: Example) -> dict[str, bool]:
        return dict.fromkeys(self._labels[example.name], True)

    def _with_path(self, example: Example) -> tuple[Example, Encoded]:
        photo = self._photos[example.name]
        if isinstance(photo, str):
            return example, os.path.join(self._root, photo)  # noqa: PTH118 (Path is much slower.)
        return example, photo if isinstance(photo, bytes) else _as_file(photo, example.name)


def checked_photo(photo: Any, name: str) -> Any:
    """`photo` in one of the forms that `MemorySource` takes."""
    if hasattr(photo, "numpy"):
        photo = photo.numpy()
    if isinstance(photo, str | os.PathLike):
        return str(local_path(photo, "data"))
    if isinstance(photo, bytes | bytearray | memoryview):
        return bytes(photo)
    if isinstance(photo, np.ndarray):
        require_pixels(photo, name)
    elif not isinstance(photo, Image.Image):
        raise UsageError(
            f"In `data`, {name} is a {type(photo).__name__}. A photo must be a path, encoded "
            "bytes, a Pillow image or a uint8 array of shape (height, width, 3)."
        )
    return photo


def _as_file(photo: np.ndarray | Image.Image, name: str) -> bytes:
    """PPM is the pixels behind a short header. Runs store its digest, so it must not change."""
    if not (isinstance(photo, np.ndarray) and photo.shape[2:] == (3,)):
        photo = np.asarray(Photo(photo, name).decode())
    height, width, _ = photo.shape
    return b"P6 %d %d 255\n%b" % (width, height, photo.tobytes())
