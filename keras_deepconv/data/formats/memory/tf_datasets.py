"""A `tf.data.Dataset` of photos and labels, where it stands for a fixed set of them.

A run splits, shuffles and resumes by itself, so it must be able to read any photo again.
"""

from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from keras_deepconv._util.digests import digest_of_arrays, digest_of_values
from keras_deepconv._util.progress import log
from keras_deepconv.errors import DataError, UsageError, first_line

MOST_BYTES = 4 * 2**30
_OVERHEAD = 256  # Bytes that an element takes in memory beside its content.
_ADVICE = "Pass the photos' folder, `(path, label)` pairs or `(images, labels)` arrays instead."


def read_dataset(dataset: tf.data.Dataset) -> tuple[list[Any], list[Any]]:
    """Its photos and their labels."""
    if listed := _files_of_keras_loader(dataset):
        log.info("Reading the data set's own files, so its size and batches do not apply.")
        return listed
    specs = dataset.element_spec
    if isinstance(specs, dict) and {"image", "label"} <= specs.keys():
        dataset = dataset.map(lambda element: (element["image"], element["label"]))
        specs = dataset.element_spec
    is_pair = isinstance(specs, tuple) and len(specs) == 2
    if not is_pair or not all(isinstance(spec, tf.TensorSpec) for spec in specs):
        raise UsageError(f"A tf.data.Dataset must yield `(image, label)`. {_ADVICE}")
    image = specs[0]
    if image.dtype not in (tf.uint8, tf.string):
        raise UsageError(
            f"The tf.data.Dataset yields {image.dtype.name} images, which may be normalised "
            f"already. It must yield uint8 RGB or encoded files. {_ADVICE}"
        )
    if dataset.cardinality() == tf.data.INFINITE_CARDINALITY:
        raise UsageError("The tf.data.Dataset repeats for ever; drop its `repeat`.")
    if image.shape.rank == (1 if image.dtype == tf.string else 4):
        dataset = dataset.unbatch()

    digests, elements = _read_once(dataset, keep=True)
    if sorted(_read_once(dataset, keep=False)[0]) != sorted(digests):
        raise UsageError(
            "The tf.data.Dataset yields other photos each time, so copies of one photo could be "
            f"both trained and tested on. Drop its augmentation, `take` or "
            f"`drop_remainder`. {_ADVICE}"
        )
    # The order of a shuffled data set must not change the run.
    ordered = [elements[row] for row in sorted(range(len(digests)), key=digests.__getitem__)]
    return [_path_or_content(photo) for photo, _ in ordered], [label for _, label in ordered]


def _files_of_keras_loader(dataset: Any) -> tuple[list[Any], list[Any]] | None:
    """`image_dataset_from_directory` lists its files. A `map` after it drops that list."""
    paths, names = getattr(dataset, "file_paths", None), getattr(dataset, "class_names", None)
    if not paths or not names:
        return None
    # The class folders are the first level at which every path has a class's name.
    levels = zip(*(Path(path).parts[:-1] for path in paths), strict=False)
    for folders in levels:
        if set(folders) <= set(names) and len(set(folders)) > 1:
            return list(paths), list(folders)
    return None


def _read_once(dataset: tf.data.Dataset, keep: bool) -> tuple[list[str], list[Any]]:
    digests, elements, size = [], [], 0
    try:
        for photo, label in dataset.as_numpy_iterator():
            content = np.frombuffer(photo, np.uint8) if isinstance(photo, bytes) else photo
            size += content.nbytes + _OVERHEAD
            if size > MOST_BYTES:
                limit = f"{MOST_BYTES / 2**30:g} GB"
                raise DataError(f"The tf.data.Dataset is past the limit of {limit}. {_ADVICE}")
            digests.append(
                digest_of_values(digest_of_arrays([content]), repr(np.asarray(label).tolist()))
            )
            if keep:
                elements.append((photo, label))
    except tf.errors.OpError as error:
        raise DataError(f"Cannot read the tf.data.Dataset: {first_line(error)}.") from error
    return digests, elements


def _path_or_content(photo: Any) -> Any:
    """A string tensor holds either. Every format of photo has a zero byte, and no path does."""
    if isinstance(photo, bytes) and photo and b"\0" not in photo and len(photo) < 4096:
        return photo.decode("utf-8", "surrogateescape")
    return photo
