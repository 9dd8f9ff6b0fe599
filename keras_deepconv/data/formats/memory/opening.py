"""Turns data in memory into a source."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from keras_deepconv._util.progress import log
from keras_deepconv.data.formats.memory.frames import Columns, is_frame, read_frame
from keras_deepconv.data.formats.memory.labels import read_labels
from keras_deepconv.data.formats.memory.source import MemorySource, checked_photo
from keras_deepconv.data.options import DataOptions
from keras_deepconv.data.source import SPLITS
from keras_deepconv.data.split_names import split_named
from keras_deepconv.errors import DataError, UsageError, some_of

_FORMS = (
    "`data` must be a path, `tfds:NAME`, `(images, labels)`, `(photo, label)` pairs, a DataFrame, "
    'a tf.data.Dataset, or a dict of those by split, as in {"train": (x, y), "test": (x2, y2)}'
)


def open_in_memory(
    data: Any, options: DataOptions, output_names: Sequence[str] = ()
) -> MemorySource:
    """Reads any form of data in memory.

    Args:
        output_names: The classes of a model that is being scored. Labels that are numbers stand
            for its outputs, as in Keras, unless its classes are called by those very numbers.
    """
    parts = _by_split(data) if isinstance(data, Mapping) else {None: data}
    if not any(map(is_frame, parts.values())) and (unused := options.table_options()):
        raise UsageError(f"`{unused[0]}` has no effect on `data` that is not a table.")
    photos, values, splits = [], [], []
    for split, part in parts.items():
        part_photos, part_values, part_splits = _columns_of(part, options)
        photos += part_photos
        values += part_values
        splits += [split or own for own in part_splits]

    labels = read_labels(values, options.class_names)
    if labels.are_numbers and output_names and not set(labels.class_names) <= set(output_names):
        log.info("The labels are numbers, which stand for the outputs %s.", some_of(output_names))
        labels = read_labels(values, output_names)
    by_name: dict[str, Any] = {}
    labels_by_name: dict[str, tuple[str, ...]] = {}
    splits_by_name: dict[str, str] = {}
    for row, (given, names, split) in enumerate(zip(photos, labels.rows, splits, strict=True)):
        photo = checked_photo(given, f"photo {row}")
        name = photo if isinstance(photo, str) else f"photo {row}"
        by_name[name] = photo
        if names is not None and labels_by_name.setdefault(name, names) != names:
            raise DataError(
                f"`data` lists {name!r} with different labels. If it has them all, give them as "
                "one list."
            )
        if split is not None:  # A photo that is listed for two splits is held out.
            splits_by_name[name] = max(splits_by_name.get(name, split), split, key=SPLITS.index)
    source = MemorySource(by_name, labels_by_name, splits_by_name, labels.class_names)
    source.layout = "photos with labels"
    source.split_origin = "the data" if splits_by_name else None
    return source


def _by_split(data: Mapping[Any, Any]) -> dict[str | None, Any]:
    parts: dict[str | None, Any] = {split_named(str(key)): part for key, part in data.items()}
    if None in parts or len(parts) != len(data) or not parts:
        raise UsageError(
            f"{_FORMS}; received a dict with the keys {some_of(list(map(str, data)))}."
        )
    return parts


def _columns_of(data: Any, options: DataOptions) -> Columns:
    if is_frame(data):
        return read_frame(data, options)
    if hasattr(data, "element_spec"):
        from keras_deepconv.data.formats.memory.tf_datasets import read_dataset

        photos, labels = read_dataset(data)
    elif isinstance(data, tuple | list) and len(data) == 2 and _are_photos(data[0], data[1]):
        photos, labels = (_rows_of(column) for column in data)
        if len(photos) != len(labels):
            raise DataError(f"`data` has {len(photos)} photo(s) and {len(labels)} label(s).")
    else:
        photos, labels = _pairs_of(data)
    return photos, labels, [None] * len(photos)


def _are_photos(first: Any, second: Any) -> bool:
    """Tells `(images, labels)` from a list of two `(photo, label)` pairs."""
    if not all(
        hasattr(one, "__len__") and not isinstance(one, str | bytes) for one in (first, second)
    ):
        return False
    return not (_is_pair(first) and _is_pair(second) and _is_photo(second[0]))


def _is_pair(item: Any) -> bool:
    return isinstance(item, tuple | list) and len(item) == 2


def _is_photo(value: Any) -> bool:
    if isinstance(value, str | os.PathLike):
        return os.path.isfile(value)  # noqa: PTH113 (It never raises.)
    return isinstance(value, bytes) or hasattr(value, "getpixel") or np.ndim(value) >= 2


def _rows_of(column: Any) -> list[Any]:
    if is_frame(column):
        raise UsageError(
            "Pass one DataFrame as `data`, with the photos' paths as one of its columns."
        )
    return list(column.numpy() if hasattr(column, "numpy") else column)


def _pairs_of(data: Any) -> tuple[list[Any], list[Any]]:
    if not isinstance(data, Iterable) or isinstance(data, str | bytes | os.PathLike):
        raise UsageError(f"{_FORMS}; received {type(data).__name__}.")
    photos, labels = [], []
    for item in data:
        # Four dimensions are a batch. A generator of those often has no end.
        if not _is_pair(item) or len(getattr(item[0], "shape", ())) > 3:
            raise UsageError(f"{_FORMS}; received a {type(data).__name__} of other items.")
        photos.append(item[0])
        labels.append(item[1])
    return photos, labels
